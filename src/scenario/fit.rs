//! The checks of a plan that need its traffic.

use itertools::Itertools;

use super::Plan;
use crate::config::{Invalid, SpecError};
use crate::metrics::MAX_ROWS;
use crate::request::{Field, KeyBy};
use crate::sim::StageSpec;
use crate::traffic::{MAX_CLIENTS, MAX_REQUESTS, Traffic};
use crate::units::{Nanos, grouped};

/// Each policy has its own timeline, and its own state and counts for each client.
const MAX_ROWS_TOGETHER: u64 = 5_000_000;
const MAX_CLIENTS_TOGETHER: u64 = 500_000_000;

/// As written, or else the end of the traffic, rounded up to a whole second.
pub(super) fn duration(plan: &Plan, traffic: &Traffic) -> Result<Nanos, SpecError> {
    if let Some(duration) = plan.duration {
        return Ok(duration.get());
    }
    let mut last = Nanos(1);
    for (feed, source) in traffic.feeds.iter().zip(&plan.sources) {
        let end = feed.end().ok_or_else(|| {
            let (setting, example) = if plan.file.is_some() {
                ("a `duration`", "duration = \"1m\"")
            } else {
                ("--duration", "--duration 1m")
            };
            source
                .error(format!(
                    "this traffic never ends by itself, so the run needs {setting}"
                ))
                .with_help(format!("add `{example}`, or give the traffic an `end`"))
        })?;
        if end > Nanos::HORIZON {
            return Err(source.error("this traffic lasts longer than the limit of 100 years"));
        }
        last = last.max(end);
    }
    Ok(Nanos(last.0.next_multiple_of(Nanos::SECOND.0)))
}

/// Refuses what cannot run, and returns notes on what may surprise.
pub(super) fn check(
    plan: &Plan,
    traffic: &Traffic,
    duration: Nanos,
) -> Result<Vec<String>, SpecError> {
    check_size(plan, traffic, duration).map_err(|invalid| plan.blame(invalid))?;
    let mut notes = without_effect(plan, duration);
    let mut requests = 0.0;
    for (feed, source) in traffic.feeds.iter().zip(&plan.sources) {
        let expected = feed.expected(duration);
        requests += expected;
        if requests > MAX_REQUESTS as f64 {
            return Err(source.error(format!(
                "in {duration} the traffic has about {requests:.1e} requests, and the limit is {}",
                grouped(MAX_REQUESTS)
            )));
        }
        if let Some(trace) = feed.trace() {
            notes.extend(trace.notes.iter().cloned());
            let left_out = trace.times.len() as u64 - expected as u64;
            if left_out > 0 {
                notes.push(format!("{} requests of `{}` come at or after the duration of {duration} and are left out.", grouped(left_out), feed.name));
            }
        } else if expected == 0.0 {
            notes.push(format!(
                "`{}` sends nothing within the duration of {duration}.",
                feed.name
            ));
        }
    }
    for stage in plan.stages().unique_by(|stage| &stage.name) {
        check_key(stage, traffic)?;
        notes.extend(check_scope(stage, traffic)?);
        let classes = &traffic.catalog.class_names;
        if let Some(class) = stage
            .classes()
            .into_iter()
            .find(|class| !classes.contains(class))
        {
            return Err(
                SpecError::unknown("class", class, classes).or_at(stage.table.place_of("shed"))
            );
        }
    }
    Ok(notes)
}

fn without_effect(plan: &Plan, duration: Nanos) -> Vec<String> {
    let unused = plan
        .unused
        .iter()
        .map(|name| format!("No policy has `{name}` as a layer."));
    let late = plan
        .faults
        .iter()
        .filter(|fault| fault.span.start >= duration);
    let late = late.map(|fault| {
        format!(
            "The fault at {} starts after the traffic has ended.",
            fault.span.start
        )
    });
    let idle = plan
        .policies
        .iter()
        .any(|policy| policy.client.jitters_nothing());
    unused
        .chain(late)
        .chain(idle.then(|| "`jitter` has no effect without a `backoff`.".into()))
        .collect()
}

fn check_size(plan: &Plan, traffic: &Traffic, duration: Nanos) -> Result<(), Invalid> {
    Invalid::unless(
        plan.measure_from < duration,
        "measure_from",
        format!("the run lasts only {duration}"),
    )?;
    let policies = plan.policies.len() as u64;
    let rows = plan.bin.map_or(1, |bin| duration.0.div_ceil(bin.get().0));
    let most = MAX_ROWS.min(MAX_ROWS_TOGETHER / policies.max(1));
    Invalid::unless(
        rows <= most,
        "bin",
        format!(
            "it gives {} timeline rows for each policy, and the limit is {}",
            grouped(rows),
            grouped(most)
        ),
    )?;
    let clients = u64::from(traffic.clients());
    let cause = format!(
        "{policies} policies would each follow {} clients, and the limit for all together is {}",
        grouped(clients),
        grouped(MAX_CLIENTS_TOGETHER)
    );
    Invalid::unless(policies * clients <= MAX_CLIENTS_TOGETHER, "traffic", cause)
}

fn check_key(stage: &StageSpec, traffic: &Traffic) -> Result<(), SpecError> {
    let (key, has_trace) = (stage.key.to_string(), traffic.traces().next().is_some());
    let synthetic = ["global", "client", "address", "account", "path"];
    if !has_trace && !synthetic.contains(&key.as_str()) {
        let error = SpecError::unknown("`key` for synthetic traffic", &key, &synthetic);
        return Err(error.or_at(stage.table.place_of("key")));
    }
    let keys = u64::from(traffic.keying(&stage.key).range(traffic).count());
    let replicas = u64::from(stage.replication.replicas());
    Invalid::unless(
        !has_trace || stage.key != KeyBy::Field(Field::Account),
        "key",
        "a trace has no accounts as such: name the column that holds them",
    )
    .and(Invalid::unless(
        replicas == 1 || keys * replicas <= MAX_CLIENTS,
        "replicas",
        format!(
            "together they would hold more than the limit of {} keys",
            grouped(MAX_CLIENTS)
        ),
    ))
    .map_err(|invalid| stage.table.blame(invalid))
}

fn check_scope(stage: &StageSpec, traffic: &Traffic) -> Result<Vec<String>, SpecError> {
    let (place, name) = (&stage.selection, &stage.name);
    if place.filters_paths() && traffic.traces().any(|trace| trace.paths.is_none()) {
        let key = if place.paths.is_empty() {
            "except_paths"
        } else {
            "paths"
        };
        return Err(stage
            .table
            .blame(Invalid::new(key, "the trace has no paths")));
    }
    let mut notes = Vec::new();
    for client in place
        .except_clients
        .iter()
        .filter(|client| traffic.clients_named(client).is_empty())
    {
        if traffic.traces().next().is_none() {
            let sources: Vec<&String> = traffic
                .feeds
                .iter()
                .map(|feed| &feed.name)
                .unique()
                .collect();
            return Err(SpecError::unknown("client", client, &sources)
                .or_at(stage.table.place_of_item("except_clients", client)));
        }
        notes.push(format!(
            "One of the `except_clients` of `{name}` matches no client."
        ));
    }
    let all = &traffic.catalog.paths;
    for prefix in place
        .paths
        .iter()
        .filter(|prefix| !(0..all.count()).any(|id| all.name(id).starts_with(*prefix)))
    {
        notes.push(format!(
            "`{name}` applies to paths under {prefix}, and no request has one."
        ));
    }
    Ok(notes)
}
