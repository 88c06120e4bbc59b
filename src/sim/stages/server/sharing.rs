//! Processor sharing: all calls that are present progress at the same speed.
//!
//! One clock counts the work that each present call has received. A call finishes when that clock
//! has advanced by its service time, so the order of finishing never changes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::config::ServerConfig;
use super::fault::Faults;
use crate::sim::AttemptId;
use crate::units::Nanos;

pub(super) struct SharedWorkers {
    workers: usize,
    /// The most calls that may be present.
    capacity: u64,
    /// Nanoseconds of work that each call has received since the workers were last idle.
    progress: f64,
    updated_at: Nanos,
    /// The `progress` at which each job finishes, its place in the order of arrival, and its
    /// attempt. The progress is kept as the bits of a float, which sort as positive floats do.
    pub jobs: BinaryHeap<Reverse<(u64, u64, AttemptId)>>,
    arrivals: u64,
    /// When each of the busy workers became busy.
    busy_since: Vec<Nanos>,
    pub next_finish: Nanos,
}

impl SharedWorkers {
    pub fn new(config: &ServerConfig) -> Self {
        let workers = config.workers.get();
        Self {
            workers: workers as usize,
            capacity: config
                .queue
                .map_or(u64::MAX, |queue| queue + u64::from(workers)),
            progress: 0.0,
            updated_at: Nanos::ZERO,
            jobs: BinaryHeap::new(),
            arrivals: 0,
            busy_since: Vec::new(),
            next_finish: Nanos::NEVER,
        }
    }

    pub fn is_full(&self) -> bool {
        self.jobs.len() as u64 >= self.capacity
    }

    pub fn add(&mut self, id: AttemptId, work: Nanos, now: Nanos, faults: &Faults) {
        self.advance(now, faults);
        if self.jobs.len() < self.workers {
            self.busy_since.push(now);
        }
        self.jobs.push(Reverse((
            (self.progress + work.0 as f64).to_bits(),
            self.arrivals,
            id,
        )));
        self.arrivals += 1;
        self.find_next_finish(faults);
    }

    /// Takes the job that finishes now, if one does. The time is when the worker that this frees
    /// became busy, or now if it frees none.
    pub fn take_finished(&mut self, now: Nanos, faults: &Faults) -> Option<(AttemptId, Nanos)> {
        if now != self.next_finish {
            return None;
        }
        self.advance(now, faults);
        let Reverse((.., id)) = self.jobs.pop()?;
        self.find_next_finish(faults);
        let frees_worker = self.jobs.len() < self.workers;
        Some((id, self.busy_since.pop_if(|_| frees_worker).unwrap_or(now)))
    }

    /// How many times longer work takes than it would with a worker to itself.
    fn slowdown(&self) -> f64 {
        (self.jobs.len() as f64 / self.workers as f64).max(1.0)
    }

    fn advance(&mut self, now: Nanos, faults: &Faults) {
        let worked = faults.time_without_stalls(self.updated_at..now);
        self.progress += worked.0 as f64 / self.slowdown();
        if self.jobs.is_empty() {
            self.progress = 0.0;
        }
        self.updated_at = now;
    }

    fn find_next_finish(&mut self, faults: &Faults) {
        self.next_finish = self
            .jobs
            .peek()
            .map_or(Nanos::NEVER, |Reverse((done_at, ..))| {
                let left = (f64::from_bits(*done_at) - self.progress).max(0.0);
                faults.finish(self.updated_at, Nanos::nearest(left * self.slowdown()))
            });
    }
}
