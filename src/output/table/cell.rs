//! One value of a table, and its spellings for programs and for people.

use std::borrow::Cow;

use rust_decimal::Decimal;

use crate::config::printable;
use crate::privacy::hide_credentials;
use crate::units::{Nanos, grouped, percent, significant};

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Empty,
    Text(String),
    Flag(bool),
    Count(u64),
    /// Printed with every digit.
    Exact(Decimal),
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
            Self::Real(number) => significant(*number, 6).into(),
            // Enough digits that one failure in the longest run is not rounded away.
            Self::Share(share) => significant(*share, 12).into(),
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
            Self::Share(share) => percent(*share).into(),
            Self::Flag(_) | Self::Exact(_) => self.plain(),
        }
    }

    /// The number that programs read from this cell.
    pub fn number(&self) -> Option<f64> {
        self.is_number()
            .then(|| self.plain().parse().ok())
            .flatten()
    }

    pub fn is_nonzero(&self) -> bool {
        self.number().is_some_and(|number| number != 0.0)
    }

    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Self::Count(_) | Self::Exact(_) | Self::Real(_) | Self::Share(_)
        )
    }

    pub(super) fn json(&self) -> serde_json::Value {
        match self {
            Self::Empty => serde_json::Value::Null,
            Self::Text(text) => hide_credentials(text).into(),
            // JSON has no infinity, so `inf` stays a word.
            _ => self.plain().parse().unwrap_or_else(|_| self.plain().into()),
        }
    }
}

/// Every digit, without trailing zeros. `Decimal` takes a long division for each of them.
fn exact(number: Decimal) -> String {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.mantissa().unsigned_abs());
    let scale = number.scale() as usize;
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    let mut text = String::with_capacity(32);
    text.extend((number.mantissa() < 0).then_some('-'));
    text += if whole.is_empty() { "0" } else { whole };
    if let kept @ 1.. = fraction.trim_end_matches('0').len() {
        text.push('.');
        text.extend(std::iter::repeat_n('0', scale - fraction.len()));
        text += &fraction[..kept];
    }
    text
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
