//! Stages that mean nothing without a backend, and the backend that `--service-time` gives them.

use std::num::NonZeroU32;

use crate::config::SpecError;
use crate::scenario::Plan;
use crate::sim::{BackendConfig, Device, ServiceTime, StageSpec};
use crate::units::Period;

/// The most workers that a backend can have, so that no request has to queue for one.
const WORKERS: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();

/// A backend that takes the same time over every request, however many it serves at once.
pub fn unlimited_backend(service_time: Period) -> BackendConfig {
    BackendConfig {
        workers: WORKERS,
        queue: None,
        service: ServiceTime::Constant(service_time.get()),
    }
}

/// Refuses a stage that would pass every request only because nothing behind it takes time or fails.
pub fn ensure_backend(plan: &Plan) -> Result<(), SpecError> {
    let takes_time =
        |stage: &StageSpec| stage.can_delay() || matches!(stage.device, Device::Hop(_));
    let has_faults = !plan.faults.is_empty();
    for policy in plan.policies.iter().filter(|own| own.backend.is_none()) {
        for (index, stage) in policy.stages().enumerate() {
            let mut behind = policy.stages().skip(index + 1);
            let cause = match stage.device {
                Device::Concurrency(_) if !behind.any(takes_time) => {
                    "no request takes any time, so it would never be full"
                }
                Device::Breaker(_) if !has_faults && !behind.any(takes_time) => {
                    "no request fails or is slow, so it would never open"
                }
                Device::Fallback(_) if !has_faults && behind.next().is_none() => {
                    "no request fails or is late, so it would never answer"
                }
                _ => continue,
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
