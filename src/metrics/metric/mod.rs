//! The figures of a run, by name. Each is declared once, in `list.rs`.
//!
//! Expectations, requirements, comparisons, the result tables and the manual's list of columns all
//! follow from that declaration.

mod list;
mod value;

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

pub use list::*;
pub use value::Value;

use super::{BatchJob, ChangeCounts, ClassResults, PeakSpan, PolicyResults, RunSettings};
use crate::config::SpecError;
use crate::request::RequestTable;
use crate::units::Period;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Count,
    /// From 0 to 1.
    Share,
    Milliseconds,
    Seconds,
    /// Any other number, such as a multiple of a limit.
    Number,
}

/// Which way a metric is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Better {
    Higher,
    Lower,
    Neither,
}

/// How a metric is computed, which also decides the files that have it as a column.
#[derive(Debug, Clone, Copy)]
enum Formula {
    /// In `summary.csv` and `classes.csv`.
    Both(fn(&ClassResults) -> Option<Value>),
    /// In `classes.csv` only.
    Class(fn(&ClassResults) -> Option<Value>),
    /// In both, but only for a change of config.
    Change(fn(&ChangeCounts) -> u64),
    /// In `summary.csv` only.
    Policy(fn(&PolicyResults) -> Option<Value>),
    /// In `summary.csv`, but only if the traffic has a batch job.
    Job(fn(&BatchJob) -> Option<Value>),
    /// In `summary.csv`, once for each of the run's `peak_spans`.
    Peak { in_cost: bool },
}

/// A figure of a policy, such as `p99_ms` or `peak_1s`, or of one class, such as `people.rejected`.
#[derive(Debug, Clone)]
pub struct Metric {
    /// Without the class, and without the span of a peak.
    pub name: &'static str,
    pub unit: Unit,
    pub better: Better,
    pub meaning: &'static str,
    formula: Formula,
    pub span: Option<PeakSpan>,
    pub class: Option<String>,
}

impl Metric {
    /// The columns of `summary.csv` for a run with these settings and this traffic.
    pub fn of_policies(settings: &RunSettings, table: &RequestTable) -> Vec<Self> {
        let columns = |metric: &Self| match metric.formula {
            Formula::Both(_) | Formula::Policy(_) => vec![metric.clone()],
            Formula::Peak { in_cost } if !in_cost || table.has_costs() => {
                let spans = settings.peak_spans.iter().cloned();
                spans.map(|span| metric.over(span)).collect()
            }
            Formula::Change(_) if settings.is_change => vec![metric.clone()],
            Formula::Job(_) if settings.job.is_some() => vec![metric.clone()],
            Formula::Peak { .. } | Formula::Class(_) | Formula::Change(_) | Formula::Job(_) => {
                Vec::new()
            }
        };
        ALL.iter().flat_map(columns).collect()
    }

    /// The columns of `classes.csv`.
    pub fn of_classes(is_change: bool) -> Vec<Self> {
        let by_class = ALL
            .iter()
            .filter(|metric| metric.is_by_class() && (is_change || !metric.is_of_change()));
        // Columns keep the places that they had in 0.1.0, which lacked this one.
        let by_class = by_class.sorted_by_key(|metric| **metric == GOOD_RATE);
        by_class.cloned().collect()
    }

    /// Whether each class has a value of its own.
    pub fn is_by_class(&self) -> bool {
        matches!(
            self.formula,
            Formula::Both(_) | Formula::Class(_) | Formula::Change(_)
        )
    }

    fn is_of_change(&self) -> bool {
        matches!(self.formula, Formula::Change(_))
    }

    /// This peak in the given span.
    pub fn over(&self, span: PeakSpan) -> Self {
        Self {
            span: Some(span),
            ..self.clone()
        }
    }

    /// This metric for the named class alone.
    pub fn for_class(&self, class: &str) -> Self {
        Self {
            class: Some(class.into()),
            ..self.clone()
        }
    }

    /// Whether it is one of the `declared` metrics, for any class or span.
    pub fn is_any(&self, declared: &[Self]) -> bool {
        declared.iter().any(|metric| metric.name == self.name)
    }

    /// Fails if a run with these settings and this traffic lacks the metric's class or span.
    pub fn check(&self, settings: &RunSettings, table: &RequestTable) -> Result<(), SpecError> {
        let classes = &table.class_names;
        if let Some(class) = self.class.as_ref().filter(|class| !classes.contains(class)) {
            return Err(SpecError::unknown("class", class, classes));
        }
        if matches!(self.formula, Formula::Job(_)) && settings.job.is_none() {
            let cause = format!("`{self}` needs a batch job: a `closed-loop` with a `count`");
            return Err(SpecError::unplaced(cause));
        }
        let columns = Self::of_policies(settings, table);
        if self.span.is_some() && !columns.contains(self)
            || self.is_of_change() && !settings.is_change
        {
            return Err(unknown(&self.to_string(), &columns));
        }
        Ok(())
    }

    /// Its value for a policy. `None` if it has none, as a latency has without any success.
    pub fn of(&self, policy: &PolicyResults) -> Option<Value> {
        let class = match &self.class {
            Some(name) => policy.classes.iter().find(|class| class.name == *name)?,
            None => &policy.total,
        };
        self.of_class(policy, class)
    }

    /// Its value for any `class` of a policy.
    pub fn of_class(&self, policy: &PolicyResults, class: &ClassResults) -> Option<Value> {
        match self.formula {
            Formula::Both(compute) | Formula::Class(compute) => compute(class),
            Formula::Change(compute) => Some(Value::Count(compute(&class.change))),
            Formula::Policy(compute) => compute(policy),
            Formula::Job(compute) => compute(policy.job.as_ref()?),
            Formula::Peak { in_cost } => {
                let peak = policy.peak(self.span.as_ref()?.length, in_cost)?;
                Some(Value::Count(peak.amount))
            }
        }
    }

    /// The metric of the column with this name, which has no class in it.
    pub fn of_column(name: &str) -> Option<Self> {
        ALL.iter().find_map(|metric| match metric.formula {
            Formula::Peak { .. } => {
                let span = name.strip_prefix(metric.name)?.strip_prefix('_')?;
                Some(metric.over(span.parse().ok()?))
            }
            _ => (metric.name == name).then(|| metric.clone()),
        })
    }
}

fn unknown(name: &str, valid: &[Metric]) -> SpecError {
    let valid = valid.iter().map(Metric::to_string).collect_vec();
    let error = SpecError::unknown("metric", name, &valid);
    if name.starts_with(PEAK.name) {
        return error.with_help("each of `peak_spans` gives a peak, for all classes together");
    }
    error
}

impl FromStr for Metric {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        // The whole text is tried first, because a span such as `1.5s` has a dot too.
        match (Self::of_column(text), text.rsplit_once('.')) {
            (Some(metric), _) => Ok(metric),
            (None, Some((class, name))) => (Self::of_column(name).filter(Self::is_by_class))
                .map(|metric| metric.for_class(class))
                .ok_or_else(|| unknown(name, &Self::of_classes(false))),
            (None, None) => {
                let example = |metric: &Self| match metric.formula {
                    Formula::Peak { .. } => metric.over(Period::SECOND.into()),
                    _ => metric.clone(),
                };
                Err(unknown(text, &ALL.iter().map(example).collect_vec()))
            }
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(class) = &self.class {
            write!(out, "{class}.")?;
        }
        out.write_str(self.name)?;
        (self.span.iter()).try_for_each(|span| write!(out, "_{}", span.label))
    }
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        (self.name, &self.span, &self.class) == (other.name, &other.span, &other.class)
    }
}
