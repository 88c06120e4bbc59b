//! A source that is ready to send, with its share of the run's client and entry numbers.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Context;

use super::Load;
use super::composite::{both, first_of};
use super::fields::{Part, SourceValues, join};
use super::recorded::Recording;
use super::source::{Origin, Source};
use super::stream::Stream;
use super::synthetic::Generator;
use crate::logs::{Spread, Trace, TraceConfig};
use crate::request::{ClientId, EntryId, Field, FieldValues, KeyBy, Values};
use crate::units::Nanos;

#[derive(Debug)]
pub(super) enum Requests {
    Synthetic(Box<Generator>),
    /// The same recording serves every load of a sweep.
    Recorded(Arc<Recording>),
}

#[derive(Debug)]
pub struct LoadedSource {
    pub name: String,
    pub clients: Range<ClientId>,
    pub entries: Range<EntryId>,
    pub(super) requests: Requests,
    /// How many times each row of a trace is sent, on average.
    load: Load,
}

impl LoadedSource {
    /// Loads `source`, and numbers its clients and entries after those of the `earlier` sources.
    pub(super) fn load(
        source: &Source,
        name: String,
        earlier: &[Self],
        load: Load,
        recording: impl FnOnce(&str, &TraceConfig) -> anyhow::Result<Arc<Recording>>,
    ) -> anyhow::Result<Self> {
        let (clients, entries, requests) = match &source.origin {
            Origin::Synthetic(synthetic) => {
                let earlier: Vec<_> = earlier.iter().filter_map(Self::generator).collect();
                let generator = Generator::new((**synthetic).clone(), &name, &earlier);
                (
                    synthetic.settings.clients(),
                    synthetic.shape.paths().len().max(1) as u32,
                    Requests::Synthetic(Box::new(generator)),
                )
            }
            Origin::Recorded(config) => {
                let recording = recording(&name, config)?;
                (
                    recording.clients().dictionary.len(),
                    recording.trace.times.len() as u32,
                    Requests::Recorded(recording),
                )
            }
        };
        let following = |last: Option<&Range<u32>>, count| {
            let start = last.map_or(0, |range| range.end);
            let end = start.checked_add(count);
            anyhow::Ok(start..end.context("the traces have too many rows together")?)
        };
        Ok(Self {
            clients: following(earlier.last().map(|last| &last.clients), clients)?,
            entries: following(earlier.last().map(|last| &last.entries), entries)?,
            name,
            requests,
            load,
        })
    }

    pub fn recording(&self) -> Option<&Recording> {
        match &self.requests {
            Requests::Recorded(recording) => Some(recording),
            Requests::Synthetic(_) => None,
        }
    }

    pub fn generator(&self) -> Option<&Generator> {
        match &self.requests {
            Requests::Synthetic(generator) => Some(generator),
            Requests::Recorded(_) => None,
        }
    }

    pub fn trace(&self) -> Option<&Trace> {
        Some(&self.recording()?.trace)
    }

    /// The instant just after the source's last arrival, if it ends by itself.
    pub fn end(&self) -> Option<Nanos> {
        match &self.requests {
            Requests::Synthetic(generator) => generator.end(),
            Requests::Recorded(recording) => Some(recording.end()),
        }
    }

    /// Whether it sends at one mean rate for all of `span`. That is never assumed of a log.
    pub fn is_steady(&self, span: &Range<Nanos>) -> bool {
        self.generator().is_some_and(|source| {
            source.shape.is_steady()
                && source.settings.active(span.end).start <= span.start
                && source.end().is_none_or(|end| end >= span.end)
        })
    }

    /// About how many requests it sends in a run of this length.
    pub fn expected(&self, duration: Nanos) -> f64 {
        match &self.requests {
            Requests::Synthetic(source) => source.shape.expected(source.settings.active(duration)),
            Requests::Recorded(recording) => {
                recording.rows_before(duration) as f64 * self.load.get()
            }
        }
    }

    /// How many spikes fall within the run, for a shape that has them.
    pub fn spikes(&self, duration: Nanos, seed: u64) -> Option<u64> {
        self.generator()?.spikes(duration, seed)
    }

    pub(super) fn stream(
        &self,
        duration: Nanos,
        seed: u64,
        spread: Option<Spread>,
    ) -> Box<dyn Stream + '_> {
        let first = (self.clients.start, self.entries.start);
        match &self.requests {
            Requests::Synthetic(generator) => generator.stream(first, duration, seed),
            Requests::Recorded(recording) => {
                recording.stream(first, duration, seed, spread, self.load)
            }
        }
    }

    /// The values of a key that has at least one field.
    pub(super) fn key(&self, key: &KeyBy) -> SourceValues {
        let (clients, entries) = (self.clients.len() as u32, self.entries.len());
        let field = |field: &Field| self.field(field).unwrap_or_else(SourceValues::empty);
        let part = |fields: &[Field]| first_of(fields.iter().map(&field).collect(), entries);
        let parts = key.parts().into_iter().map(part);
        parts
            .reduce(|a, b| both(a, b, entries, clients))
            .expect("the key has a field")
    }

    /// The names of the fields that it has, for an error to list.
    pub(super) fn field_names(&self) -> Vec<String> {
        let own = match &self.requests {
            Requests::Synthetic(source) => source
                .settings
                .fields
                .keys()
                .map(Field::to_string)
                .collect(),
            Requests::Recorded(source) => source.field_names().to_vec(),
        };
        [Field::built_in(|field| self.field(field).is_some()), own].concat()
    }

    /// The values of a field, if the source has it.
    pub(super) fn field(&self, field: &Field) -> Option<SourceValues> {
        match (field, &self.requests) {
            (Field::Source, _) => Some(Values::of(&[&self.name]).into()),
            (_, Requests::Synthetic(generator)) => generator.field(field),
            (_, Requests::Recorded(recording)) => recording.field(field).map(Into::into),
        }
    }
}

/// Joins the `values` of all sources. They are empty in a source that has none.
pub(super) fn join_sources(
    sources: &[LoadedSource],
    values: impl Fn(&LoadedSource) -> Option<SourceValues>,
) -> FieldValues {
    let part = |source: &LoadedSource| Part {
        values: values(source).unwrap_or_else(SourceValues::empty),
        clients: source.clients.len(),
        entries: source.entries.len(),
    };
    join(&sources.iter().map(part).collect::<Vec<_>>())
}
