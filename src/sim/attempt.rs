//! The state of one attempt while it is under way.

use std::ops::{Index, IndexMut};

use super::place::{ServiceId, StageId};
use super::work_log::Work;
use crate::collections::{Arena, NO_PLACE};
use crate::metrics::{CallResult, FinishedCall};
use crate::request::Request;
use crate::units::{Cost, Nanos};

/// Names an attempt until it ends. The number is then given to another attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId(u32);

impl AttemptId {
    /// Stands for a request that has just arrived, and has no attempt yet.
    pub(super) const NONE: Self = Self(NO_PLACE);
}

/// What a service is doing for an attempt that it has begun to serve.
#[derive(Clone, Copy, Default)]
pub(super) struct Job {
    /// When it reached its replica, and when it got a worker.
    pub arrived: Nanos,
    pub started: Nanos,
    /// The service's own work, without waiting for other services, and the calls that succeeded.
    pub work: Work,
    /// How many of the service's calls it has made, and how many of those are unanswered.
    pub calls_made: u16,
    pub calls_unanswered: u16,
    /// Whether its own work or one of its calls has failed.
    pub has_failed: bool,
    pub degraded: bool,
}

impl Job {
    /// Stands for a call that is turned away `now`, and so never begins.
    pub fn refused(arrived: Nanos, now: Nanos) -> Self {
        Self {
            arrived,
            started: now,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Attempt {
    /// The request at the time of sending.
    pub request: Request,
    pub cost: Cost,
    /// How many attempts at the same request came before this one.
    pub number: u32,
    /// Its place among all of the policy's attempts, in the order of sending.
    pub serial: u64,
    /// Its place among the users' attempts, if decisions are kept.
    pub decision: u64,
    /// The pause before it, from which decorrelated jitter draws the next pause.
    pub backoff: Nanos,
    /// The time that layers have held it, in total.
    pub waited: Nanos,
    /// When it was rejected or got a worker.
    pub waited_until: Nanos,
    /// The time that hops and a first-in, first-out server have worked on it and on its calls.
    pub work: Nanos,
    pub deadline: Nanos,
    /// The stage that stops waiting at the deadline.
    pub deadline_owner: StageId,
    /// Whether the deadline still needs a timer. Most attempts are answered before they need one.
    pub needs_deadline_timer: bool,
    /// Whether its caller has stopped waiting. It still goes on to the server.
    pub abandoned: bool,
    pub admitted: bool,
    /// Whether the client wants to know `retry_after`, which takes time to find.
    pub wants_retry_after: bool,
    /// After a rejection, how long the client should wait. [`Nanos::NEVER`] means not to retry.
    pub retry_after: Nanos,
    /// The client stage that sent it, which gets the response last.
    pub client: StageId,
    /// If that client hedges, the index under which it keeps this attempt and its copies.
    pub hedged: u32,
    /// The last other stage that asked for its response, as an index into the context's listeners.
    pub listener: u32,
    /// The attempt whose service made this call. A user's attempt has none.
    pub parent: AttemptId,
    /// How many of the earlier attempts were retried. Unlike `number`, it leaves out hedges.
    pub retries: u32,
    /// Whether it, or any attempt that led to it, is a retry or a hedge.
    pub is_repeat: bool,
    /// Whether the services know its deadline.
    pub propagates_deadline: bool,
    pub job: Job,
}

impl Attempt {
    #[inline(always)]
    pub fn new(request: Request, cost: Cost) -> Self {
        Self {
            request,
            cost,
            hedged: NO_PLACE,
            listener: NO_PLACE,
            parent: AttemptId::NONE,
            ..Self::default()
        }
    }

    /// The next attempt at the same request, as of the instant `at`.
    #[inline]
    pub fn repeated(&self, at: Nanos) -> Repeat {
        Repeat {
            request: self.request.seen_at(at),
            number: self.number + 1,
            parent: self.parent,
            retries: self.retries,
            backoff: self.backoff,
        }
    }

    #[inline]
    pub fn is_from_user(&self) -> bool {
        self.parent == AttemptId::NONE
    }

    /// Whether a success can end it without any stage being asked, and with nothing unusual to
    /// record in a run of this `duration`.
    #[inline]
    pub fn is_routine(&self, duration: Nanos) -> bool {
        self.listener == NO_PLACE
            && self.hedged == NO_PLACE
            && !self.abandoned
            && self.waited_until < duration
    }

    /// The deadline that the calls made for it inherit.
    #[inline]
    pub fn propagated_deadline(&self) -> Option<Nanos> {
        self.propagates_deadline.then_some(self.deadline)
    }

    /// Lets the stage `owner` give up at the instant `at`, unless there is an earlier deadline.
    #[inline]
    pub fn set_deadline(&mut self, at: Nanos, owner: StageId) {
        if at <= self.deadline {
            self.deadline = at;
            self.deadline_owner = owner;
            self.needs_deadline_timer = true;
        }
    }

    /// The record of it as a call that a service answers `now`, without a worker's time.
    #[inline(always)]
    pub fn finished_call(
        &self,
        service: ServiceId,
        result: CallResult,
        now: Nanos,
    ) -> FinishedCall {
        FinishedCall {
            service: service as u16,
            held_worker: false,
            result,
            request_arrived: self.request.arrival(),
            arrived: self.job.arrived,
            started: self.job.started,
            ended: now,
            work: self.job.work.time,
            abandoned: self.abandoned,
            is_retry: self.number > 0,
            is_repeat: self.is_repeat,
        }
    }

    /// Whether its deadline is the instant `at`, and its caller is still waiting.
    #[inline]
    pub fn is_due(&self, at: Nanos) -> bool {
        self.deadline == at && !self.abandoned
    }

    /// Whether a service can tell that nobody waits for it any more.
    #[inline]
    pub fn is_cancelled(&self, now: Nanos) -> bool {
        self.propagates_deadline && (self.abandoned || now >= self.deadline)
    }
}

/// A retry or a hedge that has not been sent. It is much smaller than an [`Attempt`], because
/// millions can wait out their backoff. The fields mean the same.
#[derive(Clone, Copy, Default)]
pub(super) struct Repeat {
    /// For a retry, the request at the time of the failure before it.
    pub request: Request,
    pub number: u32,
    pub parent: AttemptId,
    pub retries: u32,
    pub backoff: Nanos,
}

impl Repeat {
    #[inline(always)]
    pub fn sent_at(&self, now: Nanos, cost: Cost) -> Attempt {
        Attempt {
            number: self.number,
            parent: self.parent,
            retries: self.retries,
            backoff: self.backoff,
            is_repeat: true,
            ..Attempt::new(self.request.seen_at(now), cost)
        }
    }
}

#[derive(Default)]
pub(super) struct Attempts(Arena<Attempt>);

impl Attempts {
    /// The most attempts that have been under way at once.
    pub fn peak_len(&self) -> usize {
        self.0.peak_len()
    }

    #[inline]
    pub fn insert(&mut self, attempt: Attempt) -> AttemptId {
        AttemptId(self.0.insert(attempt))
    }

    /// `None` for [`AttemptId::NONE`].
    #[inline]
    pub fn get(&self, id: AttemptId) -> Option<&Attempt> {
        self.0.get(id.0)
    }

    /// The attempt's deadline, if it exists and the services behind it know that deadline.
    #[inline]
    pub fn propagated_deadline(&self, id: AttemptId) -> Option<Nanos> {
        self.get(id)?.propagated_deadline()
    }

    /// Frees the attempt's id, and returns what is left of it.
    #[inline]
    pub fn remove(&mut self, id: AttemptId) -> &Attempt {
        let attempt = self.0.remove(id.0);
        // This tells a timer that outlives the attempt that nobody waits for it.
        attempt.abandoned = true;
        attempt
    }
}

impl Index<AttemptId> for Attempts {
    type Output = Attempt;

    #[inline]
    fn index(&self, id: AttemptId) -> &Attempt {
        &self.0[id.0]
    }
}

impl IndexMut<AttemptId> for Attempts {
    #[inline]
    fn index_mut(&mut self, id: AttemptId) -> &mut Attempt {
        &mut self.0[id.0]
    }
}
