//! Independent arrivals, at a rate that is constant or changes along a line.

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use rand_distr::{Distribution, Exp1};
use rust_decimal::prelude::ToPrimitive;
use schemars::JsonSchema;
use serde::Deserialize;

use super::shape::{Config, Shape, checked, seconds};
use crate::config::Invalid;
use crate::rng::{Prng, Seed};
use crate::traffic::Load;
use crate::traffic::stream::{ClientPicker, Stream};
use crate::units::{Nanos, Rate, UnitError, count_and_period};

/// The highest mean rate. Random gaps are rounded to a nanosecond, which changes this rate by under
/// 0.05%.
const MAX_PER_SECOND: f64 = 1e8;

/// The mean rate of random arrivals, per second. Unlike a limiter's rate it can be zero.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct MeanRate(pub f64);

impl MeanRate {
    pub fn new(per_second: f64) -> Result<Self, UnitError> {
        if per_second <= MAX_PER_SECOND {
            Ok(Self(per_second))
        } else {
            Err(UnitError(
                "random arrivals are limited to 100,000,000/s".into(),
            ))
        }
    }

    pub fn scaled(self, load: Load) -> Result<Self, Invalid> {
        Self::new(self.0 * load.get()).map_err(|cause| Invalid::new("rate", cause))
    }

    pub fn of(rate: Rate, key: &'static str) -> Result<Self, Invalid> {
        Self::new(rate.per_second()).map_err(|cause| Invalid::new(key, cause))
    }
}

impl FromStr for MeanRate {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        if text.trim() == "0" {
            return Ok(Self(0.0));
        }
        let (count, period) = count_and_period(text)?;
        Self::new(count.to_f64().unwrap_or(f64::MAX) / period.get().as_secs_f64())
    }
}

crate::spelled_as_text!(
    MeanRate,
    "A count over a period, such as 100/s, or 0.",
    crate::units::RATE_PATTERN
);

/// An exponential length of time with this mean in nanoseconds.
#[inline]
pub(super) fn exponential(rng: &mut Prng, mean: f64) -> Nanos {
    let unit: f64 = Exp1.sample(rng);
    Nanos::nearest(unit * mean)
}

/// Arrivals at a constant rate.
pub(super) struct PoissonTimes {
    span: Range<Nanos>,
    mean_gap: f64,
    rng: Prng,
}

impl PoissonTimes {
    pub fn new(span: Range<Nanos>, rate: MeanRate, rng: Prng) -> Self {
        Self {
            span,
            mean_gap: 1e9 / rate.0,
            rng,
        }
    }
}

impl Iterator for PoissonTimes {
    type Item = Nanos;

    #[inline]
    fn next(&mut self) -> Option<Nanos> {
        let time = self.span.start + exponential(&mut self.rng, self.mean_gap);
        self.span.start = time.min(self.span.end);
        (time < self.span.end).then_some(time)
    }
}

/// A stretch of time over which the rate changes along a line.
#[derive(Debug, Clone)]
pub(super) struct Ramp {
    pub span: Range<Nanos>,
    pub from: MeanRate,
    pub to: MeanRate,
}

impl Ramp {
    pub fn level(span: Range<Nanos>, rate: MeanRate) -> Self {
        Self {
            span,
            from: rate,
            to: rate,
        }
    }

    pub fn expected(&self) -> f64 {
        self.from.0.midpoint(self.to.0) * seconds(&self.span)
    }

    /// The part that lies within `active`.
    pub fn clipped(&self, active: &Range<Nanos>) -> Option<Self> {
        let span = self.span.start.max(active.start)..self.span.end.min(active.end);
        let rate_at = |time: Nanos| {
            let along = seconds(&(self.span.start..time)) / seconds(&self.span);
            MeanRate((self.from.0 + (self.to.0 - self.from.0) * along).max(0.0))
        };
        (!span.is_empty()).then(|| Self {
            from: rate_at(span.start),
            to: rate_at(span.end),
            span,
        })
    }

    /// Draws arrivals at a rate of 1 along the area under the line, and maps each back to its time.
    pub fn arrivals(self, mut rng: Prng) -> impl Iterator<Item = Nanos> {
        let (from, total) = (self.from.0, self.expected());
        let slope = (self.to.0 - from) / seconds(&self.span);
        let (mut area, mut now) = (0.0, self.span.start);
        std::iter::from_fn(move || {
            area += Distribution::<f64>::sample(&Exp1, &mut rng);
            if area >= total {
                return None;
            }
            let rate_there = (from * from + 2.0 * slope * area).max(0.0).sqrt();
            let offset = Nanos::nearest(2e9 * area / (from + rate_there));
            now = (self.span.start + offset).clamp(now, self.span.end - Nanos(1));
            Some(now)
        })
    }
}

/// Independent requests, with exponential gaps.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Poisson {
    rate: Rate,
}

impl Config for Poisson {
    fn shape(self, _: &Path) -> Result<impl Shape + 'static, Invalid> {
        MeanRate::of(self.rate, "rate").map(|_| self)
    }
}

impl Shape for Poisson {
    fn scaled(&self, load: Load) -> Result<Arc<dyn Shape>, Invalid> {
        checked(Self {
            rate: load.rate(self.rate)?,
        })
    }

    fn stream<'a>(
        &'a self,
        active: Range<Nanos>,
        picker: ClientPicker<'a>,
        seed: Seed,
    ) -> Box<dyn Stream + 'a> {
        picker.stream_at(PoissonTimes::new(
            active,
            MeanRate(self.rate.per_second()),
            seed.stream(),
        ))
    }

    fn is_steady(&self) -> bool {
        true
    }

    fn expected(&self, active: Range<Nanos>) -> f64 {
        self.rate.per_second() * seconds(&active)
    }
}
