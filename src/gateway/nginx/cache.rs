//! Routes a request only if no earlier one was like it.
//!
//! Two requests are alike if their inputs have the same [`Facts`]. They then take the same route,
//! and their keys differ only where a key is an input itself.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use indexmap::IndexSet;

use super::Config;
use super::phases::Route;
use super::router::Router;
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::unknown::Known;
use crate::gateway::values::{Facts, RequestId, Value};

/// The cache starts again at this size, which bounds its memory where few requests are alike.
const MAX_ENTRIES: usize = 1 << 15;

#[derive(Clone, Copy)]
enum KeySource {
    Fixed(Value),
    /// The request's own value of the varying input at this place.
    Input(u32),
}

struct Entry {
    hash: u64,
    route: u32,
    /// Where its facts and its keys start in the cache's lists.
    first_fact: u32,
    keys: Range<u32>,
}

pub struct RouteCache<'a> {
    pub router: Router<'a>,
    pub routes: IndexSet<Route, RandomState>,
    inputs: Vec<Input>,
    /// For each request of the current batch, its value of each of `inputs`, and their facts.
    values: Vec<Value>,
    facts: Vec<Facts>,
    entries: HashTable<Entry>,
    all_facts: Vec<Facts>,
    all_keys: Vec<KeySource>,
    hasher: RandomState,
}

impl<'a> RouteCache<'a> {
    pub fn new(config: &'a Config, bindings: &'a [Binding]) -> Self {
        let mut router = Router::new(config, bindings);
        router.request.values.track_facts();
        let varies = |&input: &Input| router.request.values.varies(input);
        let inputs: Vec<_> = config.inputs.all().filter(varies).collect();
        Self {
            values: Vec::new(),
            facts: Vec::new(),
            router,
            routes: IndexSet::default(),
            inputs,
            entries: HashTable::new(),
            all_facts: Vec::new(),
            all_keys: Vec::new(),
            hasher: RandomState::default(),
        }
    }

    /// Writes a row of `cells` for each request: the place of its route in `self.routes`, and then
    /// the values of its keys.
    pub fn route(&mut self, requests: &[RequestId], cells: &mut [u32]) -> Known<()> {
        // Loops that only read overlap their waits for memory.
        let (values, count) = (&self.router.request.values, self.inputs.len());
        self.values.resize(requests.len() * count, Value::EMPTY);
        for (place, &input) in self.inputs.iter().enumerate() {
            let column = self
                .values
                .chunks_exact_mut(count)
                .map(|row| &mut row[place]);
            values.fill(input, requests, column);
        }
        self.facts.clear();
        (self.facts).extend(self.values.iter().map(|&value| values.facts(value)));

        let rows = cells.chunks_exact_mut(cells.len() / requests.len());
        for (row, (&id, cells)) in requests.iter().zip(rows).enumerate() {
            let own = row * count..(row + 1) * count;
            let Some(entry) = self.find(&self.facts[own.clone()]) else {
                self.route_anew(id, own, cells)?;
                continue;
            };
            cells[0] = entry.route;
            let sources = &self.all_keys[entry.keys.start as usize..entry.keys.end as usize];
            for (key, source) in cells[1..].iter_mut().zip(sources) {
                *key = match *source {
                    KeySource::Fixed(value) => value.0,
                    KeySource::Input(place) => self.values[own.start + place as usize].0,
                };
            }
        }
        Ok(())
    }

    #[inline]
    fn hash(&self, facts: &[Facts]) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        facts.iter().for_each(|facts| facts.hash(&mut hasher));
        hasher.finish()
    }

    #[inline]
    fn find(&self, facts: &[Facts]) -> Option<&Entry> {
        self.entries.find(self.hash(facts), |entry| {
            let own = &self.all_facts[entry.first_fact as usize..];
            own.iter().zip(facts).all(|(own, other)| own == other)
        })
    }

    /// `own` is the request's part of `self.values` and `self.facts`.
    #[inline(never)]
    fn route_anew(&mut self, id: RequestId, own: Range<usize>, cells: &mut [u32]) -> Known<()> {
        self.router.route(id)?;
        let outcome = &self.router.outcome;
        cells[0] = self.routes.insert_full(outcome.route).0 as u32;
        for (key, value) in cells[1..].iter_mut().zip(&outcome.keys) {
            *key = value.0;
        }
        // Routing has added the facts that the route depends on.
        for place in own.clone() {
            self.facts[place] = self.router.request.values.facts(self.values[place]);
        }
        if self.find(&self.facts[own.clone()]).is_none() {
            self.insert(own, cells[0]);
        }
        Ok(())
    }

    fn insert(&mut self, own: Range<usize>, route: u32) {
        let (values, facts) = (&self.values[own.clone()], &self.facts[own]);
        let hash = self.hash(facts);
        if self.entries.len() == MAX_ENTRIES {
            self.entries.clear();
            self.all_facts.clear();
            self.all_keys.clear();
        }
        let (first_fact, first_key) = (self.all_facts.len() as u32, self.all_keys.len() as u32);
        self.all_facts.extend(facts);
        let source = |&key: &Value| {
            let place = values.iter().position(|&value| value == key);
            // An empty field has a constant for its value, which the config may also give itself.
            let place = place.filter(|_| self.router.request.values.is_of_field(key));
            place.map_or(KeySource::Fixed(key), |place| {
                KeySource::Input(place as u32)
            })
        };
        self.all_keys
            .extend(self.router.outcome.keys.iter().map(source));
        let entry = Entry {
            hash,
            route,
            first_fact,
            keys: first_key..self.all_keys.len() as u32,
        };
        self.entries.insert_unique(hash, entry, |entry| entry.hash);
    }
}
