//! The values of a key that is made of several fields, within one source.

use std::borrow::Cow;
use std::sync::Arc;

use super::fields::SourceValues;
use crate::request::{Dictionary, Values};

/// The values of `a|b`. Equal texts in different fields stay different keys, so that user 5 and
/// tenant 5 do not share a limit.
#[derive(Debug)]
struct FirstOf {
    fields: Vec<Arc<dyn Dictionary>>,
    /// For each value, the field that it comes from and its id there.
    origins: Vec<(u32, u32)>,
}

impl Dictionary for FirstOf {
    fn len(&self) -> u32 {
        self.origins.len() as u32
    }

    fn raw(&self, id: u32) -> Cow<'_, [u8]> {
        let (field, id) = self.origins[id as usize];
        match self.fields[field as usize].raw(id) {
            value if value.is_empty() => value,
            value => [&field.to_le_bytes(), &*value].concat().into(),
        }
    }

    fn shown(&self, id: u32) -> Cow<'_, str> {
        let (field, id) = self.origins[id as usize];
        self.fields[field as usize].shown(id)
    }
}

/// The values of `a+b`.
#[derive(Debug)]
struct Both {
    fields: [Arc<dyn Dictionary>; 2],
    pairs: Vec<(u32, u32)>,
}

impl Dictionary for Both {
    fn len(&self) -> u32 {
        self.pairs.len() as u32
    }

    fn raw(&self, id: u32) -> Cow<'_, [u8]> {
        let (a, b) = self.pairs[id as usize];
        let (a, b) = (self.fields[0].raw(a), self.fields[1].raw(b));
        // The length keeps `x` and `yz` apart from `xy` and `z`.
        [&a.len().to_le_bytes(), &*a, &*b].concat().into()
    }

    fn shown(&self, id: u32) -> Cow<'_, str> {
        let (a, b) = self.pairs[id as usize];
        format!("{}+{}", self.fields[0].shown(a), self.fields[1].shown(b)).into()
    }
}

/// For each of a source's `entries`, the first of the `alternatives` that is not empty.
pub(super) fn first_of(mut alternatives: Vec<SourceValues>, entries: usize) -> SourceValues {
    if alternatives.len() == 1 {
        return alternatives.remove(0);
    }
    // A value that depends on a synthetic client is never empty, so it ends the search.
    if let Some(at) = alternatives
        .iter()
        .position(|values| values.client_groups.is_some())
    {
        let is_all_empty = |values: &SourceValues| {
            values.by_entry.dictionary.len() == 1 && values.by_entry.empty_id().is_some()
        };
        if alternatives[..at].iter().all(is_all_empty) {
            return alternatives.swap_remove(at);
        }
        alternatives.truncate(at);
    }
    let fields: Vec<Values> = alternatives
        .into_iter()
        .map(|values| values.by_entry)
        .collect();
    let empty_ids: Vec<Option<u32>> = fields.iter().map(Values::empty_id).collect();
    let mut new_ids: Vec<Vec<Option<u32>>> = (fields.iter())
        .map(|values| vec![None; values.dictionary.len() as usize])
        .collect();
    let mut origins = Vec::new();
    let id_of = |entry| {
        let has_value = |&field: &usize| Some(fields[field].ids.get(entry)) != empty_ids[field];
        let last = fields.len() - 1;
        let field = (0..last).find(has_value).unwrap_or(last);
        let id = fields[field].ids.get(entry);
        *new_ids[field][id as usize].get_or_insert_with(|| {
            origins.push((field as u32, id));
            origins.len() as u32 - 1
        })
    };
    let ids: Vec<u32> = (0..entries).map(id_of).collect();
    let fields = fields.into_iter().map(|values| values.dictionary).collect();
    SourceValues::from(Values {
        ids: Arc::new(ids.into()),
        dictionary: Arc::new(FirstOf { fields, origins }),
    })
}

/// The values of the key `a+b`, in a source with this many `entries` and `clients`.
pub(super) fn both(a: SourceValues, b: SourceValues, entries: usize, clients: u32) -> SourceValues {
    let (mut ids, mut pairs) = number_pairs(&a.by_entry, &b.by_entry, entries);
    let (a_groups, b_groups) = (a.client_groups.unwrap_or(1), b.client_groups.unwrap_or(1));
    // The clients' pairs of values repeat with the least common multiple.
    let groups = num_integer::lcm(u64::from(a_groups), b_groups.into()).min(clients.into()) as u32;
    if groups > 1 {
        ids.iter_mut().for_each(|id| *id *= groups);
        let for_each_group =
            |(a, b)| (0..groups).map(move |group| (a + group % a_groups, b + group % b_groups));
        pairs = pairs.into_iter().flat_map(for_each_group).collect();
    }
    let fields = [a.by_entry.dictionary, b.by_entry.dictionary];
    SourceValues {
        by_entry: Values {
            ids: Arc::new(ids.into()),
            dictionary: Arc::new(Both { fields, pairs }),
        },
        client_groups: a.client_groups.or(b.client_groups).map(|_| groups),
    }
}

/// Numbers the distinct pairs of two columns in the order in which they first appear, which keeps
/// a limiter's recent keys together in memory. Returns each row's number and each number's pair.
fn number_pairs(a: &Values, b: &Values, rows: usize) -> (Vec<u32>, Vec<(u32, u32)>) {
    let mut numbers = if a.dictionary.len() <= b.dictionary.len() {
        first_rows(a, b, rows)
    } else {
        first_rows(b, a, rows)
    };
    let mut pairs = Vec::new();
    for row in 0..rows {
        let first = numbers[row] as usize;
        numbers[row] = if first == row {
            pairs.push((a.ids.get(row), b.ids.get(row)));
            pairs.len() as u32 - 1
        } else {
            numbers[first]
        };
    }
    (numbers, pairs)
}

/// For each row, the first row that has the same values in both columns.
///
/// The rows are grouped by `outer` with a counting sort, because a hash table of millions of pairs
/// would miss the cache on every row.
fn first_rows(outer: &Values, inner: &Values, rows: usize) -> Vec<u32> {
    let mut ends = vec![0; outer.dictionary.len() as usize];
    (0..rows).for_each(|row| ends[outer.ids.get(row) as usize] += 1);
    let mut total = 0;
    for end in &mut ends {
        total += std::mem::replace(end, total);
    }
    // Placing the rows moves each group's bound from its start to its end.
    let mut grouped = vec![[0, 0]; rows];
    for row in 0..rows {
        let end = &mut ends[outer.ids.get(row) as usize];
        grouped[*end] = [row as u32, inner.ids.get(row)];
        *end += 1;
    }
    let mut firsts: Vec<u32> = (0..rows as u32).collect();
    // For each inner value, the last group that had it and its first row there.
    let mut seen = vec![(u32::MAX, 0); inner.dictionary.len() as usize];
    let mut start = 0;
    for (group, end) in (0..).zip(ends) {
        for &[row, id] in &grouped[std::mem::replace(&mut start, end)..end] {
            match &mut seen[id as usize] {
                (last_group, first) if *last_group == group => firsts[row as usize] = *first,
                slot => *slot = (group, row),
            }
        }
    }
    firsts
}
