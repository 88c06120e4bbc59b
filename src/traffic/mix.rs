//! All the sources of a run together.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::busiest::{self, Example, LoadQuery};
use super::fields::Joined;
use super::loaded::{LoadedSource, Requests, join_sources};
use super::recorded::Recording;
use super::source::{Origin, Source};
use super::stream::{Stream, merged};
use super::table::request_table;
use super::{Load, MAX_CLIENTS};
use crate::collections::Cache;
use crate::config::unique_names;
use crate::limiter::Keys;
use crate::logs::{Spread, Trace, TraceConfig};
use crate::request::{
    Class, ClientId, EntryId, Field, FieldTest, FieldValues, KeyBy, Keying, Lookup, Matches,
    RequestTable, Scope, Selection,
};
use crate::units::{Nanos, grouped};

/// Sources whose files are read, from which the same arrivals can be drawn any number of times.
#[derive(Debug)]
pub struct Traffic {
    pub sources: Vec<LoadedSource>,
    pub table: RequestTable,
    /// What the clock reads at time 0, since the Unix epoch, if a trace has a calendar.
    pub origin: Option<Nanos>,
    pub(super) clients: FieldValues,
    // Each of these takes a pass over a trace, and a sweep asks the same for many candidates.
    keyings: Cache<KeyBy, Keying>,
    matches: Cache<FieldTest, Arc<Matches>>,
    scopes: Cache<Selection, Scope>,
    busiest: Cache<LoadQuery, Option<Example>>,
    client_classes: OnceLock<Vec<Vec<Class>>>,
}

impl Traffic {
    /// Reads the traces among `sources`, whose file names are relative to the folder `base`.
    /// Conditions and keys can later use only the listed `fields` of a trace.
    pub fn load(sources: &[Source], base: &Path, fields: &[Field]) -> anyhow::Result<Self> {
        Self::build(sources, Load::ONE, |index, name, config| {
            Ok(Arc::new(Recording::read(
                &sources[index],
                name,
                config,
                base,
                fields,
            )?))
        })
    }

    /// This traffic times `load`. `sources` are those that it was loaded from.
    pub fn scaled(&self, sources: &[Source], load: Load) -> anyhow::Result<Self> {
        let mut scaled = sources.to_vec();
        for (source, written) in scaled.iter_mut().zip(sources) {
            if let Origin::Synthetic(synthetic) = &mut source.origin {
                synthetic
                    .scale(load)
                    .map_err(|invalid| written.error(invalid))?;
            }
        }
        Self::build(&scaled, load, |index, _, _| {
            match &self.sources[index].requests {
                Requests::Recorded(recording) => Ok(recording.clone()),
                Requests::Synthetic(_) => unreachable!("the sources are the same"),
            }
        })
    }

    /// Loads the sources. `recording` gives the trace of the source with this index and name.
    fn build(
        sources: &[Source],
        load: Load,
        recording: impl Fn(usize, &str, &TraceConfig) -> anyhow::Result<Arc<Recording>>,
    ) -> anyhow::Result<Self> {
        let mut clients = 0;
        for source in sources {
            if let Origin::Synthetic(synthetic) = &source.origin {
                clients += u64::from(synthetic.settings.clients());
            }
            if clients > MAX_CLIENTS {
                let limit = grouped(MAX_CLIENTS);
                let cause = format!("the sources have more than the limit of {limit} clients");
                return Err(source.error(cause).into());
            }
        }
        let names = (sources.iter()).map(|source| (source.name.as_deref(), source.shape));
        let mut loaded = Vec::new();
        for (index, name) in unique_names(names).into_iter().enumerate() {
            let own = |name: &str, config: &TraceConfig| recording(index, name, config);
            loaded.push(LoadedSource::load(
                &sources[index],
                name,
                &loaded,
                load,
                own,
            )?);
        }
        let origin = loaded
            .iter()
            .filter_map(|source| source.trace()?.origin)
            .min();
        let mut client_names = Joined::default();
        for source in &mut loaded {
            // A recording that is shared with other traffic has its shift already.
            if let Requests::Recorded(recording) = &mut source.requests
                && let Some(recording) = Arc::get_mut(recording)
                && let Some((own, first)) = recording.trace.origin.zip(origin)
            {
                recording.shift = own - first;
            }
            let clients = source
                .field(&Field::Client)
                .expect("every source has clients");
            client_names.push(clients.by_entry.dictionary, None);
        }
        Ok(Self {
            table: request_table(&loaded),
            sources: loaded,
            origin,
            clients: FieldValues {
                lookup: Lookup::Client,
                dictionary: Arc::new(client_names),
            },
            keyings: Cache::default(),
            matches: Cache::default(),
            scopes: Cache::default(),
            busiest: Cache::default(),
            client_classes: OnceLock::new(),
        })
    }

    /// The arrivals before `duration`. A `spread` overrides each trace's own.
    pub fn stream(
        &self,
        duration: Nanos,
        seed: u64,
        spread: Option<Spread>,
    ) -> Box<dyn Stream + '_> {
        let sources = self.sources.iter();
        merged(
            sources
                .map(|source| source.stream(duration, seed, spread))
                .collect(),
        )
    }

    /// About how many requests arrive before `duration`.
    pub fn expected(&self, duration: Nanos) -> f64 {
        self.sources
            .iter()
            .map(|source| source.expected(duration))
            .sum()
    }

    pub fn traces(&self) -> impl Iterator<Item = &Trace> {
        self.sources.iter().filter_map(LoadedSource::trace)
    }

    /// The clients and the `count` of each closed loop that has one.
    pub fn counted_loops(&self) -> impl Iterator<Item = (Range<ClientId>, u64)> {
        self.sources.iter().filter_map(|source| {
            let count = source.generator()?.shape.closed_loop()?.count?;
            Some((source.clients.clone(), count.get()))
        })
    }

    pub fn has_closed_loop(&self) -> bool {
        let mut generators = self.sources.iter().filter_map(LoadedSource::generator);
        generators.any(|generator| generator.shape.closed_loop().is_some())
    }

    pub fn clients(&self) -> u32 {
        self.sources.last().map_or(0, |source| source.clients.end)
    }

    fn source_index(&self, client: ClientId) -> usize {
        (self.sources).partition_point(|source| source.clients.end <= client)
    }

    pub fn source_of(&self, client: ClientId) -> &LoadedSource {
        &self.sources[self.source_index(client)]
    }

    pub fn client_name(&self, client: ClientId) -> Cow<'_, str> {
        self.clients.shown(client)
    }

    /// The class of each client. A client with requests in several classes counts in the last of
    /// them. In a log, a client that is both a person and a bot thus counts as a bot.
    pub fn client_classes(&self) -> impl Fn(ClientId) -> Class {
        let class_of = |entry: EntryId| self.table.classes.get(entry as usize);
        let of_source = |source: &LoadedSource| {
            let Some(recording) = source.recording() else {
                return vec![class_of(source.entries.start)];
            };
            let (clients, mut classes) = (recording.clients().ids, vec![0; source.clients.len()]);
            for (row, entry) in source.entries.clone().enumerate() {
                let class = &mut classes[clients.get(row) as usize];
                *class = class_of(entry).max(*class);
            }
            classes
        };
        let by_source =
            (self.client_classes).get_or_init(|| self.sources.iter().map(of_source).collect());
        move |client| {
            let index = self.source_index(client);
            match by_source[index][..] {
                [of_all] => of_all,
                ref each => each[(client - self.sources[index].clients.start) as usize],
            }
        }
    }

    /// Whether the user has sorted a log into classes.
    pub fn has_class_settings(&self) -> bool {
        let mut recordings = self.sources.iter().filter_map(LoadedSource::recording);
        recordings.any(|recording| recording.has_class_settings)
    }

    /// The values of a field, unless no source has it. They are empty in a source that lacks it.
    pub fn field(&self, field: &Field) -> Option<FieldValues> {
        let is_known = self
            .sources
            .iter()
            .any(|source| source.field(field).is_some());
        is_known.then(|| self.values(field))
    }

    fn values(&self, field: &Field) -> FieldValues {
        // A client that `fields` names is the same one in every source that has that name.
        let mut generators = self.sources.iter().filter_map(LoadedSource::generator);
        if *field == Field::Client
            && generators.all(|source| source.settings.field(field).is_none())
        {
            return self.clients.clone();
        }
        join_sources(&self.sources, |source| source.field(field))
    }

    pub fn keying(&self, key: &KeyBy) -> Keying {
        // Beside a log, a synthetic source that lacks the log's field counts as one key of its own.
        let is_own_key = |source: &LoadedSource| {
            let lacks_key = key.fields().all(|field| source.field(field).is_none());
            lacks_key && source.generator().is_some() && self.traces().next().is_some()
        };
        let of_source = |source: &LoadedSource| {
            if is_own_key(source) {
                source.field(&Field::Source)
            } else {
                Some(source.key(key))
            }
        };
        self.keyings.get(key, || match key {
            KeyBy::Global => Keying::Global,
            KeyBy::Field(Field::Client) => Keying::By(self.values(&Field::Client)),
            _ => Keying::By(join_sources(&self.sources, of_source)),
        })
    }

    pub fn matches(&self, test: &FieldTest) -> Arc<Matches> {
        (self.matches).get(test, || {
            Arc::new(Matches::new(test, |field| self.values(field)))
        })
    }

    /// The requests that `selection` applies to.
    pub fn scope(&self, selection: &Selection) -> Scope {
        self.scopes.get(selection, || {
            let mut scope = Scope::new(selection, |test| self.matches(test));
            if let [source] = &self.sources[..]
                && let Some(trace) = source.trace()
            {
                scope.precompute(&trace.clients().ids, trace.times.len());
            }
            scope
        })
    }

    /// A request of the key that offers the most within one window.
    pub fn busiest(&self, query: LoadQuery) -> Option<Example> {
        self.busiest.get(&query, || {
            let (keying, scope) = (self.keying(&query.by), self.scope(&query.selection));
            busiest::find(&self.sources, &self.table, &query, keying.values()?, &scope)
        })
    }
}

impl Keying {
    /// The range of keys that a limiter must keep a state for.
    pub fn range(&self, _: &Traffic) -> Keys {
        self.values()
            .map_or(Keys::Global, |values| Keys::Dense(values.len()))
    }

    /// The name that output gives to a request's key. A global limiter has no keys, so the client's
    /// name is used.
    pub fn name<'a>(
        &'a self,
        client: ClientId,
        entry: EntryId,
        traffic: &'a Traffic,
    ) -> Cow<'a, str> {
        let values = self.values().unwrap_or(&traffic.clients);
        values.shown(values.id(client, entry))
    }
}
