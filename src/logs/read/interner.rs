//! Dense ids for texts.
//!
//! These lookups miss the cache, which slows the reading of a log. A library's hash table waits for
//! one miss at a time. This one prefetches the slots for a whole batch, and compares no texts.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use crate::logs::dictionary::Texts;

const MIN_SLOTS: usize = 1 << 10;
/// A table of this size may fill to three quarters, which trades a little speed for much memory.
const MANY_SLOTS: usize = 1 << 20;

/// Ids follow the order of first appearance, so the random seed never shows in a result.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// What a text is known by: its 64-bit hash and its last four bytes. Among a million addresses, the
/// chance that two share one is below 10⁻¹⁰.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Fingerprint {
    hash: u64,
    end: u32,
}

impl Fingerprint {
    #[inline]
    pub fn of(text: &[u8]) -> Self {
        Self {
            hash: HASHER.hash_one(text),
            end: text.last_chunk().map_or(0, |&end| u32::from_le_bytes(end)),
        }
    }
}

/// A [`Fingerprint`] and its id in 16 bytes.
#[derive(Debug, Clone, Copy, Default)]
struct Slot {
    hash: u64,
    end: u32,
    id_plus_one: Option<std::num::NonZeroU32>,
}

#[derive(Debug)]
pub struct Interner {
    texts: Texts,
    /// Open addressing: a power of two long, and at most half full below [`MANY_SLOTS`].
    slots: Vec<Slot>,
}

impl Default for Interner {
    fn default() -> Self {
        Self {
            texts: Texts::default(),
            slots: vec![Slot::default(); MIN_SLOTS],
        }
    }
}

impl Interner {
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// Roughly the memory in use.
    pub fn bytes(&self) -> usize {
        self.texts.bytes() + 3 * size_of::<Slot>() * self.len()
    }

    #[inline]
    fn first_index(&self, hash: u64) -> usize {
        hash as usize & (self.slots.len() - 1)
    }

    /// Brings the slots for `fingerprints` into the cache. Nothing waits on these loads, so they overlap.
    pub fn prefetch(&self, fingerprints: &[Fingerprint]) {
        let ends = fingerprints
            .iter()
            .map(|fingerprint| self.slots[self.first_index(fingerprint.hash)].end);
        std::hint::black_box(ends.fold(0, |all, end| all ^ end));
    }

    /// The slot that holds `fingerprint`, or the free one that would.
    #[inline]
    fn index_of(&self, fingerprint: Fingerprint) -> usize {
        let mut index = self.first_index(fingerprint.hash);
        loop {
            let slot = &self.slots[index];
            if (slot.hash, slot.end) == (fingerprint.hash, fingerprint.end)
                || slot.id_plus_one.is_none()
            {
                return index;
            }
            index = self.first_index(index as u64 + 1);
        }
    }

    #[inline]
    pub fn find(&self, fingerprint: Fingerprint) -> Option<u32> {
        Some(self.slots[self.index_of(fingerprint)].id_plus_one?.get() - 1)
    }

    pub fn intern(&mut self, text: &[u8]) -> u32 {
        let fingerprint = Fingerprint::of(text);
        (self.find(fingerprint)).unwrap_or_else(|| self.add(fingerprint, text))
    }

    /// Gives the next id to a text that has none.
    pub fn add(&mut self, Fingerprint { hash, end }: Fingerprint, text: &[u8]) -> u32 {
        let id = self.len() as u32;
        self.texts.push_with(|all| all.extend_from_slice(text));
        let quarters = if self.slots.len() < MANY_SLOTS { 2 } else { 3 };
        if self.len() > self.slots.len() / 4 * quarters {
            self.grow();
        }
        let id_plus_one = std::num::NonZeroU32::new(id + 1);
        self.put(Slot {
            hash,
            end,
            id_plus_one,
        });
        id
    }

    /// Doubles the table in place. A second table would raise the peak of memory, and freeing the
    /// first would make the allocator hold on to later large blocks.
    fn grow(&mut self) {
        let old_len = self.slots.len();
        self.slots.resize(2 * old_len, Slot::default());
        for index in 0..self.slots.len() {
            let slot = std::mem::take(&mut self.slots[index]);
            match slot.id_plus_one {
                Some(_) => self.put(slot),
                // Slots that had wrapped around now follow the old end, and may have to move back.
                None if index >= old_len => break,
                None => {}
            }
        }
    }

    fn put(&mut self, slot: Slot) {
        let Slot { hash, end, .. } = slot;
        let index = self.index_of(Fingerprint { hash, end });
        self.slots[index] = slot;
    }

    pub fn into_texts(self) -> Texts {
        self.texts
    }
}
