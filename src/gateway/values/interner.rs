//! Numbers for the texts that a config holds or builds.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Distinct texts, numbered from the empty one.
#[derive(Debug, Clone)]
pub struct Interner {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    table: HashTable<u32>,
    hasher: RandomState,
}

impl Default for Interner {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            ends: vec![0, 0],
            table: HashTable::new(),
            hasher: RandomState::default(),
        }
    }
}

impl Interner {
    pub fn len(&self) -> u32 {
        self.ends.len() as u32 - 1
    }

    pub fn mean_bytes(&self) -> usize {
        self.bytes.len() / (self.len() as usize - 1).max(1)
    }

    pub fn text(&self, index: u32) -> &[u8] {
        &self.bytes[self.ends[index as usize]..self.ends[index as usize + 1]]
    }

    pub fn intern(&mut self, text: &[u8]) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let (bytes, ends, new) = (&self.bytes, &self.ends, self.len());
        let of = |&index: &u32| &bytes[ends[index as usize]..ends[index as usize + 1]];
        let rehash = |index: &u32| self.hasher.hash_one(of(index));
        let hash = self.hasher.hash_one(text);
        let entry = self.table.entry(hash, |index| of(index) == text, rehash);
        let index = *entry.or_insert(new).get();
        if index == new {
            self.bytes.extend_from_slice(text);
            self.ends.push(self.bytes.len());
        }
        index
    }
}
