//! The event loop, which takes one attempt at a time to the server and its response back.

use std::hint::black_box;

use super::context::{Task, Wake};
use super::graph::{CLIENT, Node, StageId};
use super::timers::Rank;
use super::{Action, AttemptId, Call, Context, FinalVerdict, Outcome, Response, TimerKind};
use crate::limiter::Refusal;
use crate::metrics::{Event, LayerEvent};
use crate::request::{Batch, Request, RequestTable};
use crate::units::{Cost, Nanos};

pub(super) struct Engine<'a> {
    pub nodes: Vec<Node<'a>>,
    pub context: Context,
    pub table: &'a RequestTable,
    /// The run's duration. An attempt that is still waiting then counts as backlog.
    pub duration: Nanos,
}

impl<'a> Engine<'a> {
    /// Handles the arrivals from `row` on and the timers up to `until`, in time order. Stops
    /// after so many `steps`, and returns whether nothing was left to do.
    pub fn run(&mut self, arrivals: &Batch, row: &mut usize, until: Nanos, steps: usize) -> bool {
        for _ in 0..steps {
            let arrival = arrivals.times.get(*row).copied();
            let Context {
                timers, attempts, ..
            } = &mut self.context;
            let prefetch = |&(id, _): &(AttemptId, Wake)| {
                black_box(
                    attempts
                        .get(id)
                        .map(|attempt| (attempt.request.at, attempt.deadline)),
                );
            };
            // A request that an earlier layer has delayed is a release, which goes before timeouts.
            let is_release = arrival.is_some() && arrivals.ages.get(*row) > Nanos::ZERO;
            let before = if is_release {
                TimerKind::Expiry.rank()
            } else {
                Rank::MAX
            };
            if let Some(timer) = timers.pop_due(arrival.unwrap_or(until), before, prefetch) {
                (self.context.now, self.context.order) = (timer.at, timer.order);
                self.wake(timer.item.0, timer.item.1);
            } else if let Some(now) = arrival {
                (self.context.now, self.context.order) = (now, u64::MAX);
                let request = arrivals.get(*row);
                let call = Call::first(request, self.cost(request));
                self.stage(CLIENT, |stage, context| stage.on_request(&call, context));
                *row += 1;
            } else {
                return true;
            }
            while let Some((id, task)) = self.context.tasks.pop_front() {
                self.perform(id, task);
            }
        }
        false
    }

    #[inline(always)]
    fn stage<T>(
        &mut self,
        id: StageId,
        hook: impl FnOnce(&mut dyn super::Stage, &mut Context) -> T,
    ) -> T {
        self.context.stage = id;
        hook(&mut *self.nodes[id as usize].layer.stage, &mut self.context)
    }

    #[inline]
    fn cost(&self, request: Request) -> Cost {
        self.table.costs.get(request.entry as usize)
    }

    /// The attempt's request as it is at the instant `at`.
    #[inline]
    fn request_at(&self, id: AttemptId, at: Nanos) -> Request {
        self.context.attempts[id].request.seen_at(at)
    }

    #[inline(always)]
    fn wake(&mut self, id: AttemptId, wake: Wake) {
        match wake {
            Wake::Stage(stage, tag) => {
                self.stage(stage, |stage, context| stage.on_timer(id, tag, context))
            }
            Wake::Request(stage) => self.forward(id, stage),
            Wake::Response { outcome, degraded } => self.respond(
                id,
                Response {
                    at: self.context.now,
                    outcome,
                    degraded,
                },
            ),
            Wake::Deadlines(stage) => {
                let deadlines = &mut self.nodes[stage as usize].deadlines;
                if let Some(id) = deadlines.on_timer(stage, &mut self.context) {
                    self.give_up(id);
                }
            }
        }
    }

    #[inline(always)]
    fn perform(&mut self, id: AttemptId, task: Task) {
        match task {
            Task::Forward(from) => self.forward(id, self.nodes[from as usize].next),
            Task::Respond(response) => self.respond(id, response),
            Task::Resume(from, waited) => {
                self.explain_wait(id, from, waited);
                self.record_wait(id, from, waited);
                self.forward_later(id, from, Nanos::ZERO);
            }
            Task::Reject(from) => {
                self.explain_wait(id, from, Nanos::NEVER);
                self.reject(id, from, None, false);
            }
        }
    }

    /// Takes an attempt through the stages from `stage` on, until one does not pass it at once.
    fn forward(&mut self, id: AttemptId, mut stage: StageId) {
        let request = self.request_at(id, self.context.now);
        let mut call = Call {
            id,
            attempt: self.context.attempts[id].number,
            ..Call::first(request, self.cost(request))
        };
        loop {
            let (node, context) = (&mut self.nodes[stage as usize], &mut self.context);
            context.stage = stage;
            let action = match node.row {
                Some(row) if context.decisions.is_some() => {
                    explained(node, row, &mut call, context)
                }
                _ => node.layer.on_request(&mut call, context),
            };
            match action {
                Action::Forward => stage = node.next,
                Action::Respond(response) => return self.respond(id, response),
                Action::Hold => return self.watch_deadline(id),
                _ => return self.interrupt(action, &call, stage),
            }
        }
    }

    /// Carries out the rarer actions, away from the loop that most attempts take.
    #[inline(never)]
    fn interrupt(&mut self, action: Action, call: &Call, stage: StageId) {
        let id = call.id;
        match action {
            Action::Delay(wait) => {
                self.record_wait(id, stage, wait);
                self.forward_later(id, stage, wait);
            }
            Action::Work(time) => {
                self.context.attempts[id].work += time;
                self.forward_later(id, stage, time);
            }
            Action::Reject(refusal) => {
                let is_honoured = self.context.attempts[id].wants_retry_after;
                let is_wanted = is_honoured || self.context.decisions.is_some();
                let retry_after = is_wanted
                    .then(|| self.stage(stage, |stage, _| stage.retry_after(call)))
                    .flatten();
                if is_honoured {
                    self.context.attempts[id].retry_after = match refusal {
                        Refusal::NeverFits => Nanos::NEVER,
                        Refusal::OverLimit => retry_after.unwrap_or_default(),
                    };
                }
                self.reject(id, stage, retry_after, false);
            }
            Action::Divert => self.reject(id, stage, None, true),
            Action::Forward | Action::Hold | Action::Respond(_) => {
                unreachable!("`forward` handles these")
            }
        }
    }

    fn record_layer(&mut self, id: AttemptId, stage: StageId, event: LayerEvent, at: Nanos) {
        if let Some(row) = self.nodes[stage as usize].row {
            let request = self.request_at(id, at);
            self.context.events.record_layer(row, event, request);
        }
    }

    /// Offers the reason of a layer that has held an attempt, now that the time is known.
    fn explain_wait(&mut self, id: AttemptId, stage: StageId, held: Nanos) {
        if let (Some(decisions), Some(row)) =
            (&mut self.context.decisions, self.nodes[stage as usize].row)
        {
            decisions.end_wait(self.context.attempts[id].serial, row, held);
        }
    }

    fn record_wait(&mut self, id: AttemptId, stage: StageId, wait: Nanos) {
        if wait > Nanos::ZERO {
            let attempt = &mut self.context.attempts[id];
            attempt.waited = attempt.waited.saturating_add(wait);
            self.record_layer(id, stage, LayerEvent::Delayed, self.context.now);
        }
    }

    fn forward_later(&mut self, id: AttemptId, from: StageId, pause: Nanos) {
        let Node {
            next,
            depth,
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
            TimerKind::Release { depth },
            id,
            Wake::Request(next),
        );
    }

    fn reject(
        &mut self,
        id: AttemptId,
        stage: StageId,
        retry_after: Option<Nanos>,
        degraded: bool,
    ) {
        let now = self.context.now;
        let attempt = &mut self.context.attempts[id];
        attempt.waited_until = now;
        self.context
            .events
            .record(Event::Rejected, attempt.request.seen_at(now));
        if let Some(decisions) = &mut self.context.decisions {
            decisions.close(attempt.serial, FinalVerdict::Reject(retry_after));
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

    /// Makes sure that the deadline of an attempt that is about to wait will be noticed.
    #[inline]
    fn watch_deadline(&mut self, id: AttemptId) {
        let attempt = &mut self.context.attempts[id];
        if std::mem::take(&mut attempt.needs_deadline_timer) {
            let (at, owner) = (attempt.deadline, attempt.deadline_owner);
            self.nodes[owner as usize]
                .deadlines
                .add(at, id, owner, &mut self.context);
        }
    }

    /// Hands a response to each stage that waits for it, the nearest to the server first.
    fn respond(&mut self, id: AttemptId, mut response: Response) {
        let attempt = &self.context.attempts[id];
        if response.at > attempt.deadline && !attempt.abandoned && !self.give_up_early(id, response)
        {
            self.watch_deadline(id);
            return self.respond_later(id, response);
        }
        while let Some(index) = self.context.attempts[id].listener {
            let listener = self.context.listeners[index as usize];
            let ticket = &listener.ticket;
            if response.at > self.context.now
                && !self.stage(listener.stage, |stage, context| {
                    stage.accepts_early(ticket, response, context)
                })
            {
                return self.respond_later(id, response);
            }
            self.context.listeners.remove(index as usize);
            self.context.attempts[id].listener = listener.next;
            let passed_on = self.stage(listener.stage, |stage, context| {
                stage.on_response(ticket, response, context)
            });
            let Some(passed_on) = passed_on else { return };
            if passed_on.degraded && !response.degraded {
                self.record_layer(id, listener.stage, LayerEvent::Answered, response.at);
            }
            response = passed_on;
        }
        self.finish(id, response);
    }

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

    /// Gives up now on an attempt whose `response` is known to be too late, if every stage that
    /// waits for it allows that. A long queue of such attempts then takes no memory.
    fn give_up_early(&mut self, id: AttemptId, response: Response) -> bool {
        let timeout = Response {
            outcome: Outcome::TimedOut,
            ..response
        };
        let mut next = self.context.attempts[id].listener;
        while let Some(index) = next {
            let listener = self.context.listeners[index as usize];
            if !self.stage(listener.stage, |stage, context| {
                stage.accepts_early(&listener.ticket, timeout, context)
            }) {
                return false;
            }
            next = listener.next;
        }
        self.give_up(id);
        true
    }

    /// Tells each stage that waits for an attempt that its deadline has come.
    fn give_up(&mut self, id: AttemptId) {
        let attempt = &mut self.context.attempts[id];
        attempt.abandoned = true;
        let (mut next, mut response) = (
            attempt.listener,
            Response::new(attempt.deadline, Outcome::TimedOut),
        );
        while let Some(index) = next {
            let mut listener = self.context.listeners[index as usize];
            let passed_on = self.stage(listener.stage, |stage, context| {
                stage.on_give_up(&mut listener.ticket, response, context)
            });
            if passed_on.degraded && !response.degraded {
                self.record_layer(id, listener.stage, LayerEvent::Answered, response.at);
            }
            self.context.listeners[index as usize] = listener;
            (next, response) = (listener.next, passed_on);
        }
    }

    /// Records how an attempt ended, and forgets it. The client records how the request ended.
    #[inline(always)]
    fn finish(&mut self, id: AttemptId, response: Response) {
        let Context {
            attempts, events, ..
        } = &mut self.context;
        let attempt = &attempts[id];
        let request = attempt.request.seen_at(response.at);
        if attempt.waited_until >= self.duration && attempt.request.at < self.duration {
            events.record(Event::Backlogged, request);
        }
        if attempt.abandoned || response.outcome != Outcome::Success {
            match response.outcome {
                Outcome::Rejected => {}
                _ if attempt.abandoned => {
                    events.record(Event::TimedOut, request.seen_at(attempt.deadline))
                }
                Outcome::Dropped => events.record(Event::Dropped, request),
                _ => events.record(Event::Errored, request),
            }
            if attempt.work > Nanos::ZERO {
                events.record_waste(request, attempt.work);
            }
        }
        attempts.remove(id);
    }
}

/// Asks a layer for its action, and keeps its reason for `decisions.csv`.
#[inline(never)]
fn explained(node: &mut Node<'_>, row: usize, call: &mut Call, context: &mut Context) -> Action {
    let reason = node.layer.explain(call, context);
    let action = node.layer.on_request(call, context);
    let held = match action {
        Action::Forward | Action::Work(_) => Nanos::ZERO,
        Action::Delay(wait) => wait,
        _ => Nanos::NEVER,
    };
    let serial = context.attempts[call.id].serial;
    match &mut context.decisions {
        Some(decisions) if action == Action::Hold => decisions.start_wait(serial, reason),
        Some(decisions) => decisions.explain(serial, row, reason, held),
        None => {}
    }
    action
}
