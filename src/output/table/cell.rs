//! One value of a table, and its spellings for programs and for people.

use std::borrow::Cow;

use rust_decimal::Decimal;

use crate::config::printable;
use crate::metrics::Value;
use crate::privacy::hide_credentials;
use crate::units::{Nanos, grouped, percent, push_decimal, significant};

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Empty,
    Text(String),
    Flag(bool),
    Count(u64),
    /// Printed with every digit.
    Exact(Decimal),
    /// In seconds: every digit for programs, four for people.
    Seconds(Nanos),
    /// A measured quantity: six significant digits for programs, three for people.
    Real(f64),
    /// From 0 to 1: a plain number for programs, a percentage for people.
    Share(f64),
}

impl Cell {
    /// The spelling for programs.
    pub fn plain(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) => text.into(),
            Self::Flag(flag) => flag.to_string().into(),
            Self::Count(count) => count.to_string().into(),
            Self::Exact(number) => exact(*number).into(),
            Self::Seconds(time) => exact(time.as_secs_decimal()).into(),
            Self::Real(number) => significant(*number, Value::REAL_DIGITS).into(),
            Self::Share(share) => significant(*share, Value::SHARE_DIGITS).into(),
        }
    }

    /// The spelling for people, safe on a terminal.
    pub fn readable(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "-".into(),
            Self::Text(text) => printable(text),
            Self::Count(count) => grouped(*count).into(),
            Self::Real(number) if *number >= 1_000.0 && number.is_finite() => {
                grouped(number.round() as u64).into()
            }
            Self::Real(number) => significant(*number, 3).into(),
            Self::Seconds(time) => significant(time.as_secs_f64(), 4).into(),
            Self::Share(share) => percent(*share).into(),
            Self::Flag(_) | Self::Exact(_) => self.plain(),
        }
    }

    /// `Empty` if the whole is zero.
    pub fn share(part: u64, whole: u64) -> Self {
        Value::share(part, whole).into()
    }

    pub fn milliseconds(time: Option<Nanos>) -> Self {
        Value::milliseconds(time).into()
    }

    /// The number that programs read from this cell.
    pub fn number(&self) -> Option<f64> {
        let value = match *self {
            Self::Empty | Self::Text(_) | Self::Flag(_) => return None,
            Self::Count(count) => Value::Count(count),
            Self::Exact(number) => Value::Exact(number),
            Self::Seconds(time) => Value::Seconds(time),
            Self::Real(number) => Value::Real(number),
            Self::Share(share) => Value::Share(share),
        };
        Some(value.number())
    }

    pub fn is_nonzero(&self) -> bool {
        self.number().is_some_and(|number| number != 0.0)
    }

    pub(super) fn json(&self) -> serde_json::Value {
        match (self, self.number()) {
            (Self::Empty, _) => serde_json::Value::Null,
            (Self::Flag(flag), _) => (*flag).into(),
            (Self::Count(count), _) => (*count).into(),
            (_, Some(number)) if number == number as i64 as f64 => (number as i64).into(),
            (_, Some(number)) if number.is_finite() => number.into(),
            // JSON has no infinity, so `inf` is text too.
            _ => hide_credentials(&self.plain()).into(),
        }
    }
}

/// Every digit, without trailing zeros. `Decimal`'s own formatting is several times slower.
fn exact(number: Decimal) -> String {
    let mut text = String::from(if number.mantissa() < 0 { "-" } else { "" });
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.mantissa().unsigned_abs());
    push_decimal(&mut text, digits, number.scale() as usize);
    text
}

impl From<Value> for Cell {
    fn from(value: Value) -> Self {
        match value {
            Value::Count(count) => Self::Count(count),
            Value::Exact(number) => Self::Exact(number),
            Value::Seconds(time) => Self::Seconds(time),
            Value::Real(number) => Self::Real(number),
            Value::Share(share) => Self::Share(share),
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

/// In exact seconds.
impl From<Nanos> for Cell {
    fn from(time: Nanos) -> Self {
        Self::Exact(time.as_secs_decimal())
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_numbers_keep_every_digit() {
        for text in [
            "0",
            "0.000",
            "100",
            "100.50",
            "-0.0012",
            "0.000013347",
            "79228162514264337593543950335",
        ] {
            let number: Decimal = text.parse().unwrap();
            assert_eq!(exact(number), number.normalize().to_string());
        }
    }
}
