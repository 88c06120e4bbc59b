//! Clients that send their next request only when the last one has ended.
//!
//! When they send depends on how the policy treats them, so each policy has its own.

use std::ops::Range;

use super::task::Wake;
use super::timers::Timers;
use super::{AttemptId, Overrun, TimerKind};
use crate::request::{ClientId, EntryId, Request};
use crate::rng::Seed;
use crate::traffic::{ClosedLoop, MAX_REQUESTS, Traffic};
use crate::units::Nanos;

/// The most requests that a loop without a `count` may send at one instant.
const MAX_AT_ONE_INSTANT: u64 = 100_000;

struct Loop {
    config: ClosedLoop,
    clients: Range<ClientId>,
    entry: EntryId,
    active: Range<Nanos>,
    seed: Seed,
    sent: u64,
    /// The instant of the latest request, and how many had been sent before that instant.
    latest: (Nanos, u64),
}

pub(super) struct ClosedLoops {
    loops: Vec<Loop>,
    next_number: u64,
    /// Set when a loop would never let time advance.
    pub overrun: Option<Overrun>,
}

impl ClosedLoops {
    /// Starts the clients of every closed loop in the traffic, if it has any. Each thinks first.
    pub fn start(
        traffic: &Traffic,
        seed: u64,
        arrivals_end: Nanos,
        timers: &mut Timers<(AttemptId, Wake)>,
    ) -> Option<Self> {
        let loops: Vec<Loop> = (traffic.sources.iter())
            .filter_map(|source| {
                let generator = source.generator()?;
                Some(Loop {
                    config: generator.shape.closed_loop()?,
                    clients: source.clients.clone(),
                    entry: source.entries.start,
                    active: generator.settings.active(arrivals_end),
                    seed: generator.seed(seed),
                    sent: 0,
                    latest: (Nanos::ZERO, 0),
                })
            })
            .collect();
        for own in &loops {
            for client in own.clients.clone() {
                own.think(
                    client,
                    own.active.start,
                    (client - own.clients.start).into(),
                    0,
                    timers,
                );
            }
        }
        // Other traffic numbers its requests from 0, the same for every policy.
        let next_number = if loops.len() == traffic.sources.len() {
            0
        } else {
            MAX_REQUESTS
        };
        (!loops.is_empty()).then_some(Self {
            loops,
            next_number,
            overrun: None,
        })
    }

    fn index_of(&self, client: ClientId) -> Option<usize> {
        let index = self.loops.partition_point(|own| own.clients.end <= client);
        self.loops
            .get(index)
            .filter(|own| own.clients.contains(&client))
            .map(|_| index)
    }

    /// Lets the client of a request that has ended think about its next one.
    pub fn on_end(&self, request: Request, timers: &mut Timers<(AttemptId, Wake)>) {
        if let Some(index) = self.index_of(request.client) {
            self.loops[index].think(request.client, request.at, request.number, 1, timers);
        }
    }

    /// The request of a client that has finished thinking, unless its loop has sent them all.
    pub fn next_request(&mut self, client: ClientId, now: Nanos) -> Option<Request> {
        let index = self.index_of(client)?;
        let own = &mut self.loops[index];
        if now > own.latest.0 {
            own.latest = (now, own.sent);
        }
        if own.config.count.is_none()
            && own.sent - own.latest.1 > MAX_AT_ONE_INSTANT + own.clients.len() as u64
        {
            self.overrun = Some(Overrun::EndlessLoop(now));
            return None;
        }
        if own
            .config
            .count
            .is_some_and(|count| own.sent == count.get())
        {
            return None;
        }
        own.sent += 1;
        self.next_number += 1;
        Some(Request {
            at: now,
            age: Nanos::ZERO,
            number: self.next_number - 1,
            client,
            entry: own.entry,
        })
    }
}

impl Loop {
    /// Sets a timer for the client's next request, one think time after `from`. `subject` and
    /// `round` pick the random draw.
    fn think(
        &self,
        client: ClientId,
        from: Nanos,
        subject: u64,
        round: u32,
        timers: &mut Timers<(AttemptId, Wake)>,
    ) {
        let at = from.saturating_add(self.config.think.draw(self.seed, subject, round));
        if at < self.active.end {
            timers.set_in_order(
                at,
                TimerKind::Arrival.rank(),
                client.into(),
                (AttemptId::NONE, Wake::Arrival(client)),
            );
        }
    }
}
