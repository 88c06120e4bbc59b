//! The same scenario under several seeds.

use itertools::Itertools;

use super::table::{Cell, Table};

/// The summary of each seed, one after the other.
pub fn by_seed(summaries: &[(u64, Table)]) -> Table {
    let mut table = Table::default();
    for (seed, summary) in summaries {
        table.columns.clone_from(&summary.columns);
        table.columns.insert(1, "seed".into());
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
    let Some((_, first)) = summaries.first() else {
        return table;
    };
    for (policy, row) in first.rows.iter().enumerate() {
        for (column, metric) in first.columns.iter().enumerate().skip(1) {
            let cells = summaries
                .iter()
                .map(|(_, summary)| &summary.rows[policy][column]);
            let values = cells.filter_map(|cell| Some((cell.number()?, cell)));
            let values: Vec<_> = values.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect();
            let at = |index: Option<usize>| {
                index
                    .and_then(|index| values.get(index))
                    .map_or(Cell::Empty, |value| value.1.clone())
            };
            let last = values.len().checked_sub(1);
            let median = match last.map(|last| (values[last / 2], values[last.div_ceil(2)])) {
                Some((low, high)) if low.0 != high.0 => match low.1 {
                    Cell::Share(_) => Cell::Share(low.0.midpoint(high.0)),
                    Cell::Count(_) => Cell::Exact(
                        rust_decimal::Decimal::from((low.0 + high.0) as u64)
                            / rust_decimal::Decimal::TWO,
                    ),
                    _ => Cell::Real(low.0.midpoint(high.0)),
                },
                _ => at(last.map(|last| last / 2)),
            };
            table.push([
                row[0].clone(),
                metric.as_str().into(),
                at(Some(0)),
                median,
                at(last),
                Cell::Count(values.len() as u64),
            ]);
        }
    }
    table
}
