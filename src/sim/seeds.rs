//! Where the random draws of each service and each call come from.
//!
//! Seeds follow from names, so that adding a dependency or a call changes no other's draws.

use super::numbering::Numbering;
use super::service_times::{DrawnServiceTimes, ServiceTimes};
use super::{BACKEND, Policy, ServiceId};
use crate::rng::Seed;

/// The seed of a service, given the `seed` of the run.
pub(super) fn of_service(policy: &Policy, seed: Seed, id: ServiceId) -> Seed {
    match id {
        BACKEND => seed,
        _ => seed.named(&policy.services[id].name),
    }
}

/// The seed of the call with this `index` among those of the service `from`.
pub(super) fn of_call(policy: &Policy, seed: Seed, from: ServiceId, index: usize) -> Seed {
    let calls = &policy.services[from].calls;
    let to = calls[index].to;
    // Calls to other services are not counted, so that a policy can drop or reorder those.
    let earlier = calls[..index].iter().filter(|other| other.to == to);
    of_service(policy, seed, from)
        .named(&policy.services[to].name)
        .branch(earlier.count() as u64)
}

/// Chooses the service times that the generator draws ahead. Of the ways in which a request can
/// reach a service, it takes one whose calls are made for every request.
pub(super) fn times_to_draw(policy: &Policy, seed: Seed) -> DrawnServiceTimes {
    let mut drawn = DrawnServiceTimes::default();
    let mut reached = Vec::from_iter(policy.backend().map(|_| (BACKEND, 0)));
    while let Some((id, offset)) = reached.pop() {
        let service = &policy.services[id];
        let source = ServiceTimes::new(service.server.service, of_service(policy, seed, id));
        if !drawn.add(id, source, offset) {
            continue;
        }
        for (index, call) in service.calls.iter().enumerate() {
            if call.config.share.is_none() {
                let numbering = Numbering::new(of_call(policy, seed, id, index), 1);
                reached.push((call.to, numbering.number(offset, 0)));
            }
        }
    }
    drawn
}
