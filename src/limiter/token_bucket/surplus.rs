//! Tokens beyond a new bucket's size. They are spent first, and never come back.
//!
//! A bucket of 5 that starts with 12 admits 12 at once, whenever they come, and 5 from then on.

use crate::limiter::{Algorithm, Verdict};
use crate::units::{Cost, Nanos, grouped};

pub(super) struct WithSurplus<A> {
    pub bucket: A,
    pub surplus: u64,
}

impl<A> WithSurplus<A> {
    /// The part of `cost` that the bucket itself must pay.
    fn rest(&self, spent: u64, cost: Cost) -> Cost {
        cost - (self.surplus - spent).min(cost.into()) as Cost
    }
}

impl<A: Algorithm> Algorithm for WithSurplus<A> {
    /// How much of the surplus is spent, and the bucket's own state.
    type State = (u64, A::State);

    fn check(&self, (spent, state): &Self::State, now: Nanos, cost: Cost) -> Verdict {
        self.bucket.check(state, now, self.rest(*spent, cost))
    }

    fn charge(&self, (spent, state): &mut Self::State, now: Nanos, cost: Cost) {
        self.bucket.charge(state, now, self.rest(*spent, cost));
        *spent = self.surplus.min(*spent + u64::from(cost));
    }

    fn explain(&self, (spent, state): &Self::State, now: Nanos, cost: Cost) -> String {
        let reason = self
            .bucket
            .explain(state, now, self.rest(*spent, cost).max(1));
        match self.surplus - spent {
            0 => reason,
            unspent => format!("{} initial tokens, and then {reason}", grouped(unspent)),
        }
    }

    fn on_reject(&self, (_, state): &mut Self::State, now: Nanos, cost: Cost) {
        self.bucket.on_reject(state, now, cost);
    }

    fn retry_after(&self, (spent, state): &Self::State, now: Nanos, cost: Cost) -> Option<Nanos> {
        self.bucket.retry_after(state, now, self.rest(*spent, cost))
    }
}
