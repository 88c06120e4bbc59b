//! Runs an algorithm on a clock that starts when the key's limiter is created.
//!
//! A bucket that is created at 0:59 and refills each minute does so at 1:59, not at 1:00.

use super::{Algorithm, Verdict};
use crate::units::{Cost, Nanos};

pub(super) struct FromCreation<A>(pub A);

impl<A: Algorithm<State: Copy>> FromCreation<A> {
    /// The key's age at `now`. A new key is created by the request that asks.
    fn age(created: u64, now: Nanos) -> Nanos {
        created
            .checked_sub(1)
            .map_or(Nanos::ZERO, |created| now.saturating_sub(Nanos(created)))
    }

    fn create(created: &mut u64, now: Nanos) -> Nanos {
        if *created == 0 {
            *created = now.0 + 1;
        }
        Self::age(*created, now)
    }
}

impl<A: Algorithm<State: Copy>> Algorithm for FromCreation<A> {
    /// The time of creation plus one, which leaves 0 for a new key, and the algorithm's own state.
    type State = (u64, A::State);

    fn check(&self, (created, state): &Self::State, now: Nanos, cost: Cost) -> Verdict {
        self.0.check(state, Self::age(*created, now), cost)
    }

    fn charge(&self, (created, state): &mut Self::State, now: Nanos, cost: Cost) {
        self.0.charge(state, Self::create(created, now), cost);
    }

    fn explain(&self, (created, state): &Self::State, now: Nanos, cost: Cost) -> String {
        self.0.explain(state, Self::age(*created, now), cost)
    }

    fn on_reject(&self, (created, _): &mut Self::State, now: Nanos, _: Cost) {
        Self::create(created, now);
    }

    fn decide(&self, (created, state): &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        self.0.decide(state, Self::create(created, now), cost)
    }

    fn retry_after(&self, (created, state): &Self::State, now: Nanos, cost: Cost) -> Option<Nanos> {
        self.0.retry_after(state, Self::age(*created, now), cost)
    }
}
