//! `decisions.csv`: the verdict on every attempt.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, Write};

use rust_decimal::Decimal;

use super::folder::{StagedFile, Staging};
use super::table::{Cell, CsvWriter, csv_field};
use crate::gateway::Gateway;
use crate::request::{self, FieldValues, Keying, Request};
use crate::scenario::{Policy, Scenario};
use crate::sim::{Decision, FinalVerdict, Log};
use crate::traffic::Traffic;
use crate::units::Nanos;

pub const COLUMNS: [&str; 14] = [
    "policy",
    "request",
    "time_s",
    "key",
    "cost",
    "decision",
    "delay_us",
    "reason",
    "retry_after_s",
    "attempt",
    "layer",
    "client",
    "start_time",
    "path",
];

/// How many keys, clients and paths a file keeps in their written form. Hiding what is secret in
/// them is slow, and the same ones come again and again.
const RECENT_VALUES: usize = 3 << 11;

/// One value of a row. It borrows its text, and its numbers are whole.
enum Field<'a> {
    Empty,
    Name(&'a Name),
    Word(&'static str),
    Text(&'a str),
    /// A text that holds nothing from the input but numbers.
    OwnText(&'a str),
    /// A value that many rows share, by its number.
    Shared(Source, u32),
    Stamp(Stamp),
    /// A number, and how many of its digits come after the decimal point.
    Decimal(u64, u32),
}

/// Whose numbering a shared value has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Client,
    Path,
    /// The keys of the layer with this index.
    Key(usize),
}

/// When a log says that a request began, since the Unix epoch.
#[derive(Clone, Copy)]
struct Stamp {
    time: Nanos,
    is_whole_second: bool,
}

/// Spells stamps in UTC. It keeps the last second's text, which the next stamp mostly shares.
#[derive(Default)]
struct StampWriter {
    second: Option<u64>,
    text: String,
}

impl StampWriter {
    fn text(&mut self, stamp: Stamp) -> &str {
        let second = stamp.time.0 / Nanos::SECOND.0;
        if self.second.replace(second) != Some(second) {
            let time = jiff::Timestamp::from_second(second as i64);
            self.text = time
                .expect("64 bits of nanoseconds are in range")
                .to_string();
        }
        self.text.truncate("2026-03-04T12:00:00".len());
        if !stamp.is_whole_second {
            let millis = stamp.time.0 / 1_000_000 % 1_000;
            self.text.push('.');
            self.text += &itoa::Buffer::new().format(1_000 + millis)[1..];
        }
        self.text.push('Z');
        &self.text
    }
}

/// A name that comes in many rows, and its form in a CSV file.
struct Name {
    text: String,
    field: String,
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        let field = csv_field(&text);
        Self { text, field }
    }
}

/// What the rows need to know about one of a policy's limits.
struct Layer {
    name: Name,
    keying: Keying,
    /// Whether it is one limit of a gateway config, which a request may never meet.
    is_configured: bool,
    /// Whether it is a single rate limiter, whose reasons name nothing.
    is_algorithm: bool,
}

/// Turns the decisions of one policy into rows.
pub struct Rows<'a> {
    policy: Name,
    layers: Vec<Layer>,
    paths: Option<FieldValues>,
    traffic: &'a Traffic,
}

impl<'a> Rows<'a> {
    pub fn new(policy: &'a Policy, traffic: &'a Traffic) -> Self {
        let layers = policy.limits().into_iter().map(|limit| Layer {
            name: limit.name.into(),
            keying: traffic.keying(&limit.stage.key),
            is_configured: Gateway::of(limit.stage).is_some(),
            is_algorithm: limit.stage.algorithm().is_some() && limit.is_alone,
        });
        Self {
            policy: policy.name.clone().into(),
            layers: layers.collect(),
            paths: traffic.field(&request::Field::Path),
            traffic,
        }
    }

    /// The request's key in the layer that decided, or its client if that layer has no key.
    pub fn key(&self, decision: &Decision) -> Cell {
        self.cell(self.key_field(decision), decision.request)
    }

    fn key_field<'d>(&self, decision: &'d Decision) -> Field<'d> {
        let Request { client, entry, .. } = decision.request;
        let is_configured = (decision.layer).is_some_and(|layer| self.layers[layer].is_configured);
        if let Some(key) = decision.key.as_deref().filter(|_| is_configured) {
            return Field::Text(key);
        }
        match decision
            .layer
            .map(|layer| (layer, &self.layers[layer].keying))
        {
            Some((layer, keying @ Keying::By(_))) if !keying.is_client() => {
                Field::Shared(Source::Key(layer), keying.key(client, entry))
            }
            _ => Field::Shared(Source::Client, client),
        }
    }

    /// A shared value of `request`, without anything that results must hide.
    fn shown(&self, source: Source, id: u32, request: Request) -> Cow<'_, str> {
        let trace = || self.traffic.source_of(request.client).trace();
        match (source, &self.paths) {
            (Source::Client, _) => self.traffic.client_name(id),
            (Source::Key(layer), _) => {
                self.layers[layer]
                    .keying
                    .name(request.client, request.entry, self.traffic)
            }
            (Source::Path, None) => "".into(),
            (Source::Path, Some(paths)) => match trace().filter(|trace| !trace.is_anonymous) {
                Some(trace) => (trace.describe(&String::from_utf8_lossy(&paths.raw(id)))).into(),
                None => paths.shown(id),
            },
        }
    }

    fn stamp(&self, request: Request) -> Option<Stamp> {
        self.traffic.origin?;
        let source = self.traffic.source_of(request.client);
        let (trace, row) = (source.trace()?, request.entry - source.entries.start);
        Some(Stamp {
            time: trace.origin? + trace.times[row as usize],
            is_whole_second: trace.whole_seconds,
        })
    }

    #[inline]
    fn fields<'d>(&'d self, decision: &'d Decision) -> [Field<'d>; COLUMNS.len()] {
        let (verdict, delay, retry_after) = match decision.verdict {
            FinalVerdict::Admit(wait) => ("admit", wait, None),
            FinalVerdict::Reject(retry_after) => ("reject", Nanos::ZERO, retry_after),
        };
        let is_immediate = decision.verdict == FinalVerdict::Admit(Nanos::ZERO);
        let layer =
            (decision.layer).filter(|&layer| !(is_immediate && self.layers[layer].is_configured));
        let Request { client, entry, .. } = decision.request;
        let seconds = |time: Nanos| Field::Decimal(time.0, 9);
        [
            Field::Name(&self.policy),
            Field::Decimal(decision.request.number, 0),
            seconds(decision.request.at),
            self.key_field(decision),
            Field::Decimal(decision.cost.into(), 0),
            Field::Word(verdict),
            Field::Decimal(delay.0, 3),
            match decision.layer {
                Some(layer) if self.layers[layer].is_algorithm => Field::OwnText(&decision.reason),
                _ => Field::Text(&decision.reason),
            },
            retry_after.map_or(Field::Empty, seconds),
            Field::Decimal(decision.attempt.into(), 0),
            layer.map_or(Field::Empty, |layer| Field::Name(&self.layers[layer].name)),
            Field::Shared(Source::Client, client),
            (self.stamp(decision.request)).map_or(Field::Empty, Field::Stamp),
            (self.paths.as_ref()).map_or(Field::Empty, |paths| {
                Field::Shared(Source::Path, paths.id(client, entry))
            }),
        ]
    }

    /// A cell for each of [`COLUMNS`].
    pub fn row(&self, decision: &Decision) -> [Cell; COLUMNS.len()] {
        self.fields(decision)
            .map(|field| self.cell(field, decision.request))
    }

    fn cell(&self, field: Field<'_>, request: Request) -> Cell {
        match field {
            Field::Empty => Cell::Empty,
            Field::Name(name) => name.text.as_str().into(),
            Field::Word(word) => word.into(),
            Field::Text(text) | Field::OwnText(text) => text.into(),
            Field::Shared(source, id) => self.shown(source, id, request).as_ref().into(),
            Field::Stamp(stamp) => StampWriter::default().text(stamp).into(),
            Field::Decimal(number, places) => {
                Cell::Exact(Decimal::from_i128_with_scale(number.into(), places))
            }
        }
    }

    fn log<W: Write + Send>(self, csv: &'a mut CsvWriter<W>) -> Log<'a> {
        let mut recent = vec![(None, String::new()); RECENT_VALUES];
        let mut stamps = StampWriter::default();
        Box::new(move |decision| {
            for field in &self.fields(decision) {
                match field {
                    Field::Empty => csv.field(""),
                    Field::Name(name) => csv.field(&name.field),
                    Field::Word(word) => csv.field(word),
                    Field::Text(text) => _ = csv.text(text),
                    Field::OwnText(text) => csv.own_text(text),
                    &Field::Shared(source, id) => {
                        // Each source has its own third of the places.
                        let third = match source {
                            Source::Client => 0,
                            Source::Path => 1,
                            Source::Key(_) => 2,
                        };
                        let (value, written) =
                            &mut recent[(3 * id as usize + third) % RECENT_VALUES];
                        if value.replace((source, id)) == Some((source, id)) {
                            csv.field(written);
                        } else {
                            (csv.text(&self.shown(source, id, decision.request)))
                                .clone_into(written);
                        }
                    }
                    Field::Stamp(stamp) => csv.field(stamps.text(*stamp)),
                    Field::Decimal(number, places) => csv.decimal(*number, *places as usize),
                }
            }
            csv.end_row()
        })
    }
}

/// The files that decisions are written to. Policies run side by side, so all but the first write
/// to scratch files until the run is over.
pub struct DecisionFiles<'s> {
    first: CsvWriter<StagedFile<'s>>,
    others: Vec<CsvWriter<File>>,
}

impl<'s> DecisionFiles<'s> {
    pub fn new(scenario: &Scenario, staging: &'s Staging) -> anyhow::Result<Self> {
        let mut first = CsvWriter::new(staging.create("decisions.csv")?);
        first.write_row(COLUMNS.map(Cell::from))?;
        let others = scenario.plan.policies.iter().skip(1);
        let others = others.map(|_| staging.scratch().map(CsvWriter::new));
        let others = others.collect::<Result<_, _>>()?;
        Ok(Self { first, others })
    }

    pub fn logs<'a>(&'a mut self, scenario: &'a Scenario) -> Vec<Log<'a>> {
        let policies = scenario.plan.policies.iter();
        let mut rows = policies.map(|policy| Rows::new(policy, &scenario.traffic));
        let first = rows.next().map(|rows| rows.log(&mut self.first));
        let others = rows.zip(&mut self.others).map(|(rows, csv)| rows.log(csv));
        first.into_iter().chain(others).collect()
    }

    pub fn join(self) -> anyhow::Result<()> {
        let mut out = self.first.finish()?;
        for writer in self.others {
            let mut file = writer.finish()?;
            file.rewind()?;
            io::copy(&mut io::BufReader::with_capacity(1 << 18, file), &mut out)?;
        }
        Ok(())
    }
}
