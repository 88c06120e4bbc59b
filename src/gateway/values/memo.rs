//! The remembered results of one step of a config.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::ids::Value;

/// A number for each value. It is an array as far as that stays an eighth full, and then a table.
#[derive(Debug, Default)]
pub struct Memo {
    /// Each result plus one.
    dense: Vec<u32>,
    sparse: HashMap<u32, u32, RandomState>,
    count: usize,
}

impl Memo {
    #[inline]
    pub fn get(&self, value: Value) -> Option<u32> {
        match self.dense.get(value.0 as usize) {
            Some(stored) => stored.checked_sub(1),
            None => self.sparse.get(&value.0).copied(),
        }
    }

    /// Whether a look-up is likely to wait for memory.
    pub fn is_large(&self) -> bool {
        self.count > 10_000
    }

    pub fn insert(&mut self, value: Value, result: u32) {
        self.count += 1;
        let (index, room) = (value.0 as usize, 8 * (self.count + 128));
        if index >= self.dense.len() && index < room && 2 * self.dense.len() <= room {
            let room = room.min(2 * (index + 1));
            self.dense.resize(room, 0);
            for (value, result) in self.sparse.extract_if(|&value, _| (value as usize) < room) {
                self.dense[value as usize] = result + 1;
            }
        }
        match self.dense.get_mut(index) {
            Some(stored) => *stored = result + 1,
            None => _ = self.sparse.insert(value.0, result),
        }
    }
}
