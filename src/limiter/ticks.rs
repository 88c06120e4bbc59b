//! Exact arithmetic for a rate. Time is counted in ticks, which are so short that both a nanosecond
//! and the time to earn one unit of cost are whole numbers of them.
//!
//! At a rate of 3 a second, a tick is a third of a nanosecond, and one unit of cost takes 10⁹
//! ticks. Nothing is rounded, so nothing drifts.

use num_traits::PrimInt;
use strength_reduce::StrengthReducedU64;

use crate::units::{Cost, Nanos, Rate};

/// An unsigned integer: `u64` where the run fits in it, for speed and size, and otherwise `u128`.
pub(super) trait Unsigned:
    PrimInt + Default + From<u64> + Into<u128> + TryFrom<u128> + Send + Sync + 'static
{
    #[inline]
    fn saturating_from(wide: u128) -> Self {
        Self::try_from(wide).unwrap_or(Self::max_value())
    }
}

impl Unsigned for u64 {}
impl Unsigned for u128 {}

/// Whether 64 bits hold `largest` and leave their highest value free to mean "saturated".
pub(super) fn fits_u64(largest: u128) -> bool {
    largest < u64::MAX.into()
}

/// A rate, as the length in ticks of a nanosecond and of a unit of cost.
#[derive(Debug, Clone, Copy)]
pub(super) struct TickRate {
    per_nano: StrengthReducedU64,
    per_unit: u64,
}

impl TickRate {
    pub fn new(rate: Rate) -> Self {
        let (events, nanos) = rate.ratio();
        Self {
            per_nano: StrengthReducedU64::new(events),
            per_unit: nanos.0,
        }
    }

    /// The ticks in `time`. The caller has chosen a `W` that holds the result.
    #[inline]
    pub fn of_time<W: Unsigned>(&self, time: Nanos) -> W {
        let [time, per_nano]: [W; 2] = [time.0.into(), self.per_nano.get().into()];
        time * per_nano
    }

    /// The ticks that it takes to earn this many units of cost.
    #[inline]
    pub fn of_units(&self, units: u64) -> u128 {
        u128::from(units) * u128::from(self.per_unit)
    }

    /// The ticks that it takes to earn `cost`, or the highest `W` if they do not fit.
    #[inline]
    pub fn of_cost<W: Unsigned>(&self, cost: Cost) -> W {
        W::saturating_from(self.of_units(cost.into()))
    }

    /// How long `ticks` last, rounded up to a nanosecond.
    #[inline]
    pub fn time_of(&self, ticks: u128) -> Nanos {
        let nano = self.per_nano.get();
        match u64::try_from(ticks) {
            Ok(ticks) if nano == 1 => Nanos(ticks),
            Ok(ticks) => {
                let (whole, rest) = StrengthReducedU64::div_rem(ticks, self.per_nano);
                Nanos(whole + u64::from(rest > 0))
            }
            Err(_) => Nanos::saturating_from(ticks.div_ceil(nano.into())),
        }
    }

    /// The units of cost that `ticks` earn, as text. It is cut to three decimals, not rounded, so
    /// that a little less than 1 never reads as 1.
    pub fn units_text(&self, ticks: u128) -> String {
        let unit = u128::from(self.per_unit);
        let whole = u64::saturating_from(ticks / unit);
        super::explanation::with_thousandths(whole, (ticks % unit * 1000 / unit) as u64)
    }
}
