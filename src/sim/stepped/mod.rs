//! The part of a policy that feedback reaches, which takes one attempt at a time.
//!
//! This file moves attempts forward through the layers. `waiting` holds them up, and `ending`
//! settles what becomes of them.

mod ending;
mod flight;
mod waiting;

use self::flight::{Comeback, Depth, Due, Ending, Flight, Flights};
use super::decisions::Transcript;
use super::scribe::Scribe;
use super::timers::Timers;
use super::{BATCH, FinalVerdict, Overrun};
use crate::limiter::Refusal;
use crate::metrics::EventBuffer;
use crate::metrics::{Event, LayerEvent, Recorder};
use crate::request::{Batch, Request};
use crate::sim::{Action, Backend, Call, Client, FlightId, Layer, Served};
use crate::traffic::Catalog;
use crate::units::Nanos;

/// The steps between looks at the backlog. Most batches need fewer.
const STEPS: usize = 4 * BATCH;

pub struct Stepped<'a> {
    /// The policy's layers from the index `first` on.
    layers: Vec<Layer<'a>>,
    first: Depth,
    /// Those of `layers` that need to hear how attempts end.
    listeners: Vec<usize>,
    pub backend: Backend,
    client: Client,
    catalog: &'a Catalog,
    duration: Nanos,
    flights: Flights,
    /// Retries in their backoff. They can be many, and would scatter `flights` over the memory.
    resting: Flights,
    timers: Timers<Due>,
    events: EventBuffer,
    transcript: Option<Transcript>,
    sent: u64,
    /// The latest instant that anything has been scheduled for.
    latest: Nanos,
    last_error: Nanos,
}

impl<'a> Stepped<'a> {
    pub fn new(
        layers: Vec<Layer<'a>>,
        first: usize,
        backend: Backend,
        client: Client,
        catalog: &'a Catalog,
        duration: Nanos,
        transcript: Option<Transcript>,
    ) -> Self {
        Self {
            listeners: (0..layers.len())
                .filter(|&index| layers[index].listens())
                .collect(),
            events: EventBuffer::new(first + layers.len()),
            layers,
            first: first as Depth,
            backend,
            client,
            catalog,
            duration,
            flights: Flights::default(),
            resting: Flights::default(),
            timers: Timers::default(),
            transcript,
            sent: 0,
            latest: Nanos::ZERO,
            last_error: Nanos::ZERO,
        }
    }

    /// Takes first attempts, and does all that is due up to the instant `until`. The last of what
    /// happened is left with the `scribe`.
    pub fn advance(
        &mut self,
        batch: &Batch,
        until: Nanos,
        scribe: &mut Scribe<'_>,
        recorder: &mut Recorder,
    ) -> anyhow::Result<()> {
        let mut row = 0;
        loop {
            let is_done = scribe.record_during(recorder, || self.step(batch, &mut row, until))?;
            Overrun::check_time(self.latest)?;
            let unruled = self.transcript.as_ref().map_or(0, Transcript::len);
            let now = batch
                .times
                .get(row)
                .copied()
                .unwrap_or(until.min(self.duration));
            let under_way = self.flights.len() + self.resting.len();
            Overrun::check_backlog(under_way.max(unruled), now)?;
            scribe.collect(&mut self.events, self.transcript.as_mut());
            if is_done {
                return Ok(());
            }
        }
    }

    /// Takes a limited number of steps from `row` on, and says whether they were all there are.
    fn step(&mut self, batch: &Batch, row: &mut usize, until: Nanos) -> bool {
        for _ in 0..STEPS {
            let arrival = batch.times.get(*row).copied();
            let fetch = |due: &Due| match *due {
                Due::Retry(id) => self.resting.fetch(id),
                Due::Finish(id, _)
                | Due::Resume(id, _)
                | Due::Eviction(id, _)
                | Due::Deadline(id) => self.flights.fetch(id),
            };
            if let Some((now, due)) = self.timers.pop_due(arrival.unwrap_or(until), fetch) {
                self.attend(due, now);
            } else if arrival.is_some() {
                self.arrive(batch.get(*row));
                *row += 1;
            } else {
                return true;
            }
        }
        false
    }

    #[inline]
    fn layer(&mut self, depth: Depth) -> &mut Layer<'a> {
        &mut self.layers[usize::from(depth - self.first)]
    }

    #[inline(always)]
    fn schedule(&mut self, at: Nanos, due: Due) {
        self.latest = self.latest.max(at);
        self.timers.set(at, due.rank(), due);
    }

    #[inline(always)]
    fn attend(&mut self, due: Due, now: Nanos) {
        match due {
            Due::Finish(id, result) => self.end(
                id,
                self.flights[id].request.seen_at(now),
                Ending::Served(result),
            ),
            Due::Resume(id, next) => self.resume(id, next, now),
            Due::Eviction(id, depth) => self.evict(id, depth, now),
            Due::Deadline(id) if self.flights[id].deadline == now => self.give_up(id),
            Due::Deadline(_) => {}
            Due::Retry(id) => self.retry(id, now),
        }
    }

    /// Earlier layers may have delayed `request` since it was sent.
    #[inline(always)]
    fn arrive(&mut self, request: Request) {
        self.client.earn();
        let sent = request.seen_at(request.arrival());
        let flight = Flight {
            waited: request.age,
            ..Flight::new(sent, 0, Nanos::ZERO)
        };
        let id = self.flights.insert(flight);
        self.send(id, sent, 0);
        self.proceed(id, request, 0, self.first);
    }

    #[inline(always)]
    fn send(&mut self, id: FlightId, request: Request, attempt: u32) {
        let flight = &mut self.flights[id];
        flight.serial = self.sent;
        self.sent += 1;
        if let Some(timeout) = self.client.config.timeout {
            flight.deadline = request.at + timeout.get();
        }
        if let Some(transcript) = &mut self.transcript {
            transcript.open(
                request,
                attempt,
                self.catalog.costs.get(request.kind as usize),
            );
        }
    }

    #[inline(never)]
    fn resume(&mut self, id: FlightId, next: Depth, now: Nanos) {
        let Flight {
            request, attempt, ..
        } = self.flights[id];
        self.proceed(id, request.seen_at(now), attempt, next);
    }

    /// Takes a flight through as many layers from `next` on as let it pass at once. The caller
    /// hands over what it knows, since reading back a flight that was just written is slow.
    #[inline(always)]
    fn proceed(&mut self, id: FlightId, request: Request, attempt: u32, next: Depth) {
        let cost = self.catalog.costs.get(request.kind as usize);
        let call = Call {
            request,
            attempt,
            cost,
            flight: id,
        };
        let ahead = usize::from(next - self.first)..self.layers.len();
        // One that the last layer held back was admitted then.
        let is_admitted = ahead.is_empty() && ahead.end > 0;
        for index in ahead {
            let depth = self.first + index as Depth;
            let action = match self.transcript {
                None => self.layers[index].meet(&call),
                Some(_) => self.meet_and_explain(&call, depth),
            };
            if !matches!(action, Action::AT_ONCE) && !self.follow(action, &call, depth) {
                return;
            }
        }
        if !is_admitted {
            self.admit(id, request);
        }
        self.release(id, request, attempt);
    }

    #[inline(never)]
    fn meet_and_explain(&mut self, call: &Call, depth: Depth) -> Action {
        let (action, reason) = self.layer(depth).meet_and_explain(call);
        let held = match action {
            Action::Pass(wait) => Some(wait),
            Action::Work(_) | Action::Cover(_) => Some(Nanos::ZERO),
            Action::Reject(_) | Action::Divert => Some(Nanos::NEVER),
            Action::Park(_) => None,
        };
        if let Some(transcript) = &mut self.transcript {
            let serial = self.flights[call.flight].serial;
            match held {
                Some(held) => transcript.explain(serial, depth.into(), reason, held),
                None => transcript.start_wait(serial, reason),
            }
        }
        action
    }

    /// Does what a layer has answered, and says whether the flight goes on at once.
    #[inline(never)]
    fn follow(&mut self, action: Action, call: &Call, depth: Depth) -> bool {
        let (id, now) = (call.flight, call.now());
        match action {
            Action::AT_ONCE => return true,
            Action::Cover(timeout) => {
                self.cover(id, depth, timeout.map(|timeout| now + timeout));
                return true;
            }
            Action::Pass(wait) => {
                self.hold(id, depth, now, wait);
                self.pass_later(id, depth, now, wait);
            }
            Action::Work(time) => {
                self.flights[id].work += time;
                self.pass_later(id, depth, now, time);
            }
            Action::Park(max_wait) => self.park(id, depth, now, max_wait),
            Action::Reject(refusal) => self.reject(call, depth, refusal),
            Action::Divert => self.turn_away(id, depth, now, None, Ending::Diverted(depth)),
        }
        false
    }

    #[inline(always)]
    fn admit(&mut self, id: FlightId, request: Request) {
        let Flight { waited, serial, .. } = self.flights[id];
        self.events.note(Event::Admitted, request);
        if waited > Nanos::ZERO {
            self.events.note(Event::Delayed, request);
        }
        if let Some(transcript) = &mut self.transcript {
            transcript.rule(serial, FinalVerdict::Admit(waited));
        }
    }

    fn reject(&mut self, call: &Call, depth: Depth, refusal: Refusal) {
        let honoured = self.client.config.retry_after;
        let is_wanted = honoured || self.transcript.is_some();
        let retry_after = is_wanted
            .then(|| self.layer(depth).retry_after(call))
            .flatten();
        let comeback = match refusal {
            _ if !honoured => Comeback::ANY_TIME,
            Refusal::NeverFits => Comeback::Never,
            Refusal::OverLimit => retry_after.map_or(Comeback::ANY_TIME, Comeback::After),
        };
        self.turn_away(
            call.flight,
            depth,
            call.now(),
            retry_after,
            Ending::Rejected(comeback),
        );
    }

    fn turn_away(
        &mut self,
        id: FlightId,
        depth: Depth,
        now: Nanos,
        retry_after: Option<Nanos>,
        ending: Ending,
    ) {
        let flight = &mut self.flights[id];
        flight.since = now;
        self.events
            .note(Event::Rejected, flight.request.seen_at(now));
        self.events.note_layer(
            depth.into(),
            LayerEvent::Rejected,
            flight.request.seen_at(now),
        );
        if let Some(transcript) = &mut self.transcript {
            transcript.rule(flight.serial, FinalVerdict::Reject(retry_after));
        }
        self.end(id, self.flights[id].request.seen_at(now), ending);
    }

    #[inline(always)]
    fn release(&mut self, id: FlightId, request: Request, attempt: u32) {
        let service = self.backend.serve(request.at, request.number, attempt);
        self.events.note(Event::Released, request);
        self.events.note_work(service.start, service.finish);
        self.latest = self.latest.max(service.finish);
        let flight = &mut self.flights[id];
        flight.since = service.start;
        flight.work = flight.work.saturating_add(service.finish - service.start);
        if service.result == Served::Error {
            self.last_error = self.last_error.max(service.finish);
        }
        // An earlier error that ends at the same instant must be heard of first.
        let succeeds = service.result == Served::Done
            && service.finish <= flight.deadline
            && service.finish > self.last_error;
        let is_told = |&index: &usize| {
            succeeds && self.layers[index].foretell(id, request.at, service.finish)
        };
        // With nobody left to tell at the right moment, the end can be settled now.
        if service.finish == request.at || self.listeners.iter().all(is_told) {
            self.end(
                id,
                request.seen_at(service.finish),
                Ending::Served(service.result),
            );
        } else {
            self.sleep(id, service.finish, Due::Finish(id, service.result));
        }
    }
}
