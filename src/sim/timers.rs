//! What a policy must do later, one thing at a time and in order.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use crate::collections::{Timed, Wheel};
use crate::units::Nanos;

/// Timers are announced about this many at a time, and the heap sorts so few quickly.
const FEW: usize = 48;

/// Timers set within what the wheel has given out go to the heap, so that must stay short.
const LONGEST_TURN: Nanos = Nanos::from_millis(10);

/// While there are at most this many in all, a heap alone is quicker than the wheel.
const SMALL: usize = 256;

/// Among timers for one instant, a lower one goes first.
pub type Rank = u8;

struct Timer<T> {
    at: Nanos,
    /// The rank, and below it the order in which timers were set.
    order: u64,
    item: T,
}

impl<T> Timer<T> {
    #[inline(always)]
    fn key(&self) -> u128 {
        u128::from(self.at.0) << 64 | u128::from(self.order)
    }
}

impl<T> Timed for Timer<T> {
    #[inline(always)]
    fn due(&self) -> Nanos {
        self.at
    }
}

/// Backwards, so that the heap's greatest is the first one due.
impl<T> Ord for Timer<T> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        other.key().cmp(&self.key())
    }
}

impl<T> PartialOrd for Timer<T> {
    #[inline(always)]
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
    /// Timers that were set in the order in which they are due, as a global queue's are.
    lane: VecDeque<Timer<T>>,
    /// How many at the front of `lane` have been announced.
    announced: usize,
    /// Timers that the wheel has given out, and any that were set while there were few.
    near: BinaryHeap<Timer<T>>,
    later: Wheel<Timer<T>>,
    /// On their way from `later` to `near`.
    moving: Vec<Timer<T>>,
    /// Nothing in `later` is due before this.
    next_slot: Nanos,
    /// Nothing is due before this.
    quiet_until: Nanos,
    set: u64,
    len: usize,
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self {
            lane: VecDeque::new(),
            announced: 0,
            near: BinaryHeap::new(),
            later: Wheel::default(),
            moving: Vec::new(),
            next_slot: Nanos::NEVER,
            quiet_until: Nanos::NEVER,
            set: 0,
            len: 0,
        }
    }
}

impl<T> Timers<T> {
    #[inline(always)]
    pub fn set(&mut self, at: Nanos, rank: Rank, item: T) {
        let timer = Timer {
            at,
            order: u64::from(rank) << (u64::BITS - Rank::BITS) | self.set,
            item,
        };
        self.set += 1;
        self.len += 1;
        self.quiet_until = self.quiet_until.min(at);
        if self.lane.back().is_none_or(|last| last.key() < timer.key()) {
            self.lane.push_back(timer);
        } else if self.len <= SMALL {
            self.near.push(timer);
        } else {
            self.set_in_wheel(timer);
        }
    }

    #[inline(never)]
    fn set_in_wheel(&mut self, timer: Timer<T>) {
        self.later.put(timer, &mut self.moving);
        self.take_from_wheel();
    }

    #[inline(always)]
    fn take_from_wheel(&mut self) {
        while let Some(timer) = self.moving.pop() {
            self.near.push(timer);
        }
        self.next_slot = self.later.quiet_until();
    }

    #[inline(never)]
    fn open_first_slot(&mut self, announce: impl Fn(&T)) {
        let furthest = self.next_slot.saturating_add(LONGEST_TURN);
        let stop = self
            .later
            .next_stop(FEW)
            .map_or(furthest, |stop| stop.min(furthest));
        self.later.turn(stop, &mut self.moving);
        self.moving.iter().for_each(|timer| announce(&timer.item));
        self.take_from_wheel();
    }

    #[inline(never)]
    fn announce_lane(&mut self, announce: impl Fn(&T)) {
        self.lane
            .range(..FEW)
            .for_each(|timer| announce(&timer.item));
        self.announced = FEW;
    }

    #[inline(always)]
    fn pop_lane(&mut self, announce: impl Fn(&T)) -> Option<Timer<T>> {
        if self.lane.len() > SMALL && self.announced == 0 {
            self.announce_lane(announce);
        }
        self.announced = self.announced.saturating_sub(1);
        self.lane.pop_front()
    }

    /// When the first timer outside the wheel is due.
    #[inline(always)]
    fn first_sorted(&self) -> Nanos {
        let at = |timer: Option<&Timer<T>>| timer.map_or(Nanos::NEVER, |timer| timer.at);
        at(self.lane.front()).min(at(self.near.peek()))
    }

    /// The first timer that is due at or before `now`, which is before [`Nanos::NEVER`].
    ///
    /// While there are many, `announce` hears of those that come soon, several in a row, so that
    /// the waits for the memory that they need overlap.
    #[inline(always)]
    pub fn pop_due(&mut self, now: Nanos, announce: impl Fn(&T)) -> Option<(Nanos, T)> {
        if now < self.quiet_until {
            return None;
        }
        // A slot that starts later stays closed, since timers may yet be set in it.
        while self.next_slot <= now.min(self.first_sorted()) {
            self.open_first_slot(&announce);
        }
        let timer = match self.first_sorted() <= now {
            true if self.lane.front() > self.near.peek() => self.pop_lane(announce),
            true => self.near.pop(),
            false => None,
        };
        self.quiet_until = self.first_sorted().min(self.next_slot);
        self.len -= usize::from(timer.is_some());
        timer.map(|timer| (timer.at, timer.item))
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
            for number in 0..3_000 {
                let mut length =
                    |bits: u64| Nanos(rng.random::<u64>() >> 1 >> rng.random_range(63 - bits..64));
                let (at, step) = (now + length(seed + 10), length(seed + number % 1_000 / 200));
                let rank = rng.random_range(0..3);
                timers.set(at, rank, number);
                sorted.insert((at, rank, number));
                now += step;
                while sorted.first().is_some_and(|first| first.0 <= now) {
                    let (at, _, number) = sorted.pop_first().unwrap();
                    assert_eq!(timers.pop_due(now, |_| ()), Some((at, number)));
                }
                assert_eq!(timers.pop_due(now, |_| ()), None);
                assert_eq!(timers.len, sorted.len());
            }
        }
    }
}
