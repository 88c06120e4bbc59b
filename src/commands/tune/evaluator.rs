//! Simulates candidates as the policies of one scenario, and checks them against a goal.

use std::ops::Range;

use anyhow::ensure;
use itertools::Itertools;

use super::Goal;
use super::slot::Slot;
use crate::commands::workflow::has_spread_stamps;
use crate::logs::Spread;
use crate::metrics::{Metric, Value, metric};
use crate::output::summary;
use crate::output::table::Cell;
use crate::request::{RequestTable, Scope};
use crate::scenario::Scenario;
use crate::sim::{Options, Overrun, StageSpec};
use crate::units::Nanos;

/// The candidates for each core that share one pass over the traffic.
const PER_THREAD: usize = 8;
/// Past this many requests a core takes one candidate at a time, which keeps its state in the
/// cache and bounds the backlogs that are held together.
const LONG_RUN: f64 = 1e6;
/// The clients that the candidates of one pass may keep state for, in all.
const CLIENTS_AT_ONCE: usize = 8_000_000;

/// The figures of one simulation of a candidate.
#[derive(Debug, Clone)]
pub struct Measurement {
    /// Its row of `summary.csv`.
    pub summary: Vec<Cell>,
    /// The value of each of [`Goal::metrics`]. All are empty after an overrun.
    pub values: Vec<Cell>,
    /// Whether its backlog grew too large to simulate.
    pub is_overrun: bool,
}

/// How a candidate did against the goal.
#[derive(Debug, Clone)]
pub struct Evaluation {
    pub measured: Measurement,
    /// The figures with each second's requests at once. They are measured only on whole-second
    /// stamps, and only for a candidate that meets the goal otherwise.
    pub spread_none: Option<Measurement>,
    /// How far it misses the requirements, or 0 if it meets them.
    pub shortfall: f64,
}

impl Evaluation {
    pub fn meets(&self) -> bool {
        self.shortfall == 0.0
    }
}

#[derive(Clone)]
pub struct Evaluator<'a> {
    pub scenario: Scenario,
    pub goal: &'a Goal,
    slot: &'a dyn Slot,
    /// The requests that are measured, unless all are.
    pub scope: Option<Scope>,
    /// The columns of [`Measurement::summary`].
    pub columns: Vec<String>,
}

impl<'a> Evaluator<'a> {
    /// Only the requests within `scope` count towards the goal.
    pub fn new(
        scenario: Scenario,
        slot: &'a dyn Slot,
        goal: &'a Goal,
        scope: Scope,
    ) -> anyhow::Result<Self> {
        let lacks_agents = scenario.traffic.traces().any(|trace| trace.bots.is_none());
        for class in goal.metrics().filter_map(|metric| metric.class.as_deref()) {
            let exists = (scenario.traffic.table.class_names.iter()).any(|own| own == class);
            ensure!(
                exists
                    || !lacks_agents
                    || ![RequestTable::PEOPLE, RequestTable::BOTS].contains(&class),
                "there is no class `{class}`, because the log has no user agents to tell people \
                 from bots by. Leave out `{class}.` to mean all requests"
            );
        }
        for metric in goal.metrics() {
            metric.check(&scenario.settings, &scenario.traffic.table)?;
        }
        Ok(Self {
            columns: summary::by_policy([], &scenario.metrics()).columns,
            scenario,
            goal,
            slot,
            scope: Some(scope).filter(|scope| !scope.is_everything()),
        })
    }

    /// An evaluator for the requests of `span`, of whose figures only the goal's are read.
    pub fn within(&self, span: Range<Nanos>) -> Self {
        let mut part = self.clone();
        part.scenario.settings.measured = span;
        if !(self.goal.metrics()).any(|metric| metric.span.is_some()) {
            part.scenario.settings.peak_spans.clear();
        }
        part
    }

    /// The cell of `evaluation` in this column of the summary.
    pub fn cell<'e>(&self, evaluation: &'e Evaluation, column: &str) -> &'e Cell {
        let index = self.columns.iter().position(|own| own == column);
        index.map_or(&Cell::Empty, |index| &evaluation.measured.summary[index])
    }

    /// About how many requests arrive before `end`.
    pub fn requests(&self, end: Nanos) -> f64 {
        let sources = self.scenario.traffic.sources.iter();
        sources.map(|source| source.expected(end)).sum()
    }

    /// How many candidates to simulate at once: enough for every core, and few enough for memory.
    pub fn chunk_len(&self) -> usize {
        let threads = rayon::current_num_threads();
        let is_long = self.requests(self.scenario.settings.duration()) > LONG_RUN;
        let most = threads * if is_long { 1 } else { PER_THREAD };
        (CLIENTS_AT_ONCE / self.scenario.traffic.clients().max(1) as usize).clamp(threads, most)
    }

    /// Whether candidates must also qualify with the spread `none`.
    pub fn checks_spread_none(&self) -> bool {
        has_spread_stamps(&self.scenario)
    }

    /// The scenario with a policy for each limiter, measured on all requests.
    pub fn scenario_with(&self, limiters: &[StageSpec]) -> anyhow::Result<Scenario> {
        let mut plan = self.scenario.plan.clone();
        let policies = limiters.iter().map(|limiter| self.slot.policy(limiter));
        plan.policies = policies.try_collect()?;
        let mut scenario = plan.over(self.scenario.traffic.clone())?;
        scenario.settings.clone_from(&self.scenario.settings);
        Ok(scenario)
    }

    /// The same scenario, measured only on the requests in scope.
    pub fn in_scope(&self, scenario: &Scenario) -> Scenario {
        let mut scoped = scenario.clone();
        for (policy, scope) in scenario.plan.policies.iter().cartesian_product(&self.scope) {
            (scoped.settings.scopes).insert(policy.name.clone(), vec![scope.clone()]);
        }
        scoped
    }

    /// Simulates the limiters side by side. An overrun of one does not stop the others.
    pub fn measure(
        &self,
        limiters: &[StageSpec],
        spread: Option<Spread>,
    ) -> anyhow::Result<Vec<Measurement>> {
        if limiters.is_empty() {
            return Ok(Vec::new());
        }
        match self.measure_together(&self.scenario_with(limiters)?, spread) {
            Err(error) if error.is::<Overrun>() && limiters.len() > 1 => {
                let alone = limiters.chunks(1).map(|one| self.measure(one, spread));
                alone.flatten_ok().collect()
            }
            Err(error) if error.is::<Overrun>() => Ok(vec![Measurement {
                summary: vec![Cell::Empty; self.columns.len()],
                values: self.goal.metrics().map(|_| Cell::Empty).collect(),
                is_overrun: true,
            }]),
            result => result,
        }
    }

    fn measure_together(
        &self,
        scenario: &Scenario,
        spread: Option<Spread>,
    ) -> anyhow::Result<Vec<Measurement>> {
        let run = |scenario: &Scenario| {
            let options = Options {
                spread,
                ..Options::default()
            };
            anyhow::Ok(scenario.run(options)?.policies)
        };
        let scoped = run(&self.in_scope(scenario))?;
        // A goal may name a class that the limiter protects and never applies to. That class is
        // measured on all of its requests.
        let is_out_of_scope = |metric: &Metric| {
            let offered = |class: &String| metric::OFFERED.for_class(class).of(&scoped[0]);
            self.scope.is_some() && metric.class.as_ref().and_then(offered) == Some(Value::Count(0))
        };
        let needs_whole = self.goal.metrics().any(is_out_of_scope);
        let whole = needs_whole.then(|| run(scenario)).transpose()?;
        let source = |metric| {
            whole
                .as_ref()
                .filter(|_| is_out_of_scope(metric))
                .unwrap_or(&scoped)
        };
        let columns = scenario.metrics();
        let measurement = |policy: usize| Measurement {
            summary: summary::row(&scoped[policy], &columns),
            values: (self.goal.metrics())
                .map(|metric| metric.of(&source(metric)[policy]).into())
                .collect(),
            is_overrun: false,
        };
        Ok((0..scoped.len()).map(measurement).collect())
    }

    pub fn evaluate(&self, limiters: Vec<StageSpec>) -> anyhow::Result<Vec<Evaluation>> {
        let evaluation = |measured: Measurement| Evaluation {
            shortfall: self.goal.shortfall(&measured.values),
            measured,
            spread_none: None,
        };
        let measured = self.measure(&limiters, None)?;
        let mut evaluations = measured.into_iter().map(evaluation).collect_vec();
        if self.checks_spread_none() {
            let pairs = evaluations.iter_mut().zip(limiters);
            let (passed, limiters): (Vec<_>, Vec<_>) = pairs.filter(|(it, _)| it.meets()).unzip();
            let goal_only = self.within(self.scenario.settings.measured.clone());
            let measured = goal_only.measure(&limiters, Some(Spread::None))?;
            for (evaluation, measured) in passed.into_iter().zip(measured) {
                evaluation.shortfall = self.goal.shortfall(&measured.values);
                evaluation.spread_none = Some(measured);
            }
        }
        Ok(evaluations)
    }
}
