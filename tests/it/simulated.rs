//! Scenarios run through the library, for tests that need no files.

use std::path::Path;

use limsim::metrics::{Metric, Results, Value};
use limsim::scenario::{Plan, Scenario};
use limsim::sim::{Decision, Log, Options};

/// Reads TOML in which `;` also ends a line.
#[track_caller]
pub fn scenario(text: &str) -> Scenario {
    let plan = Plan::parse(Path::new("test.toml"), text.replace(';', "\n"));
    let loaded = plan.map_err(anyhow::Error::from).and_then(Plan::load);
    loaded.unwrap_or_else(|error| panic!("{error:#}\n{text}"))
}

pub struct Run {
    pub scenario: Scenario,
    pub results: Results,
}

impl Run {
    #[track_caller]
    pub fn new(text: &str) -> Self {
        let scenario = scenario(text);
        let results = scenario.run(Options::default()).unwrap();
        Self { scenario, results }
    }

    /// A figure of the policy with this index, unless it is empty.
    #[track_caller]
    pub fn value(&self, policy: usize, metric: &str) -> Option<f64> {
        let metric: Metric = metric.parse().unwrap();
        let (settings, table) = (&self.scenario.settings, &self.scenario.traffic.table);
        metric.check(settings, table).unwrap();
        metric.of(&self.results.policies[policy]).map(Value::number)
    }

    /// Figures of the first policy.
    #[track_caller]
    pub fn figures<const N: usize>(&self, metrics: [&str; N]) -> [f64; N] {
        metrics.map(|metric| {
            self.value(0, metric)
                .unwrap_or_else(|| panic!("{metric} is empty"))
        })
    }

    pub fn finding(&self) -> Vec<String> {
        limsim::output::finding::finding(&self.scenario, &self.results)
    }
}

/// The decisions of a scenario's first policy.
pub fn decisions(scenario: &Scenario) -> Vec<Decision> {
    let mut decisions = Vec::new();
    let log: Log<'_> = Box::new(|decision| {
        decisions.push(decision.clone());
        Ok(())
    });
    scenario
        .run(Options {
            logs: vec![log],
            ..Options::default()
        })
        .unwrap();
    decisions
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual / expected - 1.0).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}
