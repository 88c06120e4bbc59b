//! What each algorithm costs in a real process: time, contention and memory.

pub mod chart;
mod clock;
mod fixture;
pub mod machine;
mod overlap;
mod prepare;
mod schedule;
pub mod stopwatch;
pub mod tables;
mod workflow;

pub use schedule::Options;
pub use workflow::run;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::AlgorithmConfig;
pub use clock::Clock;
use stopwatch::Timing;

/// Every algorithm, at 10 a second.
pub const DEFAULT_LIMITERS: [&str; 9] = [
    "fixed-window limit=10 window=1s",
    "sliding-log limit=10 window=1s",
    "sliding-window limit=10 window=1s",
    "bucketed-window limit=10 window=1s",
    "leaky-bucket rate=10/s queue=10",
    "token-bucket rate=10/s",
    "guava rate=10/s",
    "nginx rate=10r/s burst=10 nodelay",
    "haproxy limit=10 window=1s",
];

/// How threads share a limiter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sharing {
    /// One thread, as in a simulation
    None,
    /// One lock for all keys
    Mutex,
    /// No lock, for states that fit 64 bits
    Atomic,
    /// A lock for each share of the keys
    Sharded,
}

impl Sharing {
    pub const ALL: [Self; 4] = [Self::None, Self::Mutex, Self::Atomic, Self::Sharded];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Mutex => "mutex",
            Self::Atomic => "atomic",
            Self::Sharded => "sharded",
        }
    }
}

/// The measurements of one row. Each differs from [`Self::Admit`] in one thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    /// The callers are threads, each key is an index into an array, and every request is admitted.
    Admit,
    /// Every request is rejected.
    Reject,
    /// The keys are in a hash table.
    Hashed,
    /// The callers are tokio tasks.
    Tasks,
}

impl Variant {
    pub const ALL: [Self; 4] = [Self::Admit, Self::Reject, Self::Hashed, Self::Tasks];

    pub fn name(self) -> &'static str {
        match self {
            Self::Admit => "admit",
            Self::Reject => "reject",
            Self::Hashed => "hashed",
            Self::Tasks => "tasks",
        }
    }
}

#[derive(Debug, Clone)]
pub struct NamedLimiter {
    pub name: String,
    pub config: AlgorithmConfig,
}

#[derive(Debug, Clone, Copy)]
pub struct Measurement {
    pub timing: Timing,
    /// The memory for each key, when every key is at its limit.
    pub bytes_per_key: f64,
}

/// One limiter, measured with one way of sharing and one number of threads and of keys.
#[derive(Debug, Clone)]
pub struct Row<'a> {
    pub limiter: &'a NamedLimiter,
    pub sharing: Sharing,
    pub threads: u32,
    pub keys: u32,
    measurements: [Option<Measurement>; Variant::ALL.len()],
}

impl Row<'_> {
    pub fn get(&self, variant: Variant) -> Option<Measurement> {
        self.measurements[variant as usize]
    }

    /// Like [`Self::get`], but `None` if the threads seldom ran at the same time.
    pub fn overlapped(&self, variant: Variant) -> Option<Measurement> {
        self.get(variant)
            .filter(|measured| measured.timing.overlapped)
    }

    pub fn timings(&self) -> impl Iterator<Item = Timing> {
        self.measurements
            .into_iter()
            .flatten()
            .map(|measured| measured.timing)
    }
}

pub fn most_threads(rows: &[Row]) -> u32 {
    rows.iter().map(|row| row.threads).max().unwrap_or(1)
}
