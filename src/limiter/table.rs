//! The two ways to find a key's state: by a number given out earlier, or by hashing the key.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::Key;

/// The states of the keys in one of 2^`shard_bits` shards.
pub trait Table<S>: Send + 'static {
    type Key: Copy + From<Key>;

    /// A table with room for `keys` keys.
    fn with_room(keys: usize) -> Self;

    /// A number whose lowest bits choose the key's shard.
    fn spread(key: Self::Key) -> usize;

    fn state(&mut self, key: Self::Key, shard_bits: u32) -> &mut S;

    /// What the table has allocated, apart from what the states allocate themselves.
    fn bytes(&self) -> usize;
}

/// For keys numbered from 0, as a simulation has them.
pub struct Interned<S>(Vec<S>);

impl<S: Clone + Default + Send + 'static> Table<S> for Interned<S> {
    type Key = Key;

    fn with_room(keys: usize) -> Self {
        Self(vec![S::default(); keys])
    }

    #[inline]
    fn spread(key: Key) -> usize {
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

/// For any 64-bit keys, as a server has them. It grows with each new key.
pub struct Hashed<S>(HashMap<u64, S, RandomState>);

impl<S: Default + Send + 'static> Table<S> for Hashed<S> {
    type Key = u64;

    fn with_room(keys: usize) -> Self {
        Self(HashMap::with_capacity_and_hasher(keys, Default::default()))
    }

    /// Fibonacci hashing, so that keys with the same low bits do not share a shard.
    #[inline]
    fn spread(key: u64) -> usize {
        (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize
    }

    #[inline]
    fn state(&mut self, key: u64, _: u32) -> &mut S {
        self.0.entry(key).or_default()
    }

    fn bytes(&self) -> usize {
        self.0.allocation_size()
    }
}
