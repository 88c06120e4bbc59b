//! The same scenario under several seeds.

use itertools::Itertools;
use rust_decimal::Decimal;

use super::phrases::policy_name;
use super::table::{Cell, Table};
use crate::metrics::{Recovery, Results};

/// The most policies whose collapses get a sentence.
const MAX_COLLAPSES: usize = 5;

/// The seeds in which each policy collapsed: its backlog ran away, or it did not recover from a fault.
#[derive(Default)]
pub struct Collapses {
    seeds: usize,
    /// The name of a policy and a seed, for each collapse.
    found: Vec<(String, u64)>,
}

impl Collapses {
    /// Adds the run of one seed.
    pub fn add(&mut self, results: &Results) {
        self.seeds += 1;
        let collapsed = results.policies.iter().filter(|policy| {
            policy.backlog().is_runaway || policy.recovery() == Some(Recovery::NotByTheEnd)
        });
        (self.found).extend(collapsed.map(|policy| (policy.name.clone(), results.seed)));
    }

    /// A sentence for each policy that collapsed. Those that collapsed least often come first,
    /// because a single run is most likely to hide them.
    pub fn sentences(&self) -> Vec<String> {
        let by_policy = self.found.iter().cloned().into_group_map().into_iter();
        let sentence = |(name, seeds): (String, Vec<u64>)| {
            let (name, count, all) = (policy_name(&name), seeds.len(), self.seeds);
            if count == all {
                return format!("{name} collapses in every seed.");
            }
            format!(
                "{name} collapses in {count} of {all} seeds. To see it, run with --seed {}.",
                seeds[0]
            )
        };
        by_policy
            .sorted_by_key(|(name, seeds)| (seeds.len(), name.clone()))
            .take(MAX_COLLAPSES)
            .map(sentence)
            .collect()
    }
}

/// The summary of each seed, one after the other.
pub fn by_seed(summaries: &[(u64, Table)]) -> Table {
    let mut table = Table::new(&summaries[0].1.columns);
    table.columns.insert(1, "seed".into());
    for (seed, summary) in summaries {
        for mut row in summary.rows.iter().cloned() {
            row.insert(1, Cell::Text(seed.to_string()));
            table.push(row);
        }
    }
    table
}

/// The minimum, median and maximum of each metric, over the seeds in which it has a value.
pub fn ranges(summaries: &[(u64, Table)]) -> Table {
    let mut table = Table::new(["policy", "metric", "min", "median", "max", "seeds"]);
    let first = &summaries[0].1;
    for (policy, row) in first.rows.iter().enumerate() {
        for (column, metric) in first.columns.iter().enumerate().skip(1) {
            let cells = summaries.iter().map(|(_, own)| &own.rows[policy][column]);
            let values = cells.filter_map(|cell| Some((cell.number()?, cell)));
            let values = values.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
            let [min, max] =
                [values.first(), values.last()].map(|end| end.map(|end| end.1.clone()));
            table.push([
                row[0].clone(),
                metric.as_str().into(),
                min.into(),
                median(&values).into(),
                max.into(),
                Cell::Count(values.len() as u64),
            ]);
        }
    }
    table
}

fn median(sorted: &[(f64, &Cell)]) -> Option<Cell> {
    let (high, low) = (
        sorted.get(sorted.len() / 2)?,
        sorted[(sorted.len() - 1) / 2],
    );
    Some(match low.1 {
        _ if low.0 == high.0 => low.1.clone(),
        Cell::Share(_) => Cell::Share(low.0.midpoint(high.0)),
        Cell::Count(_) => Cell::Exact(Decimal::from((low.0 + high.0) as u64) / Decimal::TWO),
        _ => Cell::Real(low.0.midpoint(high.0)),
    })
}

/// A row for each policy, with the range of each column of `wanted` that the summaries have.
pub fn overview(summaries: &[(u64, Table)], wanted: &[String]) -> Table {
    let wanted = wanted.iter().map(String::as_str).collect_vec();
    let tables = summaries
        .iter()
        .map(|(_, summary)| summary.select(&wanted))
        .collect_vec();
    let mut overview = tables[0].clone();
    for (policy, row) in overview.rows.iter_mut().enumerate() {
        for (column, cell) in row.iter_mut().enumerate().skip(1) {
            let cells = tables.iter().map(|table| &table.rows[policy][column]);
            let range = cells.minmax_by_key(|cell| cell.number()).into_option();
            let ends = range.into_iter().flat_map(<[_; 2]>::from);
            *cell = ends.map(Cell::readable).dedup().join(" to ").into();
        }
    }
    overview
}
