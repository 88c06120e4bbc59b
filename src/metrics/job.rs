//! How far a batch job has got.

use std::ops::Range;

use super::Event;
use crate::request::{Batch, ClientId, Request};
use crate::units::Nanos;

/// The closed loops that have a `count`, taken together. The figures cover all of their requests,
/// including those that are not measured.
#[derive(Debug, Clone, Default)]
pub struct BatchJob {
    clients: Vec<Range<ClientId>>,
    /// How many requests it has in all.
    pub size: u64,
    pub sent: u64,
    /// The requests that failed or got a degraded answer.
    pub lost: u64,
    /// The attempts and the calls between services that any limiter rejected.
    pub rejections: u64,
    last_end: Nanos,
}

impl BatchJob {
    /// The job of these loops, each given as its clients and its `count`. `None` without any.
    pub fn new(loops: impl Iterator<Item = (Range<ClientId>, u64)>) -> Option<Self> {
        let (clients, counts): (Vec<_>, Vec<_>) = loops.unzip();
        (!clients.is_empty()).then(|| Self {
            clients,
            size: counts.iter().sum(),
            ..Self::default()
        })
    }

    fn own(&self, batch: &Batch) -> impl Iterator<Item = Request> {
        batch.iter().filter(|request| {
            let next = (self.clients).partition_point(|clients| clients.end <= request.client);
            (self.clients.get(next)).is_some_and(|clients| clients.contains(&request.client))
        })
    }

    pub(super) fn record(&mut self, event: Event, batch: &Batch) {
        match event {
            Event::Offered => self.sent += self.own(batch).count() as u64,
            Event::Failed | Event::Degraded => self.lost += self.own(batch).count() as u64,
            _ => {}
        }
        if matches!(event, Event::Succeeded | Event::Degraded | Event::Failed) {
            let ends = self.own(batch).map(|request| request.at);
            self.last_end = ends.fold(self.last_end, Nanos::max);
        }
    }

    pub(super) fn record_rejections(&mut self, batch: &Batch) {
        self.rejections += self.own(batch).count() as u64;
    }

    /// Whether the duration ended before it had sent all of its requests.
    pub fn is_cut_short(&self) -> bool {
        self.sent != self.size
    }

    /// When its last request ended, unless the duration cut it short.
    pub fn finish(&self) -> Option<Nanos> {
        (!self.is_cut_short()).then_some(self.last_end)
    }

    /// The share of its requests that were lost or never sent.
    pub fn undone(&self) -> f64 {
        (self.size - self.sent + self.lost) as f64 / self.size as f64
    }

    /// By how much the share of successes among the sent requests exceeds that of the whole job.
    pub fn overstated_availability(&self) -> f64 {
        let successes = (self.sent - self.lost) as f64;
        successes / self.sent.max(1) as f64 - successes / self.size as f64
    }

    pub fn client_count(&self) -> usize {
        self.clients.iter().map(Range::len).sum()
    }
}
