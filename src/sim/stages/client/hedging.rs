//! A client's hedges: copies of an attempt that it sends while no answer has come.

use crate::collections::Arena;
use crate::sim::attempt::{Attempt, Repeat};
use crate::sim::task::Wake;
use crate::sim::{AttemptId, Context};
use crate::units::Nanos;

/// An attempt and its copies, of which the first answer counts.
#[derive(Default)]
struct Hedged {
    /// The latest copy, from which the next is made.
    latest: Attempt,
    unanswered: Vec<AttemptId>,
    copies_left: u32,
}

/// The hedged attempts of one client. Each has an index, which its copies carry.
pub(super) struct Hedges {
    /// The time from one copy to the next.
    delay: Nanos,
    copies: u32,
    hedged: Arena<Hedged>,
}

impl Hedges {
    pub fn new(delay: Nanos, copies: u32) -> Self {
        Self {
            delay,
            copies,
            hedged: Arena::default(),
        }
    }

    /// Notes an attempt that is about to be sent, and plans its first copy.
    #[inline(never)]
    pub fn start(&mut self, id: AttemptId, context: &mut Context) {
        let index = self.hedged.insert(Hedged {
            copies_left: self.copies,
            ..Hedged::default()
        });
        self.add(id, index, context);
    }

    /// Notes a copy that is about to be sent, and plans the next.
    pub fn add_copy(&mut self, id: AttemptId, index: u32, context: &mut Context) {
        self.hedged[index].copies_left -= 1;
        self.add(id, index, context);
    }

    fn add(&mut self, id: AttemptId, index: u32, context: &mut Context) {
        context.attempts[id].hedged = index;
        let hedged = &mut self.hedged[index];
        hedged.latest = context.attempts[id];
        hedged.unanswered.push(id);
        if hedged.copies_left > 0 {
            let wake = Wake::Stage(context.stage, index);
            context.set_retry_timer(context.now + self.delay, hedged.latest.serial, wake);
        }
    }

    /// Whether the timer that has fired is that of the latest copy. The others are out of date.
    pub fn is_due(&self, index: u32, context: &Context) -> bool {
        context.timer_serial() == self.hedged[index].latest.serial
    }

    /// The copy that would be sent `now`, if any is left.
    pub fn next_copy(&self, index: u32, now: Nanos) -> Option<Repeat> {
        let hedged = &self.hedged[index];
        (hedged.copies_left > 0).then(|| hedged.latest.repeated(now))
    }

    /// Takes the response to the copy `id`. If that settles the attempt, cancels the other copies
    /// and returns the number of the last one. A failure settles it only if no other is unanswered.
    pub fn settle(
        &mut self,
        id: AttemptId,
        has_failed: bool,
        context: &mut Context,
    ) -> Option<u32> {
        let index = context.attempts[id].hedged;
        let unanswered = &mut self.hedged[index].unanswered;
        unanswered.retain(|&copy| copy != id);
        if has_failed && !unanswered.is_empty() {
            return None;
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
