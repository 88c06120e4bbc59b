//! Routes a request only if no earlier one was like it.
//!
//! Two requests are alike if their inputs have the same [`Facts`]. They then take the same route,
//! and their keys differ only where a key is an input itself.

use std::hash::{BuildHasher, Hash, Hasher};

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
    keys: std::ops::Range<u32>,
}

pub struct RouteCache<'a> {
    pub router: Router<'a>,
    pub routes: IndexSet<Route, RandomState>,
    inputs: Vec<Input>,
    /// The current request's value of each of `inputs`, and the facts of each.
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
            values: vec![Value::EMPTY; inputs.len()],
            facts: vec![router.request.values.facts(Value::EMPTY); inputs.len()],
            router,
            routes: IndexSet::default(),
            inputs,
            entries: HashTable::new(),
            all_facts: Vec::new(),
            all_keys: Vec::new(),
            hasher: RandomState::default(),
        }
    }

    /// Returns the place of the request's route in `self.routes`, and writes its keys' values.
    #[inline]
    pub fn route(&mut self, id: RequestId, keys: &mut [u32]) -> Known<u32> {
        let values = &self.router.request.values;
        for (value, &input) in self.values.iter_mut().zip(&self.inputs) {
            *value = values.optional_input(input, id).unwrap_or_default();
        }
        let hash = self.look_up_facts();
        let Some(entry) = self.find(hash) else {
            return self.route_anew(id, keys);
        };
        let sources = &self.all_keys[entry.keys.start as usize..entry.keys.end as usize];
        for (key, source) in keys.iter_mut().zip(sources) {
            *key = match *source {
                KeySource::Fixed(value) => value.0,
                KeySource::Input(place) => self.values[place as usize].0,
            };
        }
        Ok(entry.route)
    }

    /// Fills `self.facts`, and returns their hash.
    #[inline]
    fn look_up_facts(&mut self) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        for (facts, &value) in self.facts.iter_mut().zip(&self.values) {
            *facts = self.router.request.values.facts(value);
            facts.hash(&mut hasher);
        }
        hasher.finish()
    }

    #[inline]
    fn find(&self, hash: u64) -> Option<&Entry> {
        self.entries.find(hash, |entry| {
            let own = &self.all_facts[entry.first_fact as usize..];
            own.iter().zip(&self.facts).all(|(own, other)| own == other)
        })
    }

    #[inline(never)]
    fn route_anew(&mut self, id: RequestId, keys: &mut [u32]) -> Known<u32> {
        self.router.route(id)?;
        let outcome = &self.router.outcome;
        let route = self.routes.insert_full(outcome.route).0 as u32;
        for (key, value) in keys.iter_mut().zip(&outcome.keys) {
            *key = value.0;
        }
        // Routing has added the facts that the route depends on.
        let hash = self.look_up_facts();
        if self.find(hash).is_none() {
            self.insert(hash, route);
        }
        Ok(route)
    }

    fn insert(&mut self, hash: u64, route: u32) {
        if self.entries.len() == MAX_ENTRIES {
            self.entries.clear();
            self.all_facts.clear();
            self.all_keys.clear();
        }
        let (first_fact, first_key) = (self.all_facts.len() as u32, self.all_keys.len() as u32);
        self.all_facts.extend(&self.facts);
        let source = |&key: &Value| {
            let place = self.values.iter().position(|&value| value == key);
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
