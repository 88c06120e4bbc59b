//! Completes the results of a run that left out requests which are known to pass at once.

use itertools::Itertools;

use super::peak::Peaks;
use super::{ClassResults, Counts, Event, PolicyResults};
use crate::collections::Column;
use crate::units::Nanos;

/// Releases are passed on this many at a time, so that they stay in the processor's cache.
const BATCH: usize = 4_096;

impl PolicyResults {
    /// Adds the requests that `unlimited` has and this run lacks, as answered at once. Every
    /// metric is then as if they had been simulated.
    ///
    /// `unlimited` is a run with no limiter and no backend, in which every request costs 1. If it
    /// has peaks, this run needs [`super::RunSettings::keeps_releases`], and `skipped` must give
    /// the times of the missing requests in order.
    pub fn add_skipped<'a>(&mut self, unlimited: &Self, skipped: impl FnOnce() -> &'a Vec<Nanos>) {
        let own = self.classes.iter_mut().chain([&mut self.total]);
        for (own, whole) in own.zip(unlimited.classes.iter().chain([&unlimited.total])) {
            own.add_skipped(whole);
        }
        self.timeline.add_skipped(&unlimited.timeline);
        self.finish = self.finish.max(unlimited.finish);
        let spans = &unlimited.settings.peak_spans;
        self.settings.peak_spans.clone_from(spans);
        if spans.is_empty() || self.counts().immediate() == unlimited.counts().immediate() {
            return self.peaks.clone_from(&unlimited.peaks);
        }
        let costs = Column::Same(1);
        self.peaks = Peaks::new(&costs);
        for span in spans {
            self.peaks.track(span.length, false, usize::MAX);
        }
        let mut releases = skipped().iter().merge(&self.releases).copied().peekable();
        while releases.peek().is_some() {
            let batch = releases.by_ref().take(BATCH).collect_vec();
            self.peaks.record(&batch, &costs);
        }
        self.peaks.free();
    }
}

impl Counts {
    /// Returns how many requests it added.
    pub(super) fn add_skipped(&mut self, whole: Self) -> u64 {
        let skipped = whole[Event::Offered] - self[Event::Offered];
        for event in [
            Event::Offered,
            Event::Admitted,
            Event::Released,
            Event::Succeeded,
        ] {
            self[event] += skipped;
        }
        skipped
    }
}

impl ClassResults {
    /// Adds the requests that were offered in `whole` and not here, as answered at once.
    pub fn add_skipped(&mut self, whole: &Self) {
        let skipped = self.counts.add_skipped(whole.counts);
        if skipped > 0 {
            self.latency.record(Nanos::ZERO, skipped);
            self.latency.sort();
        }
        self.clients = whole.clients;
    }
}
