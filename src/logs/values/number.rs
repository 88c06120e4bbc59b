//! Numbers as people and spreadsheets write them, read exactly.

use std::str::FromStr;

use rust_decimal::Decimal;

use super::error::Cause;
use crate::logs::config::DecimalMark;
use crate::units::{Cost, Nanos};

const BILLION: u64 = 1_000_000_000;
pub const NOT_A_NUMBER: Cause = Cause::Unreadable("is not a number");
const TOO_LARGE: Cause = Cause::Unreadable("is too large");

/// A number that is not negative, to nine decimal places.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Number {
    pub whole: u64,
    pub billionths: u32,
    /// How many decimal places were written. Below zero if an exponent stands for whole digits.
    pub places: i32,
}

/// The value of the digits that `text` starts with, and the rest. `None` if it overflows.
#[inline]
pub fn leading_digits(text: &[u8]) -> Option<(u64, &[u8])> {
    let mut value = 0u64;
    let mut rest = text;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        value = value.checked_mul(10)?.checked_add((digit - b'0').into())?;
        rest = after;
    }
    Some((value, rest))
}

/// The digits after a decimal mark, in billionths, and the rest.
#[inline]
pub fn leading_fraction(text: &[u8]) -> (u32, &[u8]) {
    const SCALE: [u32; 10] = [
        1_000_000_000,
        100_000_000,
        10_000_000,
        1_000_000,
        100_000,
        10_000,
        1_000,
        100,
        10,
        1,
    ];
    let length = text.iter().take_while(|c| c.is_ascii_digit()).count();
    let kept = &text[..length.min(9)];
    let value = kept.iter().fold(0, |sum, c| sum * 10 + u32::from(c - b'0'));
    // A float printed in full, such as 0.29999999999999999, means the nearest billionth.
    let rounding = u32::from(length > 9 && text[9] >= b'5');
    (value * SCALE[kept.len()] + rounding, &text[length..])
}

impl DecimalMark {
    #[inline]
    fn byte(self) -> u8 {
        match self {
            Self::Point => b'.',
            Self::Comma => b',',
        }
    }

    /// The mark that `text` must be using, if it is a number with one of them and not the other.
    pub fn shown_by(text: &[u8]) -> Option<Self> {
        let reads = |mark| Number::read(text, mark).is_ok();
        match (reads(Self::Point), reads(Self::Comma)) {
            (true, false) => Some(Self::Point),
            (false, true) => Some(Self::Comma),
            _ => None,
        }
    }
}

impl Number {
    #[inline]
    pub fn read(text: &[u8], mark: DecimalMark) -> Result<Self, Cause> {
        match Self::plain(text, mark.byte()) {
            Some(number) => Ok(number),
            None => Self::decorated(text, mark),
        }
    }

    #[inline]
    fn plain(text: &[u8], mark: u8) -> Option<Self> {
        let (whole, rest) = leading_digits(text)?;
        let (billionths, places) = match rest {
            [] if !text.is_empty() => (0, 0),
            [first, digits @ ..] if *first == mark && text.len() > 1 => {
                let (billionths, []) = leading_fraction(digits) else {
                    return None;
                };
                (billionths, digits.len().min(30) as i32)
            }
            _ => return None,
        };
        Some(Self {
            whole: whole.checked_add(u64::from(billionths) / BILLION)?,
            billionths: billionths % BILLION as u32,
            places,
        })
    }

    /// With a sign, an exponent or thousands separators.
    #[cold]
    fn decorated(text: &[u8], mark: DecimalMark) -> Result<Self, Cause> {
        let text = str::from_utf8(text).map_err(|_| NOT_A_NUMBER)?;
        let mark = char::from(mark.byte());
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let groups: Vec<&str> = whole
            .split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}'])
            .collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
            && (!(1..=3).contains(&first.len())
                || first.starts_with('0')
                || rest.iter().any(|group| group.len() != 3))
        {
            return Err(NOT_A_NUMBER);
        }
        let point = if fraction.is_empty() { "" } else { "." };
        let text = format!("{}{point}{fraction}", groups.concat());
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
        let (Ok(size), Ok(exponent)) = (f64::from_str(&text), i32::from_str(exponent)) else {
            return Err(NOT_A_NUMBER);
        };
        if size.is_nan() {
            return Err(NOT_A_NUMBER);
        } else if size < 0.0 {
            return Err(Cause::Unreadable("is negative"));
        } else if size >= u64::MAX as f64 || exponent > 20 {
            return Err(TOO_LARGE);
        }
        let exact = match exponent {
            ..-18 if size < 1e-10 => Ok(Decimal::ZERO),
            0 => Decimal::from_str(digits),
            _ => Decimal::from_scientific(&text),
        };
        let exact = exact.map_err(|_| NOT_A_NUMBER)?.abs().to_string();
        let written = digits.split_once('.').map_or(0, |(_, after)| after.len());
        let number = Self::plain(exact.as_bytes(), b'.').ok_or(TOO_LARGE)?;
        Ok(Self {
            places: (written.min(30) as i32).saturating_sub(exponent),
            ..number
        })
    }

    /// This many of `unit`, or [`Nanos::NEVER`] if that is too long to hold.
    #[inline]
    pub fn times(self, unit: Nanos) -> Nanos {
        let billionths = u64::from(self.billionths);
        let fraction = match unit.0 {
            BILLION.. => billionths * (unit.0 / BILLION),
            _ => (billionths * unit.0 + BILLION / 2) / BILLION,
        };
        unit.saturating_mul(self.whole)
            .saturating_add(Nanos(fraction))
    }

    #[inline]
    pub fn as_cost(self) -> Result<Cost, Cause> {
        if self.billionths != 0 {
            return Err(Cause::Unreadable(
                "is not a whole number, as a cost must be",
            ));
        }
        Cost::try_from(self.whole).map_err(|_| COST_TOO_LARGE)
    }

    pub fn as_f64(self) -> f64 {
        self.whole as f64 + f64::from(self.billionths) / 1e9
    }
}

pub const COST_TOO_LARGE: Cause =
    Cause::Unreadable("takes the cost above the limit of 4,294,967,295");
