//! `services.csv`, and what it says about where a system gave way.

use itertools::Itertools;

use super::table::{Cell, Table};
use crate::metrics::{PolicyResults, Results, ServiceResults};
use crate::sim::Policy;
use crate::units::significant;

/// Retries that add less load than this are not worth naming.
pub const NOTABLE_AMPLIFICATION: f64 = 1.1;

/// A row for each policy and service, unless every backend is a plain pool.
pub fn table(results: &Results) -> Option<Table> {
    let mut table = Table::new([
        "policy",
        "service",
        "calls",
        "succeeded",
        "dropped",
        "errors",
        "utilization",
        "mean_ms",
        "p99_ms",
        "wasted_s",
        "rejected",
        "abandoned",
        "retries",
        "amplification",
        "queue_ms",
        "work_ms",
        "gave_way_s",
    ]);
    for policy in &results.policies {
        for service in &policy.services {
            let mean_ms = |total: u128| {
                (service.succeeded > 0).then(|| total as f64 / service.succeeded as f64 / 1e6)
            };
            let real = |value: Option<f64>| value.map_or(Cell::Empty, Cell::Real);
            table.push([
                policy.name.as_str().into(),
                service.name.as_str().into(),
                Cell::Count(service.calls()),
                Cell::Count(service.succeeded),
                Cell::Count(service.dropped),
                Cell::Count(service.errors),
                Cell::Share(service.utilization),
                real(service.latency.mean().map(|nanos| nanos / 1e6)),
                Cell::milliseconds(service.latency.quantile(0.99)),
                Cell::Real(service.wasted as f64 / 1e9),
                Cell::Count(service.rejected),
                Cell::Count(service.abandoned),
                Cell::Count(service.retries),
                real(service.amplification()),
                real(mean_ms(service.queued)),
                real(mean_ms(service.worked)),
                real(service.gave_way.map(|(at, _)| at.as_secs_f64())),
            ]);
        }
    }
    (!table.rows.is_empty()).then_some(table)
}

/// The service that gave way first. A caller that waits for a failing service gives way at about
/// the same time, so a service is passed over if one that it calls gave way no later.
pub fn first_to_give_way(policy: &Policy, services: &[ServiceResults]) -> Option<usize> {
    let earliest = (0..services.len())
        .filter_map(|id| Some((services[id].gave_way?.0, id)))
        .min()?;
    let mut id = earliest.1;
    loop {
        let (at, step) = services[id].gave_way?;
        let callees = policy.services[id]
            .calls
            .iter()
            .filter_map(|call| Some((services[call.to].gave_way?, call.to)));
        match callees
            .filter(|&((other, other_step), _)| other <= at + step.max(other_step))
            .min()
        {
            Some((_, callee)) => id = callee,
            None => return Some(id),
        }
    }
}

/// The services on any path from the backend to this one, itself included.
fn leading_to(policy: &Policy, id: usize) -> Vec<usize> {
    let mut found = vec![id];
    for index in 0.. {
        let Some(&callee) = found.get(index) else {
            break;
        };
        for (caller, service) in policy.services.iter().enumerate() {
            if service.calls.iter().any(|call| call.to == callee) && !found.contains(&caller) {
                found.push(caller);
            }
        }
    }
    found.reverse();
    found
}

/// Which service gave way first, and whose retries multiplied its load.
pub fn finding(policy: &Policy, results: &PolicyResults) -> Option<String> {
    let services = Some(&results.services).filter(|services| services.len() > 1)?;
    let id = first_to_give_way(policy, services)?;
    let (service, (at, _)) = (&services[id], services[id].gave_way?);
    let mut sentence = format!(
        "In {}, {} gave way first, at {}s",
        policy.name,
        service.name,
        significant(at.as_secs_f64(), 3)
    );
    if let Some(factor) = service
        .amplification()
        .filter(|&factor| factor >= NOTABLE_AMPLIFICATION)
    {
        let retried = leading_to(policy, id)
            .into_iter()
            .map(|id| &services[id])
            .filter(|service| service.retries * 20 >= service.calls());
        let names = retried.map(|service| &service.name).join(", ");
        sentence += &format!(", with {factor:.1}x load from retries to {names}");
    }
    Some(sentence + ".")
}
