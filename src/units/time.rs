//! Instants and lengths of time, in whole nanoseconds.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;
use std::time::Duration;

use rust_decimal::Decimal;

use super::{UnitError, push_decimal};

/// A length of virtual time, or an instant as the time since the start of the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nanos(pub u64);

impl Nanos {
    pub const ZERO: Self = Self(0);
    pub const MICROSECOND: Self = Self(1_000);
    pub const MILLISECOND: Self = Self(1_000_000);
    pub const SECOND: Self = Self(1_000_000_000);
    pub const MINUTE: Self = Self::from_secs(60);
    pub const HOUR: Self = Self::from_secs(3_600);
    pub const DAY: Self = Self::from_secs(86_400);
    /// The longest duration that can be written, and the end of virtual time: 100 years.
    /// Five of them fit in 64 bits, so a sum of a few cannot overflow.
    pub const HORIZON: Self = Self::from_secs(36_525 * 86_400);
    /// Later than every instant.
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds * Self::SECOND.0)
    }

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis * Self::MILLISECOND.0)
    }

    /// Narrows the result of wide arithmetic; what does not fit is [`Nanos::NEVER`].
    #[inline]
    pub fn saturating_from(nanos: u128) -> Self {
        u64::try_from(nanos).map_or(Self::NEVER, Self)
    }

    /// Rounds a randomly drawn duration, which drops the last bits that vary with the maths
    /// library. `nanos` must not be negative, and the result is at most twice [`Nanos::HORIZON`].
    #[inline(always)]
    pub fn nearest(nanos: f64) -> Self {
        // Adding 2^52 leaves the rounded number in the low bits, several times faster than a cast.
        const SHIFT: f64 = (1u64 << 52) as f64;
        if nanos < SHIFT {
            Self((nanos + SHIFT).to_bits() - SHIFT.to_bits())
        } else {
            std::hint::cold_path();
            Self((nanos as u64).min(2 * Self::HORIZON.0))
        }
    }

    #[inline]
    pub fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    #[inline]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn saturating_mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// Exact seconds, without trailing zeros.
    pub fn as_secs_decimal(self) -> Decimal {
        Decimal::from_i128_with_scale(self.0.into(), 9).normalize()
    }

    /// Rounded to about four digits, for use in a sentence: `9.816s`, `2m3s`.
    pub fn rounded(self) -> Self {
        let step = if self >= Self::HOUR {
            Self::MINUTE.0
        } else if self >= Self::MINUTE {
            Self::SECOND.0
        } else {
            10u64.pow(self.0.max(1).ilog10().saturating_sub(3))
        };
        Self(self.0.saturating_add(step / 2) / step * step)
    }
}

impl Add for Nanos {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Nanos {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sub for Nanos {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl From<Nanos> for Duration {
    fn from(nanos: Nanos) -> Self {
        Duration::from_nanos(nanos.0)
    }
}

impl FromStr for Nanos {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let refuse = |cause: &str| Err(UnitError(format!("`{text}` {cause}")));
        if text.starts_with('-') {
            return refuse("is negative");
        }
        match text.parse::<Decimal>() {
            Ok(number) if number.is_zero() => return Ok(Self::ZERO),
            Ok(_) => return refuse(&format!("needs a unit, as in `{text}s` or `{text}ms`")),
            Err(_) => {}
        }
        let mut units = text.split(|c: char| !c.is_alphabetic());
        if units.any(|unit| unit == "M" || unit.to_lowercase().starts_with("month")) {
            return refuse("is ambiguous: write `m` for minutes, or a number of days for a month");
        }
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(length) if length <= Self::HORIZON.into() => Ok(Self(length.as_nanos() as u64)),
            Ok(_) => refuse("is longer than the limit of 100 years"),
            Err(humantime::DurationError::NumberOverflow) => {
                refuse("is longer than the limit of 100 years, or finer than a nanosecond")
            }
            Err(_) => refuse("is not a duration such as `500ms`, `1.5s`, `1m30s` or `1d`"),
        }
    }
}

/// The exact value, spelled so that it parses back: `1m30s`, `1.5s`, `250ms`.
impl fmt::Display for Nanos {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        let mut rest = self.0;
        for (unit, name) in [(Self::DAY, 'd'), (Self::HOUR, 'h'), (Self::MINUTE, 'm')] {
            if rest >= unit.0 {
                text += &format!("{}{name}", rest / unit.0);
                rest %= unit.0;
            }
        }
        if rest > 0 || text.is_empty() {
            let (scale, name) = match self.0 {
                1..1_000 => (0, "ns"),
                1_000..1_000_000 => (3, "us"),
                1_000_000..1_000_000_000 => (6, "ms"),
                _ => (9, "s"),
            };
            push_decimal(&mut text, itoa::Buffer::new().format(rest), scale);
            text += name;
        }
        out.pad(&text)
    }
}

/// A duration above zero, such as a window.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period(Nanos);

impl Period {
    pub const SECOND: Self = Self(Nanos::SECOND);
    pub const MINUTE: Self = Self(Nanos::MINUTE);

    pub const fn new(length: Nanos) -> Option<Self> {
        if length.0 == 0 {
            None
        } else {
            Some(Self(length))
        }
    }

    #[inline]
    pub const fn get(self) -> Nanos {
        self.0
    }
}

impl FromStr for Period {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        Self::new(text.parse()?).ok_or_else(|| UnitError("must be longer than zero".into()))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

crate::spelled_as_text!(
    Nanos,
    "A duration with a unit, such as 500ms, 1.5s or 1m30s.",
    super::DURATION_PATTERN
);
crate::spelled_as_text!(
    Period,
    "A duration above zero, such as 500ms or 1m.",
    super::DURATION_PATTERN
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_parse_and_print_back() {
        for (text, nanos) in [
            ("0s", 0),
            ("7ns", 7),
            ("1.5us", 1_500),
            ("500ms", 500_000_000),
            ("1.000001s", 1_000_001_000),
            ("1m30s", 90_000_000_000),
            ("1m0.5s", 60_500_000_000),
            ("1d", 86_400_000_000_000),
        ] {
            assert_eq!(text.parse(), Ok(Nanos(nanos)));
            assert_eq!(Nanos(nanos).to_string(), text);
        }
        assert_eq!("0".parse(), Ok(Nanos::ZERO));
        assert_eq!("500 MS".parse(), Ok(Nanos::from_millis(500)));
    }

    #[test]
    fn refusals_name_their_cause() {
        for (text, cause) in [
            ("1M", "ambiguous"),
            ("5", "needs a unit"),
            ("-1s", "negative"),
            ("nan", "not a duration"),
            ("101y", "100 years"),
            ("99999999999999999999s", "100 years"),
        ] {
            let error = text.parse::<Nanos>().unwrap_err();
            assert!(error.0.contains(cause), "{text}: {error}");
        }
        assert!("0s".parse::<Period>().is_err());
    }

    #[test]
    fn rounding_keeps_what_a_reader_needs() {
        assert_eq!(Nanos(9_816_000_001).rounded().to_string(), "9.816s");
        assert_eq!(Nanos(123_400_000_000).rounded().to_string(), "2m3s");
    }
}
