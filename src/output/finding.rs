//! What a run showed that its tables do not, in sentences.

use itertools::Itertools;

use super::phrases::{amount, names, policy_name, times};
use crate::limiter::Nominal;
use crate::metrics::{Defence, Event, PolicyResults, Recovery, Results};
use crate::request::{Field, KeyBy};
use crate::scenario::{Policy, Scenario};
use crate::sim::StageSpec;
use crate::units::{Nanos, Period, counted, grouped, percent, significant};

/// The most sentences of one kind.
const MAX_ALIKE: usize = 12;

/// Every sentence about a run, the most alarming first.
pub fn finding(scenario: &Scenario, results: &Results) -> Vec<String> {
    let policies = &results.policies;
    if let Some(sentence) = no_requests(results) {
        return vec![sentence];
    }
    let each = |sentence: &dyn Fn(&PolicyResults) -> Option<String>| {
        let sentences = policies.iter().filter_map(sentence);
        sentences.take(MAX_ALIKE).collect_vec()
    };
    let ratio = |policy: &PolicyResults| policy.limit_ratio().unwrap_or_default();
    let limits = (policies.iter().zip(&scenario.plan.policies))
        .sorted_by(|a, b| ratio(b.0).total_cmp(&ratio(a.0)))
        .filter_map(|(measured, policy)| burst(measured, policy, scenario));
    let spikes = scenario.traffic.sources.iter().filter_map(|source| {
        let spikes = source.spikes(scenario.settings.duration(), results.seed)?;
        Some(format!(
            "The traffic `{}` had {}.",
            source.name,
            counted(spikes, "spike")
        ))
    });
    let targets = policies
        .iter()
        .sorted_by_key(|policy| policy.counts().good());
    let targets = targets.map(|policy| super::target::in_full(policy).join(" "));
    let targets = targets.filter(|sentences| !sentences.is_empty());
    let gave_way = super::services::systems(scenario, results)
        .filter_map(|system| system.finding(policies.len() > 1));
    [
        gave_way.take(MAX_ALIKE).collect(),
        each(&|policy| job(policy, policies.len() > 1)),
        each(&backlog),
        Vec::from_iter(no_recovery(results)),
        each(&retry_storm),
        each(&lockout),
        limits.take(MAX_ALIKE).collect(),
        each(&|policy| defences(policy, scenario)),
        targets.take(MAX_ALIKE).collect(),
        spikes.collect(),
    ]
    .concat()
}

/// When a batch job finished, what it lost, and how often it was rejected. `is_named` says whether
/// to name the policy.
pub(super) fn job(policy: &PolicyResults, is_named: bool) -> Option<String> {
    let job = policy.job.as_ref()?;
    let outcome = match job.finish().map(Nanos::rounded) {
        None => format!(
            "sent only {} of its {} within the duration",
            grouped(job.sent),
            counted(job.size, "request")
        ),
        Some(end) if job.lost > 0 => {
            format!(
                "lost {} of its requests and ended at {end}",
                percent(job.undone())
            )
        }
        Some(end) => format!("finished at {end}"),
    };
    let subject = if is_named {
        format!("Under {}, the job", policy_name(&policy.name))
    } else {
        "The job".into()
    };
    let rejections = counted(job.rejections, "rejection");
    Some(format!("{subject} {outcome}, with {rejections}."))
}

pub(super) fn no_requests(results: &Results) -> Option<String> {
    let mut counts = results.policies.iter().map(PolicyResults::counts);
    (counts.all(|counts| counts[Event::Offered] == 0))
        .then(|| "No request arrived in the measured part of the run.".into())
}

pub(super) fn backlog(policy: &PolicyResults) -> Option<String> {
    let backlog = Some(policy.backlog()).filter(|backlog| backlog.is_large)?;
    Some(format!(
        "{} left {} waiting{}, which took {} more to clear.",
        policy_name(&policy.name),
        counted(backlog.attempts, "attempt"),
        if backlog.is_growing {
            " in a growing backlog"
        } else {
            ""
        },
        backlog.drain.rounded(),
    ))
}

/// A policy's worst burst beside its limit, and whose burst it was.
pub(super) fn burst(
    measured: &PolicyResults,
    policy: &Policy,
    scenario: &Scenario,
) -> Option<String> {
    let sentence = against_limit(measured, policy.only_stage(), scenario)?;
    let terms = &measured.limit_usage.terms;
    let whose = match terms
        .key
        .as_ref()
        .filter(|_| scenario.traffic.clients() > 1)
    {
        Some(_) if measured.limit_ratio()? <= 1.0 => " No other key sent more.".into(),
        Some((_, key)) if terms.keying.is_client() && key != "-" => {
            format!(" All came from {key}.")
        }
        _ => String::new(),
    };
    Some(format!("{sentence}.{whose}"))
}

/// A policy's worst burst beside its limit, without a full stop so that it can be a title. `stage`
/// is its only limiter, which a real server lacks.
pub fn against_limit(
    measured: &PolicyResults,
    stage: Option<&StageSpec>,
    scenario: &Scenario,
) -> Option<String> {
    let (name, terms) = (policy_name(&measured.name), &measured.limit_usage.terms);
    let key_by = stage.map_or(&KeyBy::Global, |stage| &stage.key);
    let (limit, peak, ratio) = (
        terms.limit?,
        measured.limit_peak()?,
        measured.limit_ratio()?,
    );
    let amount = amount(peak.amount, terms.in_cost);
    // Synthetic addresses and accounts are named after a client that has them.
    let is_named_by_client = matches!(key_by, KeyBy::Field(Field::Address | Field::Account))
        && scenario.traffic.traces().next().is_none();
    let whose = match terms.key.as_ref().map(|(_, key)| key.as_str()) {
        None if terms.scope.is_everything() => String::new(),
        None => " that it applies to".into(),
        Some("-") if terms.keying.is_client() => " without a client name".into(),
        // The client of a burst over the limit is named in a sentence of its own.
        Some(_) if terms.keying.is_client() && ratio > 1.0 => String::new(),
        Some(key) if terms.keying.is_client() => format!(" from {key}"),
        Some(key) if is_named_by_client => format!(" from the {key_by} of {key}"),
        Some(key) if stage.is_some() => format!(" with the {key_by} {key}"),
        Some(key) => format!(" for {key}"),
    };
    let (window, its_limit) = (limit.window, its_limit(limit, stage));
    if ratio > 1.0 {
        let spans = measured.settings.peak_spans.iter().map(|span| span.length);
        let holds_burst = |span: &Period| peak.last - peak.first < span.get();
        let (span, ratio) = (
            spans.filter(holds_burst).fold(window, Period::min),
            times(ratio),
        );
        return Some(format!(
            "{name} let {amount}{whose} through in {span}, {ratio} {its_limit}"
        ));
    }
    Some(format!(
        "{name} let at most {amount}{whose} through in any {window}, within {its_limit}"
    ))
}

/// Such as `its limit of 60 per 1m, across 3 replicas`.
fn its_limit(Nominal { count, window, .. }: Nominal, stage: Option<&StageSpec>) -> String {
    let count = u64::try_from(count).map_or_else(|_| count.to_string(), grouped);
    match stage.map_or(1, |stage| stage.replication.replicas()) {
        1 => format!("its limit of {count} per {window}"),
        replicas => format!("its limit of {count} per {window}, across {replicas} replicas"),
    }
}

/// Like [`burst`] without its size, for when a table shows that.
pub(super) fn excess(measured: &PolicyResults, policy: &Policy) -> Option<String> {
    Some(format!(
        "{} let through {} {}.",
        policy_name(&measured.name),
        times(measured.limit_ratio()?),
        its_limit(measured.limit_usage.terms.limit?, policy.only_stage())
    ))
}

/// Says that a policy rejected everything to the end of the run, for over two of its windows.
pub(super) fn lockout(policy: &PolicyResults) -> Option<String> {
    let window = policy.limit_usage.terms.limit?.window.get();
    let rows = policy.timeline.fine_rows().collect_vec();
    let last_admitted = (rows.iter()).rposition(|row| row.counts[Event::Admitted] > 0)?;
    let later = rows[last_admitted + 1..].iter();
    let rejecting = later.filter(|row| row.counts[Event::Rejected] > 0).count();
    let length = policy.timeline.fine_step().saturating_mul(rejecting as u64);
    (length > window.saturating_mul(2) && rejecting * 10 > rows.len()).then(|| {
        let (name, start) = (
            policy_name(&policy.name),
            rows[last_admitted + 1].start.rounded(),
        );
        format!("{name} locked the traffic out: it admitted nothing after {start}.")
    })
}

pub(super) fn no_recovery(results: &Results) -> Option<String> {
    let is_stuck = |policy: &&PolicyResults| policy.recovery() == Some(Recovery::NotByTheEnd);
    let stuck = results.policies.iter().filter(is_stuck).collect_vec();
    let settings = &stuck.first()?.settings;
    let since = (settings.duration()).saturating_sub(settings.faulty.as_ref()?.end);
    let serves_nothing = |policy: &&PolicyResults| {
        let (counts, _) = policy.last_tenth();
        counts[Event::Offered] > 0 && counts.good() == 0
    };
    let ending = if stuck.iter().all(serves_nothing) {
        ": no request was good in the run's last tenth"
    } else {
        ", when the run ended"
    };
    let (names, since) = (names(&stuck), since.rounded());
    Some(format!(
        "{names} had not recovered {since} after the fault{ending}."
    ))
}

/// A sentence about a retry storm: in the last tenth of the run, retries added over 50% to the load,
/// and a tenth of the requests were still not served. The last few retries of traffic that has
/// ended, or of a finished job, are not a storm.
pub(super) fn retry_storm(policy: &PolicyResults) -> Option<String> {
    let (counts, length) = policy.last_tenth();
    let is_storm = counts[Event::Retried] * 2 > counts[Event::Offered].max(20)
        && counts.attempts() * 10 > policy.counts()[Event::Offered]
        && counts.good() * 10 <= counts[Event::Offered] * 9
        && (!policy.settings.is_batch_job || policy.is_job_cut_short());
    let [requests, attempts] = [counts[Event::Offered], counts.attempts()]
        .map(|count| significant(count as f64 / length.as_secs_f64(), 2));
    let name = policy_name(&policy.name);
    is_storm.then(|| {
        format!(
            "{name} ended in a retry storm: {requests} requests a second made {attempts} attempts."
        )
    })
}

/// The crawler load that was kept off the backend, beside the harm to people.
pub(super) fn defences(policy: &PolicyResults, scenario: &Scenario) -> Option<String> {
    let defences = || policy.layers.iter().filter_map(|layer| layer.defence);
    defences().next()?;
    let [bots, people] = policy.bots_and_people(&scenario.traffic.table);
    let kept_off = match bots.counts.attempts() {
        0 => "met no known crawler".into(),
        all => {
            let share = percent(bots.counts[Event::Rejected] as f64 / all as f64);
            format!("stopped {share} of {}", counted(all, "crawler request"))
        }
    };
    let harm = |defence| {
        let verb = match defence {
            Defence::Challenge => "challenged",
            Defence::Ban => "banned",
            Defence::Diversion => "diverted",
        };
        format!(
            "{verb} {}",
            grouped(people.clients_stopped[defence as usize])
        )
    };
    let harms = defences().map(harm).unique().join(", ");
    let others = counted(people.clients, "other client");
    Some(format!(
        "{} {kept_off}. Of {others} it {harms}.",
        policy_name(&policy.name)
    ))
}

#[cfg(test)]
mod tests {
    use super::times;

    #[test]
    fn an_excess_is_never_rounded_away() {
        assert_eq!(
            [2.0, 1.99, 1.955_1, 1.000_4, 1.1, 12.34, 0.25].map(times),
            [
                "2.0x", "1.99x", "1.96x", "1.0004x", "1.1x", "12.3x", "0.25x"
            ]
        );
    }
}
