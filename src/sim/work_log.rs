//! The work that each service has done for an attempt, kept until it is known whether it was
//! wasted.
//!
//! A database's work is wasted if the request times out two services further up, long after the
//! database has answered. So an answered call hands its work on to its caller.

use super::place::ServiceId;
use crate::collections::{Arena, NO_PLACE};
use crate::units::Nanos;

/// The calls that were answered for one attempt, named by the last of them.
#[derive(Debug, Clone, Copy)]
pub(super) struct WorkList(u32);

impl Default for WorkList {
    #[inline]
    fn default() -> Self {
        Self(NO_PLACE)
    }
}

/// What a service did for one call.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub service: ServiceId,
    pub time: Nanos,
    /// The calls that the service made in turn.
    pub calls: WorkList,
}

#[derive(Default)]
pub(super) struct WorkLog {
    /// The work of each call, and the calls before it in its list.
    entries: Arena<(Work, WorkList)>,
}

impl WorkLog {
    #[inline]
    pub fn push(&mut self, list: &mut WorkList, work: Work) {
        *list = WorkList(self.entries.insert((work, *list)).0);
    }

    /// Forgets the calls of a list and all that they made, after showing each to `visit`.
    #[inline]
    pub fn drain(&mut self, list: WorkList, visit: &mut impl FnMut(Work)) {
        if list.0 != NO_PLACE {
            self.drain_calls(list, visit);
        }
    }

    fn drain_calls(&mut self, mut list: WorkList, visit: &mut impl FnMut(Work)) {
        while list.0 != NO_PLACE {
            let (work, earlier) = *self.entries.remove(list.0);
            visit(work);
            list = earlier;
            // The recursion is only as deep as the services are in a row.
            match earlier.0 {
                NO_PLACE => list = work.calls,
                _ => self.drain(work.calls, visit),
            }
        }
    }
}
