//! What passes between the engine and a stage.

use super::AttemptId;
use crate::limiter::{Key, Refusal, Verdict};
use crate::request::Request;
use crate::units::{Cost, Nanos};

/// An attempt at the moment when it reaches a stage.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub id: AttemptId,
    /// The request, whose time is now.
    pub request: Request,
    /// How many attempts at the same request came before this one.
    pub attempt: u32,
    pub cost: Cost,
    /// The request's value of the stage's `key`.
    pub key: Key,
}

impl Call {
    /// The first attempt at a request that the engine has not yet stored.
    #[inline]
    pub fn first(request: Request, cost: Cost) -> Self {
        Self {
            id: AttemptId::NONE,
            request,
            attempt: 0,
            cost,
            key: 0,
        }
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        self.request.at
    }
}

/// What a stage does with an attempt.
// Each value is one word, so that an action is returned in two registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Passes it to the next stage at once.
    Forward,
    /// Passes it to one of several next stages at once, as a load balancer does.
    SendTo(usize),
    /// Makes it wait, and then passes it on.
    Delay(Nanos),
    /// Works on it, and then passes it on. The work is wasted if the attempt does not succeed.
    Work(Nanos),
    Reject(Refusal),
    /// Rejects it, and gives the user a degraded answer instead of an error.
    Divert,
    /// Keeps it until the stage calls [`Context::resume`](super::Context::resume), [`Context::reject`](super::Context::reject) or
    /// [`Context::respond`](super::Context::respond).
    Hold,
    /// Answers it with a success at this instant, which may be later than now.
    Succeed(Nanos),
}

impl Action {
    pub const REJECT: Self = Self::Reject(Refusal::OverLimit);
}

impl From<Verdict> for Action {
    #[inline]
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Admit(Nanos::ZERO) => Self::Forward,
            Verdict::Admit(wait) => Self::Delay(wait),
            Verdict::Reject(refusal) => Self::Reject(refusal),
        }
    }
}

/// How an attempt ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Success,
    /// A server failed it.
    Error,
    /// A server's queue had no room for it.
    Dropped,
    /// A limiter rejected it, so it never reached the server.
    Rejected,
    /// Its caller stopped waiting.
    TimedOut,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Response {
    pub at: Nanos,
    pub outcome: Outcome,
    /// Whether the caller gets a lesser answer, such as a cached page, in place of a failure.
    pub degraded: bool,
}

impl Response {
    #[inline]
    pub fn new(at: Nanos, outcome: Outcome) -> Self {
        Self {
            at,
            outcome,
            degraded: false,
        }
    }

    /// Whether the caller is left without any answer.
    #[inline]
    pub fn is_failure(self) -> bool {
        self.outcome != Outcome::Success && !self.degraded
    }
}

/// What a stage noted about an attempt when it called [`Context::await_response`](super::Context::await_response).
#[derive(Debug, Clone, Copy, Default)]
pub struct Ticket {
    pub id: AttemptId,
    pub key: Key,
    /// When the stage asked.
    pub since: Nanos,
    /// A value of the stage's own choice.
    pub data: u64,
}
