//! Dense ids for texts.
//!
//! Reading a log is bound by the cache misses of these lookups. A library's hash table takes them
//! one at a time; this one can fetch a whole batch's slots at once, and needs no other memory.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use super::names::{Names, Texts};
use super::privacy::Disguise;

const MIN_SLOTS: usize = 1 << 10;

/// Ids follow the order of first appearance, so the random seed never shows in a result.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Stands for a text: its 64-bit hash and its last four bytes. Among a million addresses, the
/// chance that two share one is below 10⁻¹⁰.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Fingerprint {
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
pub(super) struct Interner {
    texts: Texts,
    /// Open addressing: a power of two long, and at most half full.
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
    fn home(&self, hash: u64) -> usize {
        hash as usize & (self.slots.len() - 1)
    }

    /// Brings the slots for `prints` into the cache. Nothing waits on these loads, so they overlap.
    pub fn fetch(&self, prints: &[Fingerprint]) {
        let ends = prints
            .iter()
            .map(|print| self.slots[self.home(print.hash)].end);
        std::hint::black_box(ends.fold(0, |all, end| all ^ end));
    }

    /// The slot that holds `print`, or the free one that would.
    #[inline]
    fn place(&self, print: Fingerprint) -> usize {
        let mut index = self.home(print.hash);
        loop {
            let slot = &self.slots[index];
            if (slot.hash, slot.end) == (print.hash, print.end) || slot.id_plus_one.is_none() {
                return index;
            }
            index = self.home(index as u64 + 1);
        }
    }

    #[inline]
    pub fn find(&self, print: Fingerprint) -> Option<u32> {
        Some(self.slots[self.place(print)].id_plus_one?.get() - 1)
    }

    #[inline]
    pub fn intern<'a>(&mut self, print: Fingerprint, text: impl FnOnce() -> &'a [u8]) -> u32 {
        self.find(print).unwrap_or_else(|| self.add(print, text()))
    }

    fn add(&mut self, Fingerprint { hash, end }: Fingerprint, text: &[u8]) -> u32 {
        let id = self.len() as u32;
        self.texts.push_with(|all| all.extend_from_slice(text));
        if self.len() * 2 > self.slots.len() {
            let larger = vec![Slot::default(); self.slots.len() * 2];
            let old = std::mem::replace(&mut self.slots, larger);
            old.into_iter()
                .filter(|slot| slot.id_plus_one.is_some())
                .for_each(|slot| self.put(slot));
        }
        let id_plus_one = std::num::NonZeroU32::new(id + 1);
        self.put(Slot {
            hash,
            end,
            id_plus_one,
        });
        id
    }

    fn put(&mut self, slot: Slot) {
        let Slot { hash, end, .. } = slot;
        let index = self.place(Fingerprint { hash, end });
        self.slots[index] = slot;
    }

    pub fn into_names(self, disguise: Disguise) -> Names {
        drop(self.slots);
        Names::showing(self.texts, disguise)
    }
}
