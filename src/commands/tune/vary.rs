//! One `--vary`: a key and its values, such as `burst=0..200:10` or `rate=1/s,2/s,5/s`.

use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::MAX_CANDIDATES;
use crate::limiter::MaxWait;
use crate::output::table::Cell;
use crate::units::{Nanos, Rate, Share, grouped};

/// Keys whose values have no order of strictness, or that decide what is read from a log.
const FIXED_KEYS: [&str; 7] = [
    "name",
    "key",
    "paths",
    "except_paths",
    "except_clients",
    "when",
    "unless",
];

#[derive(Debug, Clone)]
pub struct Value {
    pub text: String,
    /// Its size in any fixed unit, if it is a quantity.
    pub size: Option<f64>,
    /// Whether the user wrote it out, and it is not just part of a range.
    pub is_listed: bool,
}

impl Value {
    fn new(text: String, is_listed: bool) -> Self {
        let number = text.parse::<Decimal>().ok().and_then(|it| it.to_f64());
        let seconds = |wait: MaxWait| wait.get().as_secs_f64();
        let size = (number.or_else(|| text.parse().ok().map(Rate::per_second)))
            .or_else(|| text.parse().ok().map(Share::get))
            .or_else(|| text.parse().ok().map(seconds));
        Self {
            text,
            size,
            is_listed,
        }
    }

    pub fn cell(&self) -> Cell {
        (self.text.parse()).map_or_else(|_| self.text.as_str().into(), Cell::Exact)
    }
}

#[derive(Debug, Clone)]
pub struct Vary {
    pub key: String,
    /// Quantities are sorted from the lowest, and words keep the order in which they were listed.
    pub values: Vec<Value>,
}

impl FromStr for Vary {
    type Err = anyhow::Error;

    fn from_str(written: &str) -> anyhow::Result<Self> {
        let (key, items) = (written.split_once('='))
            .map(|(key, items)| (key.trim(), items))
            .filter(|(key, _)| !key.is_empty())
            .context("expected KEY=VALUES, such as burst=0..200 or rate=1/s,2/s,5/s")?;
        ensure!(
            !FIXED_KEYS.contains(&key.split('.').next().unwrap_or(key)),
            "`{key}` cannot be varied: set it in the SPEC, and tune once for each value"
        );
        let mut values = Vec::new();
        for item in items.split(',') {
            let item: String = item.split_whitespace().collect();
            ensure!(!item.is_empty(), "a value of `{key}` is missing");
            match item.split_once("..") {
                None => values.push(Value::new(item, true)),
                Some((first, rest)) => {
                    let range = range(first, rest.trim_start_matches('='), values.len())?;
                    values.extend(range.into_iter().map(|text| Value::new(text, false)));
                }
            }
        }
        let size = |value: &Value| value.size.unwrap_or(f64::INFINITY);
        let distinct = values.into_iter().unique_by(|value| value.text.clone());
        let values = distinct
            .sorted_by(|a, b| size(a).total_cmp(&size(b)))
            .collect();
        Ok(Self {
            key: key.into(),
            values,
        })
    }
}

/// The values of `first..last` or `first..last:step`, after `earlier` others of the same key.
fn range(first: &str, rest: &str, earlier: usize) -> anyhow::Result<Vec<String>> {
    let (last, step) = rest
        .split_once(':')
        .map_or((rest, None), |(last, step)| (last, Some(step)));
    let (_, unit) = split_number(last).context(
        "a range runs from one number to another, such as 0..200, 1/s..10/s or 0..2s:250ms",
    )?;
    if !unit.is_empty() && !unit.contains(['/', '%']) {
        let nanos = |text: &str| text.parse().map(|time: Nanos| Decimal::from(time.0));
        let (first, last) = (nanos(first)?, nanos(last)?);
        let step = step.map_or(Ok(round_step(first, last)), nanos)?;
        let times = steps(first, last, step, earlier)?;
        return Ok(times
            .filter_map(|time| Some(Nanos(time.to_u64()?).to_string()))
            .collect());
    }
    let plain = |unit: &str| unit.trim_start_matches('r').to_owned();
    let count = |text: &str| match split_number(text) {
        Some((count, own)) if own.is_empty() || plain(own) == plain(unit) => Ok(count),
        _ => bail!("`{text}` is not a number in the same unit as `{last}`"),
    };
    let (first, last) = (count(first)?, count(last)?);
    let last_digit = Decimal::new(1, first.scale().max(last.scale()));
    let counts = steps(first, last, step.map_or(Ok(last_digit), count)?, earlier)?;
    Ok(counts
        .map(|count| format!("{}{unit}", count.normalize()))
        .collect())
}

/// The number that a text starts with, and what follows it.
fn split_number(text: &str) -> Option<(Decimal, &str)> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || "._".contains(c));
    let number = Decimal::from_str_exact(&text[..text.len() - unit.len()]).ok()?;
    (!text.starts_with('.')).then_some((number, unit))
}

/// The longest round time that divides both ends.
fn round_step(first: Decimal, last: Decimal) -> Decimal {
    let decimal = (0..=9).rev().map(|power| 10u64.pow(power));
    let steps = [Nanos::DAY.0, Nanos::HOUR.0, Nanos::MINUTE.0]
        .into_iter()
        .chain(decimal);
    let divides_both = |step: &Decimal| (first % step).is_zero() && (last % step).is_zero();
    steps
        .map(Decimal::from)
        .find(divides_both)
        .unwrap_or(Decimal::ONE)
}

/// The values from `first` to `last`. Both ends are included, even if the step does not land on the
/// last.
fn steps(
    first: Decimal,
    last: Decimal,
    step: Decimal,
    earlier: usize,
) -> anyhow::Result<impl Iterator<Item = Decimal>> {
    ensure!(
        first <= last,
        "a range runs from the lower value to the higher"
    );
    ensure!(!step.is_zero(), "the step of a range must be above zero");
    let count = ((last - first).checked_div(step))
        .and_then(|count| count.ceil().to_usize())
        .filter(|count| count.saturating_add(earlier) < MAX_CANDIDATES)
        .with_context(|| {
            format!(
                "the range goes over the limit of {} candidates in a sweep: narrow it, or give it a step, as in 0..1000:10",
                grouped(MAX_CANDIDATES as u64)
            )
        })?;
    Ok((0..count)
        .map(move |index| first + step * Decimal::from(index))
        .chain([last]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_include_both_ends_and_values_ascend() {
        for (values, expected) in [
            ("0..3", "0 1 2 3"),
            ("20, 0..=5:2, 4", "0 2 4 5 20"),
            ("7..7", "7"),
            ("1r/s..3/s", "1/s 2/s 3/s"),
            ("10..30r/m:10", "10r/m 20r/m 30r/m"),
            ("0.8/s..1/s", "0.8/s 0.9/s 1/s"),
            ("2/s,90/m,1/s", "1/s 90/m 2/s"),
            ("0..300ms", "0s 100ms 200ms 300ms"),
            ("forever,30s..1m30s:30s", "30s 1m 1m30s forever"),
            ("10%..30%:10%", "10% 20% 30%"),
            ("true,false", "true false"),
        ] {
            let vary: Vary = format!("k={values}").parse().unwrap();
            assert_eq!(
                vary.values.iter().map(|value| &value.text).join(" "),
                expected
            );
        }
    }

    #[test]
    fn refusals_name_their_cause() {
        for (text, cause) in [
            ("burst", "KEY=VALUES"),
            ("burst=1,,2", "missing"),
            ("burst=5..1", "lower value to the higher"),
            ("burst=-1..5", "not a number"),
            ("burst=1...5", "from one number to another"),
            ("burst=0..5:0", "above zero"),
            ("burst=0..50000", "limit of 50,000"),
            (
                "burst=0..79228162514264337593543950335:0.0001",
                "limit of 50,000",
            ),
            ("rate=30/m..5/s", "same unit"),
            ("window=1..5s", "needs a unit"),
            ("key=client,path", "cannot be varied"),
        ] {
            let error = text.parse::<Vary>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
