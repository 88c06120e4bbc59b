//! The date and the zone around a time of day, in any common spelling.

use jiff::civil::{Date, date};

use super::error::Cause;
use super::number::leading_digits;
use crate::logs::config::DateOrder;

pub const NOT_A_TIME: Cause = Cause::Unreadable("is not a time");
const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HalfDay {
    Am,
    Pm,
}

/// What the text around a time of day says.
#[derive(Debug, Clone, Copy)]
pub struct Day {
    /// The local midnight, in seconds since the Unix epoch.
    pub midnight: i64,
    pub half: Option<HalfDay>,
    /// The order that the date itself proves, as 13/04 does.
    pub proves: Option<DateOrder>,
}

#[derive(Clone, Copy)]
enum Part {
    Number { value: u64, digits: usize },
    Month(u64),
}

/// The index of `word`, or of an abbreviation of it, among `names`.
fn position(word: &[u8], names: &str) -> Option<usize> {
    let starts_with_word = |name: &str| {
        let start = name.as_bytes().get(..word.len());
        word.len() >= 3 && start.is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names.split(' ').position(starts_with_word)
}

/// Runs of letters and runs of digits.
fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let kind = |c: &u8| (c.is_ascii_digit(), c.is_ascii_alphabetic());
    text.chunk_by(move |a, b| kind(a) == kind(b))
        .filter(|token| token[0].is_ascii_alphanumeric())
}

fn is_any(word: &[u8], words: &[&str]) -> bool {
    words
        .iter()
        .any(|w| word.eq_ignore_ascii_case(w.as_bytes()))
}

/// Seconds east of UTC, from `0330`, `03:30` or `3`, and what follows.
fn offset(text: &[u8]) -> Option<(i64, &[u8])> {
    let (first, rest) = leading_digits(text)?;
    let (hours, minutes, rest) = match (text.len() - rest.len(), rest) {
        (4, _) => (first / 100, first % 100, rest),
        (1 | 2, [b':', after @ ..]) => {
            let (minutes, rest) = leading_digits(after)?;
            (after.len() - rest.len() == 2).then_some((first, minutes, rest))?
        }
        (1 | 2, _) => (first, 0, rest),
        _ => return None,
    };
    (hours < 24 && minutes < 60).then(|| ((hours * 3_600 + minutes * 60) as i64, rest))
}

impl Day {
    /// Reads what stands `before` and `after` the time of day.
    pub fn read(before: &[u8], after: &[u8], order: Option<DateOrder>) -> Result<Self, Cause> {
        let sign = after.iter().position(|c| matches!(c, b'+' | b'-'));
        let (words, east, tail) = match sign {
            Some(at) => {
                let (size, tail) = offset(&after[at + 1..]).ok_or(NOT_A_TIME)?;
                let east = if after[at] == b'-' { -size } else { size };
                (&after[..at], east, tail)
            }
            None => (after, 0, &[][..]),
        };
        // After the offset there can be a year, and a zone's name, which is not needed.
        let year = tokens(tail).filter(|token| token[0].is_ascii_digit());
        let mut parts = Vec::with_capacity(3);
        let mut half = None;
        for token in tokens(before).chain(tokens(words)).chain(year) {
            if token[0].is_ascii_digit() {
                let (value, _) = leading_digits(token).ok_or(NOT_A_TIME)?;
                let digits = token.len();
                parts.push(Part::Number { value, digits });
            } else if is_any(
                token,
                &["t", "z", "utc", "gmt", "at", "st", "nd", "rd", "th"],
            ) {
            } else if let Some(month) = position(token, MONTHS) {
                parts.push(Part::Month(month as u64 + 1));
            } else if is_any(token, &["am"]) {
                half = Some(HalfDay::Am);
            } else if is_any(token, &["pm"]) {
                half = Some(HalfDay::Pm);
            } else if parts.len() == 3 && token.iter().all(u8::is_ascii_uppercase) {
                return Err(Cause::Unreadable(
                    "names its zone, which is ambiguous: write an offset such as +01:00",
                ));
            } else if position(token, WEEKDAYS).is_none() {
                return Err(NOT_A_TIME);
            }
        }
        let dotted = before.contains(&b'.');
        let (day, proves) = civil_date(&parts, order, dotted)?;
        Ok(Self {
            midnight: day.duration_since(date(1970, 1, 1)).as_secs() - east,
            half,
            proves,
        })
    }
}

fn civil_date(
    parts: &[Part],
    order: Option<DateOrder>,
    dotted: bool,
) -> Result<(Date, Option<DateOrder>), Cause> {
    use Part::{Month, Number};
    let mut proves = None;
    let (year, month, day) = match *parts {
        [] => return Err(Cause::Unreadable("is a time of day without a date")),
        [Number { value, digits: 8 }] => (value / 10_000, value / 100 % 100, value % 100),
        [
            Number {
                value: y,
                digits: 4,
            },
            Number { value: m, .. } | Month(m),
            Number { value: d, .. },
        ] => (y, m, d),
        [
            Number { value: d, .. },
            Month(m),
            Number {
                value: y,
                digits: 2 | 4,
            },
        ]
        | [
            Month(m),
            Number { value: d, .. },
            Number {
                value: y,
                digits: 2 | 4,
            },
        ] => (y, m, d),
        [
            Number { value: a, .. },
            Number { value: b, .. },
            Number {
                value: y,
                digits: digits @ (2 | 4),
            },
        ] => {
            // With a short year, 26-04-03 could also have the year first, so it proves nothing.
            proves = match (a, b, digits) {
                (13.., ..=12, 4) => Some(DateOrder::DayFirst),
                (_, 13.., 4) | (..=12, 13.., _) => Some(DateOrder::MonthFirst),
                _ => None,
            };
            // Nobody puts the month first in a date with dots.
            let by_convention = (dotted || a == b).then_some(DateOrder::DayFirst);
            match order.or(proves).or(by_convention) {
                Some(DateOrder::DayFirst) => (y, b, a),
                Some(DateOrder::MonthFirst) => (y, a, b),
                None => return Err(Cause::AmbiguousDate),
            }
        }
        _ => return Err(NOT_A_TIME),
    };
    let year = match year {
        ..70 => year + 2000,
        70..100 => year + 1900,
        _ => year,
    };
    let narrow = || {
        Date::new(
            year.try_into().ok()?,
            month.try_into().ok()?,
            day.try_into().ok()?,
        )
        .ok()
    };
    let day = narrow().ok_or(Cause::Unreadable("is not a date in the calendar"))?;
    Ok((day, proves))
}
