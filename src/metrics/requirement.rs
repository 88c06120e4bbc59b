//! A bound that a user puts on a metric.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, ensure};

use super::{Metric, Unit};
use crate::units::{Nanos, UnitError, number_or_percentage, significant};

/// Each sign, with the ways in which it lets a value compare with the threshold.
const RELATIONS: [(&str, &[Ordering]); 6] = [
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    ("==", &[Ordering::Equal]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
    ("=", &[Ordering::Equal]),
];

/// What a metric is held to, as it was written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Threshold {
    /// `99.9%` is 0.999.
    Number(f64),
    Time(Nanos),
}

impl Threshold {
    /// The threshold as a number in the unit of `metric`.
    pub fn for_metric(self, metric: &Metric) -> Result<f64, UnitError> {
        match (self, metric.unit) {
            (Self::Number(number), _) => Ok(number),
            (Self::Time(time), Unit::Milliseconds) => Ok(time.0 as f64 / 1e6),
            (Self::Time(time), Unit::Seconds) => Ok(time.as_secs_f64()),
            (Self::Time(time), _) => Err(UnitError(format!(
                "`{time}` is a duration, and `{metric}` is not"
            ))),
        }
    }
}

impl FromStr for Threshold {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let number = number_or_percentage(&text.replace('_', ""));
        (number.filter(|number| number.is_finite()).map(Self::Number))
            .or_else(|| text.parse().ok().map(Self::Time))
            .ok_or_else(|| UnitError(format!("`{text}` is not a finite number")))
    }
}

crate::spelled_as_text!(
    Threshold,
    "A number, a percentage such as 99.9%, or a duration such as 500ms."
);

/// One `--require`, such as `people.immediate_rate>=0.999`.
#[derive(Debug, Clone)]
pub struct Requirement {
    pub metric: Metric,
    sign: &'static str,
    /// How a value that meets it may compare with the threshold.
    pub allowed: &'static [Ordering],
    pub threshold: f64,
}

impl Requirement {
    /// An empty value meets no requirement.
    pub fn holds_for(&self, value: Option<f64>) -> bool {
        let ordering = value.and_then(|value| value.partial_cmp(&self.threshold));
        ordering.is_some_and(|ordering| self.allowed.contains(&ordering))
    }

    /// What a value must be, in words, such as `at least 99.9%`.
    pub fn bound(&self) -> String {
        let relation = match self.sign {
            ">=" => "at least",
            "<=" => "at most",
            ">" => "above",
            "<" => "below",
            _ => "exactly",
        };
        match self.metric.unit {
            Unit::Share => format!("{relation} {}%", significant(self.threshold * 100.0, 12)),
            _ => format!("{relation} {}", self.threshold),
        }
    }
}

impl FromStr for Requirement {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (metric, rest) = text.split_at(text.find(['<', '>', '=']).unwrap_or(0));
        let relation = RELATIONS.iter().find(|(sign, _)| rest.starts_with(sign));
        let &(sign, allowed) = relation.filter(|_| !metric.trim().is_empty()).context(
            "expected METRIC>=NUMBER or METRIC<=NUMBER, in quotes so that the shell leaves it \
             alone: 'acceptance_rate>=0.999'",
        )?;
        let metric: Metric = metric.trim().parse()?;
        let threshold = rest[sign.len()..]
            .parse::<Threshold>()?
            .for_metric(&metric)?;
        ensure!(threshold >= 0.0, "no metric is below zero");
        ensure!(
            metric.unit != Unit::Share || threshold <= 1.0,
            "`{metric}` is a share from 0 to 1: write {threshold}% for a percentage"
        );
        Ok(Self {
            metric,
            sign,
            allowed,
            threshold,
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.metric, self.sign, self.threshold)
    }
}
