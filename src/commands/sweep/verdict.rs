//! A sweep's answer, in a few sentences.

use itertools::{Itertools, chain};

use super::curve::Curve;
use super::tables::Findings;
use crate::metrics::{Requirement, Unit, metric};
use crate::output::chart::amount;
use crate::units::{Nanos, percent};

/// Goodput has collapsed if it ends below this share of what it was at the knee.
const COLLAPSED: f64 = 0.5;
/// A goodput within this share of the best is as good, since chance alone moves it that far.
const NEAR_BEST: f64 = 0.99;
/// Failures are worth a remark below this share of good requests.
const NEARLY_ALL: f64 = 0.99;

impl Findings<'_> {
    pub fn verdict(&self) -> Vec<String> {
        let answer = if self.has_requirements() {
            self.most_capacity()
        } else {
            self.soonest_finish().unwrap_or_else(|| self.most_goodput())
        };
        let remarks = [
            self.hidden_failures(),
            self.collapse(),
            self.runaway(),
            self.knee_out_of_range(),
        ];
        chain!([answer], remarks.into_iter().flatten()).collect()
    }

    /// Names curves, as the subject or object of a sentence.
    fn names(&self, curves: &[&Curve<'_>]) -> String {
        let label = |curve: &Curve<'_>| curve.label(&self.keys());
        match curves {
            [_, _, ..] if curves.len() == self.curves.len() => "every policy".into(),
            [first, second] if self.paths.is_empty() => {
                format!("{} and {}", label(first), label(second))
            }
            [first, rest @ ..] if !rest.is_empty() => {
                format!("{} and {} more", label(first), rest.len())
            }
            _ => label(curves[0]),
        }
    }

    fn most_capacity(&self) -> String {
        let best = self
            .curves
            .iter()
            .max_set_by_key(|curve| curve.capacity().map(|point| point.load));
        let (first, required) = (&best[0].points[0], self.requirements.iter().join(" and "));
        let Some(point) = best[0].capacity() else {
            return format!("No policy meets {required} at a load of {}.", first.load);
        };
        let rate =
            (point.offered).map_or_else(String::new, |rate| format!(" ({}/s)", amount(rate)));
        let reach = match point.load {
            load if self.load_count() == 1 => format!("at a load of {load}"),
            load if load == best[0].last().load => format!("up to the highest load, {load}"),
            load => format!("up to a load of {load}"),
        };
        format!(
            "{required} holds {reach}{rate}, with {}.",
            self.names(&best)
        )
    }

    /// A warning if requests fail at a policy's capacity. A policy can keep its latency low by
    /// failing requests, so a requirement on latency alone may hold where most of them fail.
    fn hidden_failures(&self) -> Option<String> {
        let is_latency = |own: &Requirement| own.metric.unit == Unit::Milliseconds;
        if !self.has_requirements() || !self.requirements.iter().all(is_latency) {
            return None;
        }
        let shares = self
            .curves
            .iter()
            .filter_map(|curve| Some((curve, self.number(curve.capacity()?, &metric::GOOD_RATE)?)));
        let (curve, share) = shares.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (share < NEARLY_ALL).then(|| {
            format!(
                "At its capacity, only {} of requests are good with {}: require `good_rate` too.",
                percent(share),
                self.names(&[curve])
            )
        })
    }

    /// The answer for a batch job: which run finishes first. A run that loses requests ends early,
    /// so only the most complete runs are compared.
    fn soonest_finish(&self) -> Option<String> {
        let runs = self.curves.iter().filter(|_| self.is_batch_job);
        let runs = runs.flat_map(|curve| curve.points.iter().map(move |point| (curve, point)));
        let figures = runs.filter_map(|(curve, point)| {
            let good = self.number(point, &metric::GOOD_RATE)?;
            Some((
                good,
                self.number(point, &metric::FINISH_S)?,
                curve,
                point.load,
            ))
        });
        let (good, finish, curve, load) =
            figures.min_by(|a, b| b.0.total_cmp(&a.0).then(a.1.total_cmp(&b.1)))?;
        Some(format!(
            "The job is {} done in {} at best, with {} at a load of {load}.",
            percent(good),
            Nanos::nearest(finish * 1e9).rounded(),
            self.names(&[curve])
        ))
    }

    fn most_goodput(&self) -> String {
        let goodput = |curve: &Curve<'_>| curve.last().goodput_or_zero();
        let (most, load) = (
            self.curves.iter().map(goodput).fold(0.0, f64::max),
            self.curves[0].last().load,
        );
        let best = self
            .curves
            .iter()
            .filter(|curve| goodput(curve) >= NEAR_BEST * most)
            .collect_vec();
        if best.iter().all(|curve| curve.last().goodput.is_none()) {
            return format!("At a load of {load}, no policy can be simulated to its end.");
        }
        format!(
            "At a load of {load}, goodput reaches about {}/s, with {}.",
            amount(most),
            self.names(&best)
        )
    }

    fn collapse(&self) -> Option<String> {
        let collapses = |curve: &&Curve<'_>| {
            let goodputs = curve
                .last()
                .goodput
                .zip(curve.knee().and_then(|knee| knee.goodput));
            goodputs.is_some_and(|(last, at_knee)| last < COLLAPSED * at_knee)
        };
        let curves = self.curves.iter().filter(collapses).collect_vec();
        (!curves.is_empty()).then(|| {
            format!(
                "Past the knee, goodput collapses with {}.",
                self.names(&curves)
            )
        })
    }

    fn runaway(&self) -> Option<String> {
        let start =
            |curve: &Curve<'_>| Some(curve.points.iter().find(|point| point.runs_away)?.load);
        let curves = self.curves.iter().filter(|curve| start(curve).is_some());
        let first = curves.min_set_by_key(|curve| start(curve));
        let load = start(first.first()?)?;
        Some(format!(
            "The backlog runs away at a load of {load}, with {}.",
            self.names(&first)
        ))
    }

    fn knee_out_of_range(&self) -> Option<String> {
        let lowest = self.curves[0].points[0].load;
        let is_early = |curve: &&Curve<'_>| curve.knee().is_some_and(|knee| knee.load == lowest);
        let early = self.curves.iter().filter(is_early).collect_vec();
        let keeps_up =
            |curve: &Curve<'_>| curve.knee().is_none() && curve.last().goodput_or_zero() > 0.0;
        if !early.is_empty() {
            Some(format!(
                "The knee may lie below the lowest load, with {}.",
                self.names(&early)
            ))
        } else {
            (self.load_count() > 1 && self.curves.iter().all(keeps_up)).then(|| {
                "Goodput keeps up with the load throughout: raise --load to find the knee.".into()
            })
        }
    }
}
