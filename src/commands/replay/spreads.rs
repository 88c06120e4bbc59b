//! How much the answer depends on where in its second each request fell.

use std::panic::resume_unwind;

use itertools::Itertools;

use crate::logs::Spread;
use crate::metrics::Results;
use crate::metrics::metric::*;
use crate::output::report::Section;
use crate::output::summary;
use crate::output::table::{Cell, Table};
use crate::scenario::Scenario;
use crate::sim::Options;

/// How many policies get a sentence on their spread.
const MAX_DESCRIBED: usize = 3;

pub fn has_whole_seconds(scenario: &Scenario) -> bool {
    scenario.traffic.traces().any(|trace| trace.whole_seconds)
}

/// Calls `run`, which simulates the `headline` spread. On whole-second stamps it simulates the
/// other spreads meanwhile, and also returns `spread.csv`.
pub fn run_with_other_spreads(
    scenario: &Scenario,
    headline: Spread,
    run: impl FnOnce() -> anyhow::Result<Results>,
) -> anyhow::Result<(Results, Option<Table>)> {
    if !has_whole_seconds(scenario) {
        return Ok((run()?, None));
    }
    let mut without_peaks = scenario.clone();
    without_peaks.settings.peak_spans.clear();
    let run_other = |spread: Spread| {
        let options = Options {
            spread: Some(spread),
            skips_own_limits: true,
            ..Options::default()
        };
        anyhow::Ok((spread, without_peaks.run(options)?))
    };
    let (results, others): (_, Vec<_>) = std::thread::scope(|scope| {
        let others = Spread::ALL.into_iter().filter(|&spread| spread != headline);
        let threads = others
            .map(|spread| scope.spawn(move || run_other(spread)))
            .collect_vec();
        let results = run()?;
        let others = (threads.into_iter())
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        anyhow::Ok((results, others.try_collect()?))
    })?;

    let metrics = [
        OFFERED,
        ADMITTED,
        DELAYED,
        REJECTED,
        ACCEPTANCE_RATE,
        IMMEDIATE_RATE,
        CLIENTS_HIT,
        CLIENTS_HIT_RATE,
        MAX_MS,
    ];
    let mut table = summary::by_policy([], &metrics);
    table.columns.insert(1, "spread".into());
    for policy in 0..results.policies.len() {
        let others = others.iter().map(|(spread, results)| (*spread, results));
        for (spread, results) in [(headline, &results)].into_iter().chain(others) {
            let mut row = summary::row(&results.policies[policy], &metrics);
            row.insert(1, spread.name().into());
            table.push(row);
        }
    }
    Ok((results, Some(table)))
}

/// Says for the first few policies how far the harm in `spread.csv` depends on the spread.
pub fn uncertainty(table: &Table) -> Vec<String> {
    let table = table.select(&["policy", "spread", "rejected", "delayed"]);
    let sentence = |rows: &[Vec<Cell>]| {
        let row = |spread: Spread| rows.iter().find(|row| row[1].plain() == spread.name());
        let (random, at_once) = (row(Spread::Random)?, row(Spread::None)?);
        let (column, verb) = [(2, "reject"), (3, "delay")]
            .into_iter()
            .find(|&(column, _)| random[column] != at_once[column])?;
        let (mut least, mut most) = (&random[column], &at_once[column]);
        if least.number() > most.number() {
            (least, most) = (most, least);
        }
        let [name, from, to] = [&random[0], least, most].map(Cell::readable);
        Some(format!(
            "Stamps are whole seconds, so {name} may really {verb} anything from {from} to {to}."
        ))
    };
    let policies = table.rows.chunks(Spread::ALL.len());
    policies.filter_map(sentence).take(MAX_DESCRIBED).collect()
}

/// The main columns of `spread.csv`, and how to read them.
pub fn section(table: &Table, headline: Spread) -> Section {
    Section {
        title: "Whole-second stamps".into(),
        lines: vec![
            "The stamps are whole seconds, which hides how close together requests came.".into(),
            format!(
                "The figures above use the spread `{}`. The truth is usually above `random`, towards `none` (all at once).",
                headline.name()
            ),
        ],
        table: Some(table.select(&["policy", "spread", "delayed", "rejected", "clients_hit"])),
        ..Section::default()
    }
}
