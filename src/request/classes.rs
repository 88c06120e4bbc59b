//! A rule that gives some requests of a log a class.

use std::str::FromStr;

use super::{Condition, FieldTest};
use crate::config::{Table, spec_words};
use crate::units::UnitError;

/// Names the requests that meet a condition. It is written `name:field=pattern`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClassRule {
    pub name: String,
    pub condition: Condition,
}

impl ClassRule {
    pub fn tests(&self) -> Vec<FieldTest> {
        self.condition.tests("class")
    }
}

impl FromStr for ClassRule {
    type Err = UnitError;

    /// The condition is written as in a SPEC, so spaces separate several fields.
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let (name, condition) = text.split_once(':').unwrap_or_default();
        let (name, words) = (name.trim(), spec_words(condition));
        let are_pairs = !words.is_empty() && words.iter().all(|word| word.contains('='));
        if name.is_empty() || name.contains('=') || !are_pairs {
            return Err(UnitError(
                "a class is NAME:FIELD=PATTERN, as in `partners:client=203.0.113.0/24`, with \
                 quotes around a pattern that has spaces"
                    .into(),
            ));
        }
        let condition = Table::from_pairs(condition).and_then(|mut table| table.finish());
        Ok(Self {
            name: name.into(),
            condition: condition.map_err(|error| UnitError(error.message))?,
        })
    }
}

crate::spelled_as_text!(
    ClassRule,
    "A name and a condition, such as partners:client=203.0.113.0/24."
);
