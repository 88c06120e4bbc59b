//! Scales with round ticks, labelled in their units.

use std::ops::Range;

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use crate::units::{Nanos, grouped, significant};

/// The most steps between the ticks of a count.
const COUNT_STEPS: usize = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    pub range: Range<f64>,
    pub is_logarithmic: bool,
    /// Where there is no room for every label, some are left out.
    pub ticks: Vec<(f64, String)>,
}

/// `0.25`, `12,000`, `1.5M`.
pub fn amount(number: f64) -> String {
    let large = [(1e12, "T"), (1e9, "G"), (1e6, "M")];
    match large.into_iter().find(|(unit, _)| number >= *unit) {
        Some((unit, name)) => format!("{}{name}", significant(number / unit, 3)),
        None if number >= 1_000.0 => grouped(number.round() as u64),
        None => significant(number, 3),
    }
}

/// The lengths of time that people count in, from the shortest.
pub fn round_times() -> impl Iterator<Item = Nanos> {
    let decimal = |unit: Nanos, decades: u32| {
        let factors =
            (0..decades).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        factors.map(move |factor| unit.saturating_mul(factor))
    };
    let sixtieths = |unit: Nanos| [1, 2, 5, 10, 15, 30].map(|factor| unit.saturating_mul(factor));
    decimal(Nanos(1), 9)
        .chain(sixtieths(Nanos::SECOND))
        .chain(sixtieths(Nanos::MINUTE))
        .chain([1, 2, 3, 6, 12].map(|hours| Nanos::HOUR.saturating_mul(hours)))
        .chain(decimal(Nanos::DAY, 6))
}

/// The shortest round time of which `parts` cover `length`.
pub fn round_time(length: Nanos, parts: u64) -> Nanos {
    (round_times().find(|step| step.saturating_mul(parts) >= length)).unwrap_or(length)
}

impl Axis {
    fn linear(range: Range<f64>, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        Self {
            range,
            is_logarithmic: false,
            ticks: ticks.into_iter().collect(),
        }
    }

    /// From 0 to exactly `top`.
    pub fn up_to(top: f64) -> Self {
        let top = if top > 0.0 && top.is_finite() {
            top
        } else {
            1.0
        };
        // plotters' steps are right only for a range of about this size.
        let unit = libm::pow(10.0, libm::log10(top).floor() - 2.0);
        let ticks = RangedCoordf64::from(0.0..top / unit).key_points(COUNT_STEPS + 1);
        let ticks = ticks.into_iter().map(|tick| tick.round() * unit);
        Self::linear(0.0..top, ticks.map(|tick| (tick, amount(tick))))
    }

    /// From 0 to a little over `most`.
    pub fn count(most: f64) -> Self {
        Self::up_to(most * 1.05)
    }

    /// Without the ticks between whole numbers.
    pub fn whole(mut self) -> Self {
        (self.ticks).retain(|(tick, _)| (tick - tick.round()).abs() < 1e-6);
        self
    }

    /// Adds a unit to each label but that of zero.
    pub fn in_unit(mut self, unit: &str) -> Self {
        let ticks = self.ticks.iter_mut().filter(|(tick, _)| *tick != 0.0);
        ticks.for_each(|(_, label)| *label += unit);
        self
    }

    /// From 0 to 1, as percentages.
    pub fn share() -> Self {
        let tick = |quarter: u8| (f64::from(quarter) / 4.0, format!("{}%", quarter * 25));
        Self::linear(0.0..1.0, (0..=4).map(tick))
    }

    /// In nanoseconds, with at most `steps` between ticks.
    pub fn time(span: Range<Nanos>, steps: u64) -> Self {
        let step = round_time(span.end - span.start, steps).0;
        let ticks = (span.start.0.div_ceil(step)..=span.end.0 / step).map(|index| index * step);
        Self::linear(
            span.start.0 as f64..span.end.0.max(span.start.0 + 1) as f64,
            ticks.map(|tick| (tick as f64, Nanos(tick).to_string())),
        )
    }

    /// The powers of ten around a range above zero.
    pub fn logarithmic(least: f64, most: f64) -> Self {
        let first = libm::log10(least.max(1e-9)).floor() as i32;
        let last = (libm::log10(most.min(1e30)).ceil() as i32).max(first + 1);
        let power = |exponent: i32| libm::pow(10.0, exponent.into());
        Self {
            range: power(first)..power(last),
            is_logarithmic: true,
            ticks: ((first..=last).map(power))
                .map(|tick| (tick, amount(tick)))
                .collect(),
        }
    }

    /// How far along it `value` lies, from 0 to 1.
    pub fn position(&self, value: f64) -> f64 {
        let Range { start, end } = self.range;
        let position = match self.is_logarithmic {
            true => libm::log(value / start) / libm::log(end / start),
            false => (value - start) / (end - start),
        };
        if position > 0.0 {
            position.min(1.0)
        } else {
            0.0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> Vec<String> {
        axis.ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_carry_units() {
        let time = Axis::time(Nanos::from_secs(20)..Nanos::from_secs(130), 4);
        assert_eq!(labels(time), ["30s", "1m", "1m30s", "2m"]);
        assert_eq!(
            labels(Axis::count(3_000.0)),
            ["0", "1,000", "2,000", "3,000"]
        );
        assert_eq!(
            labels(Axis::count(3e9).in_unit("/s")),
            ["0", "1G/s", "2G/s", "3G/s"]
        );
        assert_eq!(labels(Axis::count(0.0).whole()), ["0", "1"]);
        assert_eq!(labels(Axis::logarithmic(3.0, 70.0)), ["1", "10", "100"]);
    }
}
