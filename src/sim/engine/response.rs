//! A response's way back through the stages that wait for it, and the deadline that may come first.

use super::Engine;
use crate::collections::NO_PLACE;
use crate::metrics::{Event, LayerEvent};
use crate::sim::context::Listener;
use crate::sim::stages::Client;
use crate::sim::task::{Task, Wake};
use crate::sim::{AttemptId, Context, Outcome, Response, Stage, Ticket, TimerKind};
use crate::units::Nanos;

impl<'a> Engine<'a> {
    /// Takes a response back to the attempt's client. If it ends a call and with that the caller's
    /// job, the caller's response follows.
    #[inline(never)]
    pub(super) fn respond(&mut self, id: AttemptId, response: Response) {
        let Some(response) = self.tell_listeners(id, response) else {
            return;
        };
        let attempt = &self.context.attempts[id];
        let is_success_now = response == Response::new(self.context.now, Outcome::Success);
        if is_success_now && attempt.is_routine(self.duration) {
            return self.go_on(id, Task::Succeed);
        }
        let caller = attempt.parent;
        match self.finish(id, response) {
            Some(answer) if self.context.tasks.is_empty() => self.answer(caller, answer),
            Some(answer) => self.context.tasks.push_back((caller, Task::Answer(answer))),
            None => {}
        }
    }

    /// Hands a response to each stage that waits for it, from the nearest to the server on. Returns
    /// what the client gets, unless a stage keeps the attempt or the response must wait for its time.
    #[inline(always)]
    fn tell_listeners(&mut self, id: AttemptId, mut response: Response) -> Option<Response> {
        loop {
            let attempt = &self.context.attempts[id];
            let next = attempt.listener;
            if response.at > self.context.now {
                let is_late = response.at > attempt.deadline && !attempt.abandoned;
                let can_deliver = if is_late {
                    self.give_up_early(id, response)
                } else {
                    self.accepts_early(id, next, response)
                };
                if !can_deliver {
                    self.respond_later(id, response);
                    return None;
                }
            }
            if next == NO_PLACE {
                return Some(response);
            }
            let listener = *self.context.listeners.remove(next);
            self.context.attempts[id].listener = listener.next;
            self.context.enter(listener.stage);
            let stage = &mut self.nodes[listener.stage as usize].layer.stage;
            let passed_on = stage.on_response(&listener.ticket, response, &mut self.context)?;
            if !self.context.is_abandoned(id) {
                self.record_degradation(&listener, response, passed_on);
            }
            response = passed_on;
        }
    }

    /// Does the same as [`Self::respond`] with a success for a user at the instant `at`. It is
    /// faster if every stage accepts the response before its time.
    #[inline(always)]
    pub(super) fn succeed(&mut self, id: AttemptId, at: Nanos) {
        let (attempt, success) = (
            &self.context.attempts[id],
            Response::new(at, Outcome::Success),
        );
        if at > attempt.deadline || (at == self.context.now && attempt.listener != NO_PLACE) {
            return self.respond(id, success);
        }
        let mut next = attempt.listener;
        while let Some(&listener) = self.context.listeners.get(next) {
            if !self.stage(listener.stage, |stage, context| {
                stage.take_early_success(&listener.ticket, at, context)
            }) {
                self.context.attempts[id].listener = next;
                return self.respond_later(id, success);
            }
            self.context.listeners.remove(next);
            next = listener.next;
        }
        self.context.attempts[id].listener = NO_PLACE;
        self.end_in_success(id, at);
    }

    /// Ends an attempt with a full success at the instant `at`. If that answers a call and the
    /// calling service has yet to be told, it returns the caller.
    #[inline(always)]
    pub(super) fn end_in_success(&mut self, id: AttemptId, at: Nanos) -> Option<AttemptId> {
        let attempt = &self.context.attempts[id];
        if !attempt.is_routine(self.duration) {
            self.respond(id, Response::new(at, Outcome::Success));
            return None;
        }
        if attempt.is_from_user() {
            let request = attempt.request.seen_at(at);
            self.context.remove_useful(id, AttemptId::NONE);
            self.context.end_request(Event::Succeeded, request);
            return None;
        }
        let caller = attempt.parent;
        self.context.remove_useful(id, caller);
        Some(caller)
    }

    #[inline(never)]
    fn respond_later(
        &mut self,
        id: AttemptId,
        Response {
            at,
            outcome,
            degraded,
        }: Response,
    ) {
        self.context.schedule(
            at,
            TimerKind::Completion,
            id,
            Wake::Response { outcome, degraded },
        );
    }

    /// The client that sent an attempt, with the ticket and the context that its hooks need.
    #[inline(always)]
    fn client_of(&mut self, id: AttemptId) -> (&mut Client<'a>, Ticket, &mut Context) {
        let attempt = &self.context.attempts[id];
        let (stage, since) = (attempt.client, attempt.request.at);
        self.context.enter(stage);
        (
            self.nodes[stage as usize].layer.stage.client(),
            Ticket {
                id,
                since,
                ..Ticket::default()
            },
            &mut self.context,
        )
    }

    #[inline(always)]
    fn record_degradation(&mut self, listener: &Listener, before: Response, after: Response) {
        if after.degraded && !before.degraded {
            self.record_layer(
                listener.ticket.id,
                listener.stage,
                LayerEvent::Answered,
                before.at,
            );
        }
    }

    /// Whether this `listener`, or else the client, takes a response before its time.
    #[inline(always)]
    fn accepts_early(&mut self, id: AttemptId, listener: u32, response: Response) -> bool {
        let Some(Listener { stage, ticket, .. }) = self.context.listeners.get(listener) else {
            let (client, ticket, context) = self.client_of(id);
            return client.accepts_early(&ticket, response, context);
        };
        self.nodes[*stage as usize]
            .layer
            .stage
            .accepts_early(ticket, response, &self.context)
    }

    /// Gives up now on an attempt whose `response` is known to be too late, if every stage that
    /// waits for it allows that. A long queue of such attempts then takes no memory.
    #[inline(never)]
    fn give_up_early(&mut self, id: AttemptId, response: Response) -> bool {
        let timeout = Response {
            outcome: Outcome::TimedOut,
            ..response
        };
        let mut next = self.context.attempts[id].listener;
        while self.accepts_early(id, next, timeout) {
            let Some(listener) = self.context.listeners.get(next) else {
                self.give_up(id);
                return true;
            };
            next = listener.next;
        }
        self.watch_deadline(id);
        false
    }

    /// Tells each stage that waits for an attempt that its deadline has come.
    #[inline(never)]
    pub(super) fn give_up(&mut self, id: AttemptId) {
        let attempt = &mut self.context.attempts[id];
        attempt.abandoned = true;
        let (mut next, mut response) = (
            attempt.listener,
            Response::new(attempt.deadline, Outcome::TimedOut),
        );
        while let Some(mut listener) = self.context.listeners.get(next).copied() {
            let passed_on = self.stage(listener.stage, |stage, context| {
                stage.on_give_up(&mut listener.ticket, response, context)
            });
            self.record_degradation(&listener, response, passed_on);
            self.context.listeners[next] = listener;
            (next, response) = (listener.next, passed_on);
        }
        let (client, mut ticket, context) = self.client_of(id);
        client.on_give_up(&mut ticket, response, context);
    }

    /// Gives a response to the client, records how the attempt ended, and forgets it. Returns the
    /// answer for the calling service, if the attempt was the last of a call.
    #[inline(always)]
    fn finish(&mut self, id: AttemptId, response: Response) -> Option<Response> {
        let (client, ticket, context) = self.client_of(id);
        let answer = client.on_response(&ticket, response, context);
        let attempt = &self.context.attempts[id];
        let is_useful = response.outcome == Outcome::Success && !attempt.abandoned;
        if !is_useful || response.degraded || attempt.waited_until >= self.duration {
            self.record_trouble(id, response, is_useful);
        }
        if is_useful {
            self.context
                .remove_useful(id, self.context.attempts[id].parent);
        } else {
            let calls = self.context.attempts.remove(id).job.work.calls;
            self.context.work_log.forget(calls);
        }
        answer
    }

    /// Records an attempt that did not fully succeed, or was still waiting at the run's duration.
    #[inline(never)]
    fn record_trouble(&mut self, id: AttemptId, response: Response, is_useful: bool) {
        let Context {
            attempts,
            events,
            work_log,
            service_events,
            ..
        } = &mut self.context;
        let attempt = &attempts[id];
        let request = attempt.request.seen_at(response.at);
        let was_backlog =
            attempt.waited_until >= self.duration && attempt.request.at < self.duration;
        if attempt.is_from_user() {
            if was_backlog {
                events.record(Event::Backlogged, request);
            }
            match response.outcome {
                Outcome::Success if is_useful && !response.degraded => {}
                Outcome::Rejected => {}
                _ if attempt.abandoned => {
                    events.record(Event::TimedOut, request.seen_at(attempt.deadline))
                }
                Outcome::Dropped => events.record(Event::Dropped, request),
                _ => events.record(Event::Errored, request),
            }
        }
        if !is_useful {
            let mut total = attempt.work;
            for (server, time) in work_log.parts(attempt.job.work) {
                if time > Nanos::ZERO {
                    let service = self.nodes[server as usize].layer.stage.replica().service();
                    service_events
                        .waste
                        .push((service, request.arrival(), time));
                    total = total.saturating_add(time);
                }
            }
            if total > Nanos::ZERO {
                events.record_waste(request, total);
            }
        } else if !attempt.is_from_user()
            && was_backlog
            && attempt.waited_until > attempt.request.at
        {
            let (parent, waited_until) = (attempt.parent, attempt.waited_until);
            let parent = &mut attempts[parent];
            parent.waited_until = parent.waited_until.max(waited_until);
        }
    }
}
