//! A calendar queue: a ring of buckets, each of which holds the items due in a short span of time.
//!
//! Most buckets hold one item or none, so adding and taking an item costs the same however many
//! there are. The queue adapts the span to keep it so. It refuses an item that is due beyond the
//! ring or in a crowded bucket, so its owner needs a second, general queue.

use super::arena::{Arena, NO_PLACE};
use super::wheel::Timed;
use crate::units::Nanos;

const FEWEST_BUCKETS: usize = 1 << 10;
const MOST_BUCKETS: usize = 1 << 17;
/// The ring grows once it has fewer buckets than this for each item.
const BUCKETS_FOR_EACH: usize = 32;
/// An item is refused if more than this many in its bucket come before it.
const MAX_AHEAD: usize = 8;
/// A span lasts two to a power of nanoseconds: at first 16 µs, and at most 18 minutes.
const FIRST_SPAN_BITS: u32 = 14;
const MOST_SPAN_BITS: u32 = 40;
const WORD: usize = u64::BITS as usize;

pub struct Calendar<T> {
    /// Each item, and the place of the next one in its bucket.
    items: Arena<(T, u32)>,
    /// The place of each bucket's least item.
    heads: Vec<u32>,
    /// A bit for each bucket that has items.
    occupied: Vec<u64>,
    span_bits: u32,
    /// The number of the earliest span that has an item, counted from time 0.
    first_span: u64,
    len: usize,
    /// The items offered since the last adaptation, and how many of them met an item with another
    /// time in their bucket.
    offered: usize,
    collisions: usize,
}

impl<T: Timed + Ord + Copy + Default> Default for Calendar<T> {
    fn default() -> Self {
        Self::new(FEWEST_BUCKETS, FIRST_SPAN_BITS)
    }
}

impl<T: Timed + Ord + Copy + Default> Calendar<T> {
    fn new(buckets: usize, span_bits: u32) -> Self {
        Self {
            items: Arena::default(),
            heads: vec![NO_PLACE; buckets],
            occupied: vec![0; buckets / WORD],
            span_bits,
            first_span: u64::MAX,
            len: 0,
            offered: 0,
            collisions: 0,
        }
    }

    #[inline(always)]
    fn bucket(&self, span: u64) -> usize {
        span as usize & (self.heads.len() - 1)
    }

    /// Adds an item, or gives it back. No item in the queue may be due before `now`.
    #[inline(always)]
    pub fn push(&mut self, item: T, now: Nanos) -> Result<(), &T> {
        self.offered += 1;
        let span = item.due().0 >> self.span_bits;
        // The item is stored first in any case, so that the processor writes it only once.
        let (place, _) = self.items.insert((item, NO_PLACE));
        let is_in_ring = span.wrapping_sub(now.0 >> self.span_bits) < self.heads.len() as u64;
        let bucket = self.bucket(span);
        if is_in_ring && self.heads[bucket] == NO_PLACE {
            self.heads[bucket] = place;
            self.occupied[bucket / WORD] |= 1 << (bucket % WORD);
        } else if !is_in_ring || !self.link_in_order(place, bucket) {
            return Err(&self.items.remove(place).0);
        }
        self.first_span = self.first_span.min(span);
        self.len += 1;
        Ok(())
    }

    /// Puts the item at this `place` among those of a bucket, and returns whether it could.
    #[inline(never)]
    fn link_in_order(&mut self, place: u32, bucket: usize) -> bool {
        let (item, mut previous, mut next) = (&self.items[place].0, None, self.heads[bucket]);
        self.collisions += usize::from(self.items[next].0.due() != item.due());
        for _ in 0..=MAX_AHEAD {
            match self.items.get(next) {
                Some((other, after)) if other < item => (previous, next) = (Some(next), *after),
                _ => {
                    self.items[place].1 = next;
                    match previous {
                        Some(previous) => self.items[previous].1 = place,
                        None => self.heads[bucket] = place,
                    }
                    return true;
                }
            }
        }
        false
    }

    #[inline(always)]
    pub fn first(&self) -> Option<&T> {
        let place = self.heads[self.bucket(self.first_span)];
        self.items.get(place).map(|(item, _)| item)
    }

    /// Takes the least item. The queue must not be empty.
    #[inline(always)]
    pub fn pop(&mut self) -> &T {
        let bucket = self.bucket(self.first_span);
        let head = &mut self.heads[bucket];
        let place = *head;
        let next = self.items.remove(place).1;
        *head = next;
        self.len -= 1;
        let word = &mut self.occupied[bucket / WORD];
        *word ^= u64::from(next == NO_PLACE) << (bucket % WORD);
        match *word >> (bucket % WORD) {
            0 => self.find_first_in_later_words(),
            later => self.first_span += u64::from(later.trailing_zeros()),
        }
        &self.items[place].0
    }

    #[inline(never)]
    fn find_first_in_later_words(&mut self) {
        if self.len == 0 {
            self.first_span = u64::MAX;
            return;
        }
        loop {
            self.first_span = (self.first_span + 1).next_multiple_of(WORD as u64);
            let word = self.occupied[self.bucket(self.first_span) / WORD];
            if word != 0 {
                self.first_span += u64::from(word.trailing_zeros());
                return;
            }
        }
    }

    /// Whether it has been offered enough items to [adapt](Self::adapt).
    #[inline(always)]
    pub fn can_adapt(&self) -> bool {
        self.offered >= self.heads.len()
    }

    /// Shortens the span if items often share a bucket, and lengthens it if they seldom do. Grows
    /// the ring if it is filling up. Returns the items that then no longer fit.
    #[cold]
    pub fn adapt(&mut self, now: Nanos) -> Vec<T> {
        let span_bits = match self.offered / (self.collisions + 1) {
            ..=6 => self.span_bits.saturating_sub(1),
            24.. => MOST_SPAN_BITS.min(self.span_bits + 1),
            _ => self.span_bits,
        };
        let wanted = (self.len * BUCKETS_FOR_EACH).next_power_of_two();
        let buckets = wanted.clamp(self.heads.len(), MOST_BUCKETS);
        let mut refused = Vec::new();
        if (buckets, span_bits) != (self.heads.len(), self.span_bits) {
            let mut old = std::mem::replace(self, Self::new(buckets, span_bits));
            refused.extend(
                (0..old.len)
                    .map(|_| *old.pop())
                    .filter(|&item| self.push(item, now).is_err()),
            );
        }
        (self.offered, self.collisions) = (0, 0);
        refused
    }
}
