//! A source whose requests come from a trace.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::Load;
use super::classify::classify;
use super::source::Source;
use super::stream::{Arrivals, Stream};
use crate::config::SpecError;
use crate::logs::{Spread, Trace, TraceConfig};
use crate::request::{ClientId, EntryId, Field, RequestTable, Values};
use crate::units::Nanos;

/// A trace that has been read.
#[derive(Debug)]
pub struct Recording {
    pub trace: Trace,
    pub spread: Spread,
    /// How long after time 0 the trace's own time starts.
    pub(super) shift: Nanos,
    /// The class of each row.
    pub(super) classes: Values,
    /// Whether the user gave `classes` or `class_by`.
    pub has_class_settings: bool,
}

impl Recording {
    /// Reads the trace with the `fields` that the run uses. A trace that the user named is one
    /// class, and otherwise its user agents divide it into people and bots.
    pub(super) fn read(
        source: &Source,
        name: &str,
        config: &TraceConfig,
        base: &Path,
        fields: &[Field],
    ) -> anyhow::Result<Self> {
        let fields = fields
            .iter()
            .cloned()
            .chain(source.class_tests().flat_map(|test| test.fields()))
            .chain(config.class_by.clone())
            .unique()
            .collect_vec();
        let trace = Trace::read(config, base, &fields)?;
        let classes = match &trace.bots {
            Some(bots) if source.name.is_none() => Values {
                ids: Arc::new(bots.map(u32::from)),
                ..Values::of(&[RequestTable::PEOPLE, RequestTable::BOTS])
            },
            _ => Values::of(&[name]),
        };
        let mut recording = Self {
            trace,
            spread: config.spread,
            shift: Nanos::ZERO,
            classes,
            has_class_settings: false,
        };
        if !config.classes.is_empty() || config.class_by.is_some() {
            let field = |field: &Field| {
                recording.field(field).ok_or_else(|| {
                    let built_in = Field::built_in(|field| recording.field(field).is_some());
                    let known = built_in
                        .iter()
                        .chain(recording.field_names())
                        .unique()
                        .collect_vec();
                    SpecError::unknown("field", &field.to_string(), &known)
                })
            };
            let rows = recording.trace.times.len();
            let classes = classify(config, &recording.classes, rows, field);
            recording.classes = classes.map_err(|error| source.locate(error))?;
            recording.has_class_settings = true;
        }
        Ok(recording)
    }

    /// The values of a field. `class` is the log's own column of that name, unless there is none or
    /// the user has set classes.
    pub(super) fn field(&self, field: &Field) -> Option<Values> {
        match (field, self.trace.field(field)) {
            (Field::Class, column) if column.is_none() || self.has_class_settings => {
                Some(self.classes.clone())
            }
            (_, column) => column,
        }
    }

    /// The names of the trace's own columns.
    pub(super) fn field_names(&self) -> &[String] {
        &self.trace.field_names
    }

    /// The client of each row, numbered within the trace.
    pub(super) fn clients(&self) -> Values {
        self.trace.clients()
    }

    /// The instant just after the trace's last arrival.
    pub(super) fn end(&self) -> Nanos {
        let last = self.trace.times.last();
        self.shift + last.map_or(Nanos::ZERO, |&last| last + Nanos(1))
    }

    pub(super) fn rows_before(&self, end: Nanos) -> usize {
        (self.trace.times).partition_point(|&time| time + self.shift < end)
    }

    pub(super) fn stream(
        &self,
        (first_client, first_entry): (ClientId, EntryId),
        duration: Nanos,
        seed: u64,
        spread: Option<Spread>,
        load: Load,
    ) -> Box<dyn Stream + '_> {
        let (clients, shift) = (self.clients().ids, self.shift);
        let arrivals = self.trace.arrivals(spread.unwrap_or(self.spread), seed);
        let arrivals = arrivals.map(move |(time, row)| {
            let client = first_client + clients.get(row as usize);
            (time + shift, client, first_entry + row)
        });
        let is_in_run = move |arrival: &(Nanos, _, _)| arrival.0 < duration;
        if load == Load::ONE {
            Box::new(Arrivals(arrivals.take_while(is_in_run)))
        } else {
            Box::new(Arrivals(load.repeat(arrivals, seed).take_while(is_in_run)))
        }
    }
}
