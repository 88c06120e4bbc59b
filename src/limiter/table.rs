//! The two ways to find a key's state: by a number given out earlier, or by hashing the key.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::Key;

/// The states of the keys in one of 2^`shard_bits` shards.
pub trait Table<S>: Send + 'static {
    type Key: Copy + From<Key>;

    /// A table with room for `keys` keys.
    fn with_room(keys: usize) -> Self;

    /// A number whose lowest bits choose the key's shard.
    fn shard_hash(key: Self::Key) -> usize;

    fn state(&mut self, key: Self::Key, shard_bits: u32) -> &mut S;

    /// What the table has allocated, apart from what the states allocate themselves.
    fn bytes(&self) -> usize;
}

/// A table for keys that are numbered from 0, as in a simulation.
pub struct Interned<S>(Vec<S>);

impl<S: Clone + Default + Send + 'static> Table<S> for Interned<S> {
    type Key = Key;

    fn with_room(keys: usize) -> Self {
        Self(vec![S::default(); keys])
    }

    #[inline]
    fn shard_hash(key: Key) -> usize {
        key as usize
    }

    #[inline]
    fn state(&mut self, key: Key, shard_bits: u32) -> &mut S {
        &mut self.0[(key >> shard_bits) as usize]
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<S>()
    }
}

/// A table for any 64-bit keys, as in a server. It grows with each new key.
///
/// A key lies beside its state, at or after the slot that its hash names. So a look-up waits for
/// memory once, where `HashMap` waits twice, and behind a lock those waits cannot overlap.
pub struct Hashed<S> {
    /// A power of two of slots, in which key 0 means empty, and then one for key 0 itself.
    slots: Vec<(u64, S)>,
    len: usize,
    hasher: RandomState,
}

impl<S: Clone + Default + Send + 'static> Hashed<S> {
    /// The slot that has `key`, or else the empty one where it belongs.
    #[inline]
    fn find(&self, key: u64) -> usize {
        let mask = self.slots.len() - 2;
        let mut index = if key == 0 {
            mask + 1
        } else {
            self.hasher.hash_one(key) as usize & mask
        };
        while self.slots[index].0 != key && self.slots[index].0 != 0 {
            index = (index + 1) & mask;
        }
        index
    }

    #[cold]
    fn insert(&mut self, key: u64) -> usize {
        if 4 * (self.len + 1) > 3 * (self.slots.len() - 1) {
            let old = std::mem::replace(self, Self::with_room(2 * self.len));
            // Key 0 has the last slot, so its state overwrites those of the empty slots.
            for (key, state) in old.slots {
                *self.state(key, 0) = state;
            }
        }
        let index = self.find(key);
        (self.slots[index].0, self.len) = (key, self.len + 1);
        index
    }
}

impl<S: Clone + Default + Send + 'static> Table<S> for Hashed<S> {
    type Key = u64;

    fn with_room(keys: usize) -> Self {
        let slots = (keys + keys / 2 + 2).next_power_of_two();
        Self {
            slots: vec![Default::default(); slots + 1],
            len: 0,
            hasher: RandomState::default(),
        }
    }

    /// Fibonacci hashing, so that keys with the same low bits do not share a shard.
    #[inline]
    fn shard_hash(key: u64) -> usize {
        (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize
    }

    #[inline]
    fn state(&mut self, key: u64, _: u32) -> &mut S {
        let mut index = self.find(key);
        if self.slots[index].0 != key {
            index = self.insert(key);
        }
        &mut self.slots[index].1
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }
}
