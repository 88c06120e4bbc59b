//! A response's way back through the stages that wait for it, and the deadline that may come first.

use super::Engine;
use crate::metrics::{Event, LayerEvent};
use crate::sim::context::{Listener, Wake};
use crate::sim::{AttemptId, Context, Outcome, Response, TimerKind};
use crate::units::Nanos;

impl Engine<'_> {
    /// Hands a response to each stage that waits for it, the nearest to the server first.
    pub(super) fn respond(&mut self, id: AttemptId, mut response: Response) {
        while let Some(index) = self.context.attempts[id].listener {
            if response.at > self.context.now && !self.can_deliver_early(id, index, response) {
                let Response {
                    at,
                    outcome,
                    degraded,
                } = response;
                return self.context.schedule(
                    at,
                    TimerKind::Completion,
                    id,
                    Wake::Response { outcome, degraded },
                );
            }
            let listener = self.context.listeners[index];
            self.context.listeners.remove(index);
            self.context.attempts[id].listener = listener.next;
            let passed_on = self.stage(listener.stage, |stage, context| {
                stage.on_response(&listener.ticket, response, context)
            });
            let Some(passed_on) = passed_on else { return };
            self.record_degradation(&listener, response, passed_on);
            response = passed_on;
        }
        self.finish(id, response);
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

    #[inline(always)]
    fn accepts_early(&mut self, listener: u32, response: Response) -> bool {
        let Context { listeners, .. } = &self.context;
        let Listener { stage, ticket, .. } = &listeners[listener];
        self.nodes[*stage as usize]
            .layer
            .stage
            .accepts_early(ticket, response, &self.context)
    }

    /// Whether a response whose time has not come can go to the next `listener` now.
    #[inline(always)]
    fn can_deliver_early(&mut self, id: AttemptId, listener: u32, response: Response) -> bool {
        let attempt = &self.context.attempts[id];
        if response.at > attempt.deadline && !attempt.abandoned {
            return self.give_up_early(id, response);
        }
        self.accepts_early(listener, response)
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
        while let Some(listener) = next {
            if !self.accepts_early(listener, timeout) {
                self.watch_deadline(id);
                return false;
            }
            next = self.context.listeners[listener].next;
        }
        self.give_up(id);
        true
    }

    /// Tells each stage that waits for an attempt that its deadline has come.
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
    }

    /// Records how an attempt ended, and forgets it. Its client records how the request ended.
    #[inline(always)]
    fn finish(&mut self, id: AttemptId, response: Response) {
        let Context {
            attempts,
            events,
            work_log,
            services,
            ..
        } = &mut self.context;
        let attempt = &attempts[id];
        let (request, parent, work, work_list) = (
            attempt.request.seen_at(response.at),
            attempt.parent,
            attempt.work,
            attempt.work_list,
        );
        let is_of_use = response.outcome == Outcome::Success && !attempt.abandoned;
        if attempt.is_from_user() {
            if attempt.waited_until >= self.duration && attempt.request.at < self.duration {
                events.record(Event::Backlogged, request);
            }
            match response.outcome {
                Outcome::Success if is_of_use && !response.degraded => {}
                Outcome::Rejected => {}
                _ if attempt.abandoned => {
                    events.record(Event::TimedOut, request.seen_at(attempt.deadline))
                }
                Outcome::Dropped => events.record(Event::Dropped, request),
                _ => events.record(Event::Errored, request),
            }
        }
        if !is_of_use && work > Nanos::ZERO {
            events.record_waste(request, work);
            for (service, work) in work_log.iter(work_list) {
                services[service].record_waste(request.arrival(), work);
            }
        }
        if is_of_use && !attempt.is_from_user() {
            let parent = &mut attempts[parent];
            parent.work = parent.work.saturating_add(work);
            parent.work_list = work_log.join(parent.work_list, work_list);
        } else {
            work_log.free(work_list);
        }
        attempts.remove(id);
    }
}
