//! The work that each service has done for an attempt, kept until it is known whether it was
//! wasted.
//!
//! A database's work is wasted if the request times out two services further up, long after the
//! database has answered. So an answered call hands its work on to its caller.

use super::place::StageId;
use crate::collections::NO_PLACE;
use crate::units::Nanos;

/// The answered calls behind one attempt, however far behind. They form a ring, named by any of its
/// entries, because two rings are joined and a ring is freed in one step.
#[derive(Debug, Clone, Copy)]
pub(super) struct WorkList(u32);

impl Default for WorkList {
    #[inline]
    fn default() -> Self {
        Self(NO_PLACE)
    }
}

/// What a replica did for one call.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub time: Nanos,
    pub server: StageId,
    /// The calls that the replica made in turn.
    pub calls: WorkList,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    time: Nanos,
    server: StageId,
    /// The next entry of its ring, or the next free one.
    next: u32,
}

#[derive(Default)]
pub(super) struct WorkLog {
    entries: Vec<Entry>,
    /// The entry that is used next. It is just past the end if none is free.
    first_free: u32,
}

impl WorkLog {
    /// Returns the `list` with a call's work and that of the calls behind it.
    #[inline(always)]
    pub fn add(&mut self, list: WorkList, work: Work) -> WorkList {
        let place = self.first_free;
        if place as usize == self.entries.len() {
            self.grow();
        }
        // The new entry starts as a ring of its own. Swapping the `next` of two entries joins their
        // rings.
        let (entries, mut next) = (&mut self.entries[..], place);
        for ring in [work.calls, list] {
            if let Some(entry) = entries.get_mut(ring.0 as usize) {
                std::mem::swap(&mut entry.next, &mut next);
            }
        }
        let entry = &mut entries[place as usize];
        self.first_free = entry.next;
        *entry = Entry {
            time: work.time,
            server: work.server,
            next,
        };
        WorkList(place)
    }

    #[cold]
    fn grow(&mut self) {
        self.entries.push(Entry {
            next: self.first_free + 1,
            ..Entry::default()
        });
    }

    /// The replica and the time of this work, and of each call behind it.
    pub fn parts(&self, work: Work) -> impl Iterator<Item = (StageId, Nanos)> {
        let first = work.calls.0;
        let entry = |place: u32| self.entries.get(place as usize);
        let ring = std::iter::successors(entry(first), move |previous| {
            entry(previous.next).filter(|_| previous.next != first)
        });
        let behind = ring.map(|entry| (entry.server, entry.time));
        std::iter::once((work.server, work.time)).chain(behind)
    }

    /// Opens the ring, and puts it in front of the free entries.
    #[inline]
    pub fn forget(&mut self, list: WorkList) {
        if let Some(entry) = self.entries.get_mut(list.0 as usize) {
            std::mem::swap(&mut entry.next, &mut self.first_free);
        }
    }
}
