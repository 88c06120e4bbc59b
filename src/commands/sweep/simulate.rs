//! Runs every variant at every load, on all cores.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, ensure};
use itertools::{Itertools, iproduct};

use super::curve::{Curve, Point};
use super::grid::Variant;
use crate::commands::workflow::has_spread_stamps;
use crate::logs::Spread;
use crate::metrics::{Event, Metric, PolicyResults, Requirement, Value, metric};
use crate::output::services::System;
use crate::scenario::{Plan, Policy, Scenario};
use crate::sim::{Options, Overrun};
use crate::traffic::{Load, MAX_REQUESTS, Traffic};
use crate::units::{Nanos, grouped};

/// The most rows of `sweep.csv`, which all stay in memory.
const MAX_ROWS: usize = 50_000;
/// The parts in which progress is counted.
const PROGRESS_STEPS: f64 = 1e12;

pub struct Sweep<'a> {
    /// The first variant, at a load of 1.
    pub base: &'a Scenario,
    pub variants: &'a [Variant],
    /// The traffic of each variant, at a load of 1.
    pub traffic: &'a [Arc<Traffic>],
    pub loads: &'a [Load],
    pub requirements: &'a [Requirement],
}

impl<'a> Sweep<'a> {
    fn total_load(&self) -> f64 {
        self.loads.iter().map(|load| load.get()).sum()
    }

    /// Refuses a sweep that is past a limit, or has a requirement that cannot be measured.
    pub fn check(&self) -> anyhow::Result<()> {
        let policies = self
            .variants
            .iter()
            .map(|variant| variant.plan.policies.len());
        let rows = policies.clone().sum::<usize>() * self.loads.len();
        ensure!(
            rows <= MAX_ROWS,
            "the loads times the varied values times the policies are {}, and the limit is {}",
            grouped(rows as u64),
            grouped(MAX_ROWS as u64)
        );
        let requests = |((variant, traffic), policies): ((&Variant, &Arc<Traffic>), usize)| {
            let duration = variant
                .plan
                .duration
                .map_or(self.base.settings.duration(), |own| own.get());
            traffic.expected(duration) * policies as f64 * self.total_load()
        };
        let requests: f64 = self
            .variants
            .iter()
            .zip(self.traffic)
            .zip(policies)
            .map(requests)
            .sum();
        ensure!(
            requests <= MAX_REQUESTS as f64,
            "the policies would meet about {requests:.1e} requests in all, and the limit is {}",
            grouped(MAX_REQUESTS)
        );
        for Requirement { metric, .. } in self.requirements {
            metric.check(&self.base.settings, &self.base.traffic.table)?;
        }
        Ok(())
    }

    /// A curve for each variant and policy, in that order. `progress` is told the share that is done.
    pub fn run(&self, progress: &(dyn Fn(f64) + Sync)) -> anyhow::Result<Vec<Curve<'a>>> {
        // The highest loads take longest, so they start first and the cores finish together.
        let runs = iproduct!(self.loads.iter().rev(), 0..self.variants.len()).collect_vec();
        let (done, total) = (
            AtomicU64::new(0),
            self.total_load() * self.variants.len() as f64,
        );
        let measured = in_parallel(&runs, |&(&load, variant)| {
            let reported = AtomicU64::new(0);
            let advance = |share: f64| {
                let own = (share * load.get() / total * PROGRESS_STEPS) as u64;
                let added = own.saturating_sub(reported.fetch_max(own, Relaxed));
                progress((done.fetch_add(added, Relaxed) + added) as f64 / PROGRESS_STEPS);
            };
            let points = self.measure(variant, self.variants[variant].plan.clone(), load, &advance);
            advance(1.0);
            points.with_context(|| format!("at a load of {load}"))
        })?;

        let curves_of = |variant: &'a Variant| {
            let curve = |policy: &'a Policy| Curve {
                policy: &policy.name,
                values: &variant.values,
                points: Vec::new(),
            };
            variant.plan.policies.iter().map(curve).collect_vec()
        };
        let mut curves = self.variants.iter().map(curves_of).collect_vec();
        for (&(_, variant), points) in runs.iter().zip(measured).rev() {
            for (curve, point) in curves[variant].iter_mut().zip(points) {
                curve.points.push(point);
            }
        }
        self.confirm(&mut curves)?;
        Ok(curves.into_iter().flatten().collect())
    }

    /// A point for each policy of `plan`, which has the traffic of this variant.
    pub(super) fn measure(
        &self,
        variant: usize,
        plan: Plan,
        load: Load,
        progress: &(dyn Fn(f64) + Sync),
    ) -> anyhow::Result<Vec<Point>> {
        let traffic = self.traffic[variant].scaled(&plan.sources, load)?;
        let scenario = plan.over(Arc::new(traffic))?;
        let duration = scenario.settings.duration().as_secs_f64();
        let progress = |now: Nanos| progress(now.as_secs_f64() / duration);
        let metrics = self.base.metrics();
        // `None` stands for a backlog that is too large to simulate.
        let run_with = |scenario: &Scenario, spread| {
            let options = Options {
                spread,
                progress: Some(&progress),
                ..Options::default()
            };
            match scenario.run(options) {
                Ok(results) => Ok(Some(
                    (scenario.plan.policies.iter().zip(&results.policies))
                        .map(|(config, policy)| {
                            let system = System::new(config, policy, &scenario.plan.faults);
                            self.point(load, policy, system, &metrics)
                        })
                        .collect_vec(),
                )),
                Err(error) if error.downcast_ref().is_some_and(Overrun::is_backlog) => Ok(None),
                Err(error) => Err(error),
            }
        };
        let run = |scenario: &Scenario| {
            let mut points = run_with(scenario, None)?;
            // Real requests may have come closer together than whole-second stamps are spread.
            if !self.requirements.is_empty() && has_spread_stamps(scenario) {
                let at_once = run_with(scenario, Some(Spread::None))?;
                for (index, point) in points.iter_mut().flatten().enumerate() {
                    point.meets &= at_once.as_ref().is_some_and(|others| others[index].meets);
                }
            }
            anyhow::Ok(points)
        };
        if let Some(points) = run(&scenario)? {
            return Ok(points);
        }
        // One policy's backlog must not cost the others their figures.
        let mut points = Vec::new();
        for policy in &scenario.plan.policies {
            let mut alone = scenario.clone();
            alone.plan.policies = vec![policy.clone()];
            let own = if scenario.plan.policies.len() > 1 {
                run(&alone)?
            } else {
                None
            };
            points.extend(own.unwrap_or_else(|| vec![Point::overrun(load, metrics.len())]));
        }
        Ok(points)
    }

    fn point(
        &self,
        load: Load,
        policy: &PolicyResults,
        system: Option<System<'_>>,
        metrics: &[Metric],
    ) -> Point {
        let number = |metric: &Metric| metric.of(policy).map(Value::number);
        let (counts, settings) = (policy.counts(), &policy.settings);
        // Where nobody gives up, the requests of a growing backlog all succeed in the end, and
        // only because the run stops.
        let runs_away =
            settings.is_steady && counts[Event::TimedOut] == 0 && policy.backlog().is_runaway;
        let holds = |requirement: &Requirement| {
            !policy.is_job_cut_short() && requirement.holds_for(number(&requirement.metric))
        };
        let diagnosis = system
            .filter(|_| policy.services.len() > 1)
            .and_then(System::diagnose);
        let utilizations = policy.services.iter().map(|service| service.utilization);
        Point {
            load,
            required: self
                .requirements
                .iter()
                .map(|own| number(&own.metric))
                .collect(),
            good_rate: number(&metric::GOOD_RATE),
            p99_ms: number(&metric::P99_MS),
            job: policy.job.clone(),
            utilization: utilizations.fold(policy.utilization().unwrap_or_default(), f64::max),
            calls: policy.services.iter().map(|service| service.calls()).sum(),
            bottleneck: diagnosis.map(|diagnosis| diagnosis.bottleneck().into()),
            collapses_within: None,
            summary: metrics
                .iter()
                .map(|metric| metric.of(policy).into())
                .collect(),
            offered: Some(counts[Event::Offered] as f64 / settings.measured_length().as_secs_f64())
                .filter(|_| !settings.has_closed_loop),
            goodput: number(&metric::GOODPUT),
            runs_away,
            meets: !runs_away && self.requirements.iter().all(holds),
        }
    }
}

/// Maps the items with a thread for each core, and fails with the error of the first that fails.
///
/// Each thread starts one run at a time. If rayon's pool had all the runs, a thread that waits within
/// one could start others, and any number would hold memory at once.
pub(super) fn in_parallel<T: Sync, U: Send>(
    items: &[T],
    work: impl Fn(&T) -> anyhow::Result<U> + Sync,
) -> anyhow::Result<Vec<U>> {
    let next = AtomicUsize::new(0);
    let work_on_next = || {
        let index = next.fetch_add(1, Relaxed);
        let result = work(items.get(index)?);
        Some((
            index,
            result.inspect_err(|_| next.store(items.len(), Relaxed)),
        ))
    };
    let results = std::thread::scope(|scope| {
        let start = |_| scope.spawn(|| std::iter::from_fn(&work_on_next).collect_vec());
        let threads = (0..rayon::current_num_threads()).map(start).collect_vec();
        let results = threads.into_iter().map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        results.flatten().sorted_by_key(|(index, _)| *index)
    });
    results.map(|(_, result)| result).collect()
}
