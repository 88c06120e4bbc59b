//! Checks a run's length, keys and conditions against its traffic.

use itertools::{Itertools, iproduct};

use super::loaded::LoadedSource;
use super::{MAX_REQUESTS, Source, Traffic};
use crate::config::{SpecError, Table, nearest};
use crate::request::{
    ClientId, EntryId, Field, FieldTest, KeyBy, Lookup, Pattern, PatternKind, Selection,
};
use crate::units::{Nanos, grouped};

/// Drawing a spike takes time even if no request falls in it.
const MAX_SPIKES: u64 = 1_000_000;

/// The most patterns that a note names, and the most values that it picks a suggestion from.
const MAX_LISTED: usize = 5;
const MAX_SUGGESTED: u32 = 1_000;

const BUILT_IN_FIELDS: [&str; 9] = [
    "client",
    "address",
    "account",
    "path",
    "method",
    "host",
    "status",
    "user_agent",
    "class",
];

impl Traffic {
    /// Refuses a run that would take too long, and returns notes on how the `sources` were read.
    pub fn check_sources(
        &self,
        sources: &[Source],
        duration: Nanos,
    ) -> Result<Vec<String>, SpecError> {
        let (mut notes, mut requests, mut spikes) = (Vec::new(), 0.0, 0.0);
        for (loaded, source) in self.sources.iter().zip(sources) {
            let (name, expected) = (&loaded.name, loaded.expected(duration));
            requests += expected;
            if requests > MAX_REQUESTS as f64 {
                return Err(source.error(format!(
                    "in {duration} the traffic has about {requests:.1e} requests, and the limit is {}",
                    grouped(MAX_REQUESTS)
                )));
            }
            if let Some(generator) = loaded.generator() {
                // A spike takes two steps: one for itself, and one for the calm before it.
                spikes +=
                    (generator.shape.steps(generator.settings.active(duration)) - expected) / 2.0;
            }
            if spikes > requests.max(MAX_SPIKES as f64) {
                let limit = grouped(MAX_SPIKES);
                let error = source.error(format!(
                    "in {duration} the traffic has about {spikes:.1e} spikes, which is more than \
                     its requests and more than the limit of {limit}"
                ));
                return Err(
                    error.with_help("make `spike_every` longer, or use the shape `poisson`")
                );
            }
            match loaded.trace() {
                Some(trace) => {
                    notes.extend(trace.notes.iter().cloned());
                    let left_out = trace.times.len() as u64 - expected as u64;
                    if left_out > 0 {
                        notes.push(format!(
                            "{} requests of `{name}` come at or after the duration of {duration} \
                             and are left out.",
                            grouped(left_out)
                        ));
                    }
                }
                None if expected == 0.0 => {
                    notes.push(format!(
                        "`{name}` sends nothing within the duration of {duration}."
                    ));
                }
                None => {}
            }
        }
        Ok(notes)
    }

    /// Refuses a limiter that uses an unknown field, and returns notes on the parts of its
    /// `selection` that match no request. `table` is the limiter as it was written.
    pub fn check_selection(
        &self,
        name: &str,
        key: &KeyBy,
        selection: &Selection,
        table: &Table,
    ) -> Result<Vec<String>, SpecError> {
        let tests: Vec<FieldTest> = selection.tests().collect();
        let used = key.fields().map(|field| ("key", field));
        let mut notes = Vec::new();
        for (setting, field) in used.chain(tests.iter().map(|test| (&*test.setting, &test.field))) {
            let checked = self.check_field(field);
            notes.extend(checked.map_err(|error| error.or_at(table.place_of(setting)))?);
        }
        for tests in tests.chunk_by(|a, b| a.setting == b.setting) {
            let unmatched = self.unmatched(tests);
            let is_name = |pattern: &&&Pattern| pattern.kind == PatternKind::Exact;
            if let Some(pattern) = unmatched.iter().find(is_name)
                && tests[0].setting == "except_clients"
                && self.traces().next().is_none()
            {
                let names = self.sources.iter().map(|source| &source.name).unique();
                let error = SpecError::unknown("client", &pattern.text, &names.collect_vec());
                return Err(error.or_at(table.place_of_item("except_clients", &pattern.text)));
            }
            notes.extend(self.unmatched_note(name, &tests[0], &unmatched));
        }
        let scope = self.scope(selection);
        if !self.has_request(&tests, |client, entry| scope.covers(client, entry)) {
            notes.push(format!(
                "`{name}` applies to no request, so it limits nothing."
            ));
        }
        Ok(notes)
    }

    /// The `except_clients` of `selection`, with each client under the name that output shows.
    pub fn shareable_clients(&self, selection: &Selection) -> Vec<String> {
        let tests = selection
            .tests()
            .filter(|test| test.setting == "except_clients");
        let matches = tests.map(|test| self.matches(&test)).collect_vec();
        let shown = |(place, pattern): (usize, &Pattern)| {
            let (test, id) = matches
                .iter()
                .find_map(|test| Some((test, test.first_matches[place]?)))?;
            Some(if pattern.is_literal() {
                test.values.shown(id).into()
            } else {
                pattern.text.clone()
            })
        };
        selection
            .except_clients
            .iter()
            .enumerate()
            .filter_map(shown)
            .collect()
    }

    /// A field is unknown if no source has it, or if there are traces and none of them has it.
    /// Returns a note for each trace that lacks a known field.
    fn check_field(&self, field: &Field) -> Result<Vec<String>, SpecError> {
        let is_known = |field: &Field| {
            let has_traces = self.traces().next().is_some();
            let counts = |source: &&LoadedSource| source.recording().is_some() || !has_traces;
            self.sources
                .iter()
                .filter(counts)
                .any(|source| source.field(field).is_some())
        };
        if !is_known(field) {
            let is_listed = |name: &&str| name.parse().is_ok_and(|field| is_known(&field));
            let recordings = self.sources.iter().filter_map(LoadedSource::recording);
            let columns = recordings.flat_map(|recording| recording.field_names());
            let known = BUILT_IN_FIELDS
                .into_iter()
                .filter(is_listed)
                .chain(columns.map(String::as_str));
            return Err(SpecError::unknown(
                "field",
                &field.to_string(),
                &known.unique().collect_vec(),
            ));
        }
        let lacks_it =
            |source: &&LoadedSource| source.trace().is_some() && source.field(field).is_none();
        let note =
            |source: &LoadedSource| format!("`{field}` is empty in all of `{}`.", source.name);
        Ok(self.sources.iter().filter(lacks_it).map(note).collect())
    }

    /// The patterns of one setting that match in none of its `tests`.
    fn unmatched<'a>(&self, tests: &'a [FieldTest]) -> Vec<&'a Pattern> {
        let matches = tests.iter().map(|test| self.matches(test)).collect_vec();
        let is_unmatched = |place: &usize| {
            matches
                .iter()
                .all(|test| test.first_matches[*place].is_none())
        };
        let patterns = &tests[0].patterns;
        (0..patterns.len())
            .filter(is_unmatched)
            .map(|place| &patterns[place])
            .collect()
    }

    fn unmatched_note(
        &self,
        name: &str,
        test: &FieldTest,
        unmatched: &[&Pattern],
    ) -> Option<String> {
        let first = unmatched.first()?;
        let values = &self.matches(test).values;
        let start = format!("In `{}` of `{name}`, no request matches", test.setting);
        if values.are_hidden() {
            let (count, all) = (unmatched.len(), test.patterns.len());
            return Some(format!("{start} {count} of the {all} values."));
        }
        let listed = unmatched.iter().take(MAX_LISTED);
        let mut listed = listed
            .map(|pattern| format!("`{}`", pattern.text))
            .join(" or ");
        if unmatched.len() > MAX_LISTED {
            listed += &format!(" or {} more", unmatched.len() - MAX_LISTED);
        }
        let shown = (0..values.len().min(MAX_SUGGESTED))
            .map(|id| values.shown(id))
            .collect_vec();
        let suggestion = nearest(&first.text, &shown).filter(|_| first.kind == PatternKind::Exact);
        Some(match suggestion {
            Some(value) => format!("{start} {listed}. Did you mean `{value}`?"),
            None => format!("{start} {listed}."),
        })
    }

    /// Whether any request that the sources can send passes a check that depends on `tests`.
    fn has_request(&self, tests: &[FieldTest], passes: impl Fn(ClientId, EntryId) -> bool) -> bool {
        let depends_on_client =
            |test| !matches!(self.matches(test).values.lookup, Lookup::ByEntry(_));
        let clients_to_try = if tests.iter().any(depends_on_client) {
            usize::MAX
        } else {
            1
        };
        self.sources.iter().any(|source| match source.recording() {
            Some(recording) => {
                let clients = recording.clients().ids;
                let mut entries = source.entries.clone().enumerate();
                entries.any(|(row, entry)| passes(source.clients.start + clients.get(row), entry))
            }
            None => iproduct!(
                source.clients.clone().take(clients_to_try),
                source.entries.clone()
            )
            .any(|(client, entry)| passes(client, entry)),
        })
    }
}
