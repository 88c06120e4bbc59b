//! What a policy did to each client.

use super::{Counters, Event};
use crate::request::{Batch, ClientId};

/// How often each event happened to each client. An event that never happened takes no memory.
#[derive(Debug)]
pub struct ClientCounts {
    clients: u32,
    by_event: Vec<(Event, Counters)>,
}

impl ClientCounts {
    pub(super) fn new(clients: u32) -> Self {
        let by_event = Vec::new();
        Self { clients, by_event }
    }

    pub(super) fn count(&mut self, event: Event, batch: &Batch) {
        let known = self.by_event.iter().position(|(own, _)| *own == event);
        let index = known.unwrap_or_else(|| {
            self.by_event.push((event, Counters::new(self.clients)));
            self.by_event.len() - 1
        });
        self.by_event[index].1.count(batch);
    }

    pub(super) fn of(&self, event: Event) -> Option<&Counters> {
        let found = self.by_event.iter().find(|(own, _)| *own == event);
        found.map(|(_, counters)| counters)
    }

    /// How often an event happened to a client. Only retries and the events that [harm a
    /// client](Event::is_harm) are always counted.
    pub fn get(&self, event: Event, client: ClientId) -> u64 {
        self.of(event).map_or(0, |counters| counters.get(client))
    }

    fn harms(&self) -> impl Iterator<Item = &Counters> {
        let harms = self.by_event.iter().filter(|(event, _)| event.is_harm());
        harms.map(|(_, counters)| counters)
    }

    /// How many times the client was harmed, in any way.
    pub fn hits(&self, client: ClientId) -> u64 {
        self.harms().map(|counters| counters.get(client)).sum()
    }

    #[inline]
    pub fn is_hit(&self, client: ClientId) -> bool {
        self.harms().fold(false, |hit, harm| hit | harm.has(client))
    }
}
