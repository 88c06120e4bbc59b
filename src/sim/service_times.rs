//! The service times of a batch's first attempts, drawn ahead on the generator's thread because
//! it is otherwise idle.

use std::ops::Range;

use super::place::ServiceId;
use crate::collections::overwrite;
use crate::rng::Seed;
use crate::traffic::TimeDistribution;
use crate::units::Nanos;

/// Times are drawn ahead for this many services. They are drawn for rejected requests too, so more
/// could make the generator slower than the policies.
const MAX_SERVICES: usize = 4;

/// The service times of one service: a distribution, and the seed that they are drawn with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct ServiceTimes {
    distribution: TimeDistribution,
    seed: Seed,
}

impl ServiceTimes {
    pub fn new(distribution: TimeDistribution, service_seed: Seed) -> Self {
        Self {
            distribution,
            seed: service_seed.named("service"),
        }
    }

    /// The time for one attempt at the request with this number, at the service `id`.
    #[inline(always)]
    pub fn get(
        &self,
        id: ServiceId,
        request: u64,
        attempt: u32,
        drawn: &DrawnServiceTimes,
    ) -> Nanos {
        let ahead = drawn.services.get(id).and_then(|drawn| {
            let index = request.wrapping_sub(drawn.first_request);
            drawn.times.get(usize::try_from(index).ok()?)
        });
        match ahead {
            Some(&time) if attempt == 0 => time,
            _ => self.draw(request, attempt),
        }
    }

    #[inline(never)]
    fn draw(&self, request: u64, attempt: u32) -> Nanos {
        self.distribution.draw(self.seed, request, attempt)
    }
}

#[derive(Debug, Clone, Default)]
struct Drawn {
    /// `None` if nothing is drawn for the service.
    source: Option<ServiceTimes>,
    offset: u64,
    first_request: u64,
    times: Vec<Nanos>,
}

#[derive(Debug, Clone, Default)]
pub struct DrawnServiceTimes {
    services: [Drawn; MAX_SERVICES],
}

impl DrawnServiceTimes {
    /// Prepares to draw for the service `id`, at which the user's request number 0 has the number
    /// `offset`. Returns false if it already does, or if that is not one of the first services.
    pub(super) fn add(&mut self, id: ServiceId, source: ServiceTimes, offset: u64) -> bool {
        let Some(drawn @ Drawn { source: None, .. }) = self.services.get_mut(id) else {
            return false;
        };
        (drawn.source, drawn.offset) = (Some(source), offset);
        true
    }

    pub(super) fn draw(&mut self, requests: Range<u64>) {
        for drawn in &mut self.services {
            let Some(ServiceTimes { distribution, seed }) = drawn.source else {
                continue;
            };
            let number = |request: u64| request.wrapping_add(drawn.offset);
            let time = |request| distribution.draw(seed, number(request), 0);
            drawn.first_request = number(requests.start);
            drawn.times.clear();
            drawn.times.extend(requests.clone().map(time));
        }
    }

    pub(super) fn overwrite(&mut self) {
        (self.services.iter_mut()).for_each(|drawn| overwrite(&mut drawn.times));
    }

    /// Copies the times of each service for which `other` was drawn from the same source.
    pub(super) fn copy_matching(&mut self, other: &Self) {
        for (own, other) in self.services.iter_mut().zip(&other.services) {
            if own.source == other.source {
                own.first_request = other.first_request;
                own.times.clone_from(&other.times);
            }
        }
    }
}
