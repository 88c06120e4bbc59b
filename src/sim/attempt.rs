//! The state of one attempt while it is under way.

use std::ops::{Index, IndexMut};

use crate::collections::Arena;

use super::graph::StageId;
use super::work_log::WorkList;
use crate::request::Request;
use crate::units::Nanos;

/// Names an attempt until it ends. The number is then given to another attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct AttemptId(u32);

impl AttemptId {
    /// Stands for a request that has just arrived, and has no attempt yet.
    pub(super) const NONE: Self = Self(u32::MAX);
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Attempt {
    /// The request at the time of sending. For a retry in its backoff, the time is that of the
    /// failure before it.
    pub request: Request,
    /// How many attempts at the same request came before this one.
    pub number: u32,
    /// Its place among all of the policy's attempts, in the order of sending.
    pub serial: u64,
    /// The pause before it, from which decorrelated jitter draws the next pause.
    pub backoff: Nanos,
    /// The time that layers have held it, in total.
    pub waited: Nanos,
    /// When it was rejected or got a worker.
    pub waited_until: Nanos,
    /// The time that hops and servers have worked on it.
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
    /// The client stage that sent it, and the `key` of that stage's ticket. The client gets the
    /// response last.
    pub client: (StageId, u32),
    /// The last other stage that asked for its response, as an index into the context's listeners.
    pub listener: Option<u32>,
    /// The attempt whose service made this call. A user's attempt has none.
    pub parent: AttemptId,
    /// How many of the earlier attempts were retried. Unlike `number`, it leaves out hedges.
    pub retries: u32,
    /// The client stage of the latest call that was made for it, and how often that call was made.
    pub last_call: (StageId, u32),
    /// Whether it, or any attempt that led to it, is a retry or a hedge.
    pub is_repeat: bool,
    /// Whether the services know its deadline.
    pub propagates_deadline: bool,
    /// The part of `work` that each service did.
    pub work_list: WorkList,
}

impl Attempt {
    #[inline]
    pub fn new(request: Request) -> Self {
        Self {
            request,
            number: 0,
            serial: 0,
            backoff: Nanos::ZERO,
            waited: Nanos::ZERO,
            waited_until: Nanos::ZERO,
            work: Nanos::ZERO,
            deadline: Nanos::NEVER,
            deadline_owner: 0,
            needs_deadline_timer: false,
            abandoned: false,
            admitted: false,
            wants_retry_after: false,
            retry_after: Nanos::ZERO,
            client: (0, 0),
            listener: None,
            parent: AttemptId::NONE,
            retries: 0,
            last_call: (0, 0),
            is_repeat: false,
            propagates_deadline: false,
            work_list: None,
        }
    }

    /// The next attempt at the same request, as of the instant `at`.
    pub fn repeated(&self, at: Nanos) -> Self {
        Self {
            number: self.number + 1,
            parent: self.parent,
            retries: self.retries,
            backoff: self.backoff,
            is_repeat: true,
            ..Self::new(self.request.seen_at(at))
        }
    }

    #[inline]
    pub fn is_from_user(&self) -> bool {
        self.parent == AttemptId::NONE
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

#[derive(Default)]
pub(super) struct Attempts(Arena<Attempt>);

impl Attempts {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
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
        self.get(id)
            .filter(|attempt| attempt.propagates_deadline)
            .map(|attempt| attempt.deadline)
    }

    #[inline(always)]
    pub fn remove(&mut self, id: AttemptId) {
        // This tells a timer that outlives the attempt that nobody waits for it.
        self[id].abandoned = true;
        self.0.remove(id.0);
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
