//! Holds a scenario to its expectations and its availability target in every run of it.

use itertools::Itertools;

use crate::logs::Spread;
use crate::metrics::{Event, PolicyResults, Results, TargetResult};
use crate::output::phrases::policy_name;
use crate::scenario::Scenario;
use crate::sim::Options;
use crate::sla::Availability;
use crate::units::{counted, percent};

/// Whether the scenario spreads a log's whole-second stamps over their seconds. Real requests may
/// have come closer together, so a check must also pass with the spread `none`.
pub fn has_spread_stamps(scenario: &Scenario) -> bool {
    (scenario.traffic.sources.iter())
        .filter_map(|source| source.recording())
        .any(|recording| recording.trace.whole_seconds && recording.spread != Spread::None)
}

/// Ends a sentence about the results of [`run_at_once`].
pub const AT_ONCE: &str = " when each second's requests come at once (spread `none`)";

pub fn run_at_once(scenario: &Scenario, seed: u64) -> anyhow::Result<Results> {
    scenario.run(Options {
        seed: Some(seed),
        spread: Some(Spread::None),
        ..Options::default()
    })
}

struct Run {
    seed: u64,
    /// What tells the run from the others, such as ` with seed 3`.
    label: String,
    /// For each policy: the result, and the share of good requests.
    targets: Vec<(TargetResult, f64)>,
}

pub struct Checks<'a> {
    scenario: &'a Scenario,
    seeds: u64,
    runs: Vec<Run>,
    /// A sentence for each expectation that a policy has missed in a run.
    pub failures: Vec<String>,
}

impl<'a> Checks<'a> {
    /// Prepares to check a run with each of so many `seeds`.
    pub fn new(scenario: &'a Scenario, seeds: u64) -> Self {
        Self {
            scenario,
            seeds,
            runs: Vec::new(),
            failures: Vec::new(),
        }
    }

    /// Checks the run of one seed. If that run spread whole-second stamps, it also simulates and
    /// checks the spread `none`.
    pub fn check(&mut self, results: &Results) -> anyhow::Result<()> {
        let label = match self.seeds {
            1 => String::new(),
            _ => format!(" with seed {}", results.seed),
        };
        self.record(results, label.clone());
        let plan = &self.scenario.plan;
        let has_checks = !plan.expectations.is_empty() || plan.target.availability.is_some();
        if has_checks && has_spread_stamps(self.scenario) {
            self.record(&run_at_once(self.scenario, results.seed)?, label + AT_ONCE);
        }
        Ok(())
    }

    fn record(&mut self, results: &Results, label: String) {
        for failure in self.scenario.missed_expectations(results) {
            self.failures
                .push(format!("Expectation failed{label}: {failure}"));
        }
        let against_target = |policy: &PolicyResults| {
            let counts = policy.counts();
            let result = policy.target_result().unwrap_or(TargetResult::Unproven);
            (result, counts.good() as f64 / counts[Event::Offered] as f64)
        };
        let targets = results.policies.iter().map(against_target);
        self.runs.push(Run {
            seed: results.seed,
            label,
            targets: targets.collect(),
        });
    }

    /// Says for each policy whether it meets the target in all runs. It is empty after a single
    /// run, whose own finding says so.
    pub fn target_verdicts(&self) -> Vec<String> {
        match self.scenario.plan.target.availability {
            Some(target) if self.runs.len() > 1 => (0..self.scenario.plan.policies.len())
                .map(|policy| self.target_verdict(policy, target))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn target_verdict(&self, policy: usize, target: Availability) -> String {
        let name = policy_name(&self.scenario.plan.policies[policy].name);
        let runs = self.runs.iter().map(|run| (run.targets[policy], run));
        let ((result, good), worst) = (runs.clone())
            .min_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .expect("there are several runs");
        let alike = runs.filter(|((own, _), _)| *own == result);
        let alike = alike.map(|(_, run)| run.seed).dedup().count();
        let seeds = match self.seeds {
            1 => String::new(),
            all => format!(" in {alike} of {}", counted(all, "seed")),
        };
        let verb = match result {
            TargetResult::Missed => "misses",
            TargetResult::Met => "meets",
            TargetResult::Unproven => {
                return format!(
                    "{name} has too few requests, or a growing backlog, to prove the target of {target}{seeds}."
                );
            }
        };
        let verdict = format!("{name} {verb} the target of {target}{seeds}.");
        if good == 1.0 {
            return verdict;
        }
        format!(
            "{verdict} At worst, {} are good{}.",
            percent(good),
            worst.label
        )
    }
}
