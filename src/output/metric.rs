//! A figure named by a user: a column of the summary, or `class.column`.

use itertools::Itertools;

use super::figures::Summary;
use super::table::{Cell, Table};
use crate::config::SpecError;
use crate::scenario::{Expectation, Scenario};

/// Where a figure stands in any [`Summary`] of one scenario.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Metric {
    class: Option<usize>,
    column: usize,
}

impl Metric {
    pub fn find(name: &str, summary: &Summary) -> Result<Self, SpecError> {
        let column = |table: &Table, keys: usize, name: &str| {
            let figures = &table.columns[keys..];
            let found = figures.iter().position(|column| column == name);
            found.map(|index| keys + index).ok_or_else(|| {
                let error = SpecError::unknown("metric", name, figures);
                match name.strip_prefix("peak_") {
                    Some(_) => error
                        .with_help("each of `peak_spans` gives a peak, for all classes together"),
                    None => error,
                }
            })
        };
        let of_policy = column(&summary.policies, 1, name).map(|column| Self {
            class: None,
            column,
        });
        // A span such as `peak_1.5s` has a dot too.
        let (Err(_), Some((class, figure))) = (
            &of_policy,
            name.rsplit_once('.').filter(|_| !name.starts_with("peak_")),
        ) else {
            return of_policy;
        };
        let classes: Vec<_> = summary
            .classes
            .rows
            .iter()
            .map(|row| row[1].plain())
            .unique()
            .collect();
        let index = classes.iter().position(|name| name == class);
        Ok(Self {
            class: Some(index.ok_or_else(|| SpecError::unknown("class", class, &classes))?),
            column: column(&summary.classes, 2, figure)?,
        })
    }

    /// Its value for the policy with this index.
    pub fn of(self, summary: &Summary, policy: usize) -> &Cell {
        let classes = summary.classes.rows.len() / summary.policies.rows.len();
        match self.class {
            None => &summary.policies.rows[policy][self.column],
            Some(class) => &summary.classes.rows[policy * classes + class][self.column],
        }
    }
}

/// A scenario's expectations, with their metrics found before any time is spent on the run.
pub struct Expectations<'a>(Vec<(&'a Expectation, Metric)>);

impl<'a> Expectations<'a> {
    pub fn of(scenario: &'a Scenario) -> Result<Self, SpecError> {
        let expectations = &scenario.plan.expectations;
        if expectations.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let blank = Summary::blank(scenario);
        let find = |expectation: &'a Expectation| match Metric::find(&expectation.metric, &blank) {
            Ok(metric) => Ok((expectation, metric)),
            Err(error) => Err(expectation.place.iter().fold(error, SpecError::or_at)),
        };
        expectations.iter().map(find).try_collect().map(Self)
    }

    /// A sentence for each policy that misses one.
    pub fn failures(&self, summary: &Summary) -> Vec<String> {
        let mut failures = Vec::new();
        for (expectation, metric) in &self.0 {
            for (index, row) in summary.policies.rows.iter().enumerate() {
                let (policy, value) = (row[0].plain(), metric.of(summary, index));
                if expectation
                    .policy
                    .as_ref()
                    .is_none_or(|name| *name == policy)
                    && !expectation.holds_for(value.number())
                {
                    let actual = if *value == Cell::Empty {
                        "empty".into()
                    } else {
                        value.plain()
                    };
                    failures.push(format!(
                        "{policy}: {} is {actual}, expected {}",
                        expectation.metric,
                        expectation.range()
                    ));
                }
            }
        }
        failures
    }
}
