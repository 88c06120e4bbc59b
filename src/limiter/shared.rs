//! Limiters that many threads use at once. Each wraps [`Algorithm::decide`].

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::table::Table;
use super::{Algorithm, Key, Verdict};
use crate::collections::locked;
use crate::units::{Cost, Nanos};

/// The most shards. They are enough that a few dozen threads seldom want the same lock.
const MAX_SHARDS: u32 = 64;

/// An algorithm and the states of its keys, where each decision happens whole or not at all.
pub trait Shared: Send + Sync + 'static {
    type Key: Copy + From<Key>;

    fn decide(&self, now: Nanos, key: Self::Key, cost: Cost) -> Verdict;

    /// What it has allocated, apart from what the states allocate themselves.
    fn bytes(&self) -> usize;
}

/// States behind one lock, or split among several.
pub struct Locked<A, T> {
    algorithm: A,
    /// Each shard has a cache line of its own, or threads would contend for the line although their
    /// locks differ.
    shards: Box<[CachePadded<Mutex<T>>]>,
    shard_bits: u32,
}

impl<A: Algorithm, T: Table<A::State>> Locked<A, T> {
    /// One lock for all keys. Those numbered below `keys` start in `state`.
    pub fn mutex(algorithm: A, keys: u32, state: &A::State) -> Self {
        Self::new(algorithm, keys, state, 1)
    }

    /// As [`Self::mutex`], with a lock for each share of the keys.
    pub fn sharded(algorithm: A, keys: u32, state: &A::State) -> Self {
        let shards = keys.min(MAX_SHARDS).next_power_of_two();
        Self::new(algorithm, keys, state, shards)
    }

    fn new(algorithm: A, keys: u32, state: &A::State, shards: u32) -> Self {
        let shard_bits = shards.ilog2();
        let mut tables: Vec<T> = (0..shards)
            .map(|_| T::with_room(keys.div_ceil(shards) as usize))
            .collect();
        for key in (0..keys).map(T::Key::from) {
            let table = &mut tables[shard_of(T::shard_hash(key), shards as usize)];
            table.state(key, shard_bits).clone_from(state);
        }
        let lock = |table| CachePadded::new(Mutex::new(table));
        Self {
            algorithm,
            shards: tables.into_iter().map(lock).collect(),
            shard_bits,
        }
    }
}

/// `shards` is a power of two.
#[inline]
fn shard_of(shard_hash: usize, shards: usize) -> usize {
    shard_hash & (shards - 1)
}

impl<A: Algorithm, T: Table<A::State>> Shared for Locked<A, T> {
    type Key = T::Key;

    #[inline]
    fn decide(&self, now: Nanos, key: T::Key, cost: Cost) -> Verdict {
        let mut table = locked(&self.shards[shard_of(T::shard_hash(key), self.shards.len())]);
        self.algorithm
            .decide(table.state(key, self.shard_bits), now, cost)
    }

    fn bytes(&self) -> usize {
        let tables: usize = self.shards.iter().map(|shard| locked(shard).bytes()).sum();
        size_of_val(&*self.shards) + tables
    }
}

/// States without a lock. A thread decides on a copy of the state, and starts again if another
/// changed it first.
pub struct Atomic<A> {
    algorithm: A,
    states: Box<[AtomicU64]>,
}

impl<A: Algorithm<State = u64>> Atomic<A> {
    /// A limiter for `keys` interned keys, which start in `state`.
    pub fn new(algorithm: A, keys: u32, state: u64) -> Self {
        let states = (0..keys).map(|_| AtomicU64::new(state)).collect();
        Self { algorithm, states }
    }
}

impl<A: Algorithm<State = u64>> Shared for Atomic<A> {
    type Key = Key;

    // The word is all that threads share, so no ordering with other memory is needed.
    #[inline(always)]
    fn decide(&self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        let state = &self.states[key as usize];
        let mut seen = state.load(Relaxed);
        loop {
            let mut next = seen;
            let verdict = self.algorithm.decide(&mut next, now, cost);
            // Most rejections change nothing, and so leave the cache line with all its readers.
            if next == seen {
                return verdict;
            }
            match state.compare_exchange_weak(seen, next, Relaxed, Relaxed) {
                Ok(_) => return verdict,
                Err(current) => seen = current,
            }
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.states)
    }
}
