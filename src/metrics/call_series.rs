//! The calls of one service over time: how they ended, and where their time went.

use std::ops::Range;

use super::{CallResult, FinishedCall, Timeline};
use crate::units::Nanos;

/// How a call fell short of a full answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    /// Its caller had stopped waiting, whatever the answer was.
    Abandoned,
    Degraded,
    Error,
    Rejected,
    DroppedOnArrival,
    DroppedFromQueue,
}

impl Harm {
    pub const ALL: [Self; 6] = [
        Self::Abandoned,
        Self::Degraded,
        Self::Error,
        Self::Rejected,
        Self::DroppedOnArrival,
        Self::DroppedFromQueue,
    ];

    #[inline]
    fn of(call: &FinishedCall) -> Option<Self> {
        match call.result {
            _ if call.abandoned => Some(Self::Abandoned),
            CallResult::Succeeded => None,
            CallResult::Degraded => Some(Self::Degraded),
            CallResult::Error => Some(Self::Error),
            CallResult::Rejected => Some(Self::Rejected),
            CallResult::Dropped if call.started == call.arrived => Some(Self::DroppedOnArrival),
            CallResult::Dropped => Some(Self::DroppedFromQueue),
        }
    }
}

/// Sums over the calls that arrived in some span of time, whatever became of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct CallTotals {
    pub calls: u64,
    /// The calls that the direct caller sent as a retry or a hedge.
    pub retries: u64,
    /// The calls that would not have come without a retry or a hedge, here or further up.
    pub repeats: u64,
    harmed: [u64; Harm::ALL.len()],
    /// Nanoseconds from arrival to answer, and the parts of that in the queue and in its own work.
    pub time: f64,
    pub queued: f64,
    pub worked: f64,
}

impl CallTotals {
    pub fn harmed(&self, harm: Harm) -> u64 {
        self.harmed[harm as usize]
    }

    /// The calls that got a full answer while their caller was waiting.
    pub fn good(&self) -> u64 {
        self.calls - self.harmed.iter().sum::<u64>()
    }

    /// The calls that it would have got without retries and hedges.
    pub fn first_tries(&self) -> u64 {
        self.calls - self.repeats
    }

    /// The mean of a sum over these calls, or zero without any.
    pub fn per_call(&self, sum: f64) -> f64 {
        sum / self.calls.max(1) as f64
    }
}

impl<'a> std::iter::Sum<&'a Self> for CallTotals {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |all, part| Self {
            calls: all.calls + part.calls,
            retries: all.retries + part.retries,
            repeats: all.repeats + part.repeats,
            harmed: std::array::from_fn(|harm| all.harmed[harm] + part.harmed[harm]),
            time: all.time + part.time,
            queued: all.queued + part.queued,
            worked: all.worked + part.worked,
        })
    }
}

/// The totals of each step of time, by when the calls arrived.
#[derive(Debug, Clone, Default)]
pub struct CallSeries {
    pub step: Nanos,
    /// The steps up to the run's duration, and then one for all later calls.
    pub steps: Vec<CallTotals>,
    /// The index and start of the latest call's step. The next call is usually in the same one,
    /// which saves a division.
    latest: (usize, Nanos),
}

impl CallSeries {
    pub(super) fn new(duration: Nanos) -> Self {
        let (step, _) = Timeline::steps(duration, None);
        Self {
            step,
            steps: vec![CallTotals::default(); duration.0.div_ceil(step.0) as usize + 1],
            latest: (0, Nanos::ZERO),
        }
    }

    fn index(&self, time: Nanos) -> usize {
        (time.0 / self.step.0).min(self.steps.len() as u64 - 1) as usize
    }

    #[inline]
    pub(super) fn record(&mut self, call: &FinishedCall) {
        if call.arrived.0.wrapping_sub(self.latest.1.0) >= self.step.0 {
            let index = self.index(call.arrived);
            self.latest = (index, self.step.saturating_mul(index as u64));
        }
        let totals = &mut self.steps[self.latest.0];
        totals.calls += 1;
        if !call.is_routine() {
            totals.retries += u64::from(call.is_retry);
            totals.repeats += u64::from(call.is_repeat);
            if let Some(harm) = Harm::of(call) {
                totals.harmed[harm as usize] += 1;
            }
        }
        // A signed number becomes a float in one instruction.
        let nanos = |time: Nanos| time.0 as i64 as f64;
        totals.time += nanos(call.ended - call.arrived);
        totals.queued += nanos(call.started - call.arrived);
        totals.worked += nanos(call.work);
    }

    /// Each step that overlaps `span`, with its start.
    pub fn within(&self, span: &Range<Nanos>) -> impl Iterator<Item = (Nanos, &CallTotals)> {
        let indexes = self.index(span.start)..=self.index(span.end.saturating_sub(Nanos(1)));
        indexes.map(|index| (self.step.saturating_mul(index as u64), &self.steps[index]))
    }

    pub fn total(&self, span: &Range<Nanos>) -> CallTotals {
        self.within(span).map(|(_, totals)| totals).sum()
    }
}
