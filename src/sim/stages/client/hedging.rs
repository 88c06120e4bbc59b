//! A client's hedges: copies of an attempt that it sends while no answer has come.

use super::Client;
use crate::sim::attempt::Attempt;
use crate::sim::task::{Task, Wake};
use crate::sim::{AttemptId, Context, Response};
use crate::units::Nanos;

/// An attempt and its copies, of which the first answer counts.
#[derive(Default)]
pub(super) struct Hedged {
    /// The latest copy, from which the next is made.
    pub latest: Attempt,
    unanswered: Vec<AttemptId>,
    copies_left: u32,
}

impl Client<'_> {
    #[inline(never)]
    pub(super) fn start_hedging(&mut self, id: AttemptId, context: &mut Context) {
        let hedged = Hedged {
            copies_left: self.config.hedges(),
            ..Hedged::default()
        };
        let (index, _) = self.hedged.insert(hedged);
        self.add_copy(id, index, context);
    }

    /// Notes one copy of a hedged attempt, and plans the next.
    fn add_copy(&mut self, id: AttemptId, hedged_index: u32, context: &mut Context) {
        context.attempts[id].client.1 = hedged_index;
        let hedged = &mut self.hedged[hedged_index];
        hedged.latest = context.attempts[id];
        hedged.unanswered.push(id);
        if let Some(delay) = self.config.hedge.filter(|_| hedged.copies_left > 0) {
            let at = context.now + delay.get();
            context.set_retry_timer(
                at,
                hedged.latest.serial,
                Wake::Stage(context.stage, hedged_index),
            );
        }
    }

    /// Sends one more copy of a hedged attempt, if any is left and the budget allows it.
    pub(super) fn hedge(&mut self, index: u32, context: &mut Context) {
        let hedged = &self.hedged[index];
        let copy = hedged.latest.repeated(context.now);
        if hedged.copies_left > 0 && self.may_repeat(&copy, context) {
            self.hedged[index].copies_left -= 1;
            let id = self.store(copy.sent_at(context.now), context);
            self.add_copy(id, index, context);
            context.tasks.push_back((id, Task::Forward(context.stage)));
        }
    }

    /// Takes the response to one copy of a hedged attempt. If that settles the attempt, cancels
    /// the other copies and returns the number of the last one.
    pub(super) fn settle_copy(
        &mut self,
        id: AttemptId,
        index: u32,
        response: Response,
        context: &mut Context,
    ) -> Option<u32> {
        self.hedged[index].unanswered.retain(|&copy| copy != id);
        if response.is_failure() {
            // As in gRPC, a failure sends the next copy at once.
            if context.attempts[id].retry_after == Nanos::ZERO {
                self.hedge(index, context);
            }
            if !self.hedged[index].unanswered.is_empty() {
                return None;
            }
        }
        let hedged = self.hedged.remove(index);
        hedged.copies_left = 0;
        for copy in hedged.unanswered.drain(..) {
            let copy = &mut context.attempts[copy];
            (copy.abandoned, copy.deadline) = (true, context.now);
        }
        Some(hedged.latest.number)
    }
}
