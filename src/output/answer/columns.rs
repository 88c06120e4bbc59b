//! The metrics that matter to one run.

use itertools::Itertools;

use super::criteria::main_class;
use super::ranking::Ranking;
use crate::metrics::metric::*;
use crate::metrics::{PolicyResults, Results};
use crate::output::summary::is_used;
use crate::scenario::Scenario;

/// With more classes than this, none gets a column of its own.
const MAX_CLASSES: usize = 4;

/// A class gets a column if, under some policy, its share of good requests is this far from that of all.
const CLASS_GAP: f64 = 0.05;

/// A backend that is never busier than this only stands for a service time.
const IDLE: f64 = 0.01;

/// The metrics that matter to a run, the most important first. They are its outcome, those that
/// decided the verdict, those that the scenario has expectations of, each kind of harm that
/// occurred, and then the load.
pub fn main_metrics(scenario: &Scenario, results: &Results) -> Vec<Metric> {
    let (table, policies) = (&scenario.traffic.table, &results.policies);
    let values = |metric: &Metric| {
        policies
            .iter()
            .map(|policy| metric.of(policy))
            .collect_vec()
    };
    let classes = &table.class_names;
    let main = main_class(scenario, &policies[0]);
    let served = (scenario.settings.target.latency).map_or(AVAILABILITY, |_| GOOD_RATE);
    let by_class = |wanted: bool| {
        let classes = classes.iter().zip(&table.bot_classes);
        let is_few = classes.len() <= MAX_CLASSES;
        let classes = classes.filter(move |&(_, &is_bots)| is_few && is_bots == wanted);
        let metrics = classes.map(|(class, _)| served.for_class(class));
        metrics.filter(|own| (policies.iter()).any(|policy| stands_out(own, &served, policy)))
    };
    let mut metrics = vec![AVAILABILITY, GOOD_RATE];
    match scenario.settings.job {
        Some(_) if scenario.settings.is_batch_job => metrics.push(FINISH_S),
        Some(_) => metrics.push(JOB_FINISH_S),
        None => metrics.extend(scenario.settings.has_closed_loop.then_some(GOODPUT)),
    }
    // Limiters behind the backend reject calls, which `rejected` does not count.
    if is_used(&JOB_REJECTIONS, results) && values(&JOB_REJECTIONS) != values(&REJECTED) {
        metrics.push(JOB_REJECTIONS);
    }
    // If the policies got different numbers of requests, their shares would mislead without those
    // numbers.
    metrics.extend((!values(&OFFERED).iter().all_equal()).then_some(OFFERED));
    if is_used(&DEGRADED.for_class(&classes[main]), results) {
        metrics.push(AVAILABILITY_WITH_DEGRADED);
    }
    metrics.extend(by_class(false));
    let ranking = Ranking::new(scenario, policies);
    let rankings = [ranking.with_degraded(scenario, policies), Some(ranking)];
    let deciding = rankings.iter().flatten().rev().flat_map(Ranking::metrics);
    metrics.extend(deciding.take(MAX_CLASSES).cloned());
    metrics.extend(
        scenario
            .plan
            .expectations
            .iter()
            .map(|own| own.metric.clone()),
    );
    metrics.extend(by_class(true));

    let size = |harm: &Metric| {
        values(harm)
            .into_iter()
            .flatten()
            .map(Value::number)
            .sum::<f64>()
    };
    let mut optional = vec![REJECTED, DELAYED, DROPPED, ERRORS, TIMED_OUT];
    optional.sort_by(|a, b| size(b).total_cmp(&size(a)));
    optional.push(if classes.len() > 1 && policies.len() > 1 {
        P99_MS.for_class(&classes[main])
    } else {
        P99_MS
    });
    optional.extend([DEGRADED, RECOVERY_S]);
    optional.extend((scenario.traffic.clients() > 1).then_some(CLIENTS_HIT));
    optional.extend((values(&ATTEMPTS) != values(&OFFERED)).then_some(ATTEMPTS));
    optional.extend(scenario.settings.target.availability.map(|_| NINES));
    optional.extend(
        scenario
            .metrics()
            .into_iter()
            .filter(|metric| metric.span.is_some()),
    );
    let is_busy = policies
        .iter()
        .any(|policy| policy.utilization() > Some(IDLE));
    optional.extend(is_busy.then_some(UTILIZATION));
    optional.push(OFFERED);
    optional.extend((scenario.traffic.clients() > 1).then_some(CLIENTS));
    metrics.extend(
        optional
            .into_iter()
            .filter(|metric| is_used(metric, results)),
    );

    // Many shares are the same as the availability unless something particular happens.
    let mut distinct: Vec<Metric> = Vec::new();
    for metric in metrics {
        let repeats = |earlier: &Metric| {
            let is_alike = metric.unit == Unit::Share && earlier.class == metric.class;
            *earlier == metric || is_alike && values(earlier) == values(&metric)
        };
        if !distinct.iter().any(repeats) {
            distinct.push(metric);
        }
    }
    distinct
}

fn stands_out(of_class: &Metric, of_all: &Metric, policy: &PolicyResults) -> bool {
    let both = of_class.of(policy).zip(of_all.of(policy));
    both.is_some_and(|(own, all)| (own.number() - all.number()).abs() >= CLASS_GAP)
}
