//! What a run is compared by.

use super::system::Time;

pub struct Record {
    /// In the order of sending.
    pub decisions: Vec<Decision>,
    pub sources: Vec<Totals>,
    pub services: Vec<ServiceTotals>,
}

/// What became of one service's calls. The times are sums, and all but `wasted` are for successes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ServiceTotals {
    pub succeeded: u64,
    pub errors: u64,
    pub dropped: u64,
    pub rejected: u64,
    pub abandoned: u64,
    pub retries: u64,
    pub repeats: u64,
    pub latency: Time,
    pub queued: Time,
    pub worked: Time,
    pub wasted: Time,
}

/// What the layers did with one attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Decision {
    pub request: u64,
    pub attempt: u32,
    pub sent: Time,
    pub verdict: Verdict,
    pub layer: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Admit { delay: Time },
    Reject { retry_after: Option<Time> },
}

/// What became of one source's requests. The counts are those of `classes.csv`.
#[derive(Debug, Clone, Default)]
pub struct Totals {
    pub attempts: u64,
    pub admitted: u64,
    pub delayed: u64,
    pub rejected: u64,
    pub dropped: u64,
    pub errors: u64,
    pub timed_out: u64,
    pub failed: u64,
    /// The latency of each request that succeeded.
    pub succeeded: Vec<Time>,
    /// The latency of each request that got a degraded answer.
    pub degraded: Vec<Time>,
    pub wasted: Time,
}

impl Totals {
    /// The value that each column should have.
    pub fn columns(&self) -> [(&'static str, Option<f64>); 14] {
        let count = |count: u64| Some(count as f64);
        let millis = |time: Time| time as f64 / 1e6;
        let mean = |times: &[Time]| {
            (!times.is_empty()).then(|| millis(times.iter().sum()) / times.len() as f64)
        };
        let answered = [&self.succeeded[..], &self.degraded].concat();
        [
            ("attempts", count(self.attempts)),
            ("admitted", count(self.admitted)),
            ("delayed", count(self.delayed)),
            ("rejected", count(self.rejected)),
            ("dropped", count(self.dropped)),
            ("errors", count(self.errors)),
            ("timed_out", count(self.timed_out)),
            ("succeeded", count(self.succeeded.len() as u64)),
            ("degraded", count(self.degraded.len() as u64)),
            ("failed", count(self.failed)),
            ("mean_ms", mean(&self.succeeded)),
            ("max_ms", self.succeeded.iter().copied().max().map(millis)),
            ("answer_mean_ms", mean(&answered)),
            ("wasted_s", Some(self.wasted as f64 / 1e9)),
        ]
    }
}
