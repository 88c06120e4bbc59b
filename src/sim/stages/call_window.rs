//! The calls that ended recently, for the stages that judge by them.

use std::collections::VecDeque;

/// A number of calls, and how many of them went badly.
#[derive(Debug, Clone, Copy, Default)]
pub struct Calls {
    pub all: u64,
    pub failed: u64,
    pub slow: u64,
}

impl Calls {
    pub fn one(failed: bool, slow: bool) -> Self {
        Self {
            all: 1,
            failed: failed.into(),
            slow: slow.into(),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.all += other.all;
        self.failed += other.failed;
        self.slow += other.slow;
    }
}

/// Calls in numbered buckets. A bucket is a stretch of time, or a single call.
#[derive(Debug, Clone, Default)]
pub struct CallWindow {
    buckets: VecDeque<(u64, Calls)>,
    pub total: Calls,
}

impl CallWindow {
    /// The number after that of the newest bucket.
    pub fn next_bucket(&self) -> u64 {
        self.buckets.back().map_or(0, |(number, _)| number + 1)
    }

    /// Keeps the `size` buckets that end with `newest`.
    pub fn slide(&mut self, newest: u64, size: u64) {
        while let Some((_, old)) =
            (self.buckets).pop_front_if(|(number, _)| *number + size <= newest)
        {
            self.total.all -= old.all;
            self.total.failed -= old.failed;
            self.total.slow -= old.slow;
        }
    }

    /// Counts calls in a bucket that is not older than any other.
    pub fn add(&mut self, bucket: u64, calls: Calls) {
        self.total.add(calls);
        match self.buckets.back_mut() {
            Some((number, sum)) if *number == bucket => sum.add(calls),
            _ => self.buckets.push_back((bucket, calls)),
        }
    }
}
