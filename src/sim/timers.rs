//! A priority queue of timers, which stays fast with millions of them.
//!
//! Timers that are due soon go into a calendar queue. Of the others, those that are set in the
//! order in which they fire go into a plain queue. The rest go into a heap while they are few, and
//! into a timing wheel when they are many.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

use crate::collections::{Calendar, Timed, Wheel};
use crate::units::Nanos;

/// About this many timers are taken from the wheel and prefetched together.
const PREFETCHED: usize = 192;

/// The longest span that is taken from the wheel at once. It is short, because a new timer within
/// that span must go to the heap.
const LONGEST_TURN: Nanos = Nanos::from_millis(10);

/// While there are at most this many in all, a heap alone is quicker than the wheel.
const MAX_HEAP_ONLY: usize = 256;

/// Among timers for one instant, the one with the lower rank fires first.
pub type Rank = u8;

#[derive(Clone, Copy, Default)]
pub struct Timer<T> {
    pub at: Nanos,
    /// The rank in the highest byte, and the place among timers of that rank below it.
    pub order: u64,
    pub item: T,
}

/// A timer's `at` and `order`, by which timers fire.
type Key = (Nanos, u64);

const LAST_KEY: Key = (Nanos::NEVER, u64::MAX);

#[inline]
fn first_of(rank: Rank) -> u64 {
    u64::from(rank) << (u64::BITS - Rank::BITS)
}

impl<T> Timer<T> {
    #[inline]
    fn key(&self) -> Key {
        (self.at, self.order)
    }
}

impl<T> Timed for Timer<T> {
    #[inline]
    fn due(&self) -> Nanos {
        self.at
    }
}

impl<T> Ord for Timer<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl<T> PartialOrd for Timer<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Timer<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl<T> Eq for Timer<T> {}

pub struct Timers<T> {
    /// No timer is set for a time before this.
    now: Nanos,
    /// Holds a timer on its way into or out of a slow path. As an argument or a result, it would
    /// have to be put together in memory on the fast path too.
    in_transit: Timer<T>,
    soon: Calendar<Timer<T>>,
    /// Timers that were set in the order in which they are due, as a global queue's are.
    in_order: VecDeque<Timer<T>>,
    /// How many at the front of `in_order` have been prefetched.
    prefetched: usize,
    /// Timers that `soon` has refused, if they were set while there were few or come from the wheel.
    heap: BinaryHeap<Reverse<Timer<T>>>,
    wheel: Wheel<Timer<T>>,
    /// Timers that the wheel has given out, on their way to `soon` or `heap`.
    moving: Vec<Timer<T>>,
    /// Nothing in `wheel` is due before this.
    next_slot: Nanos,
    /// Nothing outside `soon` is due before this.
    quiet_until: Nanos,
    timers_set: u64,
    /// The number of timers outside `soon`.
    len: usize,
}

impl<T: Copy + Default> Default for Timers<T> {
    fn default() -> Self {
        Self {
            now: Nanos::ZERO,
            in_transit: Timer::default(),
            soon: Calendar::default(),
            in_order: VecDeque::new(),
            prefetched: 0,
            heap: BinaryHeap::new(),
            wheel: Wheel::default(),
            moving: Vec::new(),
            next_slot: Nanos::NEVER,
            quiet_until: Nanos::NEVER,
            timers_set: 0,
            len: 0,
        }
    }
}

impl<T: Copy + Default> Timers<T> {
    /// The order that a timer of rank 0 would get if it were set now.
    pub fn next_order(&self) -> u64 {
        self.timers_set
    }

    /// Sets a timer that fires after those of the same instant and rank that are already set.
    #[inline]
    pub fn set(&mut self, at: Nanos, rank: Rank, item: T) {
        self.set_in_order(at, rank, self.timers_set, item);
    }

    /// Sets a timer whose place among those of the same instant and rank is given.
    #[inline(always)]
    pub fn set_in_order(&mut self, at: Nanos, rank: Rank, order: u64, item: T) {
        let timer = Timer {
            at,
            order: first_of(rank) | order,
            item,
        };
        self.timers_set += 1;
        if !self.soon.push_if_free(timer) {
            self.in_transit = timer;
            self.set_with_checks();
        }
    }

    #[inline(never)]
    fn set_with_checks(&mut self) {
        self.soon.advance(self.now);
        if let Some(refused) = self.soon.push(self.in_transit) {
            self.set_elsewhere(refused);
        }
        if self.soon.can_adapt() {
            for timer in self.soon.adapt(self.now) {
                self.set_elsewhere(timer);
            }
        }
    }

    #[inline(never)]
    fn set_elsewhere(&mut self, timer: Timer<T>) {
        self.len += 1;
        self.quiet_until = self.quiet_until.min(timer.at);
        if self
            .in_order
            .back()
            .is_none_or(|last| last.key() < timer.key())
        {
            self.in_order.push_back(timer);
        } else if self.len <= MAX_HEAP_ONLY {
            self.heap.push(Reverse(timer));
        } else {
            self.set_in_wheel(timer);
        }
    }

    #[inline]
    fn set_in_wheel(&mut self, timer: Timer<T>) {
        self.wheel.put(timer, &mut self.moving);
        self.next_slot = self.next_slot.min(timer.at);
        if !self.moving.is_empty() {
            self.take_from_wheel();
        }
    }

    #[inline(never)]
    fn take_from_wheel(&mut self) {
        for timer in self.moving.drain(..) {
            match self.soon.push(timer) {
                Some(refused) => self.heap.push(Reverse(refused)),
                None => self.len -= 1,
            }
        }
        self.next_slot = self.wheel.quiet_until();
    }

    #[inline(never)]
    fn open_first_slot(&mut self, prefetch: impl Fn(&T)) {
        let furthest = self.next_slot.saturating_add(LONGEST_TURN);
        let stop = self
            .wheel
            .next_stop(PREFETCHED)
            .map_or(furthest, |stop| stop.min(furthest));
        self.wheel.turn(stop, &mut self.moving);
        self.soon.advance(self.now);
        self.moving.iter().for_each(|timer| prefetch(&timer.item));
        self.take_from_wheel();
    }

    #[inline(never)]
    fn prefetch_in_order(&mut self, prefetch: impl Fn(&T)) {
        self.in_order
            .range(..PREFETCHED)
            .for_each(|timer| prefetch(&timer.item));
        self.prefetched = PREFETCHED;
    }

    #[inline]
    fn pop_in_order(&mut self, prefetch: impl Fn(&T)) -> Option<Timer<T>> {
        if self.in_order.len() > MAX_HEAP_ONLY && self.prefetched == 0 {
            self.prefetch_in_order(prefetch);
        }
        self.prefetched = self.prefetched.saturating_sub(1);
        self.in_order.pop_front()
    }

    /// The keys of the first timer in `in_order` and of the first in `heap`.
    #[inline]
    fn first_keys(&self) -> [Key; 2] {
        [
            self.in_order.front(),
            self.heap.peek().map(|first| &first.0),
        ]
        .map(|timer| timer.map_or(LAST_KEY, Timer::key))
    }

    /// Takes the first timer that is due before `until`, or at `until` with a rank below `before`.
    ///
    /// While there are many, `prefetch` is called for several that fire soon, so that
    /// the waits for the memory that they need overlap.
    #[inline(always)]
    pub fn pop_due(
        &mut self,
        until: Nanos,
        before: impl Fn() -> Rank,
        prefetch: impl Fn(&T),
    ) -> Option<&Timer<T>> {
        let soon = self.soon.first().map_or(Nanos::NEVER, |timer| timer.at);
        if soon < until.min(self.quiet_until) {
            Some(self.soon.pop())
        } else if until < soon.min(self.quiet_until) {
            self.now = until;
            None
        } else {
            self.pop_any((until, first_of(before())), prefetch)
        }
    }

    /// Takes the first timer of all, if its key is below `limit`.
    #[inline(never)]
    fn pop_any(&mut self, limit: Key, prefetch: impl Fn(&T)) -> Option<&Timer<T>> {
        loop {
            let soon = self.soon.first().map_or(LAST_KEY, Timer::key);
            let [queued, heaped] = self.first_keys();
            let first = soon.min(queued).min(heaped);
            self.now = first.0.min(limit.0).min(self.next_slot);
            // A slot that starts later stays closed, since timers may yet be set in it.
            if self.next_slot == self.now {
                self.open_first_slot(&prefetch);
                continue;
            }
            if first < limit && first != soon {
                self.len -= 1;
                self.in_transit = if first == queued {
                    self.pop_in_order(prefetch)?
                } else {
                    self.heap.pop()?.0
                };
            }
            let [queued, heaped] = self.first_keys();
            self.quiet_until = queued.0.min(heaped.0).min(self.next_slot);
            return match first {
                _ if first >= limit => None,
                _ if first == soon => Some(self.soon.pop()),
                _ => Some(&self.in_transit),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::RngExt;

    use super::*;
    use crate::rng::Seed;

    #[test]
    fn timers_come_due_by_time_then_rank_then_order_of_setting() {
        for seed in 0..40 {
            let mut rng = Seed::new(seed).stream();
            let (mut timers, mut sorted) = (Timers::default(), BTreeSet::new());
            let mut now = Nanos::ZERO;
            for number in 0..6_000 {
                let mut length =
                    |bits: u64| Nanos(rng.random::<u64>() >> 1 >> rng.random_range(63 - bits..64));
                let (at, step) = (now + length(seed + 10), length(seed + number % 1_000 / 200));
                let rank = rng.random_range(0..3);
                timers.set(at, rank, number);
                sorted.insert((at, rank, number));
                now += step;
                while sorted.first().is_some_and(|first| first.0 <= now) {
                    let (at, _, number) = sorted.pop_first().unwrap();
                    let timer = timers.pop_due(now, || Rank::MAX, |_| ()).unwrap();
                    assert_eq!((timer.at, timer.item), (at, number));
                }
                assert!(timers.pop_due(now, || Rank::MAX, |_| ()).is_none());
            }
        }
    }
}
