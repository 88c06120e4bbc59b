//! A sweep's answer, in a few sentences.

use itertools::{Itertools, chain};

use super::curve::{Curve, Point};
use super::job;
use super::tables::Findings;
use crate::metrics::{BatchJob, Requirement, Unit};
use crate::output::chart::amount;
use crate::output::phrases::{listed, policy_name};
use crate::units::{counted, percent};

/// Goodput has collapsed if it ends below this share of what it was at the knee.
const COLLAPSED: f64 = 0.5;
/// A goodput within this share of the best is as good, since chance alone moves it that far.
const NEAR_BEST: f64 = 0.99;
/// Failures are worth a remark below this share of good requests.
pub const NEARLY_ALL: f64 = 0.99;

/// Whether the knee is below the lowest load. If nearly all of that load is served, it is not.
fn lags_from_start(curve: &Curve<'_>) -> bool {
    curve.knee().is_some_and(|knee| {
        knee.load == curve.points[0].load && (knee.runs_away || knee.good_rate < Some(NEARLY_ALL))
    })
}

impl Findings<'_> {
    pub fn verdict(&self) -> Vec<String> {
        if self.is_batch_job {
            return chain!(
                [self.best_run()],
                self.cut_short(),
                self.bottleneck(),
                self.runaway()
            )
            .collect();
        }
        let answer = if self.has_requirements() {
            self.most_capacity()
        } else {
            self.most_goodput()
        };
        let remarks = [
            self.cut_short(),
            self.hidden_failures(),
            self.late_collapse(),
            self.bottleneck(),
            self.collapse(),
            self.runaway(),
            self.knee_out_of_range(),
        ];
        chain!([answer], remarks.into_iter().flatten()).collect()
    }

    /// The end of a sentence that names curves, such as `, with a and b`. The only curve needs none.
    fn with(&self, curves: &[&Curve<'_>]) -> String {
        let labels = Vec::from_iter(curves.iter().map(|curve| self.label(curve)));
        let each = if self.paths.is_empty() {
            "policy"
        } else {
            "variant"
        };
        match &labels[..] {
            _ if self.curves.len() == 1 => String::new(),
            _ if curves.len() == self.curves.len() => format!(", with every {each}"),
            [first, _, ..] if !self.paths.is_empty() => {
                format!(
                    ", with {first} and {}",
                    counted(labels.len() as u64 - 1, "other")
                )
            }
            _ => format!(
                ", with {}",
                listed(&labels.iter().map(|label| policy_name(label)).collect_vec())
            ),
        }
    }

    fn most_capacity(&self) -> String {
        let mut best = self
            .curves
            .iter()
            .max_set_by_key(|curve| curve.capacity().map(|point| point.load));
        // A sentence may name only the first, which must not be one that holds by failing requests.
        let good_rate = |curve: &Curve<'_>| curve.capacity()?.good_rate;
        best.sort_by_key(|curve| good_rate(curve) < Some(NEARLY_ALL));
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
        format!("{required} holds {reach}{rate}{}.", self.with(&best))
    }

    /// A warning if requests fail at a policy's capacity. A policy can save time by
    /// failing requests, so a requirement on times alone may hold where most of them fail.
    fn hidden_failures(&self) -> Option<String> {
        let is_time =
            |own: &Requirement| matches!(own.metric.unit, Unit::Milliseconds | Unit::Seconds);
        if !self.has_requirements() || !self.requirements.iter().all(is_time) {
            return None;
        }
        let shares = self
            .curves
            .iter()
            .filter_map(|curve| Some((curve, curve.capacity()?.good_rate?)));
        let (curve, share) = shares.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (share < NEARLY_ALL).then(|| {
            format!(
                "At its capacity, only {} of requests are good{}: require `good_rate` too.",
                percent(share),
                self.with(&[curve])
            )
        })
    }

    fn late_collapse(&self) -> Option<String> {
        let collapsed = self
            .points()
            .filter(|(_, point)| point.collapses_within.is_some());
        let (curve, point) = collapsed.min_by_key(|(_, point)| point.load)?;
        Some(format!(
            "A load of {} holds in this run but collapses in one of {}{}, so it does not count.",
            point.load,
            point.collapses_within?,
            self.with(&[curve])
        ))
    }

    /// What gives way at the lowest load at which anything does. Trouble at a load that meets the
    /// requirements does not count.
    fn bottleneck(&self) -> Option<String> {
        let troubled = self
            .points()
            .filter(|(_, point)| point.bottleneck.is_some())
            .filter(|(_, point)| !(self.has_requirements() && point.meets));
        let mut first = troubled.min_set_by_key(|(_, point)| point.load);
        let (_, point) = *first.first()?;
        first.retain(|(_, other)| other.bottleneck == point.bottleneck);
        Some(format!(
            "The bottleneck is {} at a load of {}{}.",
            point.bottleneck.as_ref()?,
            point.load,
            self.with(&first.iter().map(|&(curve, _)| curve).collect_vec())
        ))
    }

    /// The answer for a batch job.
    fn best_run(&self) -> String {
        let best = job::best(self.points())
            .and_then(|(curve, point)| Some((curve, point, point.job.as_ref()?)));
        let Some((curve, point, job)) = best else {
            return "No run of the job can be simulated to its end.".into();
        };
        if !point.meets {
            return format!(
                "No run of the job meets {}.",
                self.requirements.iter().join(" and ")
            );
        }
        format!(
            "The job does best at a load of {}{}: {}.",
            point.load,
            self.with(&[curve]),
            job::outcome(job)
        )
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
        let (most, with) = (amount(most), self.with(&best));
        let knees = best
            .iter()
            .map(|curve| curve.knee().filter(|_| !lags_from_start(curve)));
        match knees.map(|knee| Some(knee?.load)).min().flatten() {
            Some(knee) => format!(
                "Goodput keeps up until a load of {knee}, and is about {most}/s at {load}{with}."
            ),
            None => format!("At a load of {load}, goodput reaches about {most}/s{with}."),
        }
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
        (!curves.is_empty())
            .then(|| format!("Past the knee, goodput collapses{}.", self.with(&curves)))
    }

    /// The lowest load of any point that `is_wanted`, such as `at a load of 2, with a and b`.
    fn first_load(&self, is_wanted: impl Fn(&Point) -> bool) -> Option<String> {
        let wanted = self.points().filter(|(_, point)| is_wanted(point));
        let first = wanted.min_set_by_key(|(_, point)| point.load);
        let curves = first.iter().map(|&(curve, _)| curve).collect_vec();
        Some(format!(
            "at a load of {}{}",
            first.first()?.1.load,
            self.with(&curves)
        ))
    }

    fn runaway(&self) -> Option<String> {
        let load = self.first_load(|point| point.runs_away)?;
        Some(format!("The backlog runs away {load}."))
    }

    /// Says why a run misses requirements that its figures seem to meet.
    fn cut_short(&self) -> Option<String> {
        let load =
            self.first_load(|point| !point.meets && point.job.iter().any(BatchJob::is_cut_short))?;
        Some(format!(
            "The duration cuts the job short {load}, so that run does not count."
        ))
    }

    fn knee_out_of_range(&self) -> Option<String> {
        let early = self
            .curves
            .iter()
            .filter(|curve| lags_from_start(curve))
            .collect_vec();
        let still_grows =
            |curve: &Curve<'_>| curve.knee().is_none() && curve.last().goodput_or_zero() > 0.0;
        if !early.is_empty() {
            Some(format!(
                "Goodput lags even at the lowest load{}: lower --load to find the knee.",
                self.with(&early)
            ))
        } else {
            (self.load_count() > 1 && self.curves.iter().all(still_grows)).then(|| {
                "Goodput still grows at the highest load: raise --load to find the knee.".into()
            })
        }
    }
}
