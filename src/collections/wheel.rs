//! Things that are due later, in a hierarchical timing wheel.
//!
//! A heap of a million misses the cache at every level. The wheel puts each into a coarse slot at
//! once, and into a finer one only as its time comes near.

use crate::units::Nanos;

const SLOT_BITS: u32 = 7;
const SLOTS: usize = 1 << SLOT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(SLOT_BITS) as usize;

/// Slots take turns to be huge. They grow in chunks of this many, which one frees for the next.
const CHUNK: usize = 256;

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

/// A slot's place in the wheel, and the first and last instant that it holds.
#[derive(Clone, Copy)]
struct Place {
    level: usize,
    digit: u32,
    first: Nanos,
    last: Nanos,
}

impl Place {
    fn index(self) -> usize {
        self.level * SLOTS + self.digit as usize
    }
}

/// What is due comes out in no order, except that things due at one instant keep theirs.
pub struct Wheel<T> {
    /// All that it holds is due after this.
    now: Nanos,
    /// By the highest digit in which a time differs from `now`.
    slots: Vec<Slot<T>>,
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
    fn first_place(&self) -> Option<Place> {
        let level = self.occupied.iter().position(|&digits| digits != 0)?;
        let (digit, shift) = (
            self.occupied[level].trailing_zeros(),
            level as u32 * SLOT_BITS,
        );
        let first = (self.now.0 >> shift >> SLOT_BITS << SLOT_BITS | u64::from(digit)) << shift;
        Some(Place {
            level,
            digit,
            first: Nanos(first),
            last: Nanos(first + ((1 << shift) - 1)),
        })
    }

    /// Nothing is due before this.
    #[inline]
    pub fn quiet_until(&self) -> Nanos {
        self.first_place().map_or(Nanos::NEVER, |place| place.first)
    }

    /// How far to turn for the next `few` things at most, unless more are due at one instant.
    #[inline]
    pub fn next_stop(&self, few: usize) -> Option<Nanos> {
        let place = self.first_place()?;
        let is_few = self.slots[place.index()].len() <= few;
        Some(if is_few { place.last } else { place.first })
    }

    /// Adds to `due` all that is due at or before `until`.
    pub fn turn(&mut self, until: Nanos, due: &mut Vec<T>) {
        while let Some(place) = self.first_place().filter(|place| place.first <= until) {
            self.occupied[place.level] &= !(1 << place.digit);
            let mut slot = std::mem::take(&mut self.slots[place.index()]);
            self.len -= slot.len();
            let mut empty = |chunk: &mut Vec<T>| {
                if place.last <= until {
                    due.append(chunk);
                } else {
                    // All earlier slots are empty by now, so the later ones keep their places.
                    self.now = until;
                    chunk.drain(..).for_each(|item| self.put(item, due));
                }
            };
            slot.full.drain(..).for_each(|mut chunk| empty(&mut chunk));
            empty(&mut slot.filling);
            self.slots[place.index()] = slot;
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
    fn things_come_out_when_due_and_in_their_order_within_an_instant() {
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
