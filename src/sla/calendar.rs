//! The periods over which availability is promised.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::{Nanos, Period, UnitError};

/// How long a year, a quarter and a month are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Calendar {
    /// A year is 365 days, a quarter 90 and a month 30
    #[default]
    Simple,
    /// A year is 365.2425 days, and a month a twelfth of it
    Gregorian,
}

/// The period that a promise of availability covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Span {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Other(Period),
}

impl Span {
    pub const NAMED: [Self; 5] = [
        Self::Year,
        Self::Quarter,
        Self::Month,
        Self::Week,
        Self::Day,
    ];

    pub fn length(self, calendar: Calendar) -> Period {
        const DAY: u64 = Nanos::DAY.0;
        const MEAN_YEAR: u64 = DAY / 10_000 * 3_652_425;
        let nanos = match (self, calendar) {
            (Self::Year, Calendar::Simple) => 365 * DAY,
            (Self::Quarter, Calendar::Simple) => 90 * DAY,
            (Self::Month, Calendar::Simple) => 30 * DAY,
            (Self::Year, Calendar::Gregorian) => MEAN_YEAR,
            (Self::Quarter, Calendar::Gregorian) => MEAN_YEAR / 4,
            (Self::Month, Calendar::Gregorian) => MEAN_YEAR / 12,
            (Self::Week, _) => 7 * DAY,
            (Self::Day, _) => DAY,
            (Self::Other(period), _) => return period,
        };
        Period::new(Nanos(nanos)).expect("a day or more")
    }
}

impl FromStr for Span {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        if !text.starts_with(char::is_alphabetic) {
            return text.parse().map(Self::Other);
        }
        let is_meant = |span: &Self| span.to_string().eq_ignore_ascii_case(text);
        Self::NAMED.into_iter().find(is_meant).ok_or_else(|| {
            UnitError(format!(
                "`{text}` is not year, quarter, month, week, day or a duration such as `28d`"
            ))
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Year => "year",
            Self::Quarter => "quarter",
            Self::Month => "month",
            Self::Week => "week",
            Self::Day => "day",
            Self::Other(period) => return period.fmt(out),
        })
    }
}

crate::spelled_as_text!(
    Span,
    "year, quarter, month, week, day, or a duration such as 28d."
);
