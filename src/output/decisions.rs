//! `decisions.csv`: the verdict on every attempt.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, Write};

use rust_decimal::Decimal;

use super::folder::{StagedFile, Staging};
use super::table::{Cell, CsvWriter, csv_field};
use crate::gateway::Gateway;
use crate::request::Keying;
use crate::scenario::{Policy, Scenario};
use crate::sim::{Decision, FinalVerdict, Log};
use crate::traffic::Traffic;
use crate::units::Nanos;

pub const COLUMNS: [&str; 11] = [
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
];

/// One value of a row. It borrows its text, and its numbers are whole.
enum Field<'a> {
    Empty,
    Name(&'a Name),
    Word(&'static str),
    Text(Cow<'a, str>),
    /// A number, and how many of its digits come after the decimal point.
    Decimal(u64, u32),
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

/// Turns the decisions of one policy into rows.
pub struct Rows<'a> {
    policy: Name,
    layers: Vec<(Name, Keying)>,
    /// Whether each layer is one limit of a gateway config, which a request may never meet.
    is_configured: Vec<bool>,
    traffic: &'a Traffic,
}

impl<'a> Rows<'a> {
    pub fn new(policy: &'a Policy, traffic: &'a Traffic) -> Self {
        let limits = policy.limits().into_iter();
        Self {
            policy: policy.name.clone().into(),
            is_configured: (policy.limits().iter())
                .map(|limit| Gateway::of(limit.stage).is_some())
                .collect(),
            layers: limits
                .map(|limit| (limit.name.into(), traffic.keying(&limit.stage.key)))
                .collect(),
            traffic,
        }
    }

    /// The request's key in the layer that decided, or its client if that layer has no key.
    pub fn key(&self, decision: &Decision) -> Cow<'_, str> {
        let keying = decision
            .layer
            .map_or(&Keying::Global, |layer| &self.layers[layer].1);
        keying.name(
            decision.request.client,
            decision.request.entry,
            self.traffic,
        )
    }

    fn fields<'d>(&'d self, decision: &'d Decision) -> [Field<'d>; COLUMNS.len()] {
        let (verdict, delay, retry_after) = match decision.verdict {
            FinalVerdict::Admit(wait) => ("admit", wait, None),
            FinalVerdict::Reject(retry_after) => ("reject", Nanos::ZERO, retry_after),
        };
        let is_immediate = decision.verdict == FinalVerdict::Admit(Nanos::ZERO);
        let layer = (decision.layer).filter(|&layer| !(is_immediate && self.is_configured[layer]));
        let seconds = |time: Nanos| Field::Decimal(time.0, 9);
        [
            Field::Name(&self.policy),
            Field::Decimal(decision.request.number, 0),
            seconds(decision.request.at),
            Field::Text(self.key(decision)),
            Field::Decimal(decision.cost.into(), 0),
            Field::Word(verdict),
            Field::Decimal(delay.0, 3),
            Field::Text(decision.reason.as_str().into()),
            retry_after.map_or(Field::Empty, seconds),
            Field::Decimal(decision.attempt.into(), 0),
            layer.map_or(Field::Empty, |layer| Field::Name(&self.layers[layer].0)),
        ]
    }

    /// A cell for each of [`COLUMNS`].
    pub fn row(&self, decision: Decision) -> [Cell; COLUMNS.len()] {
        self.fields(&decision).map(|field| match field {
            Field::Empty => Cell::Empty,
            Field::Name(name) => name.text.as_str().into(),
            Field::Word(word) => word.into(),
            Field::Text(text) => text.into_owned().into(),
            Field::Decimal(number, places) => {
                Cell::Exact(Decimal::from_i128_with_scale(number.into(), places))
            }
        })
    }

    fn log<W: Write + Send>(self, csv: &'a mut CsvWriter<W>) -> Log<'a> {
        Box::new(move |decision| {
            for field in &self.fields(&decision) {
                match field {
                    Field::Empty => csv.field(""),
                    Field::Name(name) => csv.field(&name.field),
                    Field::Word(word) => csv.field(word),
                    Field::Text(text) => csv.text(text),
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
