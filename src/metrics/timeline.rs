//! Counts for each step of time, from time 0 until the work ends.
//!
//! Up to the run's duration, counts are kept at a fine step. So what is concluded from them does not
//! depend on `bin`, nor on how long this policy or another takes to drain its backlog.

use std::ops::Range;

use super::{Counts, Event};
use crate::request::Batch;
use crate::units::{Nanos, Period};

/// The most rows for one policy, with a step that the user chose.
pub const MAX_ROWS: u64 = 1_000_000;

/// The most rows with a step that limsim chose.
const ROUND_ROWS: u64 = 1_000;

/// The fewest rows at the fine step, which is a fraction of a step that the user chose.
const MIN_FINE_ROWS: u64 = 200;

/// Round steps from 1ms to 100 days, as factors. Each divides the next, so that a timeline
/// that turns out too long can be made coarser exactly.
const STEP_FACTORS: [u64; 20] = [5, 2, 5, 2, 5, 2, 5, 2, 3, 2, 5, 2, 3, 2, 3, 2, 2, 2, 10, 10];

/// The shortest round step that reaches the time `last` within [`ROUND_ROWS`].
fn round_step(last: Nanos) -> Nanos {
    let mut step = Nanos::MILLISECOND;
    for factor in STEP_FACTORS {
        if last.0 / step.0 >= ROUND_ROWS {
            step = step.saturating_mul(factor);
        }
    }
    step
}

/// The sum of the times at which workers started or finished, from which their busy time follows.
#[derive(Debug, Clone, Copy, Default)]
struct TimeSum {
    count: u64,
    sum: u128,
}

impl TimeSum {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
    }

    /// The sum of the spans from each of the times until `end`.
    fn until(self, end: Nanos) -> u128 {
        u128::from(self.count) * u128::from(end.0) - self.sum
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Bin {
    counts: Counts,
    starts: TimeSum,
    finishes: TimeSum,
}

impl Bin {
    fn add(&mut self, other: &Self) {
        self.counts += other.counts;
        self.starts.add(other.starts);
        self.finishes.add(other.finishes);
    }
}

/// Bins from time 0 on.
#[derive(Debug)]
struct Series {
    step: Nanos,
    bins: Vec<Bin>,
}

impl Series {
    /// The same counts at a longer `step`, which the present one divides.
    fn coarser(&self, step: Nanos) -> Self {
        let merge = |bins: &[Bin]| {
            let mut all = Bin::default();
            bins.iter().for_each(|bin| all.add(bin));
            all
        };
        Self {
            step,
            bins: self
                .bins
                .chunks((step.0 / self.step.0) as usize)
                .map(merge)
                .collect(),
        }
    }
}

/// One row of a timeline.
#[derive(Debug, Clone, Copy)]
pub struct TimelineRow {
    pub start: Nanos,
    pub counts: Counts,
    /// The attempts inside the layers at the row's end.
    pub waiting: u64,
    /// The attempts in the backend's queue at the row's end.
    pub queued: u64,
    /// The attempts whose clients were still waiting for an answer at the row's end.
    pub unanswered: u64,
    /// The mean number of busy workers.
    pub busy: f64,
}

impl TimelineRow {
    pub fn backlog(&self) -> u64 {
        self.waiting + self.queued
    }
}

#[derive(Debug)]
pub struct Timeline {
    /// The counts up to the run's duration.
    fine: Series,
    /// What comes after the duration, at the step that the whole timeline is shown in.
    drain: Series,
    /// Whether the user chose the step.
    is_fixed: bool,
    has_workers: bool,
    /// The latest time of an event that is more than [`MAX_ROWS`] steps from the start.
    pub(super) overflow: Option<Nanos>,
}

/// How many of the first `times` in a row lie within the `length` from `start`. The first one does.
#[inline]
pub(super) fn count_leading_within(
    times: &[Nanos],
    shuffled: bool,
    start: Nanos,
    length: Nanos,
) -> usize {
    let is_inside = |time: &Nanos| time.0.wrapping_sub(start.0) < length.0;
    if shuffled {
        times.iter().take_while(|time| is_inside(time)).count()
    } else {
        times.partition_point(is_inside)
    }
}

impl Timeline {
    /// The step and the fine step that a run starts with.
    pub(super) fn steps(duration: Nanos, bin: Option<Period>) -> (Nanos, Nanos) {
        let step = bin.map_or_else(|| round_step(duration - Nanos(1)), Period::get);
        let parts = bin.map_or(1, |_| {
            step.saturating_mul(MIN_FINE_ROWS).0.div_ceil(duration.0)
        });
        let parts = (parts..parts.saturating_mul(5))
            .take(10_000)
            .find(|&parts| step.0.is_multiple_of(parts));
        (step, Nanos(step.0 / parts.unwrap_or(1)))
    }

    pub(super) fn new(duration: Nanos, bin: Option<Period>, has_workers: bool) -> Self {
        let (step, fine_step) = Self::steps(duration, bin);
        Self {
            fine: Series {
                step: fine_step,
                bins: vec![Bin::default(); duration.0.div_ceil(fine_step.0) as usize],
            },
            drain: Series {
                step,
                bins: Vec::new(),
            },
            is_fixed: bin.is_some(),
            has_workers,
            overflow: None,
        }
    }

    pub fn step(&self) -> Nanos {
        self.drain.step
    }

    /// The step of [`Self::fine_rows`].
    pub fn fine_step(&self) -> Nanos {
        self.fine.step
    }

    /// The bin that holds `time`, made if need be, and a span around `time` that it holds all of.
    fn bin_at(&mut self, time: Nanos) -> (&mut Bin, Range<Nanos>) {
        let fine_end = self.fine.step.saturating_mul(self.fine.bins.len() as u64);
        if time >= fine_end && !self.is_fixed {
            self.coarsen(round_step(time));
        }
        let (series, from) = if time < fine_end {
            (&mut self.fine, Nanos::ZERO)
        } else {
            (&mut self.drain, fine_end)
        };
        let mut index = time.0 / series.step.0;
        let start = series.step.saturating_mul(index);
        if index >= MAX_ROWS {
            self.overflow = self.overflow.max(Some(time));
            index = 0;
        }
        if index as usize >= series.bins.len() {
            series.bins.resize(index as usize + 1, Bin::default());
        }
        (
            &mut series.bins[index as usize],
            start.max(from)..start.saturating_add(series.step),
        )
    }

    /// Changes to a longer `step`, which the present one divides.
    pub fn coarsen(&mut self, step: Nanos) {
        if step > self.drain.step {
            self.drain = self.drain.coarser(step);
        }
    }

    /// Calls `add` with each stretch of `times` that falls in one bin.
    #[inline(always)]
    fn for_runs(
        &mut self,
        mut times: &[Nanos],
        shuffled: bool,
        mut add: impl FnMut(&mut Bin, &[Nanos]),
    ) {
        while let Some(&first) = times.first() {
            let (bin, Range { start, end }) = self.bin_at(first);
            let len = count_leading_within(times, shuffled, start, end - start);
            add(bin, &times[..len]);
            times = &times[len..];
        }
    }

    pub(super) fn count(&mut self, event: Event, batch: &Batch) {
        self.for_runs(&batch.times, batch.shuffled, |bin, run| {
            bin.counts[event] += run.len() as u64
        });
    }

    pub(super) fn work(&mut self, starts: &[Nanos], finishes: &[Nanos]) {
        let sum = |run: &[Nanos]| TimeSum {
            count: run.len() as u64,
            sum: run.iter().map(|time| u128::from(time.0)).sum(),
        };
        self.for_runs(starts, true, |bin, run| bin.starts.add(sum(run)));
        self.for_runs(finishes, true, |bin, run| bin.finishes.add(sum(run)));
    }

    /// Adds the requests that `whole` has and this timeline lacks, as answered at once.
    pub(super) fn add_skipped(&mut self, whole: &Self) {
        for (own, whole) in self.fine.bins.iter_mut().zip(&whole.fine.bins) {
            own.counts.add_skipped(whole.counts);
        }
    }

    /// The rows from time 0 until the work ends.
    pub fn rows(&self) -> impl Iterator<Item = TimelineRow> {
        let mut all = self.fine.coarser(self.drain.step);
        all.bins
            .resize(all.bins.len().max(self.drain.bins.len()), Bin::default());
        all.bins
            .iter_mut()
            .zip(&self.drain.bins)
            .for_each(|(bin, late)| bin.add(late));
        self.rows_of(all.step, all.bins.into_iter())
    }

    /// The rows from time 0 until the run's duration, at the fine step.
    pub fn fine_rows(&self) -> impl Iterator<Item = TimelineRow> {
        self.rows_of(self.fine.step, self.fine.bins.iter().copied())
    }

    fn rows_of(
        &self,
        step: Nanos,
        bins: impl Iterator<Item = Bin>,
    ) -> impl Iterator<Item = TimelineRow> {
        let (mut total, mut started, mut working) = (Counts::default(), 0, 0);
        (0..).zip(bins).map(move |(index, bin)| {
            let start = step.saturating_mul(index);
            let end = start + step;
            let busy = u128::from(working) * u128::from(step.0) + bin.starts.until(end)
                - bin.finishes.until(end);
            total += bin.counts;
            started += bin.starts.count;
            working = working + bin.starts.count - bin.finishes.count;
            TimelineRow {
                start,
                counts: bin.counts,
                waiting: total.attempts() - total[Event::Rejected] - total[Event::Released],
                queued: if self.has_workers {
                    total[Event::Released] - started
                } else {
                    0
                },
                unanswered: total.attempts().saturating_sub(total.attempts_ended()),
                busy: busy as f64 / step.0 as f64,
            }
        })
    }
}
