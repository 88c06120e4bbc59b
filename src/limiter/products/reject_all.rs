//! A limit of 0, which several products allow. Of 1,000 requests, 1,000 are rejected.

use std::num::NonZeroU64;

use itertools::Either::{self, Left, Right};

use crate::limiter::worst_case::{Strategy, WorstCase};
use crate::limiter::{Algorithm, LimiterConfig, Nominal, Refusal, RunInfo, Verdict, Visitor};
use crate::units::{Cost, Nanos};

#[derive(Debug, Clone)]
pub struct RejectAll;

pub type OrRejectAll<A> = Either<RejectAll, A>;

/// The algorithm for `limit`, unless that is 0.
pub fn unless_zero<A>(limit: u32, algorithm: impl FnOnce(NonZeroU64) -> A) -> OrRejectAll<A> {
    NonZeroU64::new(limit.into()).map_or(Left(RejectAll), |limit| Right(algorithm(limit)))
}

impl LimiterConfig for RejectAll {
    fn nominal(&self) -> Option<Nominal> {
        None
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit(Self)
    }

    fn worst_case(&self, _: Nanos) -> WorstCase {
        WorstCase::Known(Strategy::greedy_from(Nanos::ZERO, 0))
    }
}

impl Algorithm for RejectAll {
    type State = ();

    fn check(&self, (): &(), _: Nanos, _: Cost) -> Verdict {
        Verdict::Reject(Refusal::NeverFits)
    }

    fn charge(&self, (): &mut (), _: Nanos, _: Cost) {}

    fn explain(&self, (): &(), _: Nanos, _: Cost) -> String {
        "never fits: these settings admit nothing".into()
    }
}
