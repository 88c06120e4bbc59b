//! A hierarchical timing wheel, which holds items until they are due.
//!
//! A heap of a million items misses the cache at every level. The wheel puts an item into a coarse
//! slot at once, and into a finer one only as its time comes near.

use crate::units::Nanos;

const SLOT_BITS: u32 = 7;
const SLOTS: usize = 1 << SLOT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(SLOT_BITS) as usize;

/// Slots grow in chunks of this many items, so that memory freed by one large slot serves the next.
const CHUNK: usize = 256;

/// An item that is due at a certain time.
pub trait Timed {
    fn due(&self) -> Nanos;
}

struct Slot<T> {
    full: Vec<Vec<T>>,
    filling: Vec<T>,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self {
            full: Vec::new(),
            filling: Vec::new(),
        }
    }
}

impl<T> Slot<T> {
    fn len(&self) -> usize {
        self.full.len() * CHUNK + self.filling.len()
    }

    #[cold]
    fn start_chunk(&mut self) {
        let chunk = std::mem::replace(&mut self.filling, Vec::with_capacity(CHUNK));
        self.full.push(chunk);
    }
}

/// A slot's position in the wheel, and the first and last instant that it holds.
#[derive(Clone, Copy)]
struct SlotPosition {
    level: usize,
    digit: u32,
    first: Nanos,
    last: Nanos,
}

impl SlotPosition {
    fn index(self) -> usize {
        self.level * SLOTS + self.digit as usize
    }
}

/// Items come out unsorted, except that those due at one instant keep the order they were put in.
pub struct Wheel<T> {
    /// Every item in the wheel is due after this time.
    now: Nanos,
    /// An item's slot is chosen by the highest digit in which its time differs from `now`.
    slots: Vec<Slot<T>>,
    /// For each level, a bit for each slot that has items.
    occupied: [u128; LEVELS],
    len: usize,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self {
            now: Nanos::ZERO,
            slots: Vec::new(),
            occupied: [0; LEVELS],
            len: 0,
        }
    }
}

impl<T: Timed> Wheel<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Keeps `item` for later, or adds it to `due` if the wheel has turned that far already.
    #[inline(always)]
    pub fn put(&mut self, item: T, due: &mut Vec<T>) {
        let at = item.due();
        if at <= self.now {
            return due.push(item);
        }
        let level = (at.0 ^ self.now.0).ilog2() / SLOT_BITS;
        let digit = (at.0 >> (level * SLOT_BITS)) as usize % SLOTS;
        let index = level as usize * SLOTS + digit;
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1, Slot::default);
        }
        let slot = &mut self.slots[index];
        if slot.filling.is_empty() {
            self.occupied[level as usize] |= 1 << digit;
        } else if slot.filling.len() == CHUNK {
            slot.start_chunk();
        }
        slot.filling.push(item);
        self.len += 1;
    }

    #[inline(always)]
    fn first_slot(&self) -> Option<SlotPosition> {
        let level = self.occupied.iter().position(|&digits| digits != 0)?;
        let (digit, shift) = (
            self.occupied[level].trailing_zeros(),
            level as u32 * SLOT_BITS,
        );
        let first = (self.now.0 >> shift >> SLOT_BITS << SLOT_BITS | u64::from(digit)) << shift;
        Some(SlotPosition {
            level,
            digit,
            first: Nanos(first),
            last: Nanos(first + ((1 << shift) - 1)),
        })
    }

    /// A time before which no item is due.
    #[inline]
    pub fn quiet_until(&self) -> Nanos {
        self.first_slot()
            .map_or(Nanos::NEVER, |position| position.first)
    }

    /// A time at which [`Self::turn`] releases at most `few` items, unless more are due at one
    /// instant.
    #[inline]
    pub fn next_stop(&self, few: usize) -> Option<Nanos> {
        let position = self.first_slot()?;
        let is_few = self.slots[position.index()].len() <= few;
        Some(if is_few {
            position.last
        } else {
            position.first
        })
    }

    /// Moves to `due` every item that is due at or before `until`.
    pub fn turn(&mut self, until: Nanos, due: &mut Vec<T>) {
        while let Some(position) = self.first_slot().filter(|position| position.first <= until) {
            self.occupied[position.level] &= !(1 << position.digit);
            let mut slot = std::mem::take(&mut self.slots[position.index()]);
            self.len -= slot.len();
            let mut empty = |chunk: &mut Vec<T>| {
                if position.last <= until {
                    due.append(chunk);
                } else {
                    // All earlier slots are empty by now, so the later ones keep their positions.
                    self.now = until;
                    chunk.drain(..).for_each(|item| self.put(item, due));
                }
            };
            slot.full.drain(..).for_each(|mut chunk| empty(&mut chunk));
            empty(&mut slot.filling);
            self.slots[position.index()] = slot;
        }
        self.now = self.now.max(until);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::rng::Seed;

    impl Timed for (Nanos, u32) {
        fn due(&self) -> Nanos {
            self.0
        }
    }

    #[test]
    fn items_come_out_when_due_and_in_their_order_within_an_instant() {
        for bits in [2, 9, 16, 30, 50] {
            let mut rng = Seed::new(bits).stream();
            let (mut wheel, mut held, mut now) = (Wheel::default(), Vec::new(), Nanos::ZERO);
            let mut numbers = 0..;
            for _ in 0..60 {
                let mut due = Vec::new();
                for number in numbers.by_ref().take(rng.random_range(0..3 * CHUNK)) {
                    let item = (now + Nanos(rng.random_range(0..1 << bits)), number);
                    wheel.put(item, &mut due);
                    held.push(item);
                }
                held.sort();
                now += Nanos(rng.random_range(0..1 << bits) >> rng.random_range(0..12));
                wheel.turn(now, &mut due);
                due.sort_by_key(Timed::due);
                assert_eq!(
                    due,
                    Vec::from_iter(held.extract_if(.., |item| item.0 <= now))
                );
                assert_eq!(wheel.len(), held.len());
                assert!(held.iter().all(|item| item.0 >= wheel.quiet_until()));
            }
        }
    }

    #[test]
    fn its_stops_give_out_everything_a_few_at_a_time() {
        let (mut wheel, mut due, mut given) = (Wheel::default(), Vec::new(), 0);
        for number in 1..=5_000 {
            wheel.put((Nanos(u64::from(number).pow(4)), number), &mut due);
        }
        while let Some(stop) = wheel.next_stop(20) {
            wheel.turn(stop, &mut due);
            assert!(due.len() <= 20);
            given += due.drain(..).count();
        }
        assert_eq!(given, 5_000);
    }
}
