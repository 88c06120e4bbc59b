//! Exact rates, such as `100/m`.

use std::fmt;
use std::str::FromStr;

use num_integer::Integer;
use rust_decimal::Decimal;

use super::{Nanos, Period, UnitError};

/// A count over a period, above zero and kept exactly: `100/m`, `6/10s`, `2.5/s`, `10r/s`.
///
/// `60/m` and `1/s` are equally fast but are different rates, because the count as written is a
/// token bucket's default burst.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    count: Decimal,
    period: Period,
    /// The same ratio in lowest terms: `events` every `nanos`.
    events: u64,
    nanos: u64,
}

impl Rate {
    /// The largest count that can be written.
    pub const MAX_COUNT: u64 = 1_000_000_000_000_000;

    pub fn new(count: Decimal, period: Period) -> Result<Self, UnitError> {
        let count = count.normalize();
        if count <= Decimal::ZERO {
            return Err(UnitError("a rate must be above zero".into()));
        }
        if count > Self::MAX_COUNT.into() {
            return Err(UnitError("a rate's count must be at most 10^15".into()));
        }
        let in_lowest_terms = || {
            let events = count.mantissa().unsigned_abs();
            let nanos = 10u128
                .pow(count.scale())
                .checked_mul(period.get().0.into())?;
            let common = events.gcd(&nanos);
            let narrow = |wide: u128| u64::try_from(wide / common).ok();
            narrow(events).zip(narrow(nanos))
        };
        match in_lowest_terms() {
            Some((events, nanos)) if events <= Self::MAX_COUNT && nanos <= Nanos::HORIZON.0 => {
                Ok(Self {
                    count,
                    period,
                    events,
                    nanos,
                })
            }
            _ => Err(UnitError(format!(
                "`{count}` has too many decimal places to keep exactly: round it"
            ))),
        }
    }

    /// The count as written.
    pub fn count(self) -> Decimal {
        self.count
    }

    /// The period as written.
    pub fn period(self) -> Period {
        self.period
    }

    /// The rate in lowest terms, as so many events every so many nanoseconds.
    #[inline]
    pub fn ratio(self) -> (u64, Nanos) {
        (self.events, Nanos(self.nanos))
    }

    pub fn per_second(self) -> f64 {
        self.events as f64 * 1e9 / self.nanos as f64
    }

    /// How long `events` take at this rate, rounded up to a nanosecond.
    pub fn time_for(self, events: u64) -> Nanos {
        let ticks = u128::from(events) * u128::from(self.nanos);
        Nanos::saturating_from(ticks.div_ceil(self.events.into()))
    }
}

/// Splits a rate's spelling into its count, which may be zero, and its period.
pub fn count_and_period(text: &str) -> Result<(Decimal, Period), UnitError> {
    let text = text.trim();
    let refuse = |cause: &str| UnitError(format!("`{text}` {cause}"));
    let (count, period) = text
        .split_once('/')
        .ok_or_else(|| refuse("is not a count over a period, such as `100/s` or `6/10s`"))?;
    let count = count.trim().trim_end_matches(['r', 'R']).trim_end();
    if count.starts_with('-') {
        return Err(refuse("is negative"));
    }
    let count = Decimal::from_str_exact(count)
        .map_err(|_| refuse("does not start with a plain number of at most 15 digits"))?;
    let period = period.trim();
    let implied_one = if period.starts_with(char::is_alphabetic) {
        "1"
    } else {
        ""
    };
    let period = format!("{implied_one}{period}")
        .parse()
        .map_err(|cause| refuse(&format!("has a bad period: {cause}")))?;
    Ok((count, period))
}

impl FromStr for Rate {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let (count, period) = count_and_period(text)?;
        Self::new(count, period)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let period = self.period.to_string();
        let unit = period
            .strip_prefix('1')
            .filter(|unit| unit.chars().all(char::is_alphabetic));
        out.pad(&format!("{}/{}", self.count, unit.unwrap_or(&period)))
    }
}

crate::spelled_as_text!(
    Rate,
    "A count over a period, such as 100/s, 100/m or 6/10s.",
    super::RATE_PATTERN
);

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(text: &str) -> Rate {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_keep_the_exact_ratio() {
        assert_eq!(rate("100/m").ratio(), (1, Nanos::from_millis(600)));
        assert_eq!(rate("100/min"), rate("100r/m"));
        assert_eq!(rate("3/s").ratio(), (3, Nanos::SECOND));
        assert_eq!(rate("2.5/s").ratio(), (1, Nanos::from_millis(400)));
        assert_eq!(rate("6/10s").to_string(), "6/10s");
        assert_eq!(rate("10 r / S").to_string(), "10/s");
        assert_eq!(rate("3/s").time_for(1), Nanos(333_333_334));
    }

    #[test]
    fn refusals_name_their_cause() {
        for (text, cause) in [
            ("100", "count over a period"),
            ("0/s", "above zero"),
            ("-1/s", "negative"),
            ("nan/s", "plain number"),
            ("1/M", "ambiguous"),
            ("1/0s", "longer than zero"),
            ("10000000000000000/s", "at most"),
            ("0.0000000000000000000001/d", "decimal places"),
        ] {
            let error = text.parse::<Rate>().unwrap_err();
            assert!(error.0.contains(cause), "{text}: {error}");
        }
    }
}
