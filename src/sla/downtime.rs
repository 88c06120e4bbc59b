//! The time for which a service is not available.

use std::fmt;

use rust_decimal::Decimal;

use crate::units::{Nanos, Rate};

/// It is kept in decimal seconds, because it may be finer than a nanosecond.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Downtime(Decimal);

impl Downtime {
    pub(super) fn from_seconds(seconds: Decimal) -> Self {
        Self(seconds.normalize())
    }

    pub fn seconds(self) -> Decimal {
        self.0
    }

    /// The requests or money lost in this time. `None` if that is too large to hold.
    pub fn loss_at(self, rate: Rate) -> Option<Decimal> {
        let per = rate.period().get().as_secs_decimal();
        self.0.checked_mul(rate.count())?.checked_div(per)
    }
}

/// Shows the time in one unit, as in `87.6 h`. A figure too long to read is rounded and marked, as
/// in `~1.667 h`.
impl fmt::Display for Downtime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Each unit has the least amount that it is used for. Up to 10 days read best in hours.
        let units = [
            ("days", Nanos::DAY, 10),
            ("h", Nanos::HOUR, 1),
            ("min", Nanos::MINUTE, 1),
            ("s", Nanos::SECOND, 1),
            ("ms", Nanos::MILLISECOND, 1),
            ("us", Nanos::MICROSECOND, 1),
            ("ns", Nanos(1), 0),
        ];
        let fitting = units.into_iter().find_map(|(name, unit, least)| {
            let amount = (self.0 / unit.as_secs_decimal()).normalize();
            (amount > Decimal::ZERO && amount >= least.into()).then_some((amount, name))
        });
        let (amount, name) = fitting.unwrap_or((Decimal::ZERO, "s"));
        out.pad(&match amount.round_sf(4) {
            Some(rounded) if amount.mantissa() >= 100_000_000 => {
                format!("~{} {name}", rounded.normalize())
            }
            _ => format!("{amount} {name}"),
        })
    }
}
