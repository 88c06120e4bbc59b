//! `decisions.csv`: the verdict on every attempt.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, Write};

use rust_decimal::Decimal;

use super::folder::Staging;
use super::table::{Cell, CsvWriter};
use crate::request::Keying;
use crate::scenario::{Policy, Scenario};
use crate::sim::{Decision, FinalVerdict, Log};
use crate::traffic::Traffic;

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

/// Turns the decisions of one policy into rows.
pub struct Rows<'a> {
    policy: &'a str,
    layers: Vec<(String, Keying)>,
    traffic: &'a Traffic,
}

impl<'a> Rows<'a> {
    pub fn new(policy: &'a Policy, traffic: &'a Traffic) -> Self {
        let limits = policy.limits().into_iter();
        Self {
            policy: &policy.name,
            layers: limits
                .map(|limit| (limit.name, traffic.keying(&limit.stage.key)))
                .collect(),
            traffic,
        }
    }

    /// What the layer that decided counts the request by, or the client if it counts all together.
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

    /// A cell for each of [`COLUMNS`].
    pub fn row(&self, decision: Decision) -> [Cell; COLUMNS.len()] {
        let (verdict, delay, retry_after) = match decision.verdict {
            FinalVerdict::Admit(wait) => (
                "admit",
                Cell::Exact(Decimal::from_i128_with_scale(wait.0.into(), 3)),
                None,
            ),
            FinalVerdict::Reject(retry_after) => ("reject", Cell::Count(0), retry_after),
        };
        [
            self.policy.into(),
            decision.request.number.into(),
            decision.request.at.into(),
            self.key(&decision).into_owned().into(),
            u64::from(decision.cost).into(),
            verdict.into(),
            delay,
            decision.reason.into(),
            retry_after.into(),
            u64::from(decision.attempt).into(),
            decision
                .layer
                .map(|layer| self.layers[layer].0.as_str())
                .into(),
        ]
    }
}

/// Policies run side by side, so each writes to a file of its own until the run is over.
pub struct DecisionFiles(Vec<CsvWriter<File>>);

impl DecisionFiles {
    pub fn new(scenario: &Scenario, staging: &Staging) -> anyhow::Result<Self> {
        let scratch = |_| Ok(CsvWriter::new(staging.scratch()?));
        scenario
            .plan
            .policies
            .iter()
            .map(scratch)
            .collect::<anyhow::Result<_>>()
            .map(Self)
    }

    pub fn logs<'a>(&'a mut self, scenario: &'a Scenario) -> Vec<Log<'a>> {
        let log = |(policy, file): (&'a Policy, &'a mut CsvWriter<File>)| {
            let rows = Rows::new(policy, &scenario.traffic);
            Box::new(move |decision| file.write_row(rows.row(decision))) as Log<'a>
        };
        scenario
            .plan
            .policies
            .iter()
            .zip(&mut self.0)
            .map(log)
            .collect()
    }

    pub fn join(self, staging: &Staging) -> anyhow::Result<()> {
        let mut out = staging.create("decisions.csv")?;
        writeln!(out, "{}", COLUMNS.join(","))?;
        for writer in self.0 {
            let mut file = writer.finish()?;
            file.rewind()?;
            io::copy(&mut io::BufReader::with_capacity(1 << 18, file), &mut out)?;
        }
        Ok(())
    }
}
