//! What a candidate must meet, and what makes one better than another.

use std::cmp::Ordering;

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::grid::Grid;
use crate::metrics::Requirement;
use crate::metrics::metric::*;
use crate::output::table::Cell;
use crate::request::RequestTable;
use crate::scenario::Scenario;

/// A bound on the share of clients hit limits delay only if it is at most this, which spares as
/// many as a bound on `p99_ms` does.
const FEW_HIT: f64 = 0.01;

/// The metrics that follow from the share of good requests.
const SERVICE_LEVEL: &[Metric] = &[
    GOOD_RATE,
    NINES,
    BUDGET_SPENT,
    DOWNTIME_S,
    MONTHLY_BUDGET_SPENT,
];

/// How far a value misses, from 0 to 1. It grows with the distance from the threshold, as a share
/// of the threshold unless that is 0.
fn shortfall(required: &Requirement, value: Option<f64>) -> f64 {
    match value {
        _ if required.holds_for(value) => 0.0,
        Some(value) if value.is_finite() => {
            let threshold = required.threshold;
            let unit = if threshold > 0.0 { threshold } else { 1.0 };
            let distance = (value - threshold).abs();
            (distance / (distance + unit)).max(f64::EPSILON)
        }
        _ => 1.0,
    }
}

/// `--minimize` or `--maximize`.
#[derive(Debug, Clone)]
pub struct Objective {
    pub metric: Metric,
    /// How a better value compares with a worse one.
    pub better: Ordering,
}

#[derive(Debug, Clone)]
pub struct Goal {
    pub requirements: Vec<Requirement>,
    pub objective: Option<Objective>,
}

impl Goal {
    /// The metrics of the requirements, and then that of the objective. Values come in this order.
    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        let required = self.requirements.iter().map(|required| &required.metric);
        required.chain(self.objective.iter().map(|objective| &objective.metric))
    }

    /// Each of [`Self::metrics`] once, with the index of its value.
    pub fn distinct_metrics(&self) -> impl Iterator<Item = (usize, String)> {
        let names = self.metrics().map(Metric::to_string);
        names.enumerate().unique_by(|(_, name)| name.clone())
    }

    /// How far the values miss the requirements, in total. It is 0 if they meet them all.
    pub fn shortfall(&self, values: &[Cell]) -> f64 {
        let pairs = self.requirements.iter().zip(values);
        pairs
            .map(|(required, value)| shortfall(required, value.number()))
            .sum()
    }

    /// The value of the objective, signed so that lower is better.
    pub fn rank(&self, values: &[Cell]) -> f64 {
        let Some(objective) = &self.objective else {
            return 0.0;
        };
        match (values[self.requirements.len()].number(), objective.better) {
            (None, _) => f64::INFINITY,
            (Some(value), Ordering::Greater) => -value,
            (Some(value), _) => value,
        }
    }

    /// Whether a requirement or the objective keeps one of the chosen metrics from getting worse,
    /// for any class but bots. `is_about` chooses the metrics. It is also given the threshold,
    /// which an objective lacks.
    fn guards(&self, scenario: &Scenario, is_about: impl Fn(&Metric, Option<f64>) -> bool) -> bool {
        let table = &scenario.traffic.table;
        let is_about_bots = |metric: &Metric| {
            let mut classes = table.class_names.iter().zip(&table.bot_classes);
            classes.any(|(name, &is_bots)| is_bots && Some(name) == metric.class.as_ref())
        };
        let required = self.requirements.iter();
        let required = required.map(|own| (&own.metric, own.allowed, Some(own.threshold)));
        let objective = self.objective.iter();
        let wanted = objective.map(|own| (&own.metric, std::slice::from_ref(&own.better), None));
        required.chain(wanted).any(|(metric, allowed, threshold)| {
            let worse = match metric.better {
                Better::Higher => Ordering::Less,
                Better::Lower | Better::Neither => Ordering::Greater,
            };
            !is_about_bots(metric) && is_about(metric, threshold) && !allowed.contains(&worse)
        })
    }

    /// Checks the goal against `scenario` and `grid`. If nothing limits rejections, it adds the
    /// objective of the fewest, since the strictest candidate would otherwise win however many it
    /// rejects.
    pub fn checked(mut self, scenario: &Scenario, grid: &Grid) -> anyhow::Result<Self> {
        let table = &scenario.traffic.table;
        let lacks_agents = scenario.traffic.traces().any(|trace| trace.bots.is_none());
        for metric in self.metrics() {
            match (
                metric.check(&scenario.settings, table),
                metric.class.as_deref(),
            ) {
                (Err(_), Some(class @ (RequestTable::PEOPLE | RequestTable::BOTS)))
                    if lacks_agents =>
                {
                    bail!(
                        "there is no class `{class}`, because the log has no user agents to tell people \
                     from bots by. Leave out `{class}.` to mean all requests"
                    )
                }
                (checked, _) => checked?,
            }
        }
        let can_delay = |candidate| grid.limiter(candidate).can_delay();
        ensure!(
            self.covers_delay(scenario) || !grid.candidates.iter().any(can_delay),
            "this limiter can delay requests, and no requirement covers delay, so the slowest \
             candidate would win however long it keeps people waiting. A bound on the median, \
             the mean or many of the clients leaves the longest waits open. Add one such as \
             --require 'p99_ms<=250' or --require 'immediate_rate>=0.999', or stop the limiter \
             delaying (`nodelay` in nginx)"
        );
        if !self.covers_rejection(scenario) {
            let (metric, better) = (REJECTED, Ordering::Less);
            self.objective.get_or_insert(Objective { metric, better });
        }
        Ok(self)
    }

    /// Whether the longest waits count against a candidate. A median or a mean can hide them.
    fn covers_delay(&self, scenario: &Scenario) -> bool {
        let times_out = scenario.plan.policies[0].client.timeout.is_some();
        let slow_is_bad = times_out || scenario.settings.target.latency.is_some();
        self.guards(scenario, |metric, threshold| {
            let is_few = threshold.is_some_and(|most| most <= FEW_HIT);
            metric.is_any(&[IMMEDIATE_RATE, DELAYED])
                || metric.is_any(&[P90_MS, P99_MS, P999_MS, MAX_MS, ANSWER_P99_MS])
                || threshold.is_none() && metric.is_any(&[MEAN_MS, ANSWER_MEAN_MS])
                || is_few && metric.is_any(&[CLIENTS_HIT, CLIENTS_HIT_RATE])
                || slow_is_bad && metric.is_any(SERVICE_LEVEL)
                || times_out && metric.is_any(&[AVAILABILITY, SUCCEEDED, FAILED, TIMED_OUT])
        })
    }

    /// Whether rejections count against a candidate.
    fn covers_rejection(&self, scenario: &Scenario) -> bool {
        self.guards(scenario, |metric, _| {
            metric.is_any(&[ADMITTED, REJECTED, ACCEPTANCE_RATE, IMMEDIATE_RATE])
                || metric.is_any(&[SUCCEEDED, FAILED, AVAILABILITY, AVAILABILITY_WITH_DEGRADED])
                || metric.is_any(&[CLIENTS_HIT, CLIENTS_HIT_RATE, BANNED, CLIENTS_BANNED])
                || metric.is_any(SERVICE_LEVEL)
        })
    }
}
