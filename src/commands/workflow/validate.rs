//! What commands ask of a scenario beyond its being valid.

use anyhow::ensure;

use crate::config::SpecError;
use crate::scenario::{Plan, Scenario};
use crate::sim::Behind;
use crate::units::grouped;

/// Refuses a stage that would pass every request only because nothing behind it takes time or fails.
pub fn ensure_backend(plan: &Plan) -> Result<(), SpecError> {
    let has_faults = !plan.faults.is_empty();
    for policy in plan.policies.iter().filter(|own| own.services.is_empty()) {
        for (index, stage) in policy.stages().enumerate() {
            let later = || policy.stages().skip(index + 1);
            let behind = Behind {
                has_stages: later().next().is_some(),
                takes_time: later().any(|stage| stage.config.takes_time()),
                has_faults,
            };
            let Some(cause) = stage.config.useless_without_backend(behind) else {
                continue;
            };
            let help = match plan.file {
                Some(_) => "add a `[backend]` with its `workers` and `service` time",
                None => "say how long a request takes, as in `--service-time 200ms`",
            };
            let message = format!("`{}` needs a backend: without one {cause}", stage.name);
            let place = stage.table.place_of("algorithm");
            return Err(place.error(message).with_help(help));
        }
    }
    Ok(())
}

/// Refuses more than `limit` requests at once, without simulating them.
pub fn ensure_at_most(limit: u64, scenario: &Scenario, command: &str) -> anyhow::Result<()> {
    let requests = scenario.traffic.expected(scenario.settings.duration());
    ensure!(
        requests.round() as u64 <= limit,
        "the traffic has about {} requests, and the limit for {command} is {}: send fewer, or use `limsim run`",
        grouped(requests.round() as u64),
        grouped(limit)
    );
    Ok(())
}
