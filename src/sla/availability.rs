//! The share of time, or of requests, that is good.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use rust_decimal::{Decimal, RoundingStrategy};

use super::Downtime;
use crate::units::{Nanos, Period, UnitError};

/// An availability, which users write as a percentage: `99.9%` or `99.9`.
///
/// It is kept as a ratio and divided last, so 43 minutes a month comes back as 43 minutes.
#[derive(Debug, Clone, Copy)]
pub struct Availability {
    bad: Decimal,
    /// The whole, which is above zero and at least `bad`.
    total: Decimal,
}

impl Availability {
    /// The most decimal places in a written percentage.
    const MAX_PLACES: u32 = 20;

    /// `good` requests of `total`. `None` without requests, or if `good` is more than all.
    pub fn of_counts(good: u64, total: u64) -> Option<Self> {
        let bad = total.checked_sub(good)?.into();
        (total > 0).then(|| Self {
            bad,
            total: total.into(),
        })
    }

    /// The availability with this much downtime in every period. `None` if the downtime is longer
    /// than the period.
    pub fn of_downtime(downtime: Nanos, period: Period) -> Option<Self> {
        (downtime <= period.get()).then(|| Self {
            bad: downtime.as_secs_decimal(),
            total: period.get().as_secs_decimal(),
        })
    }

    /// The error rate, `bad`, is from 0 to 1.
    pub(super) fn of_error_rate(bad: Decimal) -> Self {
        let total = Decimal::ONE;
        Self { bad, total }
    }

    /// The share that is not good, from 0 to 1.
    pub fn error_rate(self) -> Decimal {
        (self.bad / self.total).normalize()
    }

    pub fn percent(self) -> Decimal {
        ((Decimal::ONE - self.error_rate()) * Decimal::ONE_HUNDRED).normalize()
    }

    /// The time in each `period` that is not good.
    pub fn downtime(self, period: Period) -> Downtime {
        Downtime::from_seconds(period.get().as_secs_decimal() * self.bad / self.total)
    }

    /// The share of the `target`'s error budget that this uses; above 1 it misses the target.
    /// Infinite for any failure against 100%.
    pub fn budget_spent(self, target: Self) -> f64 {
        if self.bad.is_zero() {
            return 0.0;
        }
        let spent = self.error_rate().checked_div(target.error_rate());
        spent.map_or(f64::INFINITY, |spent| spent.as_f64())
    }

    /// The availability for use in a sentence. It is rounded down and keeps three digits of the
    /// error rate, as in `99.9876%`.
    pub fn rounded(self) -> Self {
        let rate = self.error_rate();
        let digits = rate.mantissa().checked_ilog10().map_or(0, |log| log + 1);
        let places = (rate.scale() + 3).saturating_sub(digits);
        Self::of_error_rate(rate.round_dp_with_strategy(places, RoundingStrategy::AwayFromZero))
    }

    /// The availability of a system that needs both parts, if they fail independently.
    pub fn in_series(self, other: Self) -> Self {
        let good = |part: Self| Decimal::ONE - part.error_rate();
        Self::of_error_rate(Decimal::ONE - good(self) * good(other))
    }

    /// The availability of a system that needs either part, if they fail independently.
    pub fn in_parallel(self, other: Self) -> Self {
        let both_down = self.error_rate() * other.error_rate();
        if self.bad.is_zero() || other.bad.is_zero() {
            return Self::of_error_rate(both_down);
        }
        // Rounding must not give 100% when both parts can fail.
        Self::of_error_rate(both_down.max(Decimal::new(1, Decimal::MAX_SCALE)))
    }
}

impl PartialEq for Availability {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Availability {}

impl PartialOrd for Availability {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The more available is the greater.
impl Ord for Availability {
    fn cmp(&self, other: &Self) -> Ordering {
        other.error_rate().cmp(&self.error_rate())
    }
}

impl FromStr for Availability {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let refuse = |cause: &str| Err(UnitError(format!("`{text}` {cause}")));
        let without_sign = text.strip_suffix(['%', '％']).map(str::trim_end);
        let percent = match without_sign.unwrap_or(text).parse::<Decimal>() {
            Ok(percent) => percent,
            Err(_) if text.contains(',') => return refuse("has a comma: write it like `99.95%`"),
            Err(_) => return refuse("is not a percentage such as `99.95%`"),
        };
        // Parsing rounds what it cannot hold, which could turn a long row of nines into 100.
        if percent.scale() > Self::MAX_PLACES {
            return refuse(&format!("has over {} decimal places", Self::MAX_PLACES));
        }
        if percent < Decimal::ZERO {
            refuse("is negative")
        } else if percent.is_zero() {
            refuse("is never available: it must be above zero")
        } else if percent > Decimal::ONE_HUNDRED {
            refuse("is above 100%")
        } else if percent <= Decimal::ONE && without_sign.is_none() {
            let fraction = (percent * Decimal::ONE_HUNDRED).normalize();
            refuse(&format!(
                "could be a fraction or a percentage: write `{fraction}%` or `{text}%`"
            ))
        } else {
            Ok(Self::of_error_rate(
                Decimal::ONE - percent / Decimal::ONE_HUNDRED,
            ))
        }
    }
}

/// Shows every digit, unless there are more than a user can write.
impl fmt::Display for Availability {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_long = self.percent().scale() > Self::MAX_PLACES;
        let shown = if is_long { self.rounded() } else { *self };
        out.pad(&format!("{}%", shown.percent()))
    }
}

crate::spelled_as_text!(Availability, "A percentage, such as 99.9% or 99.9.");
