//! What a stage can ask the engine to do, and the state that all stages of a policy share.

use std::collections::VecDeque;

use super::attempt::{AttemptId, Attempts, Repeat};
use super::closed_loops::ClosedLoops;
use super::decisions::PendingDecisions;
use super::place::{Place, StageId};
use super::service_times::DrawnServiceTimes;
use super::task::{Task, TimerKind, Wake};
use super::timers::{Rank, Timers};
use super::work_log::WorkLog;
use super::{FinalVerdict, Path, Response, Ticket};
use crate::collections::Arena;
use crate::limiter::Key;
use crate::metrics::{Event, EventBuffer, LayerState, ServiceEvents, StateSeries};
use crate::request::Request;
use crate::units::Nanos;

/// A stage that waits for an attempt's response.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Listener {
    pub stage: StageId,
    pub ticket: Ticket,
    /// The listener that gets the response after this one.
    pub next: u32,
}

/// A stage's handle on the engine.
#[derive(Default)]
pub struct Context {
    pub(super) now: Nanos,
    /// The place of the present step among those of this instant.
    pub(super) order: u64,
    /// The stage that is being called.
    pub(super) stage: StageId,
    /// The index of the limit, within that stage, that causes its present action.
    pub(super) limit: u16,
    pub(super) attempts: Attempts,
    /// The retries that wait for the end of their backoff.
    pub(super) retries: Arena<Repeat>,
    pub(super) listeners: Arena<Listener>,
    pub(super) timers: Timers<(AttemptId, Wake)>,
    pub(super) tasks: VecDeque<(AttemptId, Task)>,
    pub(super) events: EventBuffer,
    pub(super) decisions: Option<PendingDecisions>,
    pub(super) service_times: DrawnServiceTimes,
    pub(super) service_events: ServiceEvents,
    pub(super) work_log: WorkLog,
    /// The position of each stage that is a layer.
    pub(super) places: Vec<Option<Place>>,
    /// The states over time of each of the policy's limits.
    pub(super) states: Vec<StateSeries>,
    pub(super) closed_loops: Option<ClosedLoops>,
    /// Whether the requests that arrive have already passed the last layer.
    pub(super) arrives_admitted: bool,
    /// The attempt that a client has just made, for the engine to send on.
    pub(super) started: AttemptId,
    /// How many attempts have been sent.
    pub(super) sent: u64,
    /// The latest instant at which anything is known to happen.
    pub(super) latest: Nanos,
}

impl Context {
    #[inline]
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// Asks for [`on_response`](super::Stage::on_response) when the attempt ends. The ticket
    /// that comes with it carries `key` and `data`.
    #[inline(always)]
    pub fn await_response(&mut self, id: AttemptId, key: Key, data: u64) {
        let attempt = &mut self.attempts[id];
        let listener = Listener {
            stage: self.stage,
            ticket: Ticket {
                id,
                key,
                since: self.now,
                data,
            },
            next: attempt.listener,
        };
        attempt.listener = self.listeners.insert(listener);
    }

    /// Asks for [`on_timer`](super::Stage::on_timer) at a later time, even if the attempt has
    /// ended by then.
    #[inline]
    pub fn set_timer(&mut self, at: Nanos, kind: TimerKind, id: AttemptId, tag: u32) {
        self.schedule(at, kind, id, Wake::Stage(self.stage, tag));
    }

    /// Gives up on the attempt at the instant `at`, unless it already has an earlier deadline.
    #[inline]
    pub fn set_deadline(&mut self, id: AttemptId, at: Nanos) {
        self.attempts[id].set_deadline(at, self.stage);
    }

    /// Says which of the stage's [limits](super::StageConfig::limit_names) causes the delay or
    /// rejection that follows. By default it is the first.
    #[inline]
    pub fn attribute_to(&mut self, limit: usize) {
        self.limit = limit as u16;
    }

    /// Tells the attempt's decision what the stage counts it by. `key` is called only if decisions
    /// are kept.
    pub fn report_key(&mut self, id: AttemptId, key: impl FnOnce() -> Option<String>) {
        if let Some(decisions) = &mut self.decisions
            && self.attempts[id].is_from_user()
        {
            decisions.set_key(self.attempts[id].decision, key());
        }
    }

    /// Passes on an attempt that the stage has held for the time `waited`.
    pub fn resume(&mut self, id: AttemptId, waited: Nanos) {
        self.tasks.push_back((
            id,
            Task::Resume {
                from: self.stage,
                limit: self.limit,
                waited,
            },
        ));
    }

    /// Rejects an attempt that the stage holds.
    pub fn reject(&mut self, id: AttemptId) {
        self.tasks.push_back((
            id,
            Task::Reject {
                from: self.stage,
                limit: self.limit,
            },
        ));
    }

    /// Answers an attempt that the stage holds.
    #[inline]
    pub fn respond(&mut self, id: AttemptId, response: Response) {
        self.tasks.push_back((id, Task::Respond(response)));
    }

    /// Whether the attempt's caller has stopped waiting for it.
    #[inline]
    pub fn is_abandoned(&self, id: AttemptId) -> bool {
        self.attempts[id].abandoned
    }

    /// Whether the stage is a layer of a call between services, and so runs within the caller.
    pub fn is_on_callers_side(&self) -> bool {
        self.place()
            .is_some_and(|place| matches!(place.path, Path::Call { .. }))
    }

    /// Records that the stage's limit or state for one key has changed. `from` is `None` at the
    /// key's first request.
    pub fn record_state(&mut self, from: Option<LayerState>, to: LayerState) {
        if let Some(place) = self.place() {
            self.states[place.first_row].record(self.now, from, to);
        }
    }

    fn place(&self) -> Option<Place> {
        *self.places.get(self.stage as usize)?
    }

    /// Whether the attempt's deadline is the one that this stage set.
    pub fn owns_deadline(&self, id: AttemptId) -> bool {
        self.attempts[id].deadline_owner == self.stage
    }

    #[inline(always)]
    pub(super) fn schedule(&mut self, at: Nanos, kind: TimerKind, id: AttemptId, wake: Wake) {
        self.latest = self.latest.max(at);
        self.timers.set(at, kind.rank(), (id, wake));
    }

    /// Sets a client's timer for repeating the attempt with this `serial` number. That number orders
    /// the timers of one instant, however early each was set.
    pub(super) fn set_retry_timer(&mut self, at: Nanos, serial: u64, wake: Wake) {
        self.latest = self.latest.max(at);
        let timer = (AttemptId::NONE, wake);
        self.timers
            .set_in_order(at, TimerKind::Retry.rank(), serial, timer);
    }

    /// Whether the timer that has fired was set for this attempt. An attempt that took over the id
    /// of one that has ended can have the same deadline, but must not time out before its caller.
    #[inline]
    pub(super) fn is_turn_of(&self, id: AttemptId) -> bool {
        self.attempts[id].serial == self.timer_serial()
    }

    /// The serial number with which the deadline or retry timer that has fired was set.
    #[inline]
    pub(super) fn timer_serial(&self) -> u64 {
        self.order << Rank::BITS >> Rank::BITS
    }

    /// Prepares to call a hook of this stage.
    #[inline]
    pub(super) fn enter(&mut self, stage: StageId) {
        (self.stage, self.limit) = (stage, 0);
    }

    /// Begins the decision of an attempt that has just been stored, if it is a user's.
    #[inline(never)]
    pub(super) fn open_decision(&mut self, id: AttemptId) {
        let attempt = &mut self.attempts[id];
        if let (Some(decisions), true) = (&mut self.decisions, attempt.is_from_user()) {
            attempt.decision = decisions.open(attempt.request, attempt.number, attempt.cost);
        }
    }

    /// Records that a user's attempt has reached the backend.
    #[inline(always)]
    pub(super) fn release(&mut self, id: AttemptId, request: Request) {
        let attempt = &self.attempts[id];
        if attempt.admitted || attempt.waited > Nanos::ZERO || self.decisions.is_some() {
            self.admit_and_release(id);
        } else {
            self.events.record_admission_and_release(request);
        }
    }

    #[inline(never)]
    fn admit_and_release(&mut self, id: AttemptId) {
        let request = self.attempts[id].request.seen_at(self.now);
        self.admit(id, request);
        self.events.record(Event::Released, request);
    }

    /// Forgets an attempt whose answer is of use, and hands its work on to its `parent`.
    #[inline(always)]
    pub(super) fn remove_useful(&mut self, id: AttemptId, parent: AttemptId) {
        let attempt = self.attempts.remove(id);
        let (other_work, work) = (attempt.work, attempt.job.work);
        if parent == AttemptId::NONE {
            return self.work_log.forget(work.calls);
        }
        let parent = &mut self.attempts[parent];
        if other_work > Nanos::ZERO {
            std::hint::cold_path();
            parent.work = parent.work.saturating_add(other_work);
        }
        parent.job.work.calls = self.work_log.add(parent.job.work.calls, work);
    }

    /// Records how a user's request ended.
    #[inline(always)]
    pub(super) fn end_request(&mut self, event: Event, request: Request) {
        self.events.record(event, request);
        if let Some(loops) = &self.closed_loops {
            std::hint::cold_path();
            // A client learns only after its backoff that the budget allows no retry.
            loops.on_end(request.seen_at(request.at.max(self.now)), &mut self.timers);
        }
    }

    /// Records that an attempt has passed the last layer, unless that is already recorded.
    #[inline(always)]
    pub(super) fn admit(&mut self, id: AttemptId, request: Request) {
        let attempt = &mut self.attempts[id];
        if std::mem::replace(&mut attempt.admitted, true) {
            return;
        }
        self.events.record(Event::Admitted, request);
        if attempt.waited > Nanos::ZERO {
            self.events.record(Event::Delayed, request);
        }
        if let Some(decisions) = &mut self.decisions {
            decisions.close(attempt.decision, FinalVerdict::Admit(attempt.waited));
        }
    }
}
