//! An attempt's time at a service: its own work, and the calls that the service makes for it.

use super::Engine;
use crate::sim::place::StageId;
use crate::sim::stages::Replica;
use crate::sim::task::Task;
use crate::sim::{Action, AttemptId, Context, Outcome, Response, Stage, Ticket};

impl<'a> Engine<'a> {
    /// Brings an attempt to the replica at this `stage`.
    #[inline(never)]
    pub(super) fn serve(&mut self, id: AttemptId, stage: StageId) {
        self.context.enter(stage);
        let replica = self.nodes[stage as usize].layer.stage.replica();
        replica.accept(id, &mut self.context);
        self.watch_deadline(id);
    }

    /// The replica that serves an attempt, with the context that it needs.
    #[inline(always)]
    fn server_of(&mut self, id: AttemptId) -> (&mut Replica<'a>, &mut Context) {
        let stage = self.context.attempts[id].job.server;
        self.context.enter(stage);
        (
            self.nodes[stage as usize].layer.stage.replica(),
            &mut self.context,
        )
    }

    #[inline(never)]
    pub(super) fn finish_work(&mut self, id: AttemptId) {
        let (replica, context) = self.server_of(id);
        let Some(task) = replica.finish_work(id, context) else {
            return;
        };
        // The task is done at once if no other comes before it.
        match task {
            Task::Call(client) if context.tasks.is_empty() => self.call_service(id, client),
            Task::Respond(response) if context.tasks.is_empty() => self.respond(id, response),
            _ => context.tasks.push_back((id, task)),
        }
    }

    /// Has the `client` stage make one call for the attempt `caller`.
    #[inline(never)]
    pub(super) fn call_service(&mut self, caller: AttemptId, client: StageId) {
        let call = self.call(caller);
        self.context.enter(client);
        let node = &mut self.nodes[client as usize];
        let next = node.next;
        match node
            .layer
            .stage
            .client()
            .on_request(&call, &mut self.context)
        {
            Action::Succeed(at) => self.answer(caller, Response::new(at, Outcome::Success)),
            _ => self.forward(self.context.started, next),
        }
    }

    /// Gives the answer to a call to the service that made it for the attempt `caller`.
    #[inline(never)]
    pub(super) fn answer(&mut self, caller: AttemptId, answer: Response) {
        if let Some(response) = self.take_answer(caller, answer) {
            self.respond(caller, response);
        }
    }

    /// Does the same as [`Self::answer`] after the tasks that are already waiting. If that is at
    /// once and ends the caller's job, it returns the response instead of sending it.
    #[inline(always)]
    pub(super) fn answer_in_turn(
        &mut self,
        caller: AttemptId,
        answer: Response,
    ) -> Option<Response> {
        if self.context.tasks.is_empty() {
            return self.take_answer(caller, answer);
        }
        self.context.tasks.push_back((caller, Task::Answer(answer)));
        None
    }

    #[inline(always)]
    fn take_answer(&mut self, id: AttemptId, answer: Response) -> Option<Response> {
        let (replica, context) = self.server_of(id);
        replica.on_response(
            &Ticket {
                id,
                ..Ticket::default()
            },
            answer,
            context,
        )
    }
}
