//! The trait that every part of a simulated system implements, and the messages that it handles.

use super::{AttemptId, Context};
use crate::collections::Column;
use crate::limiter::{BatchVerdicts, Key, Refusal, Verdict};
use crate::metrics::StageResult;
use crate::request::{Batch, Request};
use crate::units::{Cost, Nanos};

/// One step on the path from a user to the backend: a client, a limiter, a breaker or a server.
///
/// Only [`Stage::on_request`] is required. A stage that needs to know how an attempt ends calls
/// [`Context::await_response`], and one that acts later calls [`Context::set_timer`].
pub trait Stage: Send {
    /// Decides what happens to an attempt that has reached the stage.
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action;

    /// Takes an awaited response, and returns what the stages in front of this one get. A stage
    /// that returns `None` keeps the attempt, and must answer it later.
    fn on_response(&mut self, _: &Ticket, response: Response, _: &mut Context) -> Option<Response> {
        Some(response)
    }

    /// Handles a timer that the stage set for an attempt, with the `tag` that it gave.
    fn on_timer(&mut self, _: AttemptId, _tag: u32, _: &mut Context) {}

    /// Learns that nobody waits for an attempt any more, and returns what the stages in front of
    /// this one learn. The work goes on, so [`Stage::on_response`] is still called when it ends.
    fn on_give_up(&mut self, _: &mut Ticket, response: Response, _: &mut Context) -> Response {
        response
    }

    /// Whether the stage can take a response before its time has come, which saves a timer. A
    /// first-in, first-out server knows each response as soon as the attempt arrives.
    fn accepts_early(&mut self, _: &Ticket, _: Response, _: &Context) -> bool {
        false
    }

    /// Takes a success before its time if the stage accepts that, and passes it on unchanged. This
    /// is the commonest response, so it has a hook that saves the engine a call.
    fn take_early_success(&mut self, ticket: &Ticket, at: Nanos, context: &mut Context) -> bool {
        let success = Response::new(at, Outcome::Success);
        self.accepts_early(ticket, success, context)
            && self.on_response(ticket, success, context).is_some()
    }

    /// The reason for the action that [`Stage::on_request`] is about to return.
    fn explain(&mut self, _: &Call, _: &Context) -> String {
        String::new()
    }

    /// After a rejection, how long the same request must wait to pass, if the stage can tell.
    fn retry_after(&self, _: &Call) -> Option<Nanos> {
        None
    }

    /// Ends the run. A stage can fail it here, or hand over results of its own.
    fn finish(&mut self) -> anyhow::Result<Option<StageResult>> {
        Ok(None)
    }

    /// Decides on a whole batch of first attempts, if the stage has a faster way than one at a
    /// time, and returns whether it did. Only a [batchable](super::StageConfig::is_batchable)
    /// stage is asked.
    fn on_batch(&mut self, _: &Batch, _costs: &Column<Cost>, _: &mut BatchVerdicts) -> bool {
        false
    }
}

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
    /// Keeps it until the stage calls [`Context::resume`], [`Context::reject`] or
    /// [`Context::respond`].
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

/// What a stage noted about an attempt when it called [`Context::await_response`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Ticket {
    pub id: AttemptId,
    pub key: Key,
    /// When the stage asked.
    pub since: Nanos,
    /// A value of the stage's own choice.
    pub data: u64,
}
