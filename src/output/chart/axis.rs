//! Scales with round ticks, labelled in their units.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use super::area::shorten;
use crate::units::{Nanos, grouped, significant};

/// The most steps between the ticks of a count.
const COUNT_STEPS: usize = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    pub range: Range<f64>,
    pub is_logarithmic: bool,
    /// Values in rising order, each with its label.
    pub ticks: Vec<(f64, String)>,
}

/// A number in a few characters, such as `0.25`, `12,000` or `1.5M`.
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
    /// An axis without ticks.
    pub fn plain(range: Range<f64>) -> Self {
        Self {
            range,
            is_logarithmic: false,
            ticks: Vec::new(),
        }
    }

    pub fn with_ticks(mut self, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        self.ticks = ticks.into_iter().collect();
        self
    }

    /// An axis from 0 to a little over `most`.
    pub fn count(most: f64) -> Self {
        let top = if most.is_normal() { most * 1.05 } else { 1.0 };
        // plotters' steps are right only for a range of about this size.
        let unit = libm::pow(10.0, libm::log10(top).floor() - 2.0);
        let ticks = RangedCoordf64::from(0.0..top / unit).key_points(COUNT_STEPS + 1);
        let ticks = ticks.into_iter().map(|tick| tick.round() * unit);
        Self::plain(0.0..top).with_ticks(ticks.map(|tick| (tick, amount(tick))))
    }

    /// An axis with one unit of length for each name.
    pub fn categories<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let tick = |(index, name)| (index as f64 + 0.5, shorten(name, 20));
        Self::plain(0.0..names.len() as f64).with_ticks(names.enumerate().map(tick))
    }

    /// The same ticks, for a plot that shares the labels of its neighbour.
    pub fn without_labels(&self) -> Self {
        (self.clone()).with_ticks(self.ticks.iter().map(|&(tick, _)| (tick, String::new())))
    }

    /// Removes the ticks between whole numbers.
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

    /// An axis from 0 to 1, labelled with percentages.
    pub fn share() -> Self {
        let tick = |quarter: u8| (f64::from(quarter) / 4.0, format!("{}%", quarter * 25));
        Self::plain(0.0..1.0).with_ticks((0..=4).map(tick))
    }

    /// An axis of time in nanoseconds, with at most `steps` intervals between its ticks.
    pub fn time(span: Range<Nanos>, steps: u64) -> Self {
        let step = round_time(span.end - span.start, steps).0;
        let ticks = (span.start.0.div_ceil(step)..=span.end.0 / step).map(|index| index * step);
        Self::plain(span.start.0 as f64..span.end.0.max(span.start.0 + 1) as f64)
            .with_ticks(ticks.map(|tick| (tick as f64, Nanos(tick).to_string())))
    }

    /// How far along it `value` lies, from 0 to 1.
    pub fn position(&self, value: f64) -> f64 {
        let Range { start, end } = self.range;
        let value = value.max(start).min(end);
        if self.is_logarithmic {
            libm::log(value / start) / libm::log(end / start)
        } else {
            (value - start) / (end - start)
        }
    }

    /// Keeps as many labels as fit along `pixels`, given the `size` of each. A label may reach
    /// `overhang` pixels beyond either end.
    pub(super) fn thinned(&self, pixels: i32, overhang: i32, size: impl Fn(&str) -> i32) -> Self {
        let extent = |(tick, label): &(f64, String)| {
            let (middle, half) = (self.map(tick, (0, pixels)), size(label) / 2);
            middle - half..middle + half
        };
        let mut labels = Vec::from_iter(self.ticks.iter().map(|tick| (extent(tick), tick)));
        labels.retain(|(extent, _)| extent.start >= -overhang && extent.end <= pixels + overhang);
        // Of the ways to keep every n-th label, the one with the shortest labels has the roundest
        // numbers.
        let every = |nth: usize| {
            let ways = (0..nth).map(|skipped| labels.iter().skip(skipped).step_by(nth));
            ways.filter(|kept| kept.clone().is_sorted_by(|a, b| a.0.end + 12 <= b.0.start))
                .min_by_key(|kept| {
                    let characters: usize = kept.clone().map(|(_, tick)| tick.1.len()).sum();
                    10 * characters / kept.len().max(1)
                })
        };
        let kept = (1..).find_map(every).into_iter().flatten();
        self.clone().with_ticks(kept.map(|&(_, tick)| tick.clone()))
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        first + (self.position(*value) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let is_for_fine_grid = hint.weight().allow_light_points();
        let ticks = self.ticks.iter().filter(|_| !is_for_fine_grid);
        ticks.map(|tick| tick.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|tick| tick.0 == *value);
        tick.map(|tick| tick.1.clone()).unwrap_or_default()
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
        assert_eq!(
            labels(Axis::share().thinned(100, 20, |_| 30)),
            ["0%", "50%", "100%"]
        );
    }
}
