//! A policy's service in a few sentences: what succeeded, against the target, and after a fault.

use super::times;
use crate::metrics::{Counts, Event, PolicyResults, Recovery, ServiceLevel};
use crate::sla::Availability;
use crate::units::{Nanos, percent, significant};

/// The share that succeeded, with the latency beside it and what that means for an SLA.
pub(super) fn service(policy: &PolicyResults) -> String {
    let total = &policy.total;
    let (counts, target) = (total.counts, policy.settings.target);
    let of_offered = |count: u64| percent(count as f64 / counts[Event::Offered] as f64);
    let mut text = format!(
        "{}: {} succeeded",
        policy.name,
        of_offered(counts[Event::Succeeded])
    );
    if let Some(p99) = total
        .latency
        .quantile(0.99)
        .filter(|&p99| p99 > Nanos::ZERO)
    {
        text += &format!(" (p99 {})", p99.rounded());
    }
    if counts[Event::Retried] > 0 {
        let each = counts.attempts() as f64 / counts[Event::Offered] as f64;
        text += &format!(
            ", at {} attempts a request",
            times(each).trim_end_matches('x')
        );
    }
    if let Some(latency) = target.latency {
        text += &format!(", {} within {latency}", of_offered(counts.good()));
    }
    text += &match policy.service_level() {
        None => ". With a growing backlog, it claims no nines.".into(),
        Some(level) => {
            let verdict = target
                .availability
                .map(|goal| against_target(policy, level, goal));
            format!(": {}.{}", level.nines, verdict.unwrap_or_default())
        }
    };
    if counts[Event::Degraded] > 0 {
        let answered = of_offered(counts[Event::Succeeded] + counts[Event::Degraded]);
        text += &format!(" With degraded answers, {answered} were served.");
    }
    if total.wasted > 0 {
        text += &format!(
            " It wasted {} of work.",
            Nanos::saturating_from(total.wasted).rounded()
        );
    }
    text + &recovery(policy).unwrap_or_default() + &retry_storm(policy).unwrap_or_default()
}

fn against_target(policy: &PolicyResults, level: ServiceLevel, goal: Availability) -> String {
    let verdict = match level.meets_target {
        None => return format!(" That cannot show that it meets the target of {goal}."),
        Some(true) => "meets",
        Some(false) => "misses",
    };
    format!(
        " It {verdict} the target of {goal}, with {}.",
        downtime(policy, level)
    )
}

/// The downtime of a month for a steady state, and otherwise that of the run alone.
pub fn downtime(policy: &PolicyResults, level: ServiceLevel) -> String {
    let budget = |spent: Option<f64>, whose: &str| match spent.filter(|spent| spent.is_finite()) {
        Some(spent) if spent > 1.0 => format!(", {} {whose} error budget", times(spent)),
        Some(spent) => format!(", {} of {whose} error budget", percent(spent)),
        None => String::new(),
    };
    match (policy.monthly_downtime(), level.downtime.seconds().as_f64()) {
        (Some(monthly), _) => format!(
            "failures that equal {monthly} of downtime a month{}",
            budget(level.budget_spent, "the")
        ),
        (None, 0.0) => "no downtime".into(),
        (None, seconds) => format!(
            "failures that equal {} s of downtime{}",
            significant(seconds, 2),
            budget(level.monthly_budget_spent, "a month's")
        ),
    }
}

fn recovery(policy: &PolicyResults) -> Option<String> {
    Some(match policy.recovery()? {
        Recovery::After(Nanos::ZERO) => " It recovered as soon as the fault ended.".into(),
        Recovery::After(time) => format!(" It recovered {} after the fault.", time.rounded()),
        Recovery::NotByTheEnd => " It had not recovered from the fault by the end.".into(),
    })
}

/// Retries that were still swelling the load in the last tenth of the run.
fn retry_storm(policy: &PolicyResults) -> Option<String> {
    let rows: Vec<_> = policy.timeline.fine_rows().collect();
    let last = &rows[rows.len() * 9 / 10..];
    let counts: Counts = last.iter().map(|row| row.counts).sum();
    let seconds = (policy.settings.duration() - last[0].start).as_secs_f64();
    let per_second = |count: u64| significant(count as f64 / seconds, 2);
    (counts[Event::Retried] * 2 > counts[Event::Offered].max(20)).then(|| {
        let (attempts, requests) = (
            per_second(counts.attempts()),
            per_second(counts[Event::Offered]),
        );
        format!(" At the end, {requests} requests a second made {attempts} attempts a second.")
    })
}
