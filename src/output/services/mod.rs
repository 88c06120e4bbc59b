//! `services.csv`, and what it says about where a system gave way.

mod diagnosis;
mod sentences;
mod system;
mod window;

pub use diagnosis::Diagnosis;
pub use sentences::{NOTABLE_AMPLIFICATION, fan_out, fault_name};
pub use system::System;

use super::table::{Cell, Table};
use crate::metrics::Results;
use crate::scenario::Scenario;

/// The services of each policy whose services were measured one by one.
pub fn systems<'a>(
    scenario: &'a Scenario,
    results: &'a Results,
) -> impl Iterator<Item = System<'a>> {
    let policies = scenario.plan.policies.iter().zip(&results.policies);
    policies.filter_map(|(policy, measured)| System::new(policy, measured, &scenario.plan.faults))
}

/// A row for each policy and service, unless every backend is a plain pool.
pub fn table(scenario: &Scenario, results: &Results) -> Option<Table> {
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
    for system in systems(scenario, results) {
        let (policy, diagnosis) = (system.results, system.diagnose());
        for (id, service) in policy.services.iter().enumerate() {
            let gave_way = match &diagnosis {
                Some(diagnosis) if diagnosis.gave_way() == Some(id) => Some(diagnosis.start()),
                _ => system.worst_incident(id).map(|incident| incident.start),
            };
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
                real(gave_way.map(|at| at.as_secs_f64())),
            ]);
        }
    }
    (!table.rows.is_empty()).then_some(table)
}
