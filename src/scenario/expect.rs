//! One `[[expect]]` table.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Invalid, Place, SpecError, Table};
use crate::metrics::{Metric, PolicyResults, Threshold, Value};
use crate::sim::Policy;

/// A figure that the run must give, or else exit with status 1.
#[derive(Debug, Deserialize, JsonSchema)]
struct ExpectationConfig {
    /// Every policy by default.
    policy: Option<String>,
    /// A column of `summary.csv`, or `class.column` for one of `classes.csv`.
    metric: String,
    min: Option<Threshold>,
    max: Option<Threshold>,
}

#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "ExpectationConfig")]
pub struct Expectation {
    /// `None` stands for every policy.
    pub policy: Option<String>,
    pub metric: Metric,
    min: Option<f64>,
    max: Option<f64>,
    /// Where the metric was written.
    pub(super) place: Place,
}

impl Expectation {
    pub(super) fn read(table: &mut Table, policies: &[Policy]) -> Result<Self, SpecError> {
        let config: ExpectationConfig = table.finish()?;
        let names: Vec<&String> = policies.iter().map(|policy| &policy.name).collect();
        if let Some(name) = config.policy.as_ref().filter(|name| !names.contains(name)) {
            return Err(SpecError::unknown("policy", name, &names).or_at(table.place_of("policy")));
        }
        let place = table.place_of("metric").clone();
        let metric = (config.metric.parse::<Metric>()).map_err(|error| error.or_at(&place))?;
        let bound = |key, threshold: Option<Threshold>| {
            let number = threshold.map(|threshold| threshold.for_metric(&metric));
            (number.transpose()).map_err(|cause| table.error_for(Invalid::new(key, cause)))
        };
        match (bound("min", config.min)?, bound("max", config.max)?) {
            (None, None) => Err(table
                .place()
                .error("an expectation needs a `min`, a `max` or both")),
            (Some(min), Some(max)) if min > max => {
                Err(table.error_for(Invalid::new("max", "is below `min`")))
            }
            (min, max) => Ok(Self {
                policy: config.policy,
                metric,
                min,
                max,
                place,
            }),
        }
    }

    /// Says how `policy` misses the expectation, if it does. An empty value meets no expectation.
    pub(super) fn failure(&self, policy: &PolicyResults) -> Option<String> {
        if (self.policy.as_ref()).is_some_and(|name| *name != policy.name) {
            return None;
        }
        let (min, max) = (
            self.min.unwrap_or(f64::MIN),
            self.max.unwrap_or(f64::INFINITY),
        );
        let actual = match self.metric.of(policy).map(Value::number) {
            Some(value) if (min..=max).contains(&value) => return None,
            Some(value) => value.to_string(),
            None => "empty".into(),
        };
        let expected = match (self.min, self.max) {
            _ if min == max => min.to_string(),
            (None, _) => format!("at most {max}"),
            (_, None) => format!("at least {min}"),
            _ => format!("from {min} to {max}"),
        };
        let (name, metric) = (&policy.name, &self.metric);
        Some(format!("{name}: {metric} is {actual}, expected {expected}"))
    }
}
