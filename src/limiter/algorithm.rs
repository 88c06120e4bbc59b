//! The trait that every rate-limiting algorithm implements, and its verdicts.

use std::hint::{black_box, select_unpredictable};

use crate::units::{Cost, Nanos};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The request is released after this wait, which is usually zero.
    Admit(Nanos),
    Reject(Refusal),
}

impl Verdict {
    pub const AT_ONCE: Self = Self::Admit(Nanos::ZERO);

    #[inline]
    pub fn is_admit(self) -> bool {
        matches!(self, Self::Admit(_))
    }

    /// Admits after `wait` if `has_room`. Otherwise `fits` says whether the cost could ever be admitted.
    #[inline]
    pub(super) fn of(has_room: bool, wait: Nanos, fits: bool) -> Self {
        let refusal = if fits {
            Refusal::OverLimit
        } else {
            Refusal::NeverFits
        };
        if has_room {
            Self::Admit(wait)
        } else {
            Self::Reject(refusal)
        }
    }
}

// A refusal is as wide as a wait, so that a verdict is two registers and is chosen without a branch.
#[repr(u64)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// The same request could be admitted later.
    OverLimit,
    /// No amount of waiting makes room for this cost.
    NeverFits,
}

/// A request that cannot be admitted within 200 years has no retry time.
pub(super) const LONGEST_RETRY: Nanos = Nanos(2 * Nanos::HORIZON.0);

/// One way to limit one key. It reads no clock.
///
/// In a simulation `now` never decreases. Threads that share a key can bring their times out of
/// order, and such a request is admitted only if it would also be at the latest time seen.
pub trait Algorithm: Send + Sync + 'static {
    /// What is remembered about a key. The default is a key that has not been seen.
    ///
    /// A number or a tuple of numbers is best: those are allocated as untouched zero pages.
    type State: Clone + Default + Send;

    /// The verdict on a request, changing nothing.
    fn check(&self, state: &Self::State, now: Nanos, cost: Cost) -> Verdict;

    /// Counts a request against the key, whether or not there is room for it.
    fn charge(&self, state: &mut Self::State, now: Nanos, cost: Cost);

    /// Why [`Self::check`] gives its verdict, in the limiter's own terms.
    fn explain(&self, state: &Self::State, now: Nanos, cost: Cost) -> String;

    /// Whether a rejected request is charged too.
    fn counts_rejected(&self) -> bool {
        false
    }

    /// What else a rejection changes, such as starting a block.
    fn on_reject(&self, _state: &mut Self::State, _now: Nanos, _cost: Cost) {}

    /// The bytes that a state has allocated, beyond its own size.
    fn heap_bytes(&self, _state: &Self::State) -> usize {
        0
    }

    /// Reads a state that is about to be needed, to bring it into the processor's cache.
    #[inline]
    fn fetch(&self, state: &Self::State) {
        if !std::mem::needs_drop::<Self::State>() {
            black_box(state.clone());
        }
    }

    /// The one decision function that simulation, benchmarks and live servers all call.
    #[inline]
    fn decide(&self, state: &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        let verdict = self.check(state, now, cost);
        if verdict.is_admit() || self.counts_rejected() {
            self.charge(state, now, cost);
        } else {
            self.on_reject(state, now, cost);
        }
        verdict
    }

    /// The shortest time after which this request would be admitted, if no other came first.
    /// Where rejections count, ask after [`Self::decide`], so that this one is counted too.
    ///
    /// An idle limiter only gains room, so a binary search over [`Self::check`] finds the time.
    fn retry_after(&self, state: &Self::State, now: Nanos, cost: Cost) -> Option<Nanos> {
        let admits = |wait| {
            self.check(state, now.saturating_add(Nanos(wait)), cost)
                .is_admit()
        };
        let (mut low, mut high) = (0, 0);
        while !admits(high) {
            if high == LONGEST_RETRY.0 {
                return None;
            }
            low = high + 1;
            high = high
                .saturating_mul(4)
                .clamp(Nanos::MILLISECOND.0, LONGEST_RETRY.0);
        }
        while low < high {
            let middle = low.midpoint(high);
            if admits(middle) {
                high = middle
            } else {
                low = middle + 1
            }
        }
        Some(Nanos(high))
    }
}

/// [`Algorithm::decide`] for a small state: a copy is always charged, and kept only if it counts.
///
/// Verdicts are hard to predict. A mispredicted branch would cost more than the arithmetic, and
/// would stop the processor from fetching the states of the next keys meanwhile.
#[inline(always)]
pub(super) fn decide_without_branch<A: Algorithm<State: Copy>>(
    algorithm: &A,
    state: &mut A::State,
    now: Nanos,
    cost: Cost,
) -> Verdict {
    let before = *state;
    let verdict = algorithm.check(&before, now, cost);
    let mut charged = before;
    algorithm.charge(&mut charged, now, cost);
    let counts = verdict.is_admit() | algorithm.counts_rejected();
    *state = select_unpredictable(counts, charged, before);
    verdict
}

/// Generic code that wants the concrete algorithm behind a [`super::AlgorithmConfig`].
pub trait Visitor: Sized {
    type Output;

    fn visit<A: Algorithm>(self, algorithm: A) -> Self::Output;

    /// This is called in place of [`Self::visit`] for an algorithm whose state fits an atomic
    /// integer.
    fn visit_word<A: Algorithm<State = u64>>(self, algorithm: A) -> Self::Output {
        self.visit(algorithm)
    }
}
