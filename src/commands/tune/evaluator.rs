//! Simulates candidates as the policies of one scenario, and reads their figures.

use std::ops::Range;

use itertools::Itertools;

use super::Goal;
use super::grid::Grid;
use super::slot::Slot;
use super::subset::Subset;
use crate::commands::workflow::has_spread_stamps;
use crate::logs::Spread;
use crate::metrics::{Event, Metric, PolicyResults, Value, metric};
use crate::output::table::Cell;
use crate::request::Scope;
use crate::scenario::Scenario;
use crate::sim::{Options, Overrun, StageSpec};
use crate::units::Nanos;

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
