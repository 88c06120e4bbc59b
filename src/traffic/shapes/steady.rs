//! Evenly spaced arrivals.

use std::num::NonZeroU64;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::shape::{Config, Shape, checked, seconds};
use crate::config::Invalid;
use crate::rng::Seed;
use crate::traffic::Load;
use crate::traffic::stream::{ClientPicker, Stream};
use crate::units::{Nanos, Rate};

/// Evenly spaced instants, `count` of them in each `length` of time. Each is its exact time rounded
/// up to a nanosecond, so no error builds up.
#[derive(Clone)]
pub(super) struct EvenTimes {
    next: Nanos,
    /// How far `next` was rounded up, in `count`ths of a nanosecond.
    rounded_up_by: u64,
    /// The gap between two instants is `whole` plus `fraction` / `count` nanoseconds.
    whole: Nanos,
    fraction: u64,
    count: u64,
}

impl EvenTimes {
    /// The instants that count from `start`, beginning with the one numbered `index`.
    pub fn new(start: Nanos, count: u64, length: Nanos, index: u64) -> Self {
        let exact = u128::from(index) * u128::from(length.0);
        let rounded = exact.div_ceil(count.into());
        Self {
            next: start.saturating_add(Nanos::saturating_from(rounded)),
            rounded_up_by: (rounded * u128::from(count) - exact) as u64,
            whole: Nanos(length.0 / count),
            fraction: length.0 % count,
            count,
        }
    }

    /// Returns the next instant.
    #[inline]
    pub fn advance(&mut self) -> Nanos {
        let now = self.next;
        let carries = self.fraction > self.rounded_up_by;
        self.rounded_up_by = self.rounded_up_by + u64::from(carries) * self.count - self.fraction;
        self.next = now.saturating_add(self.whole + Nanos(carries.into()));
        now
    }
}

/// Evenly spaced requests.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Steady {
    rate: Rate,
    /// Stop after this many requests.
    count: Option<NonZeroU64>,
}

impl Steady {
    fn max_requests(&self) -> u64 {
        self.count.map_or(u64::MAX, NonZeroU64::get)
    }
}

impl Config for Steady {
    fn shape(self, _: &Path) -> Result<impl Shape + 'static, Invalid> {
        Ok(self)
    }
}

impl Shape for Steady {
    fn scaled(&self, load: Load) -> Result<Arc<dyn Shape>, Invalid> {
        checked(Self {
            rate: load.rate(self.rate)?,
            count: self.count.map(|count| load.count(count)),
        })
    }

    fn stream<'a>(
        &'a self,
        active: Range<Nanos>,
        picker: ClientPicker<'a>,
        _: Seed,
    ) -> Box<dyn Stream + 'a> {
        let (count, length) = self.rate.ratio();
        let mut even = EvenTimes::new(active.start, count, length, 0);
        let times = (0..self.max_requests()).map(move |_| even.advance());
        picker.stream_at(times.take_while(move |&time| time < active.end))
    }

    fn is_steady(&self) -> bool {
        true
    }

    fn expected(&self, active: Range<Nanos>) -> f64 {
        (self.rate.per_second() * seconds(&active)).min(self.max_requests() as f64)
    }

    fn end(&self, start: Nanos) -> Option<Nanos> {
        let last = start.saturating_add(self.rate.time_for(self.count?.get() - 1));
        Some(last.saturating_add(Nanos(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_instant_is_rounded_up_from_any_first_one() {
        for (count, length) in [(3, 1_000_000_000), (7, 3), (5, 0), (4, 8)] {
            for first in 0..9 {
                let mut times = EvenTimes::new(Nanos(10), count, Nanos(length), first);
                for i in first..50 {
                    assert_eq!(times.advance(), Nanos(10 + (i * length).div_ceil(count)));
                }
            }
        }
    }
}
