//! An attempt's way to a server, through stages that pass, delay or reject it.

use super::Engine;
use crate::limiter::Refusal;
use crate::metrics::{CallResult, Event, LayerEvent};
use crate::sim::any_stage::AnyStage;
use crate::sim::attempt::Job;
use crate::sim::graph::Node;
use crate::sim::place::StageId;
use crate::sim::task::Wake;
use crate::sim::{
    Action, AttemptId, Call, FinalVerdict, Outcome, Path, Response, Stage, TimerKind,
};
use crate::units::Nanos;

impl Engine<'_> {
    /// An attempt as it reaches a stage now.
    #[inline(always)]
    pub(super) fn call(&self, id: AttemptId) -> Call {
        let attempt = &self.context.attempts[id];
        Call {
            id,
            attempt: attempt.number,
            ..Call::first(attempt.request.seen_at(self.context.now), attempt.cost)
        }
    }

    #[inline(always)]
    pub(super) fn forward(&mut self, id: AttemptId, stage: StageId) {
        match self.nodes[stage as usize].layer.stage {
            AnyStage::Replica(_) => self.serve(id, stage),
            _ => self.forward_through_layers(id, stage),
        }
    }

    /// Has the `client` stage send the retry that waits at this `place`.
    #[inline(never)]
    pub(super) fn retry(&mut self, client: StageId, place: u32) {
        self.context.enter(client);
        let node = &mut self.nodes[client as usize];
        let next = node.next;
        if let Some(id) = node.layer.stage.client().retry(place, &mut self.context) {
            self.forward_through_layers(id, next);
        }
    }

    #[inline(never)]
    pub(super) fn forward_through_layers(&mut self, id: AttemptId, stage: StageId) {
        self.forward_call(self.call(id), stage);
    }

    /// Takes an attempt through the stages from `stage` on, until one does not pass it at once.
    #[inline(always)]
    pub(super) fn forward_call(&mut self, call: Call, mut stage: StageId) {
        loop {
            let (node, context, id) = (&mut self.nodes[stage as usize], &mut self.context, call.id);
            let next = node.next;
            context.enter(stage);
            let action = match &mut node.layer.stage {
                AnyStage::Other(_) if !node.is_observed => node.layer.on_request(&call, context),
                AnyStage::Replica(_) => return self.serve(id, stage),
                AnyStage::Fifo(server) => match server.on_request(&call, context) {
                    Action::Succeed(at) => return self.succeed(id, at),
                    other => other,
                },
                _ => self.ask_and_record(stage, &call),
            };
            stage = match action {
                Action::Forward => next,
                Action::SendTo(chosen) => chosen as StageId,
                _ => return self.stop(&call, stage, action),
            };
        }
    }

    /// Carries out an action that does not pass the attempt on at once.
    #[inline(never)]
    fn stop(&mut self, call: &Call, stage: StageId, action: Action) {
        let id = call.id;
        match action {
            Action::Forward | Action::SendTo(_) => unreachable!("these pass the attempt on"),
            Action::Succeed(at) => self.respond(id, Response::new(at, Outcome::Success)),
            Action::Hold => self.watch_deadline(id),
            Action::Delay(wait) => {
                self.record_wait(id, stage, wait);
                self.forward_later(id, stage, wait);
            }
            Action::Work(time) => {
                self.context.attempts[id].work += time;
                self.forward_later(id, stage, time);
            }
            Action::Reject(refusal) => self.reject_call(call, stage, refusal),
            Action::Divert => self.reject(id, stage, None, true),
        }
    }

    /// Asks a layer for its action. It also counts a call between services, or keeps the reason for
    /// a user's attempt.
    #[inline(never)]
    fn ask_and_record(&mut self, stage: StageId, call: &Call) -> Action {
        let is_from_user = self.context.attempts[call.id].is_from_user();
        if !is_from_user {
            self.record_layer(call.id, stage, LayerEvent::Reached, call.now());
        }
        let layer = &mut self.nodes[stage as usize].layer;
        let reason = is_from_user.then(|| layer.explain(call, &self.context));
        let action = layer.on_request(call, &mut self.context);
        let Some(reason) = reason else { return action };
        let held = match action {
            Action::Forward | Action::Work(_) => Nanos::ZERO,
            Action::Delay(wait) => wait,
            _ => Nanos::NEVER,
        };
        let number = self.context.attempts[call.id].decision;
        match (self.row(stage), &mut self.context.decisions) {
            (_, Some(decisions)) if action == Action::Hold => decisions.start_wait(number, reason),
            (Some(row), Some(decisions)) => decisions.explain(number, row, reason, held),
            _ => {}
        }
        action
    }

    /// Passes on an attempt that the `limit` with this index in a stage has held.
    #[inline(never)]
    pub(super) fn resume_held(&mut self, id: AttemptId, stage: StageId, limit: u16, waited: Nanos) {
        self.context.limit = limit;
        self.explain_wait(id, stage, waited);
        self.record_wait(id, stage, waited);
        self.forward_later(id, stage, Nanos::ZERO);
    }

    /// Rejects an attempt that the `limit` with this index in a stage has held.
    #[inline(never)]
    pub(super) fn reject_held(&mut self, id: AttemptId, stage: StageId, limit: u16) {
        self.context.limit = limit;
        self.explain_wait(id, stage, Nanos::NEVER);
        let call = self.call(id);
        self.nodes[stage as usize].layer.ban(&call);
        self.reject(id, stage, None, false);
    }

    /// Records the reason of a layer that has held a user's attempt, now that the length of the
    /// wait is known.
    fn explain_wait(&mut self, id: AttemptId, stage: StageId, held: Nanos) {
        let attempt = &self.context.attempts[id];
        if let (Some(row), Some(decisions), true) = (
            self.row(stage),
            &mut self.context.decisions,
            attempt.is_from_user(),
        ) {
            decisions.end_wait(attempt.decision, row, held);
        }
    }

    #[inline(never)]
    fn record_wait(&mut self, id: AttemptId, stage: StageId, wait: Nanos) {
        if wait > Nanos::ZERO {
            let attempt = &mut self.context.attempts[id];
            attempt.waited = attempt.waited.saturating_add(wait);
            self.record_layer(id, stage, LayerEvent::Delayed, self.context.now);
        }
    }

    #[inline(never)]
    fn forward_later(&mut self, id: AttemptId, from: StageId, pause: Nanos) {
        let Node {
            next,
            height,
            is_last_layer,
            ..
        } = self.nodes[from as usize];
        let now = self.context.now;
        if is_last_layer {
            self.context.admit(id, self.request_at(id, now));
        }
        self.watch_deadline(id);
        self.context.schedule(
            now.saturating_add(pause),
            TimerKind::Release { height },
            id,
            Wake::Request(next),
        );
    }

    /// Rejects a call, after asking the stage when to retry if anybody wants to know.
    #[inline(never)]
    fn reject_call(&mut self, call: &Call, stage: StageId, refusal: Refusal) {
        let attempt = &mut self.context.attempts[call.id];
        let is_wanted = attempt.wants_retry_after || self.context.decisions.is_some();
        let retry_after = is_wanted
            .then(|| self.nodes[stage as usize].layer.retry_after(call))
            .flatten();
        if attempt.wants_retry_after {
            attempt.retry_after = match refusal {
                Refusal::NeverFits => Nanos::NEVER,
                Refusal::OverLimit => retry_after.unwrap_or_default(),
            };
        }
        self.reject(call.id, stage, retry_after, false);
    }

    #[inline(never)]
    fn reject(
        &mut self,
        id: AttemptId,
        stage: StageId,
        retry_after: Option<Nanos>,
        degraded: bool,
    ) {
        let (now, context) = (self.context.now, &mut self.context);
        if let Some(Path::Service(service)) =
            self.nodes[stage as usize].place.map(|place| place.path)
        {
            let attempt = &mut context.attempts[id];
            attempt.job = Job::refused(now, now);
            let call = attempt.finished_call(service, CallResult::Rejected, now);
            context.service_events.calls.push(call);
        }
        let attempt = &mut context.attempts[id];
        attempt.waited_until = now;
        if attempt.is_from_user() {
            context
                .events
                .record(Event::Rejected, attempt.request.seen_at(now));
            if let Some(decisions) = &mut context.decisions {
                decisions.close(attempt.decision, FinalVerdict::Reject(retry_after));
            }
        }
        if degraded && !attempt.abandoned {
            self.record_layer(id, stage, LayerEvent::Answered, now);
        }
        self.record_layer(id, stage, LayerEvent::Rejected, now);
        self.respond(
            id,
            Response {
                at: now,
                outcome: Outcome::Rejected,
                degraded,
            },
        );
    }
}
