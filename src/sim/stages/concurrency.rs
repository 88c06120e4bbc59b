//! A limit on the requests in flight, with a bounded wait for a free slot.
//!
//! A slot is held until the work behind it ends, even if the client has given up by then.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU32;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::Tickets;
use super::{Action, FlightId};
use crate::config::Invalid;
use crate::limiter::Key;
use crate::traffic::Class;
use crate::units::{Nanos, Share};

/// Limits the requests in flight.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ConcurrencyConfig {
    /// How many may be in flight at once.
    limit: NonZeroU32,
    /// How many may wait for a slot. By default none, or any number if there is a `max_wait`.
    queue: Option<u32>,
    /// How long one may wait for a slot.
    max_wait: Option<Nanos>,
    /// Classes to shed first: each is rejected once this share of the slots is in use.
    #[serde(default)]
    pub(super) shed: BTreeMap<String, Share>,
}

impl ConcurrencyConfig {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        let waits =
            (self.queue.map(|queue| queue > 0)).zip(self.max_wait.map(|wait| wait > Nanos::ZERO));
        Invalid::unless(
            waits.is_none_or(|(room, time)| room == time),
            "max_wait",
            "one of `queue` and `max_wait` allows a wait and the other does not",
        )
    }

    pub(super) fn places(&self) -> usize {
        match (self.queue, self.max_wait) {
            (Some(queue), _) => queue as usize,
            (None, None | Some(Nanos::ZERO)) => 0,
            (None, Some(_)) => usize::MAX,
        }
    }
}

pub struct Concurrency {
    limit: u32,
    places: usize,
    max_wait: Option<Nanos>,
    /// By class: the slots in use at which it is shed.
    ceilings: Vec<Option<u32>>,
    in_flight: Vec<u32>,
    /// With the time at which each began to wait.
    waiting: HashMap<Key, VecDeque<(FlightId, Nanos)>>,
    holders: Tickets,
}

impl Concurrency {
    pub fn new(config: &ConcurrencyConfig, keys: usize, class_names: &[String]) -> Self {
        let limit = config.limit.get();
        let ceiling = |name| Some((config.shed.get(name)?.get() * f64::from(limit)).round() as u32);
        Self {
            limit,
            places: config.places(),
            max_wait: config.max_wait,
            ceilings: class_names.iter().map(ceiling).collect(),
            in_flight: vec![0; keys],
            waiting: HashMap::default(),
            holders: Tickets::new(),
        }
    }

    fn sheds(&self, key: Key, class: Class) -> bool {
        self.ceilings[class as usize].is_some_and(|ceiling| self.in_flight[key as usize] >= ceiling)
    }

    fn queued(&self, key: Key) -> usize {
        self.waiting.get(&key).map_or(0, VecDeque::len)
    }

    pub fn meet(&mut self, flight: FlightId, key: Key, class: Class, now: Nanos) -> Action {
        if self.sheds(key, class) {
            Action::REFUSED
        } else if self.in_flight[key as usize] < self.limit {
            self.in_flight[key as usize] += 1;
            self.holders.issue(flight, key);
            Action::AT_ONCE
        } else if self.queued(key) < self.places {
            self.waiting
                .entry(key)
                .or_default()
                .push_back((flight, now));
            Action::Park(self.max_wait)
        } else {
            Action::REFUSED
        }
    }

    /// Frees the flight's slot, if it has one, and says who gets it.
    pub fn leave(&mut self, flight: FlightId) -> Option<FlightId> {
        let key = self.holders.redeem(flight)?;
        let next = self
            .waiting
            .get_mut(&key)
            .and_then(VecDeque::pop_front)
            .map(|(next, _)| next);
        match next {
            Some(next) => self.holders.issue(next, key),
            None => self.in_flight[key as usize] -= 1,
        }
        next
    }

    /// Ends a wait that has lasted `max_wait`, unless the flight has got a slot since.
    /// All waits are equally long, so such a flight is at the front.
    pub fn evict(&mut self, flight: FlightId, key: Key, now: Nanos) -> bool {
        let due = (flight, now - self.max_wait.unwrap_or_default());
        let waiting = self.waiting.get_mut(&key);
        waiting
            .and_then(|waiting| waiting.pop_front_if(|first| *first == due))
            .is_some()
    }

    pub fn explain(&self, key: Key, class: Class) -> String {
        let slots = format!(
            "{} of {} slots in use",
            self.in_flight[key as usize], self.limit
        );
        match self.queued(key) {
            _ if self.sheds(key, class) => format!("{slots}, so its class is shed"),
            0 => slots,
            queued => format!("{slots}, {queued} waiting"),
        }
    }
}
