//! How much the answer depends on where in its second each request fell.

use std::panic::resume_unwind;

use rayon::prelude::*;

use crate::gateway::Gateway;
use crate::logs::Spread;
use crate::metrics::Results;
use crate::metrics::metric::*;
use crate::output::section::Section;
use crate::output::summary;
use crate::output::table::{Cell, Table};
use crate::request::Batch;
use crate::scenario::{Policy, Scenario};
use crate::sim::Options;

/// How many policies get a sentence on their spread.
const MAX_DESCRIBED: usize = 3;
/// Arrivals are filtered this many at a time, so that they stay in the processor's cache.
const BATCH: usize = 8_192;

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
    let others = Spread::ALL.into_iter().filter(|&spread| spread != headline);
    let (results, others) = std::thread::scope(|scope| {
        let others = scope.spawn(|| run_spreads(scenario, others.collect()));
        (
            run(),
            others.join().unwrap_or_else(|panic| resume_unwind(panic)),
        )
    });
    let (results, mut others) = (results?, others?);
    for (_, other) in &mut others {
        for (own, whole) in other.policies.iter_mut().zip(&results.policies) {
            own.total.add_skipped(&whole.total);
        }
    }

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

/// Simulates each spread, without the requests that are known to pass at once.
fn run_spreads(
    scenario: &Scenario,
    spreads: Vec<Spread>,
) -> anyhow::Result<Vec<(Spread, Results)>> {
    let mut without_peaks = scenario.clone();
    without_peaks.settings.peak_spans.clear();
    let needed = needed_entries(scenario);
    let run = |spread: Spread| {
        let arrivals = (needed.as_ref()).map(|needed| arrivals_of(scenario, spread, needed));
        let options = Options {
            spread: Some(spread),
            arrivals: arrivals.as_ref(),
            skips_own_limits: true,
            ..Options::default()
        };
        Ok((spread, without_peaks.run(options)?))
    };
    let runs: Vec<_> = spreads.into_par_iter().map(run).collect();
    runs.into_iter().collect()
}

/// The entries that any policy needs, if each is only a config and they leave out enough to gain.
fn needed_entries(scenario: &Scenario) -> Option<Vec<bool>> {
    let of_policy = |policy: &Policy| {
        let gateway = Gateway::of(policy.only_stage()?).filter(|_| policy.services.is_empty())?;
        Gateway::needed_entries(&[gateway], &scenario.traffic)
    };
    let each: Option<Vec<_>> = scenario.plan.policies.iter().map(of_policy).collect();
    let either = |a: Vec<bool>, b: Vec<bool>| a.iter().zip(b).map(|(a, b)| a | b).collect();
    let needed = each?.into_iter().reduce(either)?;
    (needed.iter().filter(|&&is_needed| is_needed).count() * 3 < needed.len() * 2).then_some(needed)
}

fn arrivals_of(scenario: &Scenario, spread: Spread, needed: &[bool]) -> Batch {
    let (duration, seed) = (scenario.settings.duration(), scenario.plan.seed);
    let mut stream = scenario.traffic.stream(duration, seed, Some(spread));
    let count = needed.iter().filter(|&&is_needed| is_needed).count();
    let (mut kept, mut batch) = (Batch::default(), Batch::default());
    let (times, clients, entries) = (
        &mut kept.times,
        kept.clients.refill(),
        kept.entries.refill(),
    );
    while times.len() < count {
        stream.refill(&mut batch, BATCH);
        for request in batch
            .iter()
            .filter(|request| needed[request.entry as usize])
        {
            times.push(request.at);
            clients.push(request.client);
            entries.push(request.entry);
        }
        if batch.is_empty() {
            break;
        }
    }
    kept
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
    let lines = vec![
        "The stamps are whole seconds, which hides how close together requests came.".into(),
        format!(
            "The figures above use the spread `{}`. The truth is usually above `random`, towards `none` (all at once).",
            headline.name()
        ),
    ];
    let shown = table.select(&["policy", "spread", "delayed", "rejected", "clients_hit"]);
    Section::new("Whole-second stamps", lines, Some(shown))
}
