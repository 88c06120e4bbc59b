//! Calm traffic, broken by spikes at random times.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::poisson::{MeanRate, Ramp, exponential};
use super::shape::{Config, Shape, checked, seconds};
use crate::config::Invalid;
use crate::rng::Seed;
use crate::traffic::Load;
use crate::traffic::stream::{ClientPicker, Stream};
use crate::units::{Nanos, Period, Rate};

/// Poisson traffic with spikes at random times.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Spikes {
    /// The rate between spikes.
    rate: MeanRate,
    spike_rate: Rate,
    spike_length: Period,
    /// The mean length of a calm spell.
    spike_every: Period,
    /// When the first spike begins, from time 0. By default it follows a calm spell.
    first_spike: Option<Nanos>,
}

impl Spikes {
    /// The mean number of requests in `span`, plus `extra` for each spike.
    fn total(&self, extra: f64, span: Range<Nanos>) -> f64 {
        let spike = self.spike_length.get().as_secs_f64();
        let calm = self.spike_every.get().as_secs_f64();
        let per_cycle = extra + self.rate.0 * calm + self.spike_rate.per_second() * spike;
        per_cycle * seconds(&span) / (spike + calm)
    }

    /// The start of each calm spell until `active` ends, with the spike that follows it.
    fn schedule(
        &self,
        active: Range<Nanos>,
        seed: Seed,
    ) -> impl Iterator<Item = (Nanos, Range<Nanos>)> {
        let mut rng = seed.named("schedule").stream();
        let mut first = self.first_spike;
        let mut calm_from = active.start.min(first.unwrap_or(Nanos::NEVER));
        std::iter::from_fn(move || {
            if calm_from >= active.end {
                return None;
            }
            let calm = exponential(&mut rng, self.spike_every.get().0 as f64);
            let start = first.take().unwrap_or(calm_from.saturating_add(calm));
            let end = start.saturating_add(self.spike_length.get());
            Some((std::mem::replace(&mut calm_from, end), start..end))
        })
    }
}

impl Config for Spikes {
    fn shape(self, _: &Path) -> Result<impl Shape + 'static, Invalid> {
        MeanRate::of(self.spike_rate, "spike_rate").map(|_| self)
    }
}

impl Shape for Spikes {
    fn scaled(&self, load: Load) -> Result<Arc<dyn Shape>, Invalid> {
        checked(Self {
            rate: self.rate.scaled(load)?,
            spike_rate: load.rate(self.spike_rate)?,
            ..*self
        })
    }

    fn stream<'a>(
        &'a self,
        active: Range<Nanos>,
        picker: ClientPicker<'a>,
        seed: Seed,
    ) -> Box<dyn Stream + 'a> {
        let spike_rate = MeanRate(self.spike_rate.per_second());
        let ramps = self
            .schedule(active.clone(), seed)
            .flat_map(move |(calm_from, spike)| {
                [
                    Ramp::level(calm_from..spike.start, self.rate),
                    Ramp::level(spike, spike_rate),
                ]
            });
        let ramps = ramps.filter_map(move |ramp| ramp.clipped(&active));
        picker.stream_at(
            ramps
                .zip(0..)
                .flat_map(move |(ramp, i)| ramp.arrivals(seed.numbered_stream(i))),
        )
    }

    fn expected(&self, active: Range<Nanos>) -> f64 {
        self.total(0.0, active)
    }

    /// A spike and the calm before it take a step each, even if no request falls in them. Those
    /// from `first_spike` on are drawn even if they come before `active`.
    fn steps(&self, active: Range<Nanos>) -> f64 {
        self.total(
            2.0,
            active.start.min(self.first_spike.unwrap_or(Nanos::NEVER))..active.end,
        )
    }

    fn peak(&self, _: Range<Nanos>, window: Nanos) -> f64 {
        let spike = self.spike_length.get().min(window);
        let extra = (self.spike_rate.per_second() - self.rate.0).max(0.0);
        self.rate.0 * window.as_secs_f64() + extra * spike.as_secs_f64()
    }

    fn spikes(&self, active: Range<Nanos>, seed: Seed) -> Option<u64> {
        let in_run = |spike: &Range<Nanos>| spike.start < active.end && spike.end > active.start;
        let schedule = self.schedule(active.clone(), seed);
        Some(schedule.filter(|(_, spike)| in_run(spike)).count() as u64)
    }
}
