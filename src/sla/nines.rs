//! Availability as a number of nines.

use std::fmt;
use std::str::FromStr;

use rust_decimal::Decimal;

use super::Availability;
use crate::units::UnitError;

/// Nines come in steps of a half: 3 is 99.9%, and 3.5 is 99.95%.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Nines {
    halves: u32,
}

impl Availability {
    /// The number of nines, rounded down. It is `None` for 100%. For a run, which may be too short
    /// to show a failure, use [`Nines::achieved`].
    pub fn nines(self) -> Option<Nines> {
        Nines::within(self.error_rate())
    }
}

impl Nines {
    /// The most that can be asked for.
    pub const MAX: u32 = 15;

    /// `count` whole nines, up to [`Self::MAX`].
    pub fn whole(count: u32) -> Self {
        Self::of_halves(count.min(Self::MAX) * 2)
    }

    fn of_halves(halves: u32) -> Self {
        Self { halves }
    }

    /// The nines that a run with `good` requests out of `total` has shown. A run without failures
    /// counts as if its next request had failed. `None` if there are no requests.
    pub fn achieved(good: u64, total: u64) -> Option<Self> {
        let if_next_failed = || Availability::of_counts(good, total.checked_add(1)?)?.nines();
        (Availability::of_counts(good, total)?.nines()).or_else(if_next_failed)
    }

    /// The most nines that allow this error rate. Under 90% there are none.
    pub(super) fn within(error_rate: Decimal) -> Option<Self> {
        let steps = (2..=2 * Decimal::MAX_SCALE).map(Self::of_halves);
        let met = steps.take_while(|step| error_rate <= step.availability().error_rate());
        (!error_rate.is_zero()).then(|| met.last().unwrap_or(Self::whole(0)))
    }

    pub fn count(self) -> Decimal {
        Decimal::new(i64::from(self.halves) * 5, 1).normalize()
    }

    pub fn availability(self) -> Availability {
        let last_digit = if self.halves.is_multiple_of(2) { 1 } else { 5 };
        Availability::of_error_rate(Decimal::new(last_digit, self.halves.div_ceil(2)))
    }
}

impl FromStr for Nines {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let refuse = |cause: String| Err(UnitError(format!("`{text}` {cause}")));
        let in_range = |count: &Decimal| (Decimal::ONE..=Self::MAX.into()).contains(count);
        match Decimal::from_str_exact(text).ok().filter(in_range) {
            Some(count) if (count * Decimal::TWO).is_integer() => {
                Ok(Self::of_halves((count * Decimal::TWO).as_i128() as u32))
            }
            Some(_) => refuse(
                "has no agreed meaning: nines are whole or halves, so give a percentage".into(),
            ),
            None => refuse(format!("is not a number of nines from 1 to {}", Self::MAX)),
        }
    }
}

/// `3.5 nines`, or `no nines`.
impl fmt::Display for Nines {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.halves {
            0 => out.pad("no nines"),
            2 => out.pad("1 nine"),
            _ => out.pad(&format!("{} nines", self.count())),
        }
    }
}
