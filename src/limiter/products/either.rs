//! The algorithm of a product whose settings choose between two.

use itertools::Either::{self, Left, Right};

use crate::limiter::worst_case::WorstCase;
use crate::limiter::{Limiter, LimiterConfig, MaxWait, Nominal, RunInfo, Visitor};
use crate::units::Nanos;

/// Forwards the methods that a product asks its algorithm for.
macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty)?) -> $output:ty;)*) => {$(
        fn $method(&self, $($name: $type)?) -> $output {
            match self {
                Left(config) => config.$method($($name)?),
                Right(config) => config.$method($($name)?),
            }
        }
    )*};
}

impl<L: LimiterConfig, R: LimiterConfig> LimiterConfig for Either<L, R> {
    forward! {
        nominal() -> Option<Nominal>;
        start(run: RunInfo) -> Box<dyn Limiter>;
        longest_delay() -> Option<MaxWait>;
        counts_rejected() -> bool;
        forgets_keys() -> bool;
        forgets_after() -> Nanos;
        worst_case(extent: Nanos) -> WorstCase;
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        match self {
            Left(config) => config.visit(run, visitor),
            Right(config) => config.visit(run, visitor),
        }
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        match self {
            Left(config) => config.with_unreachable_limit().map(Left),
            Right(config) => config.with_unreachable_limit().map(Right),
        }
    }
}
