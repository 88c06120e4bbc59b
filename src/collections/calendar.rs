//! A calendar queue: a ring of slots, each of which stands for a short span of time.
//!
//! An item goes into the slot of its span. If that is taken, the greater of the two moves on to the
//! next slot, so the ring stays sorted. Few slots are taken, so adding and taking an item costs the
//! same however many there are. The queue adapts the span to keep it so. It refuses an item that is
//! due beyond the ring or in a crowded part of it, so its owner needs a second, general queue.

use std::ops::Range;

use super::wheel::Timed;
use crate::units::Nanos;

const FEWEST_SLOTS: usize = 1 << 10;
const MOST_SLOTS: usize = 1 << u16::BITS;
/// The ring grows to this many slots for each item, as long as it fits in the processor's cache.
const SLOTS_FOR_EACH: usize = 64;
const SLOTS_IN_CACHE: usize = 1 << 13;
/// A larger ring is slow, so it grows only to this many slots for each item.
const SLOTS_FOR_EACH_BEYOND_CACHE: usize = 8;
/// The span is kept as it is while one item in so many finds its slot taken.
const ITEMS_FOR_EACH_COLLISION: Range<usize> = 13..48;
/// An item is refused if it would lie more than this many slots after its own.
const MAX_SHIFT: u64 = 8;
/// A span lasts two to a power of nanoseconds: at first 16 µs, and at most 18 minutes.
const FIRST_SPAN_BITS: u32 = 14;
const MOST_SPAN_BITS: u32 = 40;
const WORD: u64 = u64::BITS as u64;

/// The number of a slot, counted from time 0 without wrapping around.
type Position = u64;

pub struct Calendar<T> {
    slots: Vec<T>,
    /// A bit for each position that has an item. It wraps around like the largest ring.
    occupied: [u64; MOST_SLOTS / WORD as usize],
    span_bits: u32,
    /// The ring covers the positions from this one on.
    start: Position,
    /// The position of the least item, or the greatest number if there is none.
    first: Position,
    len: usize,
    /// The items offered since the last adaptation, and how many of them found an item with another
    /// time in their slot.
    offered: usize,
    collisions: usize,
}

impl<T: Timed + Ord + Copy + Default> Default for Calendar<T> {
    fn default() -> Self {
        Self::new(FEWEST_SLOTS, FIRST_SPAN_BITS)
    }
}

/// The index of the word of `occupied` that has a position's bit.
#[inline]
fn word_of(position: Position) -> usize {
    usize::from(position as u16) / WORD as usize
}

#[inline]
fn bit_of(position: Position) -> u64 {
    1 << (position % WORD)
}

impl<T: Timed + Ord + Copy + Default> Calendar<T> {
    fn new(slots: usize, span_bits: u32) -> Self {
        Self {
            slots: vec![T::default(); slots],
            occupied: [0; _],
            span_bits,
            start: 0,
            first: Position::MAX,
            len: 0,
            offered: 0,
            collisions: 0,
        }
    }

    #[inline]
    fn own_position(&self, item: &T) -> Position {
        item.due().0 >> self.span_bits
    }

    #[inline]
    fn index(&self, position: Position) -> usize {
        position as usize & (self.slots.len() - 1)
    }

    #[inline]
    fn is_in_ring(&self, position: Position) -> bool {
        position.wrapping_sub(self.start) < self.slots.len() as u64
    }

    #[inline]
    fn is_occupied(&self, position: Position) -> bool {
        self.occupied[word_of(position)] & bit_of(position) != 0
    }

    #[inline(always)]
    fn put(&mut self, position: Position, item: T) {
        let index = self.index(position);
        self.occupied[word_of(position)] |= bit_of(position);
        self.slots[index] = item;
        // With a branch here, the processor can go on to the next item before it knows this one's time.
        if position < self.first {
            std::hint::cold_path();
            self.first = position;
        }
        self.len += 1;
    }

    /// Moves the ring on to the instant `now`, so that it reaches further ahead.
    #[inline]
    pub fn advance(&mut self, now: Nanos) {
        self.start = self.start.max(self.first.min(now.0 >> self.span_bits));
    }

    /// Adds an item if its own slot is free, and returns whether it did. This is the
    /// common case of [`Self::push`].
    #[inline(always)]
    pub fn push_if_free(&mut self, item: T) -> bool {
        let position = self.own_position(&item);
        let is_free = self.is_in_ring(position) && !self.is_occupied(position);
        if is_free {
            self.offered += 1;
            self.put(position, item);
        }
        is_free
    }

    /// Adds an item in its own slot or a later one. Returns an item that does not fit, which may be
    /// another.
    #[inline]
    pub fn push(&mut self, mut item: T) -> Option<T> {
        self.offered += 1;
        let first_choice = self.own_position(&item).max(self.start);
        let mut position = first_choice;
        while self.is_in_ring(position) && position - self.own_position(&item) <= MAX_SHIFT {
            if !self.is_occupied(position) {
                self.put(position, item);
                return None;
            }
            let index = self.index(position);
            let other = &mut self.slots[index];
            self.collisions += usize::from(position == first_choice && other.due() != item.due());
            if item < *other {
                std::mem::swap(&mut item, other);
            }
            position += 1;
        }
        Some(item)
    }

    #[inline]
    pub fn first(&self) -> Option<&T> {
        (self.len > 0).then(|| &self.slots[self.index(self.first)])
    }

    /// Takes the least item. The queue must not be empty.
    #[inline(always)]
    pub fn pop(&mut self) -> &T {
        let position = self.first;
        self.start = position + 1;
        self.len -= 1;
        let word = &mut self.occupied[word_of(position)];
        *word ^= bit_of(position);
        // The next item is nearly always within one word's worth of bits from here.
        let words = u128::from(*word) | u128::from(self.occupied[word_of(position + WORD)]) << WORD;
        match (words >> (position % WORD)) as u64 {
            0 => self.find_distant_first(),
            later => self.first += u64::from(later.trailing_zeros()),
        }
        &self.slots[self.index(position)]
    }

    #[inline(never)]
    fn find_distant_first(&mut self) {
        if self.len == 0 {
            self.first = Position::MAX;
            return;
        }
        loop {
            self.first = (self.first + 1).next_multiple_of(WORD);
            let word = self.occupied[word_of(self.first)];
            if word != 0 {
                self.first += u64::from(word.trailing_zeros());
                return;
            }
        }
    }

    /// Whether it has been offered enough items to [adapt](Self::adapt).
    #[inline]
    pub fn can_adapt(&self) -> bool {
        self.offered >= self.slots.len()
    }

    /// Shortens the span if items often want the same slot, and lengthens it if they seldom do.
    /// Grows the ring if it is filling up. Returns the items that then no longer fit.
    #[cold]
    pub fn adapt(&mut self, now: Nanos) -> Vec<T> {
        let span_bits = match self.offered / (self.collisions + 1) {
            items if items < ITEMS_FOR_EACH_COLLISION.start => self.span_bits.saturating_sub(1),
            items if items >= ITEMS_FOR_EACH_COLLISION.end => {
                MOST_SPAN_BITS.min(self.span_bits + 1)
            }
            _ => self.span_bits,
        };
        let wanted = (self.len * SLOTS_FOR_EACH)
            .min(SLOTS_IN_CACHE)
            .max(self.len * SLOTS_FOR_EACH_BEYOND_CACHE);
        let slots = wanted
            .next_power_of_two()
            .clamp(self.slots.len(), MOST_SLOTS);
        let mut refused = Vec::new();
        if (slots, span_bits) != (self.slots.len(), self.span_bits) {
            let mut old = std::mem::replace(self, Self::new(slots, span_bits));
            self.advance(now);
            refused.extend((0..old.len).filter_map(|_| self.push(*old.pop())));
        }
        (self.offered, self.collisions) = (0, 0);
        refused
    }
}
