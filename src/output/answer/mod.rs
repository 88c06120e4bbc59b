//! A run at a glance: the verdict, and a table of the figures that matter to it.

mod columns;
mod ranking;

use std::cmp::Reverse;

use itertools::Itertools;

pub use columns::main_metrics;
use ranking::{Ranking, main_class};

use super::summary::{by_class, by_policy};
use super::table::Table;
use super::{finding, services};
use crate::metrics::{Counts, Event, Harm, Metric, PolicyResults, Results};
use crate::scenario::Scenario;
use crate::units::Nanos;

/// In a run with a backend, a burst is reported only above this multiple of its limit.
const NOTABLE_BURST: f64 = 1.5;

/// Why an attempt does not succeed in time: the event that ends it, the harms at the backend that
/// can tell more, and the words to use otherwise.
const CAUSES: [(Event, &[Harm], &str); 5] = [
    (Event::Rejected, &[], "rejections"),
    (
        Event::Dropped,
        &[Harm::DroppedOnArrival, Harm::DroppedFromQueue],
        "a full queue at the backend",
    ),
    (
        Event::Errored,
        &[Harm::Error, Harm::Degraded],
        "errors of the backend",
    ),
    (Event::TimedOut, &[], "timeouts"),
    (Event::Slow, &[], "answers that are slower than the target"),
];

pub struct Answer {
    /// Which policy wins and why. With a single policy, it says what that policy's harm comes from.
    pub verdict: Vec<String>,
    /// The verdict on the target for the winner and for the worst policy, and then the worst case of
    /// each thing that went wrong.
    pub problems: Vec<String>,
    /// The figures that matter. The columns are in order of importance, so that a narrow screen can
    /// leave out the last.
    pub table: Table,
}

impl Answer {
    pub fn new(scenario: &Scenario, results: &Results) -> Self {
        let ranking = Ranking::new(scenario, &results.policies, Counts::good);
        Self {
            verdict: verdict(scenario, results, &ranking),
            problems: problems(scenario, results, &ranking),
            table: table(scenario, results, &ranking),
        }
    }
}

fn verdict(scenario: &Scenario, results: &Results, ranking: &Ranking<'_>) -> Vec<String> {
    if let Some(sentence) = finding::no_requests(results) {
        return vec![sentence];
    }
    if let [policy] = &results.policies[..] {
        let counts = policy.counts();
        if counts.good() == counts[Event::Offered] {
            return vec![match policy.job_finish() {
                Some(end) => format!(
                    "Every request succeeds, and the job takes {}.",
                    end.rounded()
                ),
                None => "Every request succeeds.".into(),
            }];
        }
        let causes = CAUSES.iter().filter(|(event, ..)| counts[*event] > 0);
        let (_, harms, words) = (causes.max_by_key(|(event, ..)| counts[*event])).unwrap_or(&(
            Event::Degraded,
            &[],
            "degraded answers",
        ));
        let traced = services::systems(scenario, results).find_map(|system| system.cause(harms));
        let cause = traced.as_deref().unwrap_or(words);
        return vec![format!("Most of the harm comes from {cause}.")];
    }
    let lenient = Ranking::new(scenario, &results.policies, |counts| {
        counts.good() + counts[Event::Degraded]
    });
    let mut lines = vec![ranking.sentence()];
    if !lenient
        .winners
        .iter()
        .any(|policy| ranking.has_winner(policy))
    {
        lines.push(format!("If degraded answers count, {}.", lenient.who()));
    }
    lines.extend(long_wait(scenario, results, ranking));
    lines
}

/// A sentence to warn that the winner is slow. Without a latency target, a policy can win by making
/// its users wait.
fn long_wait(scenario: &Scenario, results: &Results, ranking: &Ranking<'_>) -> Option<String> {
    let main = main_class(scenario, &results.policies[0]);
    let p99 = |policy: &PolicyResults| policy.classes[main].latency.quantile(0.99);
    let with_p99 =
        (results.policies.iter()).filter_map(|policy| Some((p99(policy)?, &policy.name)));
    let ((lowest, fastest), own) = (with_p99.min()?, p99(ranking.winners[0])?);
    let is_long = own >= Nanos::SECOND.max(lowest.saturating_mul(2));
    (is_long && scenario.settings.target.latency.is_none() && !scenario.settings.has_closed_loop)
        .then(|| format!("Its users wait, though: {fastest} has a far lower p99."))
}

fn problems(scenario: &Scenario, results: &Results, ranking: &Ranking<'_>) -> Vec<String> {
    let policies = || results.policies.iter();
    let with_level = policies().filter_map(|policy| Some((policy, policy.service_level()?)));
    let worst = with_level.min_by_key(|(_, level)| level.availability);
    let worst = worst
        .map(|(policy, _)| policy)
        .filter(|policy| !ranking.has_winner(policy));
    let judged = ranking.winners.first().copied().into_iter().chain(worst);

    let burst = results.worst.and_then(|(index, _)| {
        let (measured, policy) = (&results.policies[index], scenario.plan.policies.get(index)?);
        let least = measured.workers.map_or(1.0, |_| NOTABLE_BURST);
        finding::burst(measured, policy, scenario).filter(|_| measured.limit_ratio() > Some(least))
    });
    let by_backlog = policies().sorted_by_key(|policy| Reverse(policy.backlog().attempts));
    let by_people_stopped = policies().sorted_by_cached_key(|policy| {
        let [_, people] = policy.bots_and_people(&scenario.traffic.table);
        Reverse(people.clients_stopped.iter().sum::<u64>())
    });
    let mut by_service =
        services::systems(scenario, results).sorted_by_key(|system| system.results.counts().good());
    let worst_cases = [
        policies().find_map(finding::unfinished_job),
        by_service.find_map(|system| system.finding(results.policies.len() > 1)),
        by_backlog.filter_map(finding::backlog).next(),
        finding::no_recovery(results),
        policies().find_map(finding::retry_storm),
        (by_people_stopped.filter_map(|policy| finding::defences(policy, scenario))).next(),
    ];
    let targets = judged.filter_map(finding::against_target);
    (burst
        .into_iter()
        .chain(targets)
        .chain(worst_cases.into_iter().flatten()))
    .collect()
}

/// A row for each policy, with the winners first if not all fit. A single policy has one for each
/// class instead, with the most harmed first.
fn table(scenario: &Scenario, results: &Results, ranking: &Ranking<'_>) -> Table {
    let mut metrics = main_metrics(scenario, results);
    if let [policy] = &results.policies[..] {
        let counts = |class: usize| policy.classes[class].counts;
        let classes = (0..policy.classes.len()).filter(|&class| counts(class)[Event::Offered] > 0);
        let classes = classes
            .sorted_by_key(|&class| Reverse(counts(class)[Event::Offered] - counts(class).good()));
        if classes.len() > 1 {
            metrics.retain(|metric| metric.is_by_class() && metric.class.is_none());
            let mut table = by_class(results, &metrics);
            table.rows = classes
                .map(|class| table.rows[class][1..].to_vec())
                .collect();
            table.columns.remove(0);
            return table;
        }
    } else {
        let varies = |metric: &Metric| {
            !results
                .policies
                .iter()
                .map(|own| metric.of(own))
                .all_equal()
        };
        // Availability, which is first, stays even if it is the same for all.
        let first = metrics[0].clone();
        metrics.retain(|metric| *metric == first || varies(metric));
    }
    let is_crowded = results.policies.len() > Table::SCREEN_ROWS;
    let comes_later = |policy: &&PolicyResults| is_crowded && !ranking.has_winner(policy);
    by_policy(results.policies.iter().sorted_by_key(comes_later), &metrics)
}
