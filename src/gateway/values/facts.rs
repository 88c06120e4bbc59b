//! What a config has found out about each value of the traffic's fields.
//!
//! Of an address it may know only the result of a `geo`, and of a path only its location. Values
//! with the same facts are alike to the config, so one request can stand for many.

use std::cell::Cell;

use foldhash::HashMap;

use super::{MemoId, Value};

/// Stands for all that is known about a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Facts(u32);

impl Facts {
    /// Lists of results are numbered from here, above all values.
    const NONE: Self = Self(1 << 31);

    /// The whole text is known, so no other value is like this one.
    fn whole(value: Value) -> Self {
        Self(value.0)
    }
}

/// The facts of the values that it tracks. Any other value counts as wholly known.
#[derive(Debug, Default)]
pub struct FactTable {
    first: u32,
    by_value: Vec<Cell<Facts>>,
    /// Each list of results, by the list before its last result, and that step and result.
    lists: HashMap<(Facts, MemoId, u32), Facts>,
}

impl FactTable {
    /// Tracks `count` values from `first` on.
    pub fn new(first: u32, count: u32) -> Self {
        Self {
            first,
            by_value: vec![Cell::new(Facts::NONE); count as usize],
            lists: HashMap::default(),
        }
    }

    #[inline]
    fn cell(&self, value: Value) -> Option<&Cell<Facts>> {
        self.by_value.get(value.0.wrapping_sub(self.first) as usize)
    }

    #[inline]
    pub fn of(&self, value: Value) -> Facts {
        self.cell(value).map_or(Facts::whole(value), Cell::get)
    }

    #[inline]
    pub fn note_text(&self, value: Value) {
        if let Some(cell) = self.cell(value) {
            cell.set(Facts::whole(value));
        }
    }

    /// Notes that a step has read the text of `value`, but that only its `result` is kept.
    pub fn note_result(&mut self, value: Value, before: Facts, step: MemoId, result: u32) {
        if before != Facts::whole(value) {
            let new = Facts(Facts::NONE.0 + 1 + self.lists.len() as u32);
            let list = *self.lists.entry((before, step, result)).or_insert(new);
            self.by_value[(value.0 - self.first) as usize].set(list);
        }
    }
}
