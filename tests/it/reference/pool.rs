//! One key's slots of a concurrency limit, with a queue in front.

use std::collections::{BTreeSet, VecDeque};

#[derive(Default)]
pub struct Pool {
    pub holders: BTreeSet<usize>,
    pub waiting: VecDeque<usize>,
}

pub enum Place {
    Slot,
    Queue,
    None,
}

impl Pool {
    pub fn join(&mut self, id: usize, slots: usize, queue: usize) -> Place {
        if self.holders.len() < slots {
            self.holders.insert(id);
            Place::Slot
        } else if self.waiting.len() < queue {
            self.waiting.push_back(id);
            Place::Queue
        } else {
            Place::None
        }
    }

    /// Frees an attempt's slot, if it holds one, and returns the attempt that takes it.
    pub fn leave(&mut self, id: usize) -> Option<usize> {
        self.holders.take(&id)?;
        let next = self.waiting.pop_front()?;
        self.holders.insert(next);
        Some(next)
    }

    /// Takes an attempt out of the queue, and says whether it was there.
    pub fn withdraw(&mut self, id: usize) -> bool {
        let place = self.waiting.iter().position(|&other| other == id);
        place.and_then(|place| self.waiting.remove(place)).is_some()
    }
}
