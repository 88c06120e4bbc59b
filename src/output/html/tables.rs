//! The tables that only the page has, cut from those of the result files.

use crate::metrics::PolicyResults;
use crate::metrics::metric::*;
use crate::output::clients::first_hit;
use crate::output::finding::downtime;
use crate::output::report::Report;
use crate::output::summary::{by_class, by_policy, is_used};
use crate::output::table::Table;

const CLIENTS_FOR_EACH_POLICY: usize = 5;

/// By class if there are several, and with what defences did if they did anything.
pub fn classes_hit(report: &Report<'_>) -> Table {
    let results = report.results;
    let mut metrics = vec![
        CLIENTS,
        CLIENTS_HIT,
        OFFERED,
        DELAYED,
        REJECTED,
        FAILED,
        AVAILABILITY,
    ];
    let defences = [CLIENTS_CHALLENGED, CLIENTS_BANNED, CLIENTS_DIVERTED].into_iter();
    metrics.extend(defences.filter(|metric| is_used(metric, results)));
    match report.scenario.traffic.table.class_names.len() {
        1 => by_policy(&results.policies, &metrics),
        _ => by_class(results, &metrics),
    }
}

pub fn clients_hit(report: &Report<'_>) -> Table {
    first_hit(&report.clients, CLIENTS_FOR_EACH_POLICY)
}

/// The verdict on a policy's service level, and the downtime that its failures equal.
fn verdict(policy: &PolicyResults) -> String {
    let Some(level) = policy.service_level() else {
        if policy.backlog().is_growing {
            return "no claim: the backlog was still growing".into();
        }
        return "no claim: no requests".into();
    };
    let verdict = match (level.meets_target, policy.settings.target.availability) {
        (Some(true), _) => "meets the target: ",
        (Some(false), _) => "misses the target: ",
        (None, Some(_)) => "cannot tell: ",
        (None, None) => "",
    };
    format!("{verdict}{}, with {}", level.nines, downtime(policy, level))
}

pub fn service_levels(report: &Report<'_>) -> Table {
    let (results, settings) = (report.results, &report.scenario.settings);
    let mut metrics = vec![AVAILABILITY];
    metrics.extend(settings.target.latency.map(|_| GOOD_RATE));
    metrics.extend(is_used(&DEGRADED, results).then_some(AVAILABILITY_WITH_DEGRADED));
    metrics.extend(settings.faulty.as_ref().map(|_| RECOVERY_S));
    let mut table = by_policy(&results.policies, &metrics);
    table.columns.push("verdict".into());
    for (row, policy) in table.rows.iter_mut().zip(&report.results.policies) {
        row.push(verdict(policy).into());
    }
    table
}
