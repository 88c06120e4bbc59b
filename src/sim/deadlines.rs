//! The deadlines that one stage has set, in a queue that needs only one timer.
//!
//! A stage adds the same timeout to each attempt, so its deadlines come in order. Most attempts
//! end in time, and their deadlines are skipped without ever becoming timers.

use std::collections::VecDeque;

use super::place::StageId;
use super::task::Wake;
use super::{AttemptId, Context, TimerKind};
use crate::units::Nanos;

/// Up to this many deadlines are kept without looking whether their attempts have ended.
const MAX_UNCHECKED: usize = 1 << 14;

#[derive(Default)]
pub(super) struct Deadlines {
    queue: VecDeque<(Nanos, AttemptId)>,
    /// The latest deadline that was added to the queue.
    last: Nanos,
}

impl Deadlines {
    #[inline(always)]
    pub fn add(&mut self, at: Nanos, id: AttemptId, owner: StageId, context: &mut Context) {
        if at <= self.last || self.queue.is_empty() || self.queue.len() == self.queue.capacity() {
            return self.add_with_checks(at, id, owner, context);
        }
        self.queue.push_back((at, id));
        self.last = at;
    }

    #[cold]
    fn add_with_checks(&mut self, at: Nanos, id: AttemptId, owner: StageId, context: &mut Context) {
        let (attempt, has_timer) = (&context.attempts[id], !self.queue.is_empty());
        if has_timer && (at < self.last || at == self.last && attempt.propagates_deadline) {
            // A deadline that was inherited from a caller can be due before the last one.
            let (rank, serial) = (TimerKind::Deadline.rank(), attempt.serial);
            return context
                .timers
                .set_in_order(at, rank, serial, (id, Wake::Deadline));
        }
        if self.queue.len() == self.queue.capacity() {
            self.make_room(context);
        }
        self.queue.push_back((at, id));
        self.last = at;
        if !has_timer {
            self.set_timer(owner, context);
        }
    }

    /// A long timeout would keep an entry for every attempt of the run, so ended ones are dropped.
    #[cold]
    fn make_room(&mut self, context: &Context) {
        if self.queue.len() >= MAX_UNCHECKED {
            self.queue.retain(|&entry| is_pending(entry, context));
        }
        self.queue.reserve(self.queue.len());
    }

    /// Takes the attempt whose deadline is now, if it is still waited for.
    pub fn on_timer(&mut self, owner: StageId, context: &mut Context) -> Option<AttemptId> {
        let due =
            (self.queue).pop_front_if(|(at, id)| *at <= context.now && context.is_turn_of(*id));
        self.set_timer(owner, context);
        due.filter(|&entry| is_pending(entry, context))
            .map(|(_, id)| id)
    }

    fn set_timer(&mut self, owner: StageId, context: &mut Context) {
        let ended = self
            .queue
            .iter()
            .position(|&entry| is_pending(entry, context));
        self.queue.drain(..ended.unwrap_or(self.queue.len()));
        if let Some(&(at, id)) = self.queue.front() {
            let (rank, serial) = (TimerKind::Deadline.rank(), context.attempts[id].serial);
            context
                .timers
                .set_in_order(at, rank, serial, (id, Wake::Deadlines(owner)));
        }
    }
}

/// Whether the attempt has neither ended nor been given an earlier deadline.
#[inline]
fn is_pending((at, id): (Nanos, AttemptId), context: &Context) -> bool {
    context.attempts[id].is_due(at)
}
