//! The trait that every part of a simulated system implements.

use super::{Action, AttemptId, Call, Context, Outcome, Response, Ticket};
use crate::collections::Column;
use crate::limiter::BatchVerdicts;
use crate::metrics::StageResult;
use crate::request::Batch;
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
