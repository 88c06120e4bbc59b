//! Buckets for only the most recently seen keys.
//!
//! With room for 20, a key that waits while 20 others come is dropped, and comes back full.

use std::hint::black_box;

use crate::limiter::recent_keys::RecentKeys;
use crate::limiter::{Algorithm, Key, Limiter, Verdict};
use crate::units::{Cost, Nanos};

pub(super) struct RecentBuckets<A: Algorithm> {
    bucket: A,
    /// The slot that each key had last. The key still has it if the slot names that key.
    last_slots: Vec<u32>,
    slots: Vec<(Option<Key>, A::State)>,
    /// The numbers of all slots.
    order: RecentKeys,
}

impl<A: Algorithm<State: Copy>> RecentBuckets<A> {
    /// Keeps `capacity` of the keys numbered below `keys`.
    pub fn new(bucket: A, keys: u32, capacity: u32) -> Self {
        let mut order = RecentKeys::new(capacity);
        (0..capacity).for_each(|slot| order.push(slot));
        Self {
            bucket,
            last_slots: vec![0; keys as usize],
            slots: vec![Default::default(); capacity as usize],
            order,
        }
    }

    fn state(&self, key: Key) -> A::State {
        match self.slots[self.last_slots[key as usize] as usize] {
            (owner, state) if owner == Some(key) => state,
            _ => A::State::default(),
        }
    }

    /// Makes `key` the most recent, in the oldest key's slot if it has none, and returns its slot.
    #[inline]
    fn look_up(&mut self, key: Key) -> usize {
        let slot = &mut self.last_slots[key as usize];
        if self.slots[*slot as usize].0 == Some(key) {
            self.order.remove(*slot);
            self.order.push(*slot);
        } else {
            *slot = self.order.renew_oldest();
            self.slots[*slot as usize] = (Some(key), A::State::default());
        }
        *slot as usize
    }
}

impl<A: Algorithm<State: Copy>> Limiter for RecentBuckets<A> {
    #[inline]
    fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        let slot = self.look_up(key);
        self.bucket.decide(&mut self.slots[slot].1, now, cost)
    }

    fn check(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        let slot = self.look_up(key);
        self.bucket.check(&self.slots[slot].1, now, cost)
    }

    fn charge(&mut self, now: Nanos, key: Key, cost: Cost) {
        let slot = self.look_up(key);
        self.bucket.charge(&mut self.slots[slot].1, now, cost);
    }

    fn retry_after(&self, now: Nanos, key: Key, cost: Cost) -> Option<Nanos> {
        self.bucket.retry_after(&self.state(key), now, cost)
    }

    fn explain(&self, now: Nanos, key: Key, cost: Cost) -> String {
        self.bucket.explain(&self.state(key), now, cost)
    }

    #[inline(never)]
    fn fetch(&self, keys: &[Key]) {
        for &key in keys {
            black_box(self.last_slots[key as usize]);
        }
    }
}
