//! The checks of a plan that need its traffic.

use std::collections::HashSet;

use itertools::Itertools;

use super::plan::Plan;
use crate::config::{Invalid, Place, SpecError};
use crate::metrics::MAX_ROWS;
use crate::sim::{Policy, StageSpec};
use crate::traffic::{MAX_CLIENTS, Traffic};
use crate::units::{Nanos, grouped};

/// The limits for all policies together. Each policy has its own timeline, and its own state and
/// counts for each client.
const MAX_ROWS_TOGETHER: u64 = 5_000_000;
const MAX_CLIENTS_TOGETHER: u64 = 500_000_000;

/// The run's duration: the plan's own, or else the end of the traffic, rounded up to a whole
/// second.
pub(super) fn duration(plan: &Plan, traffic: &Traffic) -> Result<Nanos, SpecError> {
    if let Some(duration) = plan.duration {
        return Ok(duration.get());
    }
    let mut last = Nanos(1);
    for (loaded, source) in traffic.sources.iter().zip(&plan.sources) {
        let end = loaded.end().ok_or_else(|| {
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
    check_size(plan, traffic, duration).map_err(|invalid| plan.error_for(invalid))?;
    let mut notes = without_effect(plan, duration);
    notes.extend(traffic.check_sources(&plan.sources, duration)?);
    for stage in plan
        .stages()
        .unique_by(|stage| (&stage.key, &stage.selection))
    {
        notes.extend(traffic.check_selection(
            &stage.name,
            &stage.key,
            &stage.selection,
            &stage.table,
        )?);
    }
    for stage in plan.stages().unique_by(|stage| &stage.name) {
        check_replicas(stage, 1, traffic)?;
        check_classes(stage.classes(), stage.table.place_of("shed"), traffic)?;
    }
    for service in plan.policies.iter().flat_map(|policy| &policy.services) {
        check_classes(
            &service.server.priority,
            service.table.place_of("priority"),
            traffic,
        )?;
        for stage in service.layers.iter().flatten() {
            check_replicas(stage, service.server.replicas(), traffic)?;
        }
    }
    Ok(notes)
}

fn check_classes<'a>(
    named: impl IntoIterator<Item = &'a String>,
    place: &Place,
    traffic: &Traffic,
) -> Result<(), SpecError> {
    let known = &traffic.table.class_names;
    match named.into_iter().find(|class| !known.contains(class)) {
        Some(class) => Err(SpecError::unknown("class", class, known).or_at(place)),
        None => Ok(()),
    }
}

impl Plan {
    /// A note for each limiter, and each key of a service, that no policy uses.
    pub fn unused_settings(&self) -> Vec<String> {
        let services = self.policies.iter().flat_map(|policy| &policy.services);
        let keys = services.flat_map(|service| {
            let key = move |key| ((&*service.name, key), service.server.discipline.uses(key));
            service.table.keys().map(key)
        });
        let (used, unused): (Vec<_>, Vec<_>) = keys.partition(|&(_, is_used)| is_used);
        let used: HashSet<_> = used.into_iter().map(|(key, _)| key).collect();
        let keys = unused.into_iter().map(|(key, _)| key).unique();
        let keys = keys.filter(|key| !used.contains(key));
        let limiters = self.unused.iter();
        limiters
            .map(|name| format!("No policy has `{name}` as a layer."))
            .chain(keys.map(|(service, key)| {
                format!("`{key}` has no effect with the `discipline` of {service}.")
            }))
            .collect()
    }
}

/// A note for each setting that has no effect on the run.
fn without_effect(plan: &Plan, duration: Nanos) -> Vec<String> {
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
        .any(|policy| policy.client.has_unused_jitter());
    let is_called = |name: &String| {
        plan.policies.iter().any(|Policy { services, .. }| {
            services
                .iter()
                .flat_map(|service| &service.calls)
                .any(|call| services[call.to].name == *name)
        })
    };
    let uncalled = plan
        .services
        .iter()
        .skip(1)
        .filter(|service| !is_called(&service.name));
    (plan
        .unused_settings()
        .into_iter()
        .chain(plan.shadowed.clone()))
    .chain(uncalled.map(|service| format!("No service calls `{}`.", service.name)))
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

/// Refuses a stage whose replicas would hold too many keys. `copies` is how many replicas of a
/// service each have the stage.
fn check_replicas(stage: &StageSpec, copies: u16, traffic: &Traffic) -> Result<(), SpecError> {
    let keys = u64::from(traffic.keying(&stage.key).range(traffic).count());
    let replicas = u64::from(stage.replication.replicas()) * u64::from(copies);
    let limit = grouped(MAX_CLIENTS);
    Invalid::unless(
        replicas == 1 || keys * replicas <= MAX_CLIENTS,
        "replicas",
        format!("together they would hold more than the limit of {limit} keys"),
    )
    .map_err(|invalid| stage.table.error_for(invalid))
}
