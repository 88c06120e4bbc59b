//! Poisson traffic whose rate follows a curve.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::poisson::{MeanRate, Ramp};
use super::shape::{Config, Shape};
use crate::config::Invalid;
use crate::logs::{DateOrder, DecimalMark, TimeUnit, TraceConfig, read_counts};
use crate::rng::Seed;
use crate::traffic::Load;
use crate::traffic::stream::{ClientPicker, Stream};
use crate::units::Nanos;

/// Poisson traffic with a changing rate.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct CurveConfig {
    /// `[time, rate]` pairs, joined by straight lines. Nothing arrives outside them.
    points: Option<Vec<(Nanos, MeanRate)>>,
    /// A CSV file with a time and a count for each interval.
    file: Option<PathBuf>,
    /// The file's column with the time.
    time_column: Option<String>,
    time_unit: Option<TimeUnit>,
    date_order: Option<DateOrder>,
    decimal_mark: Option<DecimalMark>,
}

#[derive(Debug)]
struct Curve(Vec<Ramp>);

impl Curve {
    fn through(points: &[(Nanos, MeanRate)]) -> Result<Self, Invalid> {
        let ramp = |(&(start, from), &(end, to)): (&(Nanos, MeanRate), &(Nanos, MeanRate))| {
            Invalid::unless(
                start <= end,
                "points",
                format!("{end} comes after {start}: put the points in time order"),
            )?;
            Ok(Ramp {
                span: start..end,
                from,
                to,
            })
        };
        let ramps: Vec<Ramp> = points.iter().tuple_windows().map(ramp).try_collect()?;
        let has_length = ramps.iter().any(|ramp| !ramp.span.is_empty());
        Invalid::unless(
            has_length,
            "points",
            "a curve needs points at two or more times",
        )?;
        Ok(Self(ramps))
    }

    /// The curve of a file's counts. An interval is as long as the commonest step between rows, so
    /// a missing row means no traffic.
    fn of_counts(counts: &[(Nanos, f64)]) -> Result<Self, Invalid> {
        let steps = counts.iter().tuple_windows().map(|(a, b)| b.0 - a.0);
        let (_, interval) = (steps.filter(|&step| step > Nanos::ZERO).sorted())
            .dedup_with_count()
            .min_by_key(|&(times, _)| std::cmp::Reverse(times))
            .ok_or_else(|| {
                Invalid::new(
                    "file",
                    "it needs rows at two or more times, to show how long an interval is",
                )
            })?;
        let per_time: Vec<(Nanos, f64)> = (counts.iter().copied())
            .coalesce(|a, b| {
                if a.0 == b.0 {
                    Ok((a.0, a.1 + b.1))
                } else {
                    Err((a, b))
                }
            })
            .collect();
        let next_starts = per_time[1..].iter().map(|row| row.0).chain([Nanos::NEVER]);
        let ramp = |(&(start, count), next): (&(Nanos, f64), Nanos)| {
            let end = next.min(start + interval);
            let rate = MeanRate::new(count / (end - start).as_secs_f64());
            Ok(Ramp::level(
                start..end,
                rate.map_err(|cause| Invalid::new("file", cause))?,
            ))
        };
        per_time
            .iter()
            .zip(next_starts)
            .map(ramp)
            .try_collect()
            .map(Self)
    }

    fn within(&self, active: Range<Nanos>) -> impl Iterator<Item = Ramp> {
        self.0.iter().filter_map(move |ramp| ramp.clipped(&active))
    }
}

impl Config for CurveConfig {
    fn shape(self, base: &Path) -> Result<impl Shape + 'static, Invalid> {
        let Self {
            points,
            file,
            time_column,
            time_unit,
            date_order,
            decimal_mark,
        } = self;
        let spelling = TraceConfig {
            time_column,
            time_unit,
            date_order,
            decimal_mark,
            ..TraceConfig::default()
        };
        match (points, file) {
            (Some(points), None) => Curve::through(&points),
            (None, Some(file)) => match read_counts(&base.join(file), &spelling) {
                Ok(counts) => Curve::of_counts(&counts),
                Err(error) => Err(Invalid::new("file", format!("{error:#}"))),
            },
            _ => Err(Invalid::new(
                "points",
                "a curve takes either `points` or `file`",
            )),
        }
    }
}

impl Shape for Curve {
    fn scaled(&self, load: Load) -> Result<Arc<dyn Shape>, Invalid> {
        let scaled = |ramp: &Ramp| {
            Ok(Ramp {
                span: ramp.span.clone(),
                from: ramp.from.scaled(load)?,
                to: ramp.to.scaled(load)?,
            })
        };
        Ok(Arc::new(Self(self.0.iter().map(scaled).try_collect()?)))
    }

    fn stream<'a>(
        &'a self,
        active: Range<Nanos>,
        picker: ClientPicker<'a>,
        seed: Seed,
    ) -> Box<dyn Stream + 'a> {
        let ramps = self.within(active).zip(0..);
        picker.stream_at(ramps.flat_map(move |(ramp, i)| ramp.arrivals(seed.numbered_stream(i))))
    }

    fn expected(&self, active: Range<Nanos>) -> f64 {
        self.within(active).map(|ramp| ramp.expected()).sum()
    }

    fn peak(&self, active: Range<Nanos>, window: Nanos) -> f64 {
        let rates = self
            .within(active.clone())
            .map(|ramp| ramp.from.0.max(ramp.to.0));
        (rates.fold(0.0, f64::max) * window.as_secs_f64()).min(self.expected(active))
    }

    fn end(&self, _: Nanos) -> Option<Nanos> {
        self.0.last().map(|ramp| ramp.span.end)
    }
}
