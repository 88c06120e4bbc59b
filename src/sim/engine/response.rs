//! A response's way back through the stages that wait for it, and the deadline that may come first.

use super::Engine;
use crate::metrics::{Event, LayerEvent};
use crate::sim::context::{Listener, Wake};
use crate::sim::stages::Client;
use crate::sim::{AttemptId, Context, Outcome, Response, Stage, Ticket, TimerKind};
use crate::units::Nanos;

impl<'a> Engine<'a> {
    /// Hands a response to each stage that waits for it, from the nearest to the server back to
    /// the client.
    pub(super) fn respond(&mut self, id: AttemptId, mut response: Response) {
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
                    return self.respond_later(id, response);
                }
            }
            let Some(index) = next else { break };
            let listener = self.context.listeners[index];
            self.context.listeners.remove(index);
            self.context.attempts[id].listener = listener.next;
            self.context.enter(listener.stage);
            let stage = &mut self.nodes[listener.stage as usize].layer.stage;
            let Some(passed_on) = stage.on_response(&listener.ticket, response, &mut self.context)
            else {
                return;
            };
            self.record_degradation(&listener, response, passed_on);
            response = passed_on;
        }
        let (client, ticket, context) = self.client_of(id);
        client.on_response(&ticket, response, context);
        self.finish(id, response);
    }

    /// Does the same as [`Self::respond`] with a success at the instant `at`. It is faster if every
    /// stage accepts the response before its time.
    #[inline(always)]
    pub(super) fn succeed(&mut self, id: AttemptId, at: Nanos) {
        let (attempt, success) = (
            &self.context.attempts[id],
            Response::new(at, Outcome::Success),
        );
        if at > attempt.deadline || (at == self.context.now && attempt.listener.is_some()) {
            return self.respond(id, success);
        }
        let mut next = attempt.listener;
        while let Some(index) = next {
            let listener = self.context.listeners[index];
            if !self.stage(listener.stage, |stage, context| {
                stage.take_early_success(&listener.ticket, at, context)
            }) {
                self.context.attempts[id].listener = next;
                return self.respond_later(id, success);
            }
            self.context.listeners.remove(index);
            next = listener.next;
        }
        self.context.attempts[id].listener = None;
        let (client, ticket, context) = self.client_of(id);
        if !client.accepts_early(&ticket, success, context) {
            return self.respond(id, success);
        }
        client.on_response(&ticket, success, context);
        self.finish(id, success);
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
        let ((stage, key), since) = (attempt.client, attempt.request.at);
        self.context.enter(stage);
        (
            self.nodes[stage as usize].layer.stage.client(),
            Ticket {
                id,
                key,
                since,
                data: 0,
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
    fn accepts_early(&mut self, id: AttemptId, listener: Option<u32>, response: Response) -> bool {
        let Some(index) = listener else {
            let (client, ticket, context) = self.client_of(id);
            return client.accepts_early(&ticket, response, context);
        };
        let Listener { stage, ticket, .. } = &self.context.listeners[index];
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
            let Some(index) = next else {
                self.give_up(id);
                return true;
            };
            next = self.context.listeners[index].next;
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
        while let Some(index) = next {
            let mut listener = self.context.listeners[index];
            let passed_on = self.stage(listener.stage, |stage, context| {
                stage.on_give_up(&mut listener.ticket, response, context)
            });
            self.record_degradation(&listener, response, passed_on);
            self.context.listeners[index] = listener;
            (next, response) = (listener.next, passed_on);
        }
        let (client, mut ticket, context) = self.client_of(id);
        client.on_give_up(&mut ticket, response, context);
    }

    /// Records how an attempt ended, and forgets it. Its client records how the request ended.
    #[inline(always)]
    fn finish(&mut self, id: AttemptId, response: Response) {
        let Context {
            attempts,
            events,
            work_log,
            service_events,
            ..
        } = &mut self.context;
        let attempt = &attempts[id];
        let (request, parent, work, work_list) = (
            attempt.request.seen_at(response.at),
            attempt.parent,
            attempt.work,
            attempt.work_list,
        );
        let is_useful = response.outcome == Outcome::Success && !attempt.abandoned;
        let was_backlog =
            attempt.waited_until >= self.duration && attempt.request.at < self.duration;
        let (waited_until, was_queued) = (
            attempt.waited_until,
            attempt.waited_until > attempt.request.at,
        );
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
        if !is_useful && work > Nanos::ZERO {
            events.record_waste(request, work);
            for (service, work) in work_log.iter(work_list) {
                service_events
                    .waste
                    .push((service, request.arrival(), work));
            }
        }
        if is_useful && !attempt.is_from_user() {
            let parent = &mut attempts[parent];
            if was_backlog && was_queued {
                parent.waited_until = parent.waited_until.max(waited_until);
            }
            parent.work = parent.work.saturating_add(work);
            parent.work_list = work_log.join(parent.work_list, work_list);
        } else {
            work_log.free(work_list);
        }
        attempts.remove(id);
    }
}
