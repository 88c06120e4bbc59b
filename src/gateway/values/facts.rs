//! What a config has found out about each value of the traffic's fields.
//!
//! Of an address it may know only the result of a `geo`, and of a path only its location. Values
//! with the same facts are alike to the config, so one request can stand for many.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::ids::{MemoId, Value};

/// How many of a value's latest results are looked for among its facts. Each step's memo has the
/// earlier ones, so that a config with hundreds of steps needs no long search.
const SEARCHED: usize = 6;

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

/// A value's list of results, and whether anything but a step has read its text.
#[derive(Debug, Clone, Copy)]
pub struct Notes(u32);

impl Notes {
    /// The bit of [`Facts::NONE`] is set until the text is read.
    fn is_whole(self) -> bool {
        self.0 < Facts::NONE.0
    }

    /// 0 is the empty list.
    fn list(self) -> u32 {
        self.0 & !Facts::NONE.0
    }
}

/// A list of results: the list before its last result, and that step and result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct List {
    earlier: u32,
    step: MemoId,
    result: u32,
}

/// The facts of the values that it tracks. Any other value counts as wholly known.
#[derive(Debug, Default)]
pub struct FactTable {
    first: u32,
    by_value: Vec<Cell<Notes>>,
    /// Numbered from 1.
    lists: Vec<List>,
    /// The place of each of `lists`. An `IndexSet` would take nearly twice the memory.
    places: HashTable<u32>,
    hasher: RandomState,
}

impl FactTable {
    /// Tracks `count` values from `first` on.
    pub fn new(first: u32, count: u32) -> Self {
        Self {
            first,
            by_value: vec![Cell::new(Notes(Facts::NONE.0)); count as usize],
            ..Self::default()
        }
    }

    #[inline]
    fn cell(&self, value: Value) -> Option<&Cell<Notes>> {
        self.by_value.get(value.0.wrapping_sub(self.first) as usize)
    }

    #[inline]
    pub fn notes(&self, value: Value) -> Notes {
        self.cell(value).map_or(Notes(0), Cell::get)
    }

    #[inline]
    pub fn of(&self, value: Value) -> Facts {
        match self.notes(value) {
            notes if notes.is_whole() => Facts::whole(value),
            notes => Facts(notes.0),
        }
    }

    /// The latest result comes first.
    #[inline]
    fn results(&self, notes: Notes) -> impl Iterator<Item = &List> {
        let numbered = |number: u32| self.lists.get(number.checked_sub(1)? as usize);
        std::iter::successors(numbered(notes.list()), move |list| numbered(list.earlier))
    }

    #[inline]
    pub fn result(&self, notes: Notes, step: MemoId) -> Option<u32> {
        let mut latest = self.results(notes).take(SEARCHED);
        Some(latest.find(|list| list.step == step)?.result)
    }

    #[inline]
    pub fn note_text(&self, value: Value) {
        if let Some(cell) = self.cell(value) {
            cell.set(Notes(cell.get().list()));
        }
    }

    fn number(&mut self, list: List) -> u32 {
        let (lists, new) = (&self.lists, self.lists.len() as u32);
        let is_same = |&place: &u32| lists[place as usize] == list;
        let rehash = |&place: &u32| self.hasher.hash_one(lists[place as usize]);
        let hash = self.hasher.hash_one(list);
        let entry = self.places.entry(hash, is_same, rehash);
        let place = *entry.or_insert(new).get();
        self.lists.extend((place == new).then_some(list));
        place + 1
    }

    /// Notes that a step has read the text of `value`, but that only its `result` is kept. Returns
    /// the step and result that [`Self::result`] will not find from now on, if any.
    pub fn note_result(
        &mut self,
        value: Value,
        before: Notes,
        step: MemoId,
        result: u32,
    ) -> Option<(MemoId, u32)> {
        if before.is_whole() {
            return Some((step, result));
        }
        let list = List {
            earlier: before.list(),
            step,
            result,
        };
        let notes = Notes(Facts::NONE.0 + self.number(list));
        self.by_value[(value.0 - self.first) as usize].set(notes);
        let oldest = self.results(notes).nth(SEARCHED)?;
        Some((oldest.step, oldest.result))
    }
}
