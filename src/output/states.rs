//! `states.csv`: each adaptive limit and each breaker over time.

use std::io::{self, Write};

use super::table::{Cell, write_csv};
use crate::metrics::{PolicyResults, Results, StateSeries};
use crate::scenario::{Policy, Scenario};

/// The name and the states of each of a policy's layers that has any.
pub fn named<'a>(policy: &Policy, results: &'a PolicyResults) -> Vec<(String, &'a StateSeries)> {
    let layers = policy.limit_names().zip(&results.layers);
    layers
        .filter_map(|(name, layer)| Some((name, layer.states.as_ref()?)))
        .collect()
}

pub fn exist(results: &Results) -> bool {
    let mut layers = results.policies.iter().flat_map(|policy| &policy.layers);
    layers.any(|layer| layer.states.is_some())
}

/// Writes `states.csv`. Its times are those of `timeline.csv`, up to the run's duration.
pub fn write(scenario: &Scenario, results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let step = results.step();
    let layers =
        (scenario.plan.policies.iter().zip(&results.policies)).flat_map(|(policy, measured)| {
            named(policy, measured)
                .into_iter()
                .map(move |layer| (&policy.name, layer))
        });
    let rows = layers.flat_map(|(policy, (layer, states))| {
        (0..).map_while(move |index| {
            let start = step.saturating_mul(index);
            let row = states.row(start, step)?;
            let share = |share| states.is_breaker().then_some(Cell::Real(share)).into();
            Some([
                policy.as_str().into(),
                layer.as_str().into(),
                Cell::from(start),
                row.at_end.limit().map(Cell::Real).into(),
                row.at_end.breaker().into(),
                share(row.open),
                share(row.half_open),
            ])
        })
    });
    let columns = [
        "policy",
        "layer",
        "time_s",
        "limit",
        "state",
        "open_share",
        "half_open_share",
    ];
    write_csv(columns, rows, out)
}
