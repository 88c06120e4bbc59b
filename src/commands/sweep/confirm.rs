//! Confirms each capacity in a longer run, because a system that is nearly full can last a short run
//! by chance.

use itertools::Itertools;

use super::curve::{Curve, Point};
use super::simulate::{Sweep, in_parallel};
use crate::units::{Nanos, Period};

/// A system whose workers are less busy than this needs no longer run.
const BUSY: f64 = 0.7;
/// The longer run is at most this many times as long, and has at most about this many requests and
/// calls to services.
const MAX_TIMES_LONGER: f64 = 20.0;
const MAX_REQUESTS: f64 = 500_000.0;
const MAX_CALLS: f64 = 2_000_000.0;
/// A longer run has collapsed if its share of good requests falls by this much, or its p99 is this
/// many times as long. Chance alone does not move them so far.
const GOOD_RATE_FALL: f64 = 0.05;
const P99_RISE: f64 = 2.0;

fn collapses(short: &Point, long: &Point) -> bool {
    let fewer_good = long.good_rate < short.good_rate.map(|rate| rate - GOOD_RATE_FALL);
    let slower = long.p99_ms > short.p99_ms.map(|p99| p99 * P99_RISE);
    !long.meets && (long.runs_away || fewer_good || slower)
}

impl Sweep<'_> {
    /// Lowers each capacity to a load at which the longer run does not collapse. `curves` is indexed
    /// by variant, and then by policy.
    pub(super) fn confirm(&self, curves: &mut [Vec<Curve<'_>>]) -> anyhow::Result<()> {
        let settings = &self.base.settings;
        if self.requirements.is_empty() || !settings.is_steady || settings.is_batch_job {
            return Ok(());
        }
        let indexes = (curves.iter().enumerate())
            .flat_map(|(variant, own)| (0..own.len()).map(move |policy| (variant, policy)))
            .collect_vec();
        let collapsed = in_parallel(&indexes, |&(variant, policy)| {
            let points = &curves[variant][policy].points;
            let holding = points.iter().take_while(|point| point.meets).count();
            let mut collapsed = Vec::new();
            for index in (0..holding).rev() {
                match self.collapse_time(variant, policy, &points[index])? {
                    Some(duration) => collapsed.push((index, duration)),
                    None => break,
                }
            }
            Ok(collapsed)
        })?;
        for ((variant, policy), collapsed) in indexes.into_iter().zip(collapsed) {
            for (index, duration) in collapsed {
                let point = &mut curves[variant][policy].points[index];
                (point.meets, point.collapses_within) = (false, Some(duration));
            }
        }
        Ok(())
    }

    /// The duration of a longer run of this point, if the policy collapses in it.
    fn collapse_time(
        &self,
        variant: usize,
        policy: usize,
        point: &Point,
    ) -> anyhow::Result<Option<Nanos>> {
        let mut plan = self.variants[variant].plan.clone();
        let duration = plan
            .duration
            .map_or(self.base.settings.duration(), Period::get);
        let requests = point.offered.unwrap_or(point.goodput_or_zero()) * duration.as_secs_f64();
        let times = (MAX_REQUESTS / requests)
            .min(MAX_CALLS / point.calls as f64)
            .min(MAX_TIMES_LONGER) as u64;
        let longer = duration.saturating_mul(times);
        if point.utilization < BUSY || longer <= duration || longer > Nanos::HORIZON {
            return Ok(None);
        }
        (plan.duration, plan.bin) = (Period::new(longer), None);
        plan.policies = vec![plan.policies.swap_remove(policy)];
        let long = self.measure(variant, plan, point.load, &|_| ())?;
        Ok(collapses(point, &long[0]).then_some(longer))
    }
}
