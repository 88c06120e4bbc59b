//! Tables of metrics: `summary.csv`, `classes.csv`, and those that people read.

use std::io::{self, Write};

use super::table::{Cell, Table, write_csv};
use crate::metrics::{Metric, PolicyResults, Results};
use crate::scenario::Scenario;

fn header(keys: &[&str], metrics: &[Metric]) -> Vec<String> {
    let keys = keys.iter().map(|&key| key.into());
    keys.chain(metrics.iter().map(Metric::to_string)).collect()
}

/// The name of a policy, and its value of each metric.
pub fn row(policy: &PolicyResults, metrics: &[Metric]) -> Vec<Cell> {
    let values = metrics.iter().map(|metric| metric.of(policy).into());
    let name = std::iter::once(policy.name.as_str().into());
    name.chain(values).collect()
}

/// A row for each policy.
pub fn by_policy<'a>(
    policies: impl IntoIterator<Item = &'a PolicyResults>,
    metrics: &[Metric],
) -> Table {
    let rows = policies.into_iter().map(|policy| row(policy, metrics));
    Table {
        columns: header(&["policy"], metrics),
        rows: rows.collect(),
    }
}

/// The table of `summary.csv`.
pub fn summary(scenario: &Scenario, results: &Results) -> Table {
    by_policy(&results.policies, &scenario.metrics())
}

fn class_rows(results: &Results, metrics: &[Metric]) -> impl Iterator<Item = Vec<Cell>> {
    results.policies.iter().flat_map(move |policy| {
        policy.classes.iter().map(move |class| {
            let names = [&policy.name, &class.name].map(|name| name.as_str().into());
            let values = metrics.iter().map(|metric| metric.of_class(policy, class));
            names.into_iter().chain(values.map(Cell::from)).collect()
        })
    })
}

/// A row for each policy and class.
pub fn by_class(results: &Results, metrics: &[Metric]) -> Table {
    Table {
        columns: header(&["policy", "class"], metrics),
        rows: class_rows(results, metrics).collect(),
    }
}

/// Writes `classes.csv` row by row, because it can have a million rows.
pub fn write_classes(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let metrics = Metric::of_classes(
        results
            .policies
            .iter()
            .any(|policy| policy.settings.is_change),
    );
    let columns = header(&["policy", "class"], &metrics);
    write_csv(columns, class_rows(results, &metrics), out)
}

/// Whether any policy has a value other than zero.
pub fn is_used(metric: &Metric, results: &Results) -> bool {
    let mut values = results
        .policies
        .iter()
        .filter_map(|policy| metric.of(policy));
    values.any(|value| value.number() != 0.0)
}
