//! The deadlines that one stage has set, in a queue that needs only one timer.
//!
//! A stage adds the same timeout to each attempt, so its deadlines come in order. Most attempts
//! end in time, and their deadlines are skipped without ever becoming timers.

use std::collections::VecDeque;

use super::context::Wake;
use super::graph::StageId;
use super::{AttemptId, Context, TimerKind};
use crate::units::Nanos;

/// Up to this many deadlines are kept without looking whether their attempts have ended.
const MAX_UNCHECKED: usize = 1 << 14;

#[derive(Default)]
pub(super) struct Deadlines {
    queue: VecDeque<(Nanos, AttemptId)>,
    has_timer: bool,
}

impl Deadlines {
    #[inline(always)]
    pub fn add(&mut self, at: Nanos, id: AttemptId, owner: StageId, context: &mut Context) {
        let may_be_inherited = context.attempts[id].propagates_deadline;
        let is_out_of_order = |&(last, _): &(Nanos, _)| at < last || at == last && may_be_inherited;
        if self.queue.back().is_some_and(is_out_of_order) {
            // A deadline that was inherited from a caller can be due before the last one.
            let (rank, serial) = (TimerKind::Deadline.rank(), context.attempts[id].serial);
            return context
                .timers
                .set_in_order(at, rank, serial, (id, Wake::Deadline));
        }
        if self.queue.len() == self.queue.capacity() {
            self.make_room(context);
        }
        self.queue.push_back((at, id));
        if !self.has_timer {
            self.set_timer(owner, context);
        }
    }

    /// A long timeout would keep an entry for every attempt of the run, so ended ones are dropped.
    #[cold]
    fn make_room(&mut self, context: &Context) {
        if self.queue.len() >= MAX_UNCHECKED {
            self.queue
                .retain(|&entry| pending_serial(entry, context).is_some());
        }
        self.queue.reserve(self.queue.len());
    }

    /// Takes the attempt whose deadline is now, if it is still waited for.
    pub fn on_timer(&mut self, owner: StageId, context: &mut Context) -> Option<AttemptId> {
        let due =
            (self.queue).pop_front_if(|(at, id)| *at <= context.now && context.is_turn_of(*id));
        self.set_timer(owner, context);
        due.filter(|&entry| pending_serial(entry, context).is_some())
            .map(|(_, id)| id)
    }

    fn set_timer(&mut self, owner: StageId, context: &mut Context) {
        while let Some(&(at, id)) = self.queue.front() {
            if let Some(serial) = pending_serial((at, id), context) {
                let rank = TimerKind::Deadline.rank();
                context
                    .timers
                    .set_in_order(at, rank, serial, (id, Wake::Deadlines(owner)));
                break;
            }
            self.queue.pop_front();
        }
        self.has_timer = !self.queue.is_empty();
    }
}

/// The attempt's serial number, unless it has ended or has been given an earlier deadline.
#[inline]
fn pending_serial((at, id): (Nanos, AttemptId), context: &Context) -> Option<u64> {
    let attempt = context.attempts.get(id)?;
    attempt.is_due(at).then_some(attempt.serial)
}
