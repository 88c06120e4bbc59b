//! Clocks: how finely they count, and periods that follow them, such as each minute from :00 to :59.

use schemars::JsonSchema;
use serde::Deserialize;
use strength_reduce::StrengthReducedU64;

use crate::units::{Nanos, Period};

/// Where a limiter's periods start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Align {
    /// At multiples of their length on the clock.
    #[default]
    Clock,
    /// At a key's first request.
    FirstRequest,
}

/// The smallest step of a product's clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Resolution {
    #[default]
    Nanosecond,
    Millisecond,
    Second,
}

impl Resolution {
    #[inline]
    pub fn tick(self) -> Nanos {
        match self {
            Self::Nanosecond => Nanos(1),
            Self::Millisecond => Nanos::MILLISECOND,
            Self::Second => Nanos::SECOND,
        }
    }

    /// What such a clock reads at `now`. Each arm divides by a constant, which is quick.
    #[inline]
    pub fn floor(self, now: Nanos) -> Nanos {
        match self {
            Self::Nanosecond => now,
            Self::Millisecond => Nanos::from_millis(now.0 / Nanos::MILLISECOND.0),
            Self::Second => Nanos::from_secs(now.0 / Nanos::SECOND.0),
        }
    }
}

/// The multiples of a period, on a clock that need not read zero when the run starts.
#[derive(Debug, Clone, Copy)]
pub(super) struct AlignedPeriods {
    length: StrengthReducedU64,
    /// How far into its period time 0 falls.
    offset: u64,
}

impl AlignedPeriods {
    /// `origin` is the clock's reading at time 0.
    pub fn new(period: Period, origin: Nanos) -> Self {
        Self {
            length: StrengthReducedU64::new(period.get().0),
            offset: origin.0 % period.get().0,
        }
    }

    #[inline]
    pub fn length(&self) -> u64 {
        self.length.get()
    }

    /// The number of the period that holds `now`, from 0, and the nanoseconds since it started.
    #[inline]
    pub fn locate(&self, now: Nanos) -> (u64, u64) {
        StrengthReducedU64::div_rem(now.0.saturating_add(self.offset), self.length)
    }

    /// The first time by which whole periods that add up to `nanos` have ended.
    #[inline]
    pub fn end_after(&self, nanos: u64) -> Nanos {
        let (periods, rest) = StrengthReducedU64::div_rem(nanos, self.length);
        let end = self.length().saturating_mul(periods + u64::from(rest > 0));
        Nanos(end.saturating_sub(self.offset))
    }

    /// The time from `now` to the end of its period.
    #[inline]
    pub fn remaining(&self, now: Nanos) -> Nanos {
        Nanos(self.length() - self.locate(now).1)
    }
}
