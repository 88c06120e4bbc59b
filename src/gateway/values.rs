//! Texts as small numbers, so that each step of a config runs once for each distinct input.
//!
//! A log's fields arrive interned. Their values are numbered here without being hashed again, and
//! a step such as a `map` remembers its result by that number.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};

use super::inputs::{Binding, Input};
use super::sources::Position;
use super::unknown::{Cause, Known};
use crate::request::{ClientId, EntryId, FieldValues, Request};

/// The longest text that a config may build for a request.
pub const MAX_VALUE_BYTES: usize = 1 << 16;

/// A text. Equal texts from different fields have different values, but the empty text is always
/// [`Value::EMPTY`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Value(pub u32);

impl Value {
    pub const EMPTY: Self = Self(0);
}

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

/// Names the remembered results of one step of a config.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MemoId(u32);

impl MemoId {
    /// One of the memos that were reserved together.
    pub fn nth(self, offset: usize) -> Self {
        Self(self.0 + offset as u32)
    }
}

/// The texts and the memos that a config needs, gathered while it is read.
#[derive(Debug, Clone, Default)]
pub struct Constants {
    texts: Interner,
    memos: u32,
}

impl Constants {
    pub fn value(&mut self, text: impl AsRef<[u8]>) -> Value {
        Value(self.texts.intern(text.as_ref()))
    }

    pub fn text(&self, value: Value) -> &[u8] {
        self.texts.text(value.0)
    }

    pub fn memo(&mut self) -> MemoId {
        self.memos(1)
    }

    pub fn memos(&mut self, count: usize) -> MemoId {
        self.memos += count as u32;
        MemoId(self.memos - count as u32)
    }
}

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

    pub fn insert(&mut self, value: Value, result: u32) {
        self.count += 1;
        let (index, room) = (value.0 as usize, 8 * (self.count + 128));
        if index >= self.dense.len() && index < room && 2 * self.dense.len() <= room {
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

/// A request, as the traffic identifies it.
#[derive(Debug, Clone, Copy, Default)]
pub struct RequestId {
    pub client: ClientId,
    pub entry: EntryId,
}

impl RequestId {
    #[inline]
    pub fn of(request: &Request) -> Self {
        Self {
            client: request.client,
            entry: request.entry,
        }
    }

    pub fn packed(self) -> u64 {
        u64::from(self.client) << 32 | u64::from(self.entry)
    }

    pub fn unpacked(number: u64) -> Self {
        Self {
            client: (number >> 32) as u32,
            entry: number as u32,
        }
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Missing,
    Constant(Value),
    Field {
        values: &'a FieldValues,
        first: u32,
        /// The id of the empty text, if the field has it, and the value that stands in for it.
        empty: (Option<u32>, Value),
    },
}

/// All texts of one run: the config's constants, then each field's, then those derived from them.
pub struct Values<'a> {
    interned: Interner,
    /// Each field's first value, in rising order.
    fields: Vec<(u32, &'a FieldValues)>,
    first_field_value: u32,
    field_values: u32,
    sources: Vec<Source<'a>>,
    memos: Vec<Memo>,
    scratch: Vec<u8>,
}

impl<'a> Values<'a> {
    pub fn new(constants: &Constants, bindings: &'a [Binding]) -> Self {
        let mut interned = constants.texts.clone();
        let mut constant = |text: &[u8]| Value(interned.intern(text));
        let source = |binding: &'a Binding| match binding {
            Binding::Missing => Source::Missing,
            Binding::Constant(text) => Source::Constant(constant(text)),
            Binding::Field(values, default) => Source::Field {
                values,
                first: 0,
                empty: (
                    (0..values.len()).find(|&id| values.raw(id).is_empty()),
                    constant(default.as_bytes()),
                ),
            },
        };
        let mut sources: Vec<Source<'a>> = bindings.iter().map(source).collect();
        let mut unnumbered: Vec<_> = (sources.iter_mut())
            .filter_map(|source| match source {
                Source::Field { values, first, .. } => Some((first, *values)),
                _ => None,
            })
            .collect();
        // Small fields come first, so that memos of them fit a short array.
        unnumbered.sort_by_key(|(_, values)| values.len());
        let (mut next, mut fields) = (interned.len(), Vec::new());
        for (first, values) in unnumbered {
            *first = next;
            fields.push((next, values));
            next += values.len();
        }
        Self {
            first_field_value: interned.len(),
            field_values: next - interned.len(),
            interned,
            fields,
            sources,
            memos: (0..constants.memos).map(|_| Memo::default()).collect(),
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub fn optional_input(&self, input: Input, request: RequestId) -> Option<Value> {
        match self.sources[input.index()] {
            Source::Missing => None,
            Source::Constant(value) => Some(value),
            Source::Field {
                values,
                first,
                empty: (empty_id, default),
            } => {
                let id = values.id(request.client, request.entry);
                Some(if Some(id) == empty_id {
                    default
                } else {
                    Value(first + id)
                })
            }
        }
    }

    /// `at` is the line that needs it.
    #[inline]
    pub fn input(&self, input: Input, request: RequestId, at: Position) -> Known<Value> {
        (self.optional_input(input, request)).ok_or(Cause::Missing(input).at(at))
    }

    fn is_of_field(&self, value: Value) -> bool {
        value.0.wrapping_sub(self.first_field_value) < self.field_values
    }

    #[inline]
    pub fn text(&self, value: Value) -> Cow<'_, [u8]> {
        if value.0 < self.first_field_value {
            return self.interned.text(value.0).into();
        }
        if !self.is_of_field(value) {
            return self.interned.text(value.0 - self.field_values).into();
        }
        let field = self.fields.iter().rfind(|(first, _)| *first <= value.0);
        field.map_or(Cow::default(), |(first, values)| {
            values.raw(value.0 - first)
        })
    }

    pub fn intern(&mut self, text: &[u8]) -> Value {
        let index = self.interned.intern(text);
        Value(index + self.field_values * u32::from(index >= self.first_field_value))
    }

    /// The value of the text that `write` produces.
    pub fn build(&mut self, write: impl FnOnce(&Self, &mut Vec<u8>)) -> Value {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        write(self, &mut text);
        let value = self.intern(&text);
        self.scratch = text;
        value
    }

    /// A number that depends only on `value`, computed once.
    #[inline]
    pub fn try_memo<E>(
        &mut self,
        memo: MemoId,
        value: Value,
        compute: impl FnOnce(&mut Self) -> Result<u32, E>,
    ) -> Result<u32, E> {
        if let Some(result) = self.memos[memo.0 as usize].get(value) {
            return Ok(result);
        }
        let result = compute(self)?;
        self.memos[memo.0 as usize].insert(value, result);
        Ok(result)
    }

    #[inline]
    pub fn memo(
        &mut self,
        memo: MemoId,
        value: Value,
        compute: impl FnOnce(&mut Self) -> u32,
    ) -> u32 {
        let Ok(result) = self.try_memo(memo, value, |values| {
            Ok::<_, std::convert::Infallible>(compute(values))
        });
        result
    }

    /// The place in a list that the text of `value` selects, if any, computed once.
    #[inline]
    pub fn choose<E>(
        &mut self,
        memo: MemoId,
        value: Value,
        choose: impl FnOnce(&[u8]) -> Result<Option<usize>, E>,
    ) -> Result<Option<usize>, E> {
        let stored = self.try_memo(memo, value, |values| {
            Ok(choose(&values.text(value))?.map_or(0, |index| index as u32 + 1))
        })?;
        Ok((stored as usize).checked_sub(1))
    }

    /// The text that `change` makes of the text of `value`, if any, computed once.
    #[inline]
    pub fn derive(
        &mut self,
        memo: MemoId,
        value: Value,
        change: impl for<'t> FnOnce(&'t [u8]) -> Option<Cow<'t, [u8]>>,
    ) -> Option<Value> {
        let stored = self.memo(memo, value, |values| {
            let text = values.text(value);
            match change(&text) {
                None => 0,
                Some(Cow::Borrowed(same)) if same == &*text => value.0 + 1,
                Some(changed) => {
                    let changed = changed.into_owned();
                    drop(text);
                    values.intern(&changed).0 + 1
                }
            }
        });
        stored.checked_sub(1).map(Value)
    }

    /// The whole number that a value spells.
    pub fn number(&self, value: Value) -> Option<i64> {
        std::str::from_utf8(&self.text(value)).ok()?.parse().ok()
    }
}
