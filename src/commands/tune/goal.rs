//! What a candidate must meet, and what makes one better than another.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, ensure};
use itertools::Itertools;

use crate::output::figures::Summary;
use crate::output::metric::Metric;
use crate::output::table::Cell;
use crate::scenario::{Scenario, Threshold};
use crate::units::Nanos;

/// Each spelling, with the ways in which a value may compare with the threshold.
const RELATIONS: [(&str, &[Ordering]); 6] = [
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    ("==", &[Ordering::Equal]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
    ("=", &[Ordering::Equal]),
];

/// A bound on the clients hit keeps waits down only if it spares as many as a `p99_ms` does.
const FEW_HIT: f64 = 0.01;

/// The column of a metric, without its class.
fn column(metric: &str) -> &str {
    match metric.starts_with("peak_") {
        true => metric,
        false => metric.rsplit_once('.').map_or(metric, |(_, column)| column),
    }
}

fn is_share(metric: &str) -> bool {
    let column = column(metric);
    column.ends_with("_rate") || column.starts_with("availability") || column == "utilization"
}

/// One `--require`, such as `people.immediate_rate>=0.999`.
#[derive(Debug, Clone)]
pub struct Requirement {
    pub metric: String,
    relation: (&'static str, &'static [Ordering]),
    threshold: Threshold,
}

impl FromStr for Requirement {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let parts = text.find(['<', '>', '=']).and_then(|at| {
            let (metric, rest) = text.split_at(at);
            let relation = RELATIONS
                .into_iter()
                .find(|(sign, _)| rest.starts_with(sign))?;
            Some((metric.trim(), relation, &rest[relation.0.len()..]))
        });
        let (metric, relation, number) = parts.filter(|parts| !parts.0.is_empty()).context(
            "expected METRIC>=NUMBER or METRIC<=NUMBER, in quotes so that the shell leaves it \
             alone: 'acceptance_rate>=0.999'",
        )?;
        let threshold = match number.parse::<Nanos>() {
            Ok(time) if metric.ends_with("_ms") => Threshold(time.0 as f64 / 1e6),
            Ok(time) if metric.ends_with("_s") => Threshold(time.as_secs_f64()),
            _ => number.parse()?,
        };
        ensure!(threshold.0 >= 0.0, "no metric is below zero");
        ensure!(
            !is_share(metric) || threshold.0 <= 1.0,
            "`{metric}` is a share from 0 to 1: write {threshold}% for a percentage"
        );
        Ok(Self {
            metric: metric.into(),
            relation,
            threshold,
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.metric, self.relation.0, self.threshold)
    }
}

impl Requirement {
    /// An empty value meets no requirement.
    pub fn holds_for(&self, value: &Cell) -> bool {
        let ordering = value
            .number()
            .and_then(|value| value.partial_cmp(&self.threshold.0));
        ordering.is_some_and(|ordering| self.relation.1.contains(&ordering))
    }

    /// How far a value misses, from 0 to 1. It grows with the distance from the threshold, as a
    /// share of the threshold unless that is 0.
    fn shortfall(&self, value: &Cell) -> f64 {
        match value.number() {
            _ if self.holds_for(value) => 0.0,
            Some(value) if value.is_finite() => {
                let Threshold(threshold) = self.threshold;
                let unit = if threshold > 0.0 { threshold } else { 1.0 };
                let distance = (value - threshold).abs();
                (distance / (distance + unit)).max(f64::EPSILON)
            }
            _ => 1.0,
        }
    }
}

/// `--minimize` or `--maximize`.
#[derive(Debug, Clone)]
pub struct Objective {
    pub metric: String,
    /// How a better value compares with a worse one.
    pub better: Ordering,
}

#[derive(Debug, Clone)]
pub struct Goal {
    pub requirements: Vec<Requirement>,
    pub objective: Option<Objective>,
}

impl Goal {
    /// Those of the requirements, and then the objective's. Values come in this order.
    pub fn metrics(&self) -> impl Iterator<Item = &str> {
        let required = self.requirements.iter().map(|required| &*required.metric);
        required.chain(self.objective.iter().map(|objective| &*objective.metric))
    }

    /// Each of [`Self::metrics`] once, with the index of its value.
    pub fn distinct_metrics(&self) -> impl Iterator<Item = (usize, &str)> {
        self.metrics().enumerate().unique_by(|(_, name)| *name)
    }

    pub fn find(&self, summary: &Summary) -> anyhow::Result<Vec<Metric>> {
        Ok(self
            .metrics()
            .map(|name| Metric::find(name, summary))
            .try_collect()?)
    }

    /// 0 if the values meet every requirement.
    pub fn shortfall(&self, values: &[Cell]) -> f64 {
        let pairs = self.requirements.iter().zip(values);
        pairs
            .map(|(required, value)| required.shortfall(value))
            .sum()
    }

    /// Lower is better.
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

    /// Whether the goal holds back a column, for anyone but bots, that `worse` says can get worse.
    /// That is also told the threshold, which an objective lacks.
    fn guards(
        &self,
        scenario: &Scenario,
        worse: impl Fn(&str, Option<f64>) -> Option<Ordering>,
    ) -> bool {
        let catalog = &scenario.traffic.catalog;
        let is_about_bots = |metric: &str| {
            let class = metric.rsplit_once('.').map(|(class, _)| class);
            let mut classes = catalog.class_names.iter().zip(&catalog.bot_classes);
            classes.any(|(name, &is_bots)| is_bots && Some(name.as_str()) == class)
        };
        let required = self
            .requirements
            .iter()
            .map(|own| (&own.metric, own.relation.1, Some(own.threshold.0)));
        let objective = self.objective.iter();
        let wanted = objective.map(|own| (&own.metric, std::slice::from_ref(&own.better), None));
        required.chain(wanted).any(|(metric, allowed, threshold)| {
            !is_about_bots(metric)
                && worse(column(metric), threshold).is_some_and(|way| !allowed.contains(&way))
        })
    }

    /// Whether the longest waits count against a candidate. A median or a mean can hide them.
    pub fn covers_delay(&self, scenario: &Scenario) -> bool {
        let times_out = scenario.plan.policies[0].client.timeout.is_some();
        let slow_is_bad = times_out || scenario.settings.target.latency.is_some();
        self.guards(scenario, |column, threshold| match column {
            "immediate_rate" => Some(Ordering::Less),
            "delayed" | "p90_ms" | "p99_ms" | "p999_ms" | "max_ms" | "answer_p99_ms" => {
                Some(Ordering::Greater)
            }
            "mean_ms" | "answer_mean_ms" if threshold.is_none() => Some(Ordering::Greater),
            "clients_hit" | "clients_hit_rate" if threshold.is_some_and(|most| most <= FEW_HIT) => {
                Some(Ordering::Greater)
            }
            "good_rate" | "nines" if slow_is_bad => Some(Ordering::Less),
            "budget_spent" | "downtime_s" if slow_is_bad => Some(Ordering::Greater),
            "availability" | "succeeded" if times_out => Some(Ordering::Less),
            "failed" | "timed_out" if times_out => Some(Ordering::Greater),
            _ => None,
        })
    }

    /// Where nothing limits rejections, the strictest candidate would win however many it turns
    /// away. The goal is then to reject the fewest.
    pub fn with_guard_on_rejections(mut self, scenario: &Scenario) -> Self {
        if !self.covers_rejection(scenario) {
            self.objective.get_or_insert(Objective {
                metric: "rejected".into(),
                better: Ordering::Less,
            });
        }
        self
    }

    /// Whether rejections count against a candidate.
    fn covers_rejection(&self, scenario: &Scenario) -> bool {
        self.guards(scenario, |column, _| match column {
            "admitted"
            | "succeeded"
            | "acceptance_rate"
            | "immediate_rate"
            | "good_rate"
            | "availability"
            | "availability_with_degraded"
            | "nines" => Some(Ordering::Less),
            "rejected" | "failed" | "clients_hit" | "clients_hit_rate" | "budget_spent"
            | "downtime_s" | "banned" | "clients_banned" => Some(Ordering::Greater),
            _ => None,
        })
    }
}
