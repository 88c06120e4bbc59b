//! One `[[expect]]` table.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Policy;
use crate::config::{Invalid, Place, SpecError, Table};
use crate::units::{UnitError, number_or_percentage};

/// A number that a metric is held to. `99.9%` is 0.999.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Threshold(pub f64);

impl FromStr for Threshold {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let number =
            number_or_percentage(text).or_else(|| text.trim().replace('_', "").parse().ok());
        let finite = number.filter(|number| number.is_finite());
        finite
            .map(Self)
            .ok_or_else(|| UnitError(format!("`{text}` is not a finite number")))
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

crate::spelled_as_text!(Threshold, "A number, or a percentage such as 99.9%.");

/// A figure that the run must give, or else exit with status 1.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Expectation {
    /// Every policy by default.
    pub policy: Option<String>,
    /// A column of `summary.csv`, or `class.column` for one of `classes.csv`.
    pub metric: String,
    pub min: Option<Threshold>,
    pub max: Option<Threshold>,
    /// Where the metric was written.
    #[serde(skip)]
    pub place: Option<Place>,
}

impl Expectation {
    pub(super) fn read(table: &mut Table, policies: &[Policy]) -> Result<Self, SpecError> {
        let expectation: Self = table.finish()?;
        let names: Vec<&str> = policies.iter().map(|policy| policy.name.as_str()).collect();
        if let Some(name) = expectation
            .policy
            .as_deref()
            .filter(|name| !names.contains(name))
        {
            return Err(SpecError::unknown("policy", name, &names).or_at(table.place_of("policy")));
        }
        match (expectation.min, expectation.max) {
            (None, None) => Err(table
                .place()
                .error("an expectation needs a `min`, a `max` or both")),
            (Some(min), Some(max)) if min > max => {
                Err(table.blame(Invalid::new("max", "is below `min`")))
            }
            _ => Ok(Self {
                place: Some(table.place_of("metric").clone()),
                ..expectation
            }),
        }
    }

    /// An empty value meets no expectation.
    pub fn holds_for(&self, value: Option<f64>) -> bool {
        value.is_some_and(|value| {
            self.min.is_none_or(|min| value >= min.0) && self.max.is_none_or(|max| value <= max.0)
        })
    }

    /// `at least 200`, `from 1 to 2`.
    pub fn range(&self) -> String {
        match (self.min, self.max) {
            (Some(min), Some(max)) if min == max => min.to_string(),
            (Some(min), Some(max)) => format!("from {min} to {max}"),
            (Some(min), None) => format!("at least {min}"),
            (None, Some(max)) => format!("at most {max}"),
            (None, None) => "any value".into(),
        }
    }
}
