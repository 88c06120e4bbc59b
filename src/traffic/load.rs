//! A factor by which all traffic is multiplied.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};

use crate::config::Invalid;
use crate::request::{ClientId, EntryId};
use crate::rng::Seed;
use crate::units::{Nanos, Rate, Share, UnitError, number_or_percentage};

/// A factor for all traffic, written as `1.5` or `150%`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Load(Decimal);

impl Load {
    pub const ONE: Self = Self(Decimal::ONE);

    pub fn exact(self) -> Decimal {
        self.0
    }

    pub fn get(self) -> f64 {
        self.0.to_f64().expect("a load is within the range of f64")
    }

    pub(super) fn rate(self, rate: Rate) -> Result<Rate, Invalid> {
        Rate::new(rate.count() * self.0, rate.period()).map_err(|cause| Invalid::new("rate", cause))
    }

    /// `count` times the load, rounded to a whole number that is at least 1.
    pub(super) fn count(self, count: NonZeroU64) -> NonZeroU64 {
        let scaled = Decimal::from(count.get()) * self.0;
        let rounded = scaled.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero);
        NonZeroU64::new(rounded.to_u64().unwrap_or(u64::MAX)).unwrap_or(NonZeroU64::MIN)
    }

    /// Sends each arrival of a trace this many times on average, with the fraction left to chance.
    /// The copies are spread over the time until the next arrival, since at one instant they would
    /// be a burst that the trace does not have.
    pub(super) fn repeat(
        self,
        arrivals: impl Iterator<Item = (Nanos, ClientId, EntryId)>,
        seed: u64,
    ) -> impl Iterator<Item = (Nanos, ClientId, EntryId)> {
        let (whole, seed) = (self.get() as u64, Seed::new(seed).named("load"));
        let fraction = Share::new(self.get().fract()).expect("a fraction is below 1");
        let mut arrivals = arrivals.peekable();
        let copies_of_next = move || {
            let (time, client, entry) = arrivals.next()?;
            let gap = arrivals
                .peek()
                .map_or(0, |next| u128::from((next.0 - time).0));
            let copies = u128::from(whole + u64::from(seed.happens(fraction, entry.into(), 0)));
            Some((0..copies).map(move |copy| {
                (
                    time + Nanos::saturating_from(gap * copy / copies),
                    client,
                    entry,
                )
            }))
        };
        std::iter::from_fn(copies_of_next).flatten()
    }
}

impl FromStr for Load {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        (number_or_percentage(text).filter(|load| (1e-3..=1e6).contains(load)))
            .and_then(|load| Decimal::try_from(load).ok())
            .map(|load| Self(load.round_dp(6).normalize()))
            .ok_or_else(|| UnitError(format!("`{text}` is not a load from 0.001 to 1,000,000")))
    }
}

impl fmt::Display for Load {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
