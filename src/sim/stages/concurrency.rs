//! A limit on the requests in flight, with a bounded wait for a free slot.
//!
//! A slot is held until the work behind it ends, even if the client has given up by then.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU32;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Invalid;
use crate::limiter::Key;
use crate::request::RequestTable;
use crate::sim::{
    Action, AttemptId, Behind, Call, Context, Response, Setup, Stage, StageConfig, Ticket,
    TimerKind,
};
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
    shed: BTreeMap<String, Share>,
}

impl ConcurrencyConfig {
    fn queue_capacity(&self) -> usize {
        match (self.queue, self.max_wait) {
            (Some(queue), _) => queue as usize,
            (None, None | Some(Nanos::ZERO)) => 0,
            (None, Some(_)) => usize::MAX,
        }
    }
}

impl StageConfig for ConcurrencyConfig {
    fn validate(&self) -> Result<(), Invalid> {
        let has_room = self.queue.map(|queue| queue > 0);
        let has_time = self.max_wait.map(|wait| wait > Nanos::ZERO);
        Invalid::unless(
            has_room
                .zip(has_time)
                .is_none_or(|(room, time)| room == time),
            "max_wait",
            "one of `queue` and `max_wait` allows a wait and the other does not",
        )
    }

    fn can_delay(&self) -> bool {
        self.queue_capacity() > 0
    }

    fn classes(&self) -> Vec<&String> {
        self.shed.keys().collect()
    }

    fn useless_without_backend(&self, behind: Behind) -> Option<&'static str> {
        (!behind.takes_time).then_some("no request takes any time, so it would never be full")
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        let (limit, table) = (self.limit.get(), &setup.traffic.table);
        let shed_at = |class| Some((self.shed.get(class)?.get() * f64::from(limit)).round() as u32);
        Box::new(Concurrency {
            limit,
            queue_capacity: self.queue_capacity(),
            max_wait: self.max_wait,
            shed_at: table.class_names.iter().map(shed_at).collect(),
            table,
            in_flight: vec![0; setup.key_count()],
            queues: HashMap::default(),
        })
    }
}

struct Concurrency<'a> {
    limit: u32,
    queue_capacity: usize,
    max_wait: Option<Nanos>,
    /// For each class, the number of slots in use from which it is shed.
    shed_at: Vec<Option<u32>>,
    table: &'a RequestTable,
    in_flight: Vec<u32>,
    /// The attempts that wait for a slot, and when each began to wait.
    queues: HashMap<Key, VecDeque<(AttemptId, Nanos)>>,
}

impl Concurrency<'_> {
    fn sheds(&self, call: &Call) -> bool {
        let class = self.table.classes.get(call.request.entry as usize);
        self.shed_at[class as usize].is_some_and(|slots| self.in_flight[call.key as usize] >= slots)
    }

    fn queued(&self, key: Key) -> usize {
        self.queues.get(&key).map_or(0, VecDeque::len)
    }
}

impl Stage for Concurrency<'_> {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let Call { id, key, .. } = *call;
        if self.sheds(call) {
            Action::REJECT
        } else if self.in_flight[key as usize] < self.limit {
            self.in_flight[key as usize] += 1;
            context.await_response(id, key, 0);
            Action::Forward
        } else if self.queued(key) < self.queue_capacity {
            self.queues
                .entry(key)
                .or_default()
                .push_back((id, call.now()));
            if let Some(max_wait) = self.max_wait {
                context.set_timer(call.now() + max_wait, TimerKind::Expiry, id, key);
            }
            Action::Hold
        } else {
            Action::REJECT
        }
    }

    /// Gives the slot to the attempt that has waited longest, or frees it.
    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        match self
            .queues
            .get_mut(&ticket.key)
            .and_then(VecDeque::pop_front)
        {
            Some((next, since)) => {
                context.await_response(next, ticket.key, 0);
                context.resume(next, context.now() - since);
            }
            None => self.in_flight[ticket.key as usize] -= 1,
        }
        Some(response)
    }

    /// Rejects an attempt that has waited for `max_wait`, unless it has got a slot since. All
    /// waits are equally long, so such an attempt is at the front of its queue.
    fn on_timer(&mut self, id: AttemptId, key: Key, context: &mut Context) {
        let expired = (id, context.now() - self.max_wait.unwrap_or_default());
        if let Some(queue) = self.queues.get_mut(&key)
            && queue.pop_front_if(|first| *first == expired).is_some()
        {
            context.reject(id);
        }
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        let slots = format!(
            "{} of {} slots in use",
            self.in_flight[call.key as usize], self.limit
        );
        match self.queued(call.key) {
            _ if self.sheds(call) => format!("{slots}, so its class is shed"),
            0 => slots,
            queued => format!("{slots}, {queued} waiting"),
        }
    }
}
