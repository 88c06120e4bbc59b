//! How often something happened in each step of time.

use std::ops::Range;

use super::timeline::{Timeline, count_leading_within};
use crate::request::Batch;
use crate::units::Nanos;

/// It has the steps of a [`CallSeries`](super::CallSeries): the last is for all after the duration.
#[derive(Debug, Clone)]
pub(super) struct StepCounts {
    step: Nanos,
    last_index: usize,
    /// The counts up to the latest step that has any.
    counts: Vec<u64>,
}

impl StepCounts {
    pub fn new(duration: Nanos) -> Self {
        let (step, _) = Timeline::steps(duration, None);
        Self {
            step,
            last_index: duration.0.div_ceil(step.0) as usize,
            counts: Vec::new(),
        }
    }

    fn index(&self, time: Nanos) -> usize {
        ((time.0 / self.step.0) as usize).min(self.last_index)
    }

    pub fn count(&mut self, batch: &Batch) {
        let mut times = &batch.times[..];
        while let Some(&first) = times.first() {
            let start = Nanos(first.0 - first.0 % self.step.0);
            let len = count_leading_within(times, batch.shuffled, start, self.step);
            let index = self.index(first);
            self.counts.resize(self.counts.len().max(index + 1), 0);
            self.counts[index] += len as u64;
            times = &times[len..];
        }
    }

    /// The count of the steps that overlap `span`.
    pub fn total(&self, span: &Range<Nanos>) -> u64 {
        let last = self.index(span.end.saturating_sub(Nanos(1)));
        let counts = self.counts.iter().take(last + 1);
        counts.skip(self.index(span.start)).sum()
    }
}
