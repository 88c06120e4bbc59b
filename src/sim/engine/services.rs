//! An attempt's time at a service: its own work, and the calls that the service makes for it.

use super::Engine;
use crate::sim::place::StageId;
use crate::sim::stages::Replica;
use crate::sim::task::{Outgoing, Task};
use crate::sim::{AttemptId, Context, Outcome, Response, Stage};

impl<'a> Engine<'a> {
    /// Brings an attempt to the replica at this `stage`.
    #[inline(always)]
    pub(super) fn serve(&mut self, id: AttemptId, stage: StageId) {
        let call = self.call(id);
        let (replica, context) = self.replica(stage);
        replica.on_request(&call, context);
        self.watch_deadline(id);
    }

    /// The replica that serves an attempt, with the context that it needs.
    #[inline]
    fn server_of(&mut self, id: AttemptId) -> (&mut Replica<'a>, &mut Context) {
        self.replica(self.context.attempts[id].job.work.server)
    }

    #[inline]
    fn replica(&mut self, stage: StageId) -> (&mut Replica<'a>, &mut Context) {
        self.context.stage = stage;
        (
            self.nodes[stage as usize].layer.stage.replica(),
            &mut self.context,
        )
    }

    #[inline(never)]
    pub(super) fn finish_work(&mut self, id: AttemptId, stage: StageId) {
        let (replica, context) = self.replica(stage);
        // The task is done at once if no other comes before it.
        match replica.finish_work(id, context) {
            Some(Task::Call(call)) if context.tasks.is_empty() => self.call_service(id, call),
            Some(Task::Succeed) if context.tasks.is_empty() => self.succeed_now(id),
            task => context.tasks.extend(task.map(|task| (id, task))),
        }
    }

    /// Makes one call for the attempt `caller`.
    #[inline(always)]
    pub(super) fn call_service(
        &mut self,
        caller: AttemptId,
        Outgoing { client, numbering }: Outgoing,
    ) {
        self.context.stage = client;
        let node = &mut self.nodes[client as usize];
        let next = node.next;
        match node
            .layer
            .stage
            .client()
            .call(caller, numbering, &mut self.context)
        {
            Some(id) => self.forward(id, next),
            None => self.answer(caller, Response::new(self.context.now, Outcome::Success)),
        }
    }

    /// Does the same as [`Self::respond`] with a full success now, for a job that has ended and for
    /// each caller's job that ends with it.
    #[inline(always)]
    pub(super) fn succeed_now(&mut self, mut id: AttemptId) {
        let success = Response::new(self.context.now, Outcome::Success);
        while let Some(caller) = self.end_in_success(id, success.at) {
            if !self.context.tasks.is_empty() {
                return self
                    .context
                    .tasks
                    .push_back((caller, Task::Answer(success)));
            }
            let (replica, context) = self.server_of(caller);
            match replica.take_answer(caller, success, context) {
                Some(Task::Succeed) => id = caller,
                Some(task) => return self.go_on(caller, task),
                None => return,
            }
        }
    }

    /// Gives the answer to a call to the service that made it for the attempt `caller`.
    #[inline(never)]
    pub(super) fn answer(&mut self, caller: AttemptId, answer: Response) {
        let (replica, context) = self.server_of(caller);
        if let Some(task) = replica.take_answer(caller, answer, context) {
            self.go_on(caller, task);
        }
    }

    /// Sends a response at once, and leaves any other task for its turn.
    #[inline(never)]
    pub(super) fn go_on(&mut self, id: AttemptId, task: Task) {
        match task {
            Task::Succeed => self.succeed_now(id),
            Task::Respond(response) => self.respond(id, response),
            _ => self.context.tasks.push_back((id, task)),
        }
    }
}
