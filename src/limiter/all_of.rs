//! Several limits that never delay, on one key. A request counts in all of them or in none.
//!
//! With 5 a second and 40 a minute, a steady flood gets 5 in each of the minute's first 8 seconds.

use super::algorithm::decide_without_branch;
use super::{Algorithm, Verdict};
use crate::units::{Cost, Nanos};

/// The limits, each with the name of its setting.
pub(super) struct AllOf<A, const N: usize>(pub [(&'static str, A); N]);

impl<A: Algorithm<State: Copy>, const N: usize> Algorithm for AllOf<A, N>
where
    [A::State; N]: Default,
{
    type State = [A::State; N];

    #[inline]
    fn check(&self, states: &Self::State, now: Nanos, cost: Cost) -> Verdict {
        let mut has_room = true;
        for ((_, limit), state) in self.0.iter().zip(states) {
            has_room &= limit.check(state, now, cost).is_admit();
        }
        Verdict::of(has_room, Nanos::ZERO, true)
    }

    #[inline]
    fn charge(&self, states: &mut Self::State, now: Nanos, cost: Cost) {
        for ((_, limit), state) in self.0.iter().zip(states) {
            limit.charge(state, now, cost);
        }
    }

    /// Gives the reason of the first limit that rejects, or else of the first limit.
    fn explain(&self, states: &Self::State, now: Nanos, cost: Cost) -> String {
        let rejects = |&index: &usize| !self.0[index].1.check(&states[index], now, cost).is_admit();
        let index = (0..N).find(rejects).unwrap_or(0);
        let (name, limit) = &self.0[index];
        format!("{name}: {}", limit.explain(&states[index], now, cost))
    }

    #[inline]
    fn decide(&self, states: &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, states, now, cost)
    }
}
