//! A running total over time, kept in detail only around the worst burst.

use std::ops::Range;

use crate::collections::Column;
use crate::units::{Cost, Nanos};

/// The total is exact up to this many requests in a window. With more, about this many are kept.
const DETAIL: u64 = 1_000;

#[derive(Debug)]
pub struct RunningTotal {
    window: Nanos,
    /// A sample of the requests' times.
    times: Vec<Nanos>,
    /// The total up to and including each of `times`.
    totals: Vec<u64>,
    requests: u64,
    /// How many instants were left by the last pruning.
    kept: usize,
}

impl RunningTotal {
    pub(super) fn new(window: Nanos) -> Self {
        Self {
            window,
            times: Vec::new(),
            totals: Vec::new(),
            requests: 0,
            kept: 0,
        }
    }

    fn index(&self, time: Nanos) -> usize {
        self.times.partition_point(|&mark| mark < time)
    }

    fn before(&self, time: Nanos) -> u64 {
        self.index(time)
            .checked_sub(1)
            .map_or(0, |last| self.totals[last])
    }

    /// The requests, or the cost, within `span`.
    pub fn within(&self, span: Range<Nanos>) -> u64 {
        self.before(span.end) - self.before(span.start)
    }

    /// The requests, or the cost, in the window that ends with the instant `last`.
    pub fn in_window_to(&self, last: Nanos) -> u64 {
        let end = last + Nanos(1);
        self.within(end.saturating_sub(self.window)..end)
    }

    pub(super) fn extend(&mut self, times: &[Nanos], costs: &Column<Cost>) {
        let (Some(&first), Some(&last)) = (times.first(), times.last()) else {
            return;
        };
        let mut total = self.totals.last().copied().unwrap_or(0);
        let mean_cost = total.div_ceil(self.requests.max(1)).max(1);
        let recent = (total - self.before(first.saturating_sub(self.window))) / mean_cost;
        let windows = (last - first).0 / self.window.0 + 1;
        let stride = (recent.max(times.len() as u64 / windows) / DETAIL).max(1) as usize;
        self.requests += times.len() as u64;
        match stride {
            1 => self.times.extend_from_slice(times),
            _ => self
                .times
                .extend(times.chunks(stride).map(|run| run[run.len() - 1])),
        }
        match costs {
            Column::Same(cost) => {
                let (cost, len) = (u64::from(*cost), times.len() as u64);
                let (step, end) = (cost * stride as u64, total + cost * len);
                self.totals
                    .extend((1..len.div_ceil(stride as u64)).map(|runs| total + runs * step));
                self.totals.push(end);
            }
            Column::Each(costs) => self.totals.extend(costs.chunks(stride).map(|run| {
                total += run.iter().map(|&cost| u64::from(cost)).sum::<u64>();
                total
            })),
        }
    }

    /// The span around `focus` in which [`Self::in_window_to`] can be asked.
    pub fn view(&self, focus: Nanos) -> Range<Nanos> {
        focus.saturating_sub(self.window.saturating_mul(2))
            ..focus.saturating_add(self.window.saturating_mul(2))
    }

    /// Drops all but what is needed for a [view](Self::view) of `focus` or of a time after `now`.
    pub(super) fn prune(&mut self, focus: Nanos, now: Nanos) {
        if self.times.len() < self.kept + self.kept / 4 + DETAIL as usize {
            return;
        }
        // The last time before a window is kept too, since it has the total at the window's start.
        let first_needed = |focus| {
            self.index(self.view(focus).start.saturating_sub(self.window))
                .saturating_sub(1)
        };
        let (from, to, recent) = (
            first_needed(focus),
            self.index(self.view(focus).end),
            first_needed(now),
        );
        for unneeded in [to.min(recent)..recent, 0..from.min(recent)] {
            self.times.drain(unneeded.clone());
            self.totals.drain(unneeded);
        }
        self.kept = self.times.len();
    }
}
