//! Texts as small numbers, so that each step of a config runs once for each distinct input.
//!
//! A log's fields arrive interned. Their values are numbered here without being hashed again, and
//! a step such as a `map` remembers its result by that number.

mod facts;
mod ids;
mod interner;
mod memo;

use std::borrow::Cow;

use self::facts::FactTable;
pub use self::facts::Facts;
pub use self::ids::{MemoId, Value};
pub use self::interner::Interner;
pub use self::memo::Memo;
use super::inputs::{Binding, Input};
use super::sources::Position;
use super::unknown::{Cause, Known};
use crate::collections::Column;
use crate::request::{ClientId, EntryId, FieldValues, Lookup, Request};

/// The longest text that a config may build for a request.
pub const MAX_VALUE_BYTES: usize = 1 << 16;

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
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Missing,
    Constant(Value),
    Field(NumberedField<'a>),
}

#[derive(Clone, Copy)]
struct NumberedField<'a> {
    values: &'a FieldValues,
    first: u32,
    /// The id of the empty text, if the field has it, and the value that stands in for it.
    empty: (Option<u32>, Value),
}

impl NumberedField<'_> {
    #[inline]
    fn value(&self, id: u32) -> Value {
        match self.empty {
            (Some(empty), default) if empty == id => default,
            _ => Value(self.first + id),
        }
    }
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
    facts: FactTable,
    scratch: Vec<u8>,
}

impl<'a> Values<'a> {
    pub fn new(constants: &Constants, bindings: &'a [Binding]) -> Self {
        let mut interned = constants.texts.clone();
        let mut constant = |text: &[u8]| Value(interned.intern(text));
        let source = |binding: &'a Binding| match binding {
            Binding::Missing => Source::Missing,
            Binding::Constant(text) => Source::Constant(constant(text)),
            Binding::Field(values, default) => Source::Field(NumberedField {
                values,
                first: 0,
                empty: (
                    (0..values.len()).find(|&id| values.raw(id).is_empty()),
                    constant(default.as_bytes()),
                ),
            }),
        };
        let mut sources: Vec<Source<'a>> = bindings.iter().map(source).collect();
        let mut unnumbered: Vec<_> = (sources.iter_mut())
            .filter_map(|source| match source {
                Source::Field(field) => Some((&mut field.first, field.values)),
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
            facts: FactTable::default(),
            scratch: Vec::new(),
        }
    }

    /// Starts to track what is found out about the values of fields.
    pub fn track_facts(&mut self) {
        self.facts = FactTable::new(self.first_field_value, self.field_values);
    }

    #[inline]
    pub fn facts(&self, value: Value) -> Facts {
        self.facts.of(value)
    }

    /// Whether an input can differ between requests.
    #[inline]
    pub fn varies(&self, input: Input) -> bool {
        matches!(self.sources[input.index()], Source::Field(_))
    }

    #[inline]
    pub fn optional_input(&self, input: Input, request: RequestId) -> Option<Value> {
        match self.sources[input.index()] {
            Source::Missing => None,
            Source::Constant(value) => Some(value),
            Source::Field(ref field) => {
                Some(field.value(field.values.id(request.client, request.entry)))
            }
        }
    }

    /// Sets each of `out` to the input of one request, or leaves it if the input is missing.
    #[inline]
    pub fn fill<'o>(
        &self,
        input: Input,
        requests: &[RequestId],
        out: impl Iterator<Item = &'o mut Value>,
    ) {
        let pairs = out.zip(requests);
        match self.sources[input.index()] {
            // A log's column has a loop of its own, so that no request has to check the kind.
            Source::Field(field)
                if let Lookup::ByEntry(ids) = &field.values.lookup
                    && let Column::Each(ids) = &**ids =>
            {
                let ids = ids.as_slice();
                pairs.for_each(|(out, request)| *out = field.value(ids[request.entry as usize]));
            }
            _ => pairs.for_each(|(out, &request)| {
                *out = self.optional_input(input, request).unwrap_or(*out)
            }),
        }
    }

    /// `at` is the line that needs it.
    #[inline]
    pub fn input(&self, input: Input, request: RequestId, at: Position) -> Known<Value> {
        (self.optional_input(input, request)).ok_or(Cause::Missing(input).at(at))
    }

    /// Such a value has the same number in all `Values` of the same config and bindings.
    #[inline]
    pub fn is_of_field(&self, value: Value) -> bool {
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
        self.facts.note_text(value);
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

    /// For a step that needs more than these values to compute, and so cannot use [`Self::memo`].
    #[inline]
    pub fn results(&mut self, memo: MemoId) -> &mut Memo {
        &mut self.memos[memo.0 as usize]
    }

    /// A number that depends only on `value`, computed once.
    #[inline]
    pub fn try_memo<E>(
        &mut self,
        memo: MemoId,
        value: Value,
        compute: impl FnOnce(&mut Self) -> Result<u32, E>,
    ) -> Result<u32, E> {
        let before = self.facts.notes(value);
        let noted = self.facts.result(before, memo);
        if let Some(result) = noted.or_else(|| self.results(memo).get(value)) {
            return Ok(result);
        }
        let result = compute(self)?;
        if let Some((memo, result)) = self.facts.note_result(value, before, memo, result) {
            self.results(memo).insert(value, result);
        }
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
        // An unchanged text is stored as such, so that it is the same fact about every value.
        const NONE: u32 = u32::MAX - 1;
        const UNCHANGED: u32 = u32::MAX - 2;
        let stored = self.memo(memo, value, |values| {
            let text = values.text(value);
            match change(&text) {
                None => NONE,
                Some(same) if same == text => UNCHANGED,
                Some(changed) => {
                    let changed = changed.into_owned();
                    drop(text);
                    values.intern(&changed).0
                }
            }
        });
        match stored {
            NONE => None,
            UNCHANGED => Some(value),
            changed => Some(Value(changed)),
        }
    }

    /// The whole number that a value spells.
    pub fn number(&self, value: Value) -> Option<i64> {
        std::str::from_utf8(&self.text(value)).ok()?.parse().ok()
    }
}
