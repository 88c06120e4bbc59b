//! What becomes of an attempt, and what the client does about it.

use super::Stepped;
use super::flight::{Comeback, Depth, Due, Ending, Flight};
use crate::metrics::{Event, LayerEvent};
use crate::request::Request;
use crate::sim::{FlightId, Outcome, Served};
use crate::units::Nanos;

impl Stepped<'_> {
    /// Ends a flight at the time of `request`, which is now unless no layer still waits to hear of it.
    #[inline(always)]
    pub(super) fn end(&mut self, id: FlightId, request: Request, ending: Ending) {
        let (flight, at) = (&self.flights[id], request.at);
        if flight.since >= self.duration && flight.request.at < self.duration {
            self.events.note(Event::Backlogged, request);
        }
        let is_in_time = at <= flight.deadline && !flight.abandoned;
        if matches!(ending, Ending::Served(Served::Done)) && is_in_time {
            self.events.note(Event::Succeeded, request);
            self.leave(id, at, Outcome::Answered);
        } else {
            self.end_badly(id, at, ending);
        }
    }

    #[inline(never)]
    fn end_badly(&mut self, id: FlightId, at: Nanos, ending: Ending) {
        if at > self.flights[id].deadline {
            self.give_up(id);
        }
        let flight = self.flights[id];
        let request = flight.request.seen_at(at);
        match ending {
            Ending::Served(_) if flight.abandoned => self
                .events
                .note(Event::TimedOut, request.seen_at(flight.deadline)),
            Ending::Served(Served::Dropped) => self.events.note(Event::Dropped, request),
            Ending::Served(_) => self.events.note(Event::Errored, request),
            Ending::Rejected(_) | Ending::Diverted(_) => {}
        }
        if flight.work > Nanos::ZERO {
            self.events.note_waste(request, flight.work);
        }
        let outcome = match ending {
            Ending::Served(Served::Done) => Outcome::Answered,
            Ending::Served(_) => Outcome::Failed,
            Ending::Rejected(_) | Ending::Diverted(_) => Outcome::Unserved,
        };
        self.leave(id, at, outcome);
        match (ending, flight.cover) {
            _ if flight.abandoned => {}
            (Ending::Diverted(depth), _) | (_, Some(depth)) => self.degrade(request, depth),
            (Ending::Rejected(comeback), None) => self.fail(&flight, at, comeback),
            (Ending::Served(_), None) => self.fail(&flight, at, Comeback::ANY_TIME),
        }
    }

    /// Tells the layers that listen, and forgets the flight.
    #[inline(always)]
    fn leave(&mut self, id: FlightId, now: Nanos, outcome: Outcome) {
        for listener in 0..self.listeners.len() {
            let index = self.listeners[listener];
            let outcome = self.as_seen(outcome, index, self.flights[id].cover);
            if let Some(parked) = self.layers[index].leave(id, now, outcome) {
                self.unpark(parked, self.first + index as Depth, now);
            }
        }
        self.flights.remove(id);
    }

    /// A fallback hides a failure from the layers in front of it.
    #[inline]
    fn as_seen(&self, outcome: Outcome, index: usize, fallback: Option<Depth>) -> Outcome {
        let is_hidden = fallback.is_some_and(|depth| index < usize::from(depth - self.first));
        if is_hidden && outcome == Outcome::Failed {
            Outcome::Answered
        } else {
            outcome
        }
    }

    /// The deadline has come: a fallback answers, or the client stops waiting.
    pub(super) fn give_up(&mut self, id: FlightId) {
        if std::mem::replace(&mut self.flights[id].abandoned, true) {
            return;
        }
        let flight = self.flights[id];
        for &index in &self.listeners {
            let outcome = self.as_seen(Outcome::Failed, index, flight.deadline_of);
            self.layers[index].abandon(id, flight.deadline, outcome);
        }
        match flight.deadline_of {
            Some(depth) => self.degrade(flight.request.seen_at(flight.deadline), depth),
            None => self.fail(&flight, flight.deadline, Comeback::ANY_TIME),
        }
    }

    fn degrade(&mut self, request: Request, by: Depth) {
        self.events.note(Event::Degraded, request);
        self.events
            .note_layer(by.into(), LayerEvent::Answered, request);
    }

    fn fail(&mut self, flight: &Flight, at: Nanos, comeback: Comeback) {
        let request = flight.request.seen_at(at);
        match comeback {
            Comeback::After(wait) if flight.attempt < self.client.config.retries => {
                let pause = self
                    .client
                    .pause(request.number, flight.attempt, flight.pause);
                let id = self
                    .resting
                    .insert(Flight::new(request, flight.attempt + 1, pause));
                self.schedule(at.saturating_add(pause.max(wait)), Due::Retry(id));
            }
            _ => self.events.note(Event::Failed, request),
        }
    }

    /// Sends a retry that is due, if the budget allows.
    pub(super) fn retry(&mut self, resting: FlightId, now: Nanos) {
        let flight = self.resting[resting];
        self.resting.remove(resting);
        if !self.client.spend() {
            return self.events.note(Event::Failed, flight.request);
        }
        let request = flight.request.seen_at(now);
        let id = self.flights.insert(Flight { request, ..flight });
        self.events.note(Event::Retried, request);
        self.send(id, request, flight.attempt);
        self.resume(id, 0, now);
    }
}
