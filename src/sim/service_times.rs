//! The service times of a batch's first attempts, drawn ahead on the generator's thread because
//! it is otherwise idle.

use std::ops::Range;

use crate::rng::Seed;
use crate::traffic::TimeDistribution;
use crate::units::Nanos;

/// The branch of a service's seed that its service times are drawn from.
pub(super) fn service_seed(seed: Seed) -> Seed {
    seed.named("service")
}

#[derive(Debug, Default)]
pub struct DrawnServiceTimes {
    distribution: TimeDistribution,
    first_request: u64,
    times: Vec<Nanos>,
}

impl DrawnServiceTimes {
    pub fn draw(&mut self, distribution: TimeDistribution, seed: Seed, requests: Range<u64>) {
        (self.distribution, self.first_request) = (distribution, requests.start);
        let seed = service_seed(seed);
        self.times.clear();
        self.times
            .extend(requests.map(|request| distribution.draw(seed, request, 0)));
    }

    /// Becomes a copy of `other`, if that was drawn from this `distribution`.
    pub fn copy_if_for(&mut self, distribution: TimeDistribution, other: &Self) {
        if other.distribution == distribution {
            self.first_request = other.first_request;
            self.times.clone_from(&other.times);
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, request: u64, attempt: u32) -> Option<Nanos> {
        let index = usize::try_from(request.wrapping_sub(self.first_request)).ok()?;
        self.times.get(index).copied().filter(|_| attempt == 0)
    }
}
