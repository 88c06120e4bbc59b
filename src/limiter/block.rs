//! A block after a rejection, during which every request is rejected and changes nothing.
//!
//! At 10 a minute with a block of 3 s that resets the count, a client gets 10 every 3 s.

use super::clock::{AlignedPeriods, Resolution};
use super::{Algorithm, Refusal, Verdict};
use crate::units::{Cost, Nanos, Period};

/// How long a block lasts. Both kinds run on a clock of whole milliseconds.
#[derive(Debug, Clone, Copy)]
pub(super) enum Block {
    /// It lasts this long, and then the key starts afresh.
    ThenReset(Period),
    /// It lasts to the end of the window, and through the millisecond at which the next one starts.
    ThroughWindowEnd(AlignedPeriods),
}

pub(super) struct Blocking<A> {
    pub algorithm: A,
    pub block: Option<Block>,
}

impl<A: Algorithm> Blocking<A> {
    fn start_block(&self, (end, state): &mut (u64, A::State), now: Nanos) {
        match self.block {
            Some(Block::ThenReset(length)) => {
                *end = (Resolution::Millisecond.floor(now) + length.get()).0;
                *state = A::State::default();
            }
            Some(Block::ThroughWindowEnd(windows)) => {
                *end = (now + windows.remaining(now) + Nanos::MILLISECOND).0;
            }
            None => {}
        }
    }
}

impl<A: Algorithm> Algorithm for Blocking<A> {
    /// When the last block ends, and the algorithm's own state.
    type State = (u64, A::State);

    #[inline]
    fn check(&self, (end, state): &Self::State, now: Nanos, cost: Cost) -> Verdict {
        match self.algorithm.check(state, now, cost) {
            Verdict::Admit(_) if now.0 < *end => Verdict::Reject(Refusal::OverLimit),
            verdict => verdict,
        }
    }

    fn charge(&self, (_, state): &mut Self::State, now: Nanos, cost: Cost) {
        self.algorithm.charge(state, now, cost);
    }

    fn explain(&self, (end, state): &Self::State, now: Nanos, cost: Cost) -> String {
        if now.0 < *end {
            return format!("blocked for another {}", Nanos(end - now.0).rounded());
        }
        let reason = self.algorithm.explain(state, now, cost);
        if self.block.is_none() || self.algorithm.check(state, now, cost).is_admit() {
            return reason;
        }
        reason + "; starts a block"
    }

    fn counts_rejected(&self) -> bool {
        self.algorithm.counts_rejected()
    }

    fn on_reject(&self, state: &mut Self::State, now: Nanos, cost: Cost) {
        if now.0 >= state.0 {
            self.algorithm.on_reject(&mut state.1, now, cost);
            self.start_block(state, now);
        }
    }

    fn heap_bytes(&self, (_, state): &Self::State) -> usize {
        self.algorithm.heap_bytes(state)
    }

    #[inline]
    fn fetch(&self, (_, state): &Self::State) {
        self.algorithm.fetch(state);
    }

    #[inline(always)]
    fn decide(&self, state: &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        if now.0 < state.0 {
            return self.check(state, now, cost);
        }
        let verdict = self.algorithm.decide(&mut state.1, now, cost);
        if self.block.is_some() && !verdict.is_admit() {
            self.start_block(state, now);
        }
        verdict
    }
}
