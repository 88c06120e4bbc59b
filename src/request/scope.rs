//! Whether a limiter applies to a request.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::pattern::PatternSet;
use super::{ClientId, EntryId, Field, FieldTest, FieldValues, Selection};
use crate::collections::Column;

/// The outcome of a [`FieldTest`] for each distinct value of its field.
#[derive(Debug)]
pub struct Matches {
    pub values: FieldValues,
    by_value: Vec<bool>,
    /// For each pattern, the first value that it matches.
    pub first_matches: Vec<Option<u32>>,
}

impl Matches {
    /// `values_of` gives the values of each of the test's [`FieldTest::fields`].
    pub fn new(test: &FieldTest, values_of: impl Fn(&Field) -> FieldValues) -> Self {
        let mut values = values_of(&test.field);
        if test.field == Field::Client
            && test.fields().contains(&Field::Address)
            && !has_addresses(&values)
        {
            values = values_of(&Field::Address);
        }
        let ignores_case = matches!(test.field, Field::Method | Field::Host);
        let patterns = PatternSet::new(&test.patterns, ignores_case);
        let firsts: Vec<_> = test
            .patterns
            .iter()
            .map(|_| AtomicU32::new(u32::MAX))
            .collect();
        let is_match = |id| {
            let mut is_match = false;
            patterns.find(&*values, id, |place| {
                is_match = true;
                // Reading first keeps the threads from contending for the cache line.
                if id < firsts[place].load(Relaxed) {
                    firsts[place].fetch_min(id, Relaxed);
                }
            });
            is_match
        };
        let ids = (0..values.len()).into_par_iter().with_min_len(4_096);
        Self {
            by_value: ids.map(is_match).collect(),
            first_matches: (firsts.into_iter())
                .map(|first| Some(first.into_inner()).filter(|&id| id != u32::MAX))
                .collect(),
            values,
        }
    }

    #[inline]
    pub fn holds(&self, client: ClientId, entry: EntryId) -> bool {
        self.by_value[self.values.id(client, entry) as usize]
    }
}

fn has_addresses(values: &FieldValues) -> bool {
    let is_address = |text: &str| text.parse::<IpAddr>().is_ok();
    (0..values.len()).any(|id| str::from_utf8(&values.raw(id)).is_ok_and(is_address))
}

/// The requests that a limiter applies to. The default is all of them.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    required: Vec<Arc<Matches>>,
    exceptions: Vec<Vec<Arc<Matches>>>,
    /// The outcome for each entry, if it has been worked out ahead.
    by_entry: Option<Arc<Vec<bool>>>,
}

impl Scope {
    pub fn new(selection: &Selection, evaluate: impl Fn(&FieldTest) -> Arc<Matches>) -> Self {
        let evaluate_all = |tests: Vec<FieldTest>| tests.iter().map(&evaluate).collect::<Vec<_>>();
        let can_hold = |tests: &Vec<Arc<Matches>>| {
            (tests.iter()).all(|test| test.first_matches.iter().any(Option::is_some))
        };
        let exceptions = selection.exceptions().into_iter().map(evaluate_all);
        Self {
            required: evaluate_all(selection.required()),
            exceptions: exceptions.filter(can_hold).collect(),
            by_entry: None,
        }
    }

    /// Works out the outcome ahead for a run's only trace, whose rows have these `clients`. A run
    /// asks about each request many times.
    pub fn precompute(&mut self, clients: &Column<ClientId>, rows: usize) {
        if !self.is_everything() {
            let covers = |row| self.passes_tests(clients.get(row), row as EntryId);
            self.by_entry = Some(Arc::new((0..rows).into_par_iter().map(covers).collect()));
        }
    }

    #[inline]
    pub fn is_everything(&self) -> bool {
        self.required.is_empty() && self.exceptions.is_empty()
    }

    #[inline]
    pub fn covers(&self, client: ClientId, entry: EntryId) -> bool {
        match &self.by_entry {
            Some(by_entry) => by_entry[entry as usize],
            None => self.is_everything() || self.passes_tests(client, entry),
        }
    }

    fn passes_tests(&self, client: ClientId, entry: EntryId) -> bool {
        let all_hold =
            |tests: &Vec<Arc<Matches>>| tests.iter().all(|test| test.holds(client, entry));
        all_hold(&self.required) && !self.exceptions.iter().any(all_hold)
    }
}
