//! Simulates candidates as the policies of one scenario, and checks them against a goal.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;

use super::Goal;
use super::grid::{Candidate, Grid};
use super::shortcut;
use super::slot::Slot;
use super::subset::{Subset, WholeLog};
use crate::commands::workflow::has_spread_stamps;
use crate::gateway::Gateway;
use crate::logs::Spread;
use crate::metrics::{Event, Metric, PolicyResults, Value, metric};
use crate::output::table::Cell;
use crate::request::Scope;
use crate::scenario::Scenario;
use crate::sim::{Options, Overrun, StageSpec};
use crate::units::Nanos;

/// The candidates for each core that share one pass over the traffic.
const PER_THREAD: usize = 8;
/// In a run with more requests than this, a core takes one candidate at a time. That keeps the
/// candidate's state in the cache, and bounds the backlogs that are in memory together.
const LONG_RUN: f64 = 1e6;
/// The clients that the candidates of one pass may keep state for, in all.
const CLIENTS_AT_ONCE: usize = 8_000_000;

/// The figures of one simulation of a candidate.
#[derive(Debug, Clone)]
pub struct Measurement {
    /// The value of each column of the summary.
    pub summary: Vec<Cell>,
    /// The value of each of [`Goal::metrics`].
    pub values: Vec<Cell>,
    /// The rejected attempts. `None` if the backlog grew too large to simulate, which leaves every
    /// value empty.
    pub rejected: Option<u64>,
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
    pub grid: &'a Grid,
    pub goal: &'a Goal,
    pub slot: &'a dyn Slot,
    /// The requests that are measured. `None` stands for all of them.
    pub scope: Option<Scope>,
    /// Whether only the goal's metrics are read, so that the summary need not be right.
    pub is_goal_only: bool,
}

impl Evaluator<'_> {
    /// An evaluator that measures only the requests in `span`, and only the goal's metrics.
    pub fn within(&self, span: Range<Nanos>) -> Self {
        let mut part = self.clone();
        part.scenario.settings.measured = span;
        part.is_goal_only = true;
        if self.goal.metrics().all(|metric| metric.span.is_none()) {
            part.scenario.settings.peak_spans.clear();
        }
        part
    }

    /// Whether candidates must also qualify with the spread `none`.
    pub fn checks_spread_none(&self) -> bool {
        has_spread_stamps(&self.scenario)
    }

    /// The scenario with a policy for each limiter, which measures the requests in `scope`.
    pub fn scenario_with(
        &self,
        limiters: &[StageSpec],
        scope: Option<&Scope>,
    ) -> anyhow::Result<Scenario> {
        let mut scenario = self.scenario.clone();
        let policies = limiters.iter().map(|limiter| self.slot.policy(limiter));
        scenario.plan.policies = policies.try_collect()?;
        scenario = scenario.plan.over(scenario.traffic)?;
        scenario.settings.clone_from(&self.scenario.settings);
        for (policy, scope) in scenario.plan.policies.iter().cartesian_product(scope) {
            (scenario.settings.scopes).insert(policy.name.clone(), vec![scope.clone()]);
        }
        Ok(scenario)
    }

    /// Evaluates each candidate. `progress` is told the share that is done.
    pub fn evaluate(
        &self,
        candidates: &[Candidate],
        progress: &(dyn Fn(f64) + Sync),
    ) -> anyhow::Result<Vec<Evaluation>> {
        let passes = if self.checks_spread_none() { 2.0 } else { 1.0 };
        let measured = self.measure(candidates, None, &|done| progress(done / passes))?;
        let is_rechecked =
            |it: &Measurement| self.checks_spread_none() && self.goal.shortfall(&it.values) == 0.0;
        let passed = measured.iter().positions(is_rechecked);
        let passed = passed.map(|index| candidates[index].clone()).collect_vec();
        let requirements = Goal {
            objective: None,
            ..self.goal.clone()
        };
        let goal_only = Evaluator {
            goal: &requirements,
            ..self.within(self.scenario.settings.measured.clone())
        };
        let again = goal_only.measure(&passed, Some(Spread::None), &|done| {
            progress(done.midpoint(1.0))
        })?;
        let mut again = again.into_iter();
        let evaluation = |measured: Measurement| {
            let spread_none = is_rechecked(&measured).then(|| again.next()).flatten();
            let shortfall = self
                .goal
                .shortfall(&spread_none.as_ref().unwrap_or(&measured).values);
            Evaluation {
                measured,
                spread_none,
                shortfall,
            }
        };
        Ok(measured.into_iter().map(evaluation).collect())
    }

    /// Simulates as many candidates at once as keep every core busy and fit in memory.
    pub fn measure(
        &self,
        candidates: &[Candidate],
        spread: Option<Spread>,
        progress: &(dyn Fn(f64) + Sync),
    ) -> anyhow::Result<Vec<Measurement>> {
        let (traffic, threads) = (&self.scenario.traffic, rayon::current_num_threads());
        let is_long = traffic.expected(self.scenario.settings.duration()) > LONG_RUN;
        let most = threads * if is_long { 1 } else { PER_THREAD };
        let at_once = (CLIENTS_AT_ONCE / traffic.clients().max(1) as usize).clamp(threads, most);
        let finished = AtomicUsize::new(0);
        let done = |more| {
            let all = finished.fetch_add(more, Ordering::Relaxed) + more;
            progress(all as f64 / candidates.len() as f64);
        };
        let mut measured = shortcut::measure(self, candidates, spread, &done)?;
        let rest = candidates.iter().filter(|own| !measured.contains_key(*own));
        let rest = rest.cloned().collect_vec();
        let needed = self.needed_by_config(&rest, spread)?;
        let subset = (needed.as_ref()).map(|(whole, rows)| whole.subset(rows.clone()));
        for chunk in rest.chunks(at_once) {
            let limiters = chunk.iter().map(|own| self.grid.limiter(own)).collect_vec();
            measured.extend(chunk.iter().cloned().zip(self.measure_together(
                &limiters,
                spread,
                subset.as_ref(),
            )?));
            done(chunk.len());
        }
        Ok(candidates
            .iter()
            .filter_map(|own| measured.remove(own))
            .collect())
    }

    /// If the candidates are versions of a gateway config: the log, and the rows that they need.
    fn needed_by_config(
        &self,
        candidates: &[Candidate],
        spread: Option<Spread>,
    ) -> anyhow::Result<Option<(WholeLog, Vec<u32>)>> {
        if candidates.len() < shortcut::MIN_GROUP
            || self.scope.is_some()
            || !WholeLog::suits(&self.scenario)
        {
            return Ok(None);
        }
        let policies = candidates
            .iter()
            .map(|own| self.slot.policy(&self.grid.limiter(own)));
        let policies: Vec<_> = policies.try_collect()?;
        let versions = policies
            .iter()
            .map(|policy| Gateway::of(policy.only_stage()?));
        let Some(versions) = versions.collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let mut unlimited = self.scenario_with(&[self.grid.first()], None)?;
        let Some(needed) = Gateway::needed_entries(&versions, &unlimited.traffic) else {
            return Ok(None);
        };
        unlimited.plan.policies[0].layers.clear();
        let whole = WholeLog::new(&unlimited, None, spread)?;
        let rows = (0..).zip(whole.requests.iter());
        let rows = rows.filter_map(|(row, request)| needed[request.entry as usize].then_some(row));
        let rows = rows.collect();
        Ok(Some((whole, rows)))
    }

    /// Simulates the limiters side by side, on all requests or on a `subset` that gives the same
    /// results. An overrun of one does not stop the others.
    pub fn measure_together(
        &self,
        limiters: &[StageSpec],
        spread: Option<Spread>,
        subset: Option<&Subset<'_>>,
    ) -> anyhow::Result<Vec<Measurement>> {
        let run = |scope, subset: Option<&Subset<'_>>| {
            let scenario = self.scenario_with(limiters, scope)?;
            match subset {
                Some(subset) => subset.run(scenario),
                None => Ok(scenario
                    .run(Options {
                        spread,
                        ..Options::default()
                    })?
                    .policies),
            }
        };
        let scoped = match run(self.scope.as_ref(), subset) {
            Err(error) if error.is::<Overrun>() && limiters.len() > 1 => {
                let alone = |one| self.measure_together(one, spread, subset);
                return limiters.chunks(1).map(alone).flatten_ok().collect();
            }
            Err(error) if error.is::<Overrun>() => return Ok(vec![self.measurement(None, None)]),
            result => result?,
        };
        let needs_whole = self
            .goal
            .metrics()
            .any(|it| self.is_out_of_scope(it, &scoped[0]));
        let whole = if needs_whole {
            run(None, None)?
        } else {
            Vec::new()
        };
        let measurement = |index| self.measurement(scoped.get(index), whole.get(index));
        Ok((0..limiters.len()).map(measurement).collect())
    }

    /// Whether a metric is about a class that the limiter protects but never applies to. Such a
    /// class is measured on all of its requests.
    fn is_out_of_scope(&self, metric: &Metric, scoped: &PolicyResults) -> bool {
        let offered = |class: &String| metric::OFFERED.for_class(class).of(scoped);
        self.scope.is_some() && metric.class.as_ref().and_then(offered) == Some(Value::Count(0))
    }

    fn measurement(
        &self,
        scoped: Option<&PolicyResults>,
        whole: Option<&PolicyResults>,
    ) -> Measurement {
        let value = |metric: &Metric| match scoped {
            Some(scoped) if self.is_out_of_scope(metric, scoped) => metric.of(whole?),
            _ => metric.of(scoped?),
        };
        Measurement {
            summary: self
                .scenario
                .metrics()
                .iter()
                .map(value)
                .map_into()
                .collect(),
            values: self.goal.metrics().map(value).map_into().collect(),
            rejected: scoped.map(|results| results.counts()[Event::Rejected]),
        }
    }
}
