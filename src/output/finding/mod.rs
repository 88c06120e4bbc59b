//! What a run showed, in plain words.

mod service;

use itertools::Itertools;

pub use self::service::downtime;
use self::service::service;
use crate::metrics::{Defence, Event, LayerEvent, PolicyResults, Results};
use crate::request::{Field, KeyBy};
use crate::scenario::{Policy, Scenario};
use crate::sim::StageSpec;
use crate::units::{Period, counted, grouped, percent};

/// Past this many policies, sentences say less than the table.
const MOST_TOLD: usize = 12;

/// A sentence or two for each thing worth saying, the most alarming first.
pub fn finding(scenario: &Scenario, results: &Results) -> Vec<String> {
    let policies: Vec<(&PolicyResults, Option<&Policy>)> = (results.policies.iter().enumerate())
        .map(|(index, measured)| (measured, scenario.plan.policies.get(index)))
        .collect();
    if results
        .policies
        .iter()
        .all(|measured| measured.counts()[Event::Offered] == 0)
    {
        return vec!["No request arrived in the measured part of the run.".into()];
    }
    let ratio = |measured: &PolicyResults| measured.limit_ratio().unwrap_or_default();
    let by_ratio = policies
        .iter()
        .sorted_by(|a, b| ratio(b.0).total_cmp(&ratio(a.0)));
    let told = || policies.iter().take(MOST_TOLD);

    let mut lines: Vec<String> = results
        .policies
        .iter()
        .filter_map(backlog)
        .take(MOST_TOLD)
        .collect();
    lines.extend(
        by_ratio
            .filter_map(|&(measured, policy)| limit_finding(measured, policy?, scenario))
            .take(MOST_TOLD),
    );
    let has_requests = |measured: &&PolicyResults| measured.counts()[Event::Offered] > 0;
    lines.extend(
        told()
            .map(|policy| policy.0)
            .filter(has_requests)
            .map(service),
    );
    if scenario.traffic.sources.len() > 1 {
        lines.extend(told().filter_map(|(measured, _)| classes(measured, scenario)));
    }
    lines.extend(told().filter_map(|&(measured, policy)| layers(measured, policy?)));
    lines.extend(told().filter_map(|&(measured, policy)| defences(measured, policy?, scenario)));
    for source in &scenario.traffic.sources {
        if let Some(spikes) = source.spikes(scenario.settings.duration(), results.seed) {
            let whose = if scenario.traffic.sources.len() > 1 {
                format!(" ({})", source.name)
            } else {
                String::new()
            };
            lines.push(format!(
                "{} fell in the run{whose}.",
                counted(spikes, "spike")
            ));
        }
    }
    lines
}

/// `2.0x`, or with more digits where one would hide that it is not exactly that.
pub fn times(ratio: f64) -> String {
    let spelled = |decimals| format!("{ratio:.decimals$}");
    let hides_excess = |text: &String| ratio > 1.0 && text.parse() == Ok(1.0);
    let shortest = if spelled(1).parse() == Ok(ratio) || ratio >= 10.0 {
        1
    } else {
        2
    };
    let text = (shortest..12).map(spelled).find(|text| !hides_excess(text));
    format!("{}x", text.unwrap_or_else(|| ratio.to_string()))
}

fn backlog(measured: &PolicyResults) -> Option<String> {
    let backlog = Some(measured.backlog()).filter(|backlog| backlog.is_large)?;
    Some(format!(
        "{} left {} waiting when the traffic ended at {}{}. Clearing them took another {}.",
        measured.name,
        counted(backlog.attempts, "attempt"),
        measured.settings.duration(),
        if backlog.is_growing {
            ", and the backlog was still growing"
        } else {
            ""
        },
        backlog.drain.rounded(),
    ))
}

fn limit_finding(measured: &PolicyResults, policy: &Policy, scenario: &Scenario) -> Option<String> {
    let mut sentence = against_limit(measured, policy.only_stage(), scenario)? + ".";
    let is_one_of_many = measured.limit_usage.terms.key.is_some() && scenario.traffic.clients() > 1;
    if is_one_of_many && measured.limit_ratio()? <= 1.0 {
        sentence += " That key's traffic was the densest; others were not followed.";
    }
    Some(sentence)
}

/// A policy's worst burst against its limit, without a full stop. A real server has no `stage`.
pub fn against_limit(
    measured: &PolicyResults,
    stage: Option<&StageSpec>,
    scenario: &Scenario,
) -> Option<String> {
    let terms = &measured.limit_usage.terms;
    let (limit, peak, ratio) = (
        terms.limit?,
        measured.limit_peak()?,
        measured.limit_ratio()?,
    );
    let amount = if terms.in_cost {
        format!("a cost of {}", grouped(peak.amount))
    } else {
        counted(peak.amount, "request")
    };
    let whose = match (&terms.key, stage) {
        (None, _) if terms.scope.is_everything() => String::new(),
        (None, _) => " that it applies to".into(),
        (Some((_, name)), Some(stage)) if !terms.keying.is_client() => match stage.key {
            KeyBy::Field(Field::Address | Field::Account)
                if scenario.traffic.traces().next().is_none() =>
            {
                format!(" from the {} of {name}", stage.key)
            }
            _ => format!(" with the {} {name}", stage.key),
        },
        (Some((_, name)), _) if name == "-" => " without a client name".into(),
        (Some((_, name)), _) => format!(" from {name}"),
    };
    let replicas = match stage.map_or(1, |stage| stage.replication.replicas()) {
        1 => String::new(),
        count => format!(", across {count} replicas"),
    };
    let count = u64::try_from(limit.count)
        .ok()
        .filter(|_| limit.count.is_integer())
        .map_or_else(|| limit.count.to_string(), grouped);
    let limit_text = format!("its limit of {count} per {}", limit.window);
    Some(if ratio > 1.0 {
        let holds_burst = |span: &Period| peak.last - peak.first < span.get();
        let span = measured
            .settings
            .peak_spans
            .iter()
            .map(|span| span.length)
            .filter(holds_burst)
            .fold(limit.window, Period::min);
        format!(
            "{} let {amount}{whose} through in {span}, {} {limit_text}{replicas}",
            measured.name,
            times(ratio)
        )
    } else {
        format!(
            "{} let at most {amount}{whose} through in any {}, within {limit_text}{replicas}",
            measured.name, limit.window
        )
    })
}

/// The share of each class that succeeded, where the total hides a difference between them.
fn classes(measured: &PolicyResults, scenario: &Scenario) -> Option<String> {
    let classes = measured
        .classes
        .iter()
        .zip(&scenario.traffic.table.class_names);
    let shares: Vec<_> = (classes.filter(|(class, _)| class.counts[Event::Offered] > 0))
        .map(|(class, name)| {
            (
                class.counts[Event::Succeeded] as f64 / class.counts[Event::Offered] as f64,
                name,
            )
        })
        .collect();
    let (low, high) = shares.iter().map(|share| share.0).minmax().into_option()?;
    let told = || {
        shares
            .iter()
            .map(|(share, name)| format!("{name} {}", percent(*share)))
            .join(", ")
    };
    (high - low >= 0.05 && shares.len() <= MOST_TOLD)
        .then(|| format!("Succeeded in {}, by class: {}.", measured.name, told()))
}

fn layers(measured: &PolicyResults, policy: &Policy) -> Option<String> {
    let rejected = policy
        .layer_names()
        .zip(&measured.layers)
        .map(|(name, layer)| (name, layer.count(LayerEvent::Rejected, None)));
    let told = rejected
        .filter(|(_, count)| *count > 0)
        .map(|(name, count)| format!("{name} {}", grouped(count)))
        .join(", ");
    (policy.layers.len() > 1 && !told.is_empty())
        .then(|| format!("Attempts turned away in {}: {told}.", measured.name))
}

/// The crawler load that was kept off the backend, beside the harm to people.
fn defences(measured: &PolicyResults, policy: &Policy, scenario: &Scenario) -> Option<String> {
    policy.stages().find(|stage| stage.is_defence())?;
    let [bots, people] = measured.bots_and_people(&scenario.traffic.table);
    let kept_off = match bots.counts.attempts() {
        0 => "met no known crawler".into(),
        attempts => format!(
            "kept {} of {} off the backend",
            percent(bots.counts[Event::Rejected] as f64 / attempts as f64),
            counted(attempts, "crawler request")
        ),
    };
    let harm_of = |defence| {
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
    let done = policy
        .stages()
        .filter_map(|stage| stage.defence().map(harm_of))
        .unique()
        .join(", ");
    Some(format!(
        "{} {kept_off}. Of {} it {done}.",
        measured.name,
        counted(people.clients, "other client")
    ))
}

#[cfg(test)]
mod tests {
    use super::times;

    #[test]
    fn an_excess_is_never_rounded_away() {
        assert_eq!(
            [2.0, 1.99, 1.955_1, 1.000_4, 1.1, 12.34].map(times),
            ["2.0x", "1.99x", "1.96x", "1.0004x", "1.1x", "12.3x"]
        );
    }
}
