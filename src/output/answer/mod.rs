//! A run at a glance: the verdict, and a table of the figures that matter to it.

mod columns;
mod criteria;
mod ranking;

use std::cmp::Reverse;

use itertools::{Itertools, chain};

pub use columns::main_metrics;
pub use criteria::MARGIN;
use ranking::Ranking;

use super::summary::{by_class, by_policy};
use super::table::Table;
use super::{finding, services, target};
use crate::metrics::{Event, Harm, Metric, PolicyResults, Results, Value, metric};
use crate::scenario::Scenario;
use crate::units::{Nanos, Period};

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
    /// The verdict on the target for the winner and for each policy that misses it, and the worst
    /// case of each thing that went wrong.
    pub problems: Vec<String>,
    /// The figures that matter. The columns are in order of importance, so that a narrow screen can
    /// leave out the last.
    pub table: Table,
}

impl Answer {
    pub fn new(scenario: &Scenario, results: &Results) -> Self {
        let ranking = Ranking::new(scenario, &results.policies);
        let table = table(scenario, results, &ranking);
        let columns = table.for_screen().columns.into_iter();
        let shown = columns.filter_map(|name| name.parse().ok()).collect_vec();
        Self {
            verdict: verdict(scenario, results, &ranking, &shown),
            problems: problems(scenario, results, &ranking, &shown),
            table,
        }
    }
}

/// `shown` has the table's columns, here and below. No sentence only repeats one of them.
fn verdict(
    scenario: &Scenario,
    results: &Results,
    ranking: &Ranking<'_>,
    shown: &[Metric],
) -> Vec<String> {
    if let Some(sentence) = finding::no_requests(results) {
        return vec![sentence];
    }
    if let [policy] = &results.policies[..] {
        let cause = cause_of_harm(scenario, results).unwrap_or_else(|| no_harm(policy).into());
        return chain!([cause], finding::job(policy, false)).collect();
    }
    let lenient = ranking.with_degraded(scenario, &results.policies);
    let lenient = lenient.map(|other| format!("If degraded answers count, {}", other.sentence()));
    let mut lines = vec![ranking.sentence()];
    if ranking.winners.len() == results.policies.len() && !results.policies[0].services.is_empty() {
        lines.extend(cause_of_harm(scenario, results));
    }
    if !shown.contains(&metric::MAX_MS) {
        lines.extend(long_wait(scenario, results, ranking));
    }
    lines.extend(lenient);
    lines
}

fn no_harm(policy: &PolicyResults) -> &'static str {
    if policy.settings.is_steady && policy.backlog().is_runaway {
        "The system cannot keep up: every request succeeds only because the traffic ends."
    } else if policy.is_job_cut_short() {
        "No request fails, but the job does not finish."
    } else {
        "Every request succeeds."
    }
}

/// What most of the first policy's harm comes from, unless every request is good.
fn cause_of_harm(scenario: &Scenario, results: &Results) -> Option<String> {
    let counts = Some(results.policies[0].counts()).filter(|it| it.good() < it[Event::Offered])?;
    let causes = CAUSES.iter().filter(|(event, ..)| counts[*event] > 0);
    let (_, harms, words) = (causes.max_by_key(|(event, ..)| counts[*event])).unwrap_or(&(
        Event::Degraded,
        &[],
        "degraded answers",
    ));
    let traced = (services::systems(scenario, results).next()).and_then(|it| it.cause(harms));
    let cause = traced.as_deref().unwrap_or(words);
    Some(format!("Most of the harm comes from {cause}."))
}

/// A sentence to warn that the winner is slow. A policy can win by making some class wait, even for longer
/// than the latency target.
fn long_wait(scenario: &Scenario, results: &Results, ranking: &Ranking<'_>) -> Option<String> {
    let (winner, table) = (ranking.winners[0], &scenario.traffic.table);
    let long = scenario
        .settings
        .target
        .latency
        .map_or(Nanos::SECOND, Period::get);
    let longest_wait = |class: usize| {
        let p99 = |policy: &PolicyResults| policy.classes[class].latency.quantile(0.99);
        let lowest = results.policies.iter().filter_map(p99).min()?;
        let own = &winner.classes[class];
        let is_long = p99(winner)? >= long.max(lowest.saturating_mul(2));
        (is_long && !table.bot_classes[class]).then_some((own.latency.quantile(1.0)?, &own.name))
    };
    let (wait, class) = (0..winner.classes.len()).filter_map(longest_wait).max()?;
    let who = match winner.classes.len() {
        1 => "requests".into(),
        _ => format!("requests from {class}"),
    };
    (!scenario.settings.has_closed_loop)
        .then(|| format!("The price is that {who} wait up to {}.", wait.rounded()))
}

/// The winner, and then the policy that `serves` worst if that is another.
fn winner_and_worst<'a, R: Ord + Copy>(
    results: &'a Results,
    ranking: &Ranking<'a>,
    serves: impl Fn(&PolicyResults) -> Option<R>,
) -> Vec<&'a PolicyResults> {
    let winner = ranking.winners[0];
    let all = results.policies.iter();
    let rated = all.filter_map(|policy| Some((serves(policy)?, policy)));
    let worst = rated.min_by_key(|(rating, _)| *rating);
    let worst = worst.filter(|(rating, _)| serves(winner).is_none_or(|own| *rating < own));
    [winner]
        .into_iter()
        .chain(worst.map(|(_, policy)| policy))
        .collect()
}

fn problems(
    scenario: &Scenario,
    results: &Results,
    ranking: &Ranking<'_>,
    shown: &[Metric],
) -> Vec<String> {
    let policies = || results.policies.iter();
    let judged = winner_and_worst(results, ranking, |policy| {
        Some((policy.target_result()?, policy.counts().good()))
    });
    let defending = winner_and_worst(results, ranking, |policy| {
        let [_, people] = policy.bots_and_people(&scenario.traffic.table);
        let has_defence = policy.layers.iter().any(|layer| layer.defence.is_some());
        has_defence.then(|| people.counts.good())
    });
    let burst = results.worst.and_then(|(index, _)| {
        let (measured, policy) = (&results.policies[index], scenario.plan.policies.get(index)?);
        let least = measured.workers.map_or(1.0, |_| NOTABLE_BURST);
        let peak = measured
            .limit_peak()
            .filter(|_| measured.limit_ratio() > Some(least))?;
        let terms = &measured.limit_usage.terms;
        let is_size = |metric: &Metric| {
            metric
                .span
                .as_ref()
                .is_some_and(|span| span.length == terms.window)
                && metric.of(measured) == Some(Value::Count(peak.amount))
        };
        // A burst that is shorter than the window, or comes from one client of many, has more to tell.
        let fills_window = (scenario.settings.peak_spans.iter())
            .all(|span| span.length >= terms.window || span.length.get() <= peak.last - peak.first);
        let is_anonymous = terms.key.is_none() || scenario.traffic.clients() == 1;
        if fills_window && is_anonymous && shown.iter().any(is_size) {
            return finding::excess(measured, policy);
        }
        finding::burst(measured, policy, scenario)
    });
    let cut_short =
        policies().find(|policy| results.policies.len() > 1 && policy.is_job_cut_short());
    let by_backlog = policies().sorted_by_key(|policy| Reverse(policy.backlog().attempts));
    let mut by_service =
        services::systems(scenario, results).sorted_by_key(|system| system.results.counts().good());
    let worst_cases = [
        cut_short.and_then(|policy| finding::job(policy, true)),
        by_service.find_map(|system| system.finding(results.policies.len() > 1)),
        by_backlog.filter_map(finding::backlog).next(),
        finding::no_recovery(results),
        policies().find_map(finding::retry_storm),
        policies().find_map(finding::lockout),
    ];
    let defences = (defending.iter()).filter_map(|policy| finding::defences(policy, scenario));
    (burst.into_iter())
        .chain(target::in_brief(&judged, &results.policies))
        .chain(worst_cases.into_iter().flatten())
        .chain(defences)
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
