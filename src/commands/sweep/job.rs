//! The best way to run a batch job, among the runs of a sweep.

use itertools::Itertools;

use super::curve::Point;
use crate::metrics::BatchJob;
use crate::output::answer::MARGIN;
use crate::units::{Nanos, counted, percent};

/// The best of the `runs`, each a point with something that names it. A run that loses requests ends
/// early, so the most complete are taken, and of those the quickest. Runs that are about as quick
/// are told apart by their rejections, and then by how few clients they need.
pub fn best<'a, T>(runs: impl Iterator<Item = (T, &'a Point)>) -> Option<(T, &'a Point)> {
    let runs = runs.filter_map(|(name, point)| Some((name, point, point.job.as_ref()?)));
    let mut runs = runs.max_set_by_key(|(_, point, _)| point.meets);
    let time = |job: &BatchJob| job.finish().unwrap_or(Nanos::NEVER);
    let costs: [&dyn Fn(&BatchJob) -> f64; 2] = [&BatchJob::undone, &|job| time(job).as_secs_f64()];
    for cost in costs {
        let least = (runs.iter().map(|(.., job)| cost(job))).fold(f64::INFINITY, f64::min);
        runs.retain(|(.., job)| cost(job) <= least * MARGIN);
    }
    let rank = |(_, point, job): &(T, &Point, &BatchJob)| (job.rejections, point.load, time(job));
    let (name, point, _) = runs.into_iter().min_by_key(rank)?;
    Some((name, point))
}

/// Such as `it finishes in 8m11s, with 0 rejections`.
pub fn outcome(job: &BatchJob) -> String {
    let undone = percent(job.undone());
    let outcome = match job.finish() {
        None => format!("{undone} of it is still undone when the duration ends"),
        Some(_) if job.lost > 0 => format!("it still loses {undone} of its requests"),
        Some(finish) => format!("it finishes in {}", finish.rounded()),
    };
    format!("{outcome}, with {}", counted(job.rejections, "rejection"))
}
