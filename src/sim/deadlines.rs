//! The deadlines that one stage has set, in a queue that needs only one timer.
//!
//! A stage adds the same timeout to each attempt, so its deadlines come in order. Most attempts
//! end in time, and their deadlines are skipped without ever becoming timers.

use std::hint::select_unpredictable;

use super::place::StageId;
use super::task::Wake;
use super::{AttemptId, Context, TimerKind};
use crate::units::Nanos;

/// Up to this many deadlines are kept without looking whether their attempts have ended.
const MAX_UNCHECKED: usize = 1 << 14;

/// The queue has room for at least this many more after it has been tidied.
const MIN_ROOM: usize = 256;

pub(super) struct Deadlines {
    /// The queue is the part of this from `front` up to `back`.
    entries: Vec<(Nanos, AttemptId)>,
    front: usize,
    back: usize,
    /// The latest deadline that was added to the queue, or [`Nanos::NEVER`] while that is empty.
    last: Nanos,
}

impl Default for Deadlines {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            back: 0,
            front: 0,
            last: Nanos::NEVER,
        }
    }
}

impl Deadlines {
    /// Adds the deadline `at`, if it `is_needed`. The processor cannot predict that, so an entry is
    /// written in either case.
    #[inline(always)]
    pub fn add(&mut self, at: Nanos, id: AttemptId, is_needed: bool, context: &mut Context) {
        let is_out_of_order = is_needed & (at <= self.last);
        match self.entries.get_mut(self.back) {
            Some(entry) if !is_out_of_order => {
                *entry = (at, id);
                self.back += usize::from(is_needed);
                self.last = select_unpredictable(is_needed, at, self.last);
            }
            _ => self.add_with_checks(at, id, is_needed, context),
        }
    }

    #[cold]
    fn add_with_checks(
        &mut self,
        at: Nanos,
        id: AttemptId,
        is_needed: bool,
        context: &mut Context,
    ) {
        if self.back == self.entries.len() {
            self.make_room(context);
        }
        if !is_needed {
            return;
        }
        let (attempt, has_timer) = (&context.attempts[id], self.last < Nanos::NEVER);
        if has_timer && (at < self.last || at == self.last && attempt.propagates_deadline) {
            // A deadline that was inherited from a caller can be due before the last one.
            let (rank, serial) = (TimerKind::Deadline.rank(), attempt.serial);
            return context
                .timers
                .set_in_order(at, rank, serial, (id, Wake::Deadline));
        }
        let owner = attempt.deadline_owner;
        self.entries[self.back] = (at, id);
        (self.back, self.last) = (self.back + 1, at);
        if !has_timer {
            self.set_timer(owner, context);
        }
    }

    /// A long timeout would keep an entry for every attempt of the run, so ended ones are dropped.
    #[cold]
    fn make_room(&mut self, context: &Context) {
        self.entries.drain(..std::mem::take(&mut self.front));
        if self.entries.len() >= MAX_UNCHECKED {
            self.entries.retain(|&entry| is_pending(entry, context));
        }
        self.back = self.entries.len();
        let len = self.back + self.back.max(MIN_ROOM);
        self.entries.resize(len, Default::default());
    }

    fn queue(&self) -> &[(Nanos, AttemptId)] {
        &self.entries[self.front..self.back]
    }

    /// Takes the attempt whose deadline is now, if it is still waited for.
    pub fn on_timer(&mut self, owner: StageId, context: &mut Context) -> Option<AttemptId> {
        let first = self.queue().first().copied();
        let due = first.filter(|&(at, id)| at <= context.now && context.is_turn_of(id));
        self.front += usize::from(due.is_some());
        self.set_timer(owner, context);
        due.filter(|&entry| is_pending(entry, context))
            .map(|(_, id)| id)
    }

    fn set_timer(&mut self, owner: StageId, context: &mut Context) {
        let waiting = self.queue().iter();
        self.front += waiting
            .take_while(|&&entry| !is_pending(entry, context))
            .count();
        let Some(&(at, id)) = self.queue().first() else {
            self.last = Nanos::NEVER;
            return;
        };
        let (rank, serial) = (TimerKind::Deadline.rank(), context.attempts[id].serial);
        context
            .timers
            .set_in_order(at, rank, serial, (id, Wake::Deadlines(owner)));
    }
}

/// Whether the attempt has neither ended nor been given an earlier deadline.
#[inline]
fn is_pending((at, id): (Nanos, AttemptId), context: &Context) -> bool {
    context.attempts[id].is_due(at)
}
