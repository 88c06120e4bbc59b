//! Checks a run's length, keys and conditions against its traffic.

use itertools::{Itertools, iproduct};

use super::loaded::LoadedSource;
use super::{MAX_CLIENTS, MAX_REQUESTS, Source, Traffic};
use crate::config::{Invalid, SpecError, Table, nearest};
use crate::request::{
    ClientId, EntryId, Field, FieldTest, KeyBy, Lookup, Pattern, PatternKind, Selection,
};
use crate::units::{Nanos, grouped};

/// The most spikes in a run. Drawing a spike takes time even if no request falls in it.
const MAX_SPIKES: u64 = 1_000_000;

/// The most patterns that a note names, and the most values that it picks a suggestion from.
const MAX_LISTED: usize = 5;
const MAX_SUGGESTED: u32 = 1_000;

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
                    let left_out = (trace.times.len() as u64).saturating_sub(expected as u64);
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
            notes.extend(self.empty_classes(source));
        }
        Ok(notes)
    }

    /// A note for each class that `source` names and no request is in.
    fn empty_classes(&self, source: &Source) -> Vec<String> {
        let table = &self.table;
        let is_empty = |name: &&String| {
            let class = table.class_names.iter().position(|own| own == *name);
            !self.has_request(&[], |_, entry| {
                Some(table.classes.get(entry as usize) as usize) == class
            })
        };
        let names = source.class_rules().iter().map(|rule| &rule.name).unique();
        names
            .filter(is_empty)
            .map(|name| format!("No request is in the class `{name}`."))
            .collect()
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
        self.check_key_count(key)
            .map_err(|invalid| table.error_for(invalid))?;
        for tests in tests.chunk_by(|a, b| a.setting == b.setting && a.patterns == b.patterns) {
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
        for tests in selection
            .exceptions()
            .iter()
            .filter(|tests| tests.len() > 1)
        {
            let matches = tests.iter().map(|test| self.matches(test)).collect_vec();
            let all_hold = |client, entry| matches.iter().all(|test| test.holds(client, entry));
            if !self.has_request(tests, all_hold) {
                notes.push(format!(
                    "No request matches all the fields in `unless` of `{name}`."
                ));
            }
        }
        let scope = self.scope(selection);
        if !self.has_request(&tests, |client, entry| scope.covers(client, entry)) {
            notes.push(format!(
                "`{name}` applies to no request, so it limits nothing."
            ));
        }
        Ok(notes)
    }

    /// Refuses a key with too many values. A key of both client and path has a value for every pair
    /// that a synthetic source can send.
    fn check_key_count(&self, key: &KeyBy) -> Result<(), Invalid> {
        let has = |fields: &[Field]| key.fields().any(|field| fields.contains(field));
        let is_product =
            has(&[Field::Path]) && has(&[Field::Client, Field::Address, Field::Account]);
        let synthetic = self
            .sources
            .iter()
            .filter(|source| source.generator().is_some());
        let pairs: usize = synthetic
            .map(|source| source.clients.len() * source.entries.len())
            .sum();
        let cause = format!(
            "it has more than the limit of {} values",
            grouped(MAX_CLIENTS)
        );
        Invalid::unless(!is_product || pairs as u64 <= MAX_CLIENTS, "key", cause)
    }

    /// Refuses a field that no source has, and returns a note for each trace that lacks it. In a
    /// run with a trace, a synthetic source's default value does not count as having the field.
    fn check_field(&self, field: &Field) -> Result<Vec<String>, SpecError> {
        let has_traces = self.traces().next().is_some();
        let has_it = |source: &LoadedSource| match source.generator() {
            Some(generator) if has_traces => generator.settings.field(field).is_some(),
            _ => source.field(field).is_some(),
        };
        if !self.sources.iter().any(has_it) {
            let name = field.to_string();
            let known = self
                .sources
                .iter()
                .flat_map(LoadedSource::field_names)
                .unique();
            let known = known.filter(|known| *known != name).collect_vec();
            let mut error = SpecError::unknown("field", &name, &known);
            if !has_traces {
                error = error.with_help(format!("a source sets it with `fields.{name}=VALUE`"));
            }
            return Err(error);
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
