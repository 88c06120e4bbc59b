//! Counts for each step of time, from time 0 until the work ends.
//!
//! The run itself is kept at a fine step of its own, so that neither `bin` nor a long drain, of
//! this policy or another, changes what is concluded from it.

use std::ops::Range;

use super::{Counts, Event};
use crate::request::Batch;
use crate::units::{Nanos, Period};

/// The most rows for one policy, with a step that the user chose.
pub const MAX_ROWS: u64 = 1_000_000;

/// The most rows with a step that limsim chose.
const ROUND_ROWS: u64 = 1_000;

/// The fewest rows in which the run itself is kept, if its step can be divided so far.
const COURSE_ROWS: u64 = 200;

/// Round steps from 1ms to 100 days, as factors. Each divides the next, so that a timeline
/// that turns out too long can be made coarser exactly.
const LADDER: [u64; 20] = [5, 2, 5, 2, 5, 2, 5, 2, 3, 2, 5, 2, 3, 2, 3, 2, 2, 2, 10, 10];

fn round_step(last: Nanos) -> Nanos {
    let mut step = Nanos::MILLISECOND;
    for factor in LADDER {
        if last.0 / step.0 >= ROUND_ROWS {
            step = step.saturating_mul(factor);
        }
    }
    step
}

/// Instants at which workers started, or finished: enough to give the time that they were busy.
#[derive(Debug, Clone, Copy, Default)]
struct Edges {
    count: u64,
    sum: u128,
}

impl Edges {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
    }

    /// The time from each until `end`, in total.
    fn until(self, end: Nanos) -> u128 {
        u128::from(self.count) * u128::from(end.0) - self.sum
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Bin {
    counts: Counts,
    starts: Edges,
    finishes: Edges,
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
    /// The same at a longer `step`, which the present one divides.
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
pub struct Moment {
    pub start: Nanos,
    pub counts: Counts,
    /// The attempts inside the layers at the row's end.
    pub waiting: u64,
    /// The attempts in the backend's queue at the row's end.
    pub queued: u64,
    /// The mean number of busy workers.
    pub busy: f64,
}

impl Moment {
    pub fn backlog(&self) -> u64 {
        self.waiting + self.queued
    }
}

#[derive(Debug)]
pub struct Timeline {
    /// Up to the run's duration.
    course: Series,
    /// What comes after the course, at the step that the whole timeline is shown in.
    drain: Series,
    is_fixed: bool,
    has_workers: bool,
    /// When something happened that is more than [`MAX_ROWS`] steps from the start.
    pub(super) beyond: Option<Nanos>,
}

impl Timeline {
    pub(super) fn new(duration: Nanos, bin: Option<Period>, has_workers: bool) -> Self {
        let step = bin.map_or_else(|| round_step(duration - Nanos(1)), Period::get);
        let parts = bin.map_or(1, |_| {
            step.saturating_mul(COURSE_ROWS).0.div_ceil(duration.0)
        });
        let parts = (parts..parts.saturating_mul(5))
            .take(10_000)
            .find(|&parts| step.0.is_multiple_of(parts));
        let fine = Nanos(step.0 / parts.unwrap_or(1));
        Self {
            course: Series {
                step: fine,
                bins: vec![Bin::default(); duration.0.div_ceil(fine.0) as usize],
            },
            drain: Series {
                step,
                bins: Vec::new(),
            },
            is_fixed: bin.is_some(),
            has_workers,
            beyond: None,
        }
    }

    pub fn step(&self) -> Nanos {
        self.drain.step
    }

    /// The step of [`Self::course`].
    pub fn course_step(&self) -> Nanos {
        self.course.step
    }

    /// The bin that holds `time`, made if need be, and a span around `time` that it holds all of.
    fn bin_at(&mut self, time: Nanos) -> (&mut Bin, Range<Nanos>) {
        let course_end = self
            .course
            .step
            .saturating_mul(self.course.bins.len() as u64);
        if time >= course_end && !self.is_fixed {
            self.coarsen(round_step(time));
        }
        let (series, from) = if time < course_end {
            (&mut self.course, Nanos::ZERO)
        } else {
            (&mut self.drain, course_end)
        };
        let mut index = time.0 / series.step.0;
        let start = series.step.saturating_mul(index);
        if index >= MAX_ROWS {
            self.beyond = self.beyond.max(Some(time));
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

    /// Hands over each run of `times` that falls in one bin.
    #[inline(always)]
    fn for_runs(
        &mut self,
        mut times: &[Nanos],
        shuffled: bool,
        mut add: impl FnMut(&mut Bin, &[Nanos]),
    ) {
        while let Some(&first) = times.first() {
            let (bin, Range { start, end }) = self.bin_at(first);
            let is_inside = |time: &Nanos| time.0.wrapping_sub(start.0) < (end - start).0;
            let len = match shuffled {
                true => times
                    .iter()
                    .position(|time| !is_inside(time))
                    .unwrap_or(times.len()),
                false => times.partition_point(is_inside),
            };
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
        let edges = |run: &[Nanos]| Edges {
            count: run.len() as u64,
            sum: run.iter().map(|time| u128::from(time.0)).sum(),
        };
        self.for_runs(starts, true, |bin, run| bin.starts.add(edges(run)));
        self.for_runs(finishes, true, |bin, run| bin.finishes.add(edges(run)));
    }

    /// From time 0 until the work ends.
    pub fn rows(&self) -> impl Iterator<Item = Moment> {
        let mut all = self.course.coarser(self.drain.step);
        all.bins
            .resize(all.bins.len().max(self.drain.bins.len()), Bin::default());
        all.bins
            .iter_mut()
            .zip(&self.drain.bins)
            .for_each(|(bin, late)| bin.add(late));
        self.moments(all.step, all.bins.into_iter())
    }

    /// From time 0 until the run's duration.
    pub fn course(&self) -> impl Iterator<Item = Moment> {
        self.moments(self.course.step, self.course.bins.iter().copied())
    }

    fn moments(
        &self,
        step: Nanos,
        bins: impl Iterator<Item = Bin>,
    ) -> impl Iterator<Item = Moment> {
        let (mut total, mut started, mut working) = (Counts::default(), 0, 0);
        (0..).zip(bins).map(move |(index, bin)| {
            let start = step.saturating_mul(index);
            let end = start + step;
            let busy = u128::from(working) * u128::from(step.0) + bin.starts.until(end)
                - bin.finishes.until(end);
            total += bin.counts;
            started += bin.starts.count;
            working = working + bin.starts.count - bin.finishes.count;
            Moment {
                start,
                counts: bin.counts,
                waiting: total.attempts() - total[Event::Rejected] - total[Event::Released],
                queued: if self.has_workers {
                    total[Event::Released] - started
                } else {
                    0
                },
                busy: busy as f64 / step.0 as f64,
            }
        })
    }
}
