//! The ways in which an attempt is held up, and the deadline that may pass meanwhile.

use super::Stepped;
use super::flight::{Comeback, Depth, Due, Ending, Flight};
use crate::metrics::LayerEvent;
use crate::sim::FlightId;
use crate::units::Nanos;

impl Stepped<'_> {
    /// A layer has let a flight through, to go on after a `pause`.
    pub(super) fn pass_later(&mut self, id: FlightId, depth: Depth, now: Nanos, pause: Nanos) {
        if usize::from(depth + 1 - self.first) == self.layers.len() {
            self.admit(id, self.flights[id].request.seen_at(now));
        }
        self.sleep(id, now.saturating_add(pause), Due::Resume(id, depth + 1));
    }

    /// Sets a timer, and one for the deadline only if that will pass first.
    #[inline(always)]
    pub(super) fn sleep(&mut self, id: FlightId, until: Nanos, due: Due) {
        self.watch_deadline(id, until);
        self.schedule(until, due);
    }

    #[inline(always)]
    fn watch_deadline(&mut self, id: FlightId, until: Nanos) {
        let Flight {
            deadline,
            abandoned,
            ..
        } = self.flights[id];
        if deadline < until && !abandoned {
            let due = Due::Deadline(id);
            self.timers.set(deadline, due.rank(), due);
        }
    }

    pub(super) fn hold(&mut self, id: FlightId, depth: Depth, now: Nanos, wait: Nanos) {
        let flight = &mut self.flights[id];
        flight.waited = flight.waited.saturating_add(wait);
        self.events.note_layer(
            depth.into(),
            LayerEvent::Delayed,
            flight.request.seen_at(now),
        );
    }

    pub(super) fn cover(&mut self, id: FlightId, depth: Depth, deadline: Option<Nanos>) {
        let flight = &mut self.flights[id];
        flight.cover = Some(depth);
        if let Some(deadline) = deadline.filter(|&deadline| deadline <= flight.deadline) {
            (flight.deadline, flight.deadline_of) = (deadline, Some(depth));
        }
    }

    pub(super) fn park(&mut self, id: FlightId, depth: Depth, now: Nanos, max_wait: Option<Nanos>) {
        let flight = &mut self.flights[id];
        flight.since = now;
        let eviction = Due::Eviction(id, depth);
        let until = max_wait.map_or(Nanos::NEVER, |wait| now + wait);
        self.watch_deadline(id, until);
        if max_wait.is_some() {
            self.timers.set(until, eviction.rank(), eviction);
        }
    }

    /// A flight that is parked at this layer has been given a slot.
    pub(super) fn unpark(&mut self, id: FlightId, depth: Depth, now: Nanos) {
        let Flight { since, serial, .. } = self.flights[id];
        if let Some(transcript) = &mut self.transcript {
            transcript.end_wait(serial, depth.into(), now - since);
        }
        if now > since {
            self.hold(id, depth, now, now - since);
        }
        self.pass_later(id, depth, now, Nanos::ZERO);
    }

    pub(super) fn evict(&mut self, id: FlightId, depth: Depth, now: Nanos) {
        let request = self.flights[id].request;
        if self.layer(depth).evict(id, &request, now) {
            if let Some(transcript) = &mut self.transcript {
                transcript.end_wait(self.flights[id].serial, depth.into(), Nanos::NEVER);
            }
            self.turn_away(id, depth, now, None, Ending::Rejected(Comeback::ANY_TIME));
        }
    }
}
