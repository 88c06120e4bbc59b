//! Gives a call between services a request number of its own for random draws.

use rand::Rng;

use crate::rng::Seed;

/// The number follows from the caller's, so that every policy meets the same service times. Callers
/// with consecutive numbers make calls with consecutive numbers, so those can be drawn ahead.
#[derive(Debug, Clone, Copy)]
pub(super) struct Numbering(u64);

impl Numbering {
    /// `nth` counts from 1 to the call's `count`.
    pub fn new(call_seed: Seed, nth: u16) -> Self {
        Self(call_seed.named("call").rng_for(nth.into(), 0).next_u64() | 1)
    }

    /// The number of the call that is made for this `attempt` at the request number `caller`.
    #[inline]
    pub fn number(self, caller: u64, attempt: u32) -> u64 {
        caller.wrapping_add(self.0.wrapping_mul(2 * u64::from(attempt) + 1))
    }
}
