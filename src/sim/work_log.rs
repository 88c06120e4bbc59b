//! The work that each service has done for an attempt, kept until it is known whether it was
//! wasted.
//!
//! A database's work is wasted if the request times out two services further up, long after the
//! database has answered. So an answered call hands its list of work on to its caller.

use super::service::ServiceId;
use crate::units::Nanos;

/// A circular list, named by its last entry, so that two lists join in constant time.
pub(super) type WorkList = Option<u32>;

#[derive(Clone, Copy)]
struct Entry {
    service: u32,
    next: u32,
    work: Nanos,
}

#[derive(Default)]
pub(super) struct WorkLog {
    entries: Vec<Entry>,
    unused: WorkList,
}

impl WorkLog {
    /// A new list of one entry.
    #[inline]
    pub fn entry(&mut self, service: ServiceId, work: Nanos) -> WorkList {
        let index = match self.unused {
            Some(last) => {
                let first = self.entries[last as usize].next;
                self.entries[last as usize].next = self.entries[first as usize].next;
                self.unused = (first != last).then_some(last);
                first
            }
            None => {
                self.entries.push(Entry {
                    service: 0,
                    next: 0,
                    work,
                });
                self.entries.len() as u32 - 1
            }
        };
        self.entries[index as usize] = Entry {
            service: service as u32,
            next: index,
            work,
        };
        Some(index)
    }

    #[inline]
    pub fn join(&mut self, front: WorkList, back: WorkList) -> WorkList {
        if let (Some(front), Some(back)) = (front, back) {
            let first = self.entries[front as usize].next;
            self.entries[front as usize].next =
                std::mem::replace(&mut self.entries[back as usize].next, first);
        }
        back.or(front)
    }

    #[inline]
    pub fn free(&mut self, list: WorkList) {
        self.unused = self.join(list, self.unused);
    }

    pub fn iter(&self, list: WorkList) -> impl Iterator<Item = (ServiceId, Nanos)> {
        let next = move |&index: &u32| {
            Some(self.entries[index as usize].next).filter(|&next| Some(next) != list)
        };
        std::iter::successors(list, next).map(|index| {
            let entry = self.entries[index as usize];
            (entry.service as ServiceId, entry.work)
        })
    }
}
