//! How much a number has changed, and how much it may.

use std::fmt;
use std::str::FromStr;

use rust_decimal::Decimal;

use crate::metrics::{Better, Metric, Unit};
use crate::units::UnitError;

/// The change that is allowed, as a share of the baseline: `1%` or `0.01`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tolerance(Decimal);

impl Tolerance {
    /// The arithmetic is decimal, so that a change of exactly the tolerance is within it.
    pub fn allows(self, delta: Delta) -> bool {
        let allowed = self.0.saturating_mul(delta.from.abs());
        delta.amount().abs() <= allowed
    }
}

impl FromStr for Tolerance {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let refuse = |cause: &str| Err(UnitError(format!("`{text}` {cause}")));
        let percent = text.strip_suffix('%').map(str::trim_end);
        match percent.unwrap_or(text).parse::<Decimal>() {
            Err(_) => refuse("is not a tolerance such as `1%`"),
            Ok(number) if number < Decimal::ZERO => refuse("is negative"),
            Ok(number) if percent.is_some() => Ok(Self(number / Decimal::ONE_HUNDRED)),
            // As a fraction this would let nearly anything pass.
            Ok(number) if number >= Decimal::ONE => refuse(&format!("needs a sign: `{text}%`")),
            Ok(number) => Ok(Self(number)),
        }
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = self.0.saturating_mul(Decimal::ONE_HUNDRED);
        write!(out, "{}%", percent.normalize())
    }
}

/// What a change in a column is measured on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Value,
    /// A change is measured on 1 − x. From 99.99% to 99.1% is ninety times the failures, not a
    /// change of 0.9%.
    Failures,
    /// A name, even if it looks like a number.
    Text,
}

impl Scale {
    pub fn of(column: &str) -> Self {
        let kind = Metric::of_column(column).map(|metric| (metric.unit, metric.better));
        if kind == Some((Unit::Share, Better::Higher)) {
            Self::Failures
        } else if ["policy", "class", "client", "key", "layer", "service"].contains(&column) {
            Self::Text
        } else {
            Self::Value
        }
    }

    /// `None` unless both cells are numbers.
    pub fn measure(self, baseline: &str, candidate: &str) -> Option<Delta> {
        let read = |text: &str| match self {
            Self::Value => text.parse().ok(),
            Self::Failures => Decimal::ONE.checked_sub(text.parse().ok()?),
            Self::Text => None,
        };
        let (from, to) = (read(baseline)?, read(candidate)?);
        Some(Delta { from, to })
    }
}

/// The change of a number from the baseline to the candidate.
#[derive(Debug, Clone, Copy)]
pub struct Delta {
    from: Decimal,
    to: Decimal,
}

impl Delta {
    pub fn amount(self) -> Decimal {
        self.to.saturating_sub(self.from)
    }

    /// The change as a share of the baseline. It is infinite if the baseline is zero.
    pub fn relative(self) -> f64 {
        self.amount().as_f64() / self.from.abs().as_f64()
    }
}
