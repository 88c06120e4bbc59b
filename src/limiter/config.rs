//! What the settings of every algorithm provide, and the values that several of them take.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use rust_decimal::Decimal;

use super::snippet::{Placement, Snippet};
use super::store::WithStates;
use super::worst_case::{Tactic, WorstCase};
use super::{Limiter, RunInfo, Visitor};
use crate::config::Invalid;
use crate::units::{Nanos, Period, Rate, UnitError};

/// The settings of one algorithm. Only [`Self::nominal`] and [`Self::visit`] are required.
pub trait LimiterConfig {
    /// The limit that the settings promise, if any.
    fn nominal(&self) -> Option<Nominal>;

    /// Hands the algorithm, in the narrowest arithmetic that `run` allows, to generic code.
    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output
    where
        Self: Sized;

    fn start(&self, run: RunInfo) -> Box<dyn Limiter>
    where
        Self: Sized,
    {
        self.visit(run, WithStates(run.keys))
    }

    /// Refuses values that parse, but are out of range or contradict each other.
    fn validate(&self) -> Result<(), Invalid> {
        Ok(())
    }

    /// The keys that differ from their defaults, as in a SPEC, each after a space.
    fn spec_keys(&self) -> String {
        String::new()
    }

    /// The longest that an admitted request can wait, where that is known.
    fn longest_delay(&self) -> Option<MaxWait> {
        Some(MaxWait::default())
    }

    fn can_delay(&self) -> bool {
        !self.longest_delay().is_some_and(MaxWait::is_zero)
    }

    /// Whether a rejected request is charged too.
    fn counts_rejected(&self) -> bool {
        false
    }

    /// Whether it counts all requests together unless its own `key` says otherwise, even in `replay`.
    fn is_global(&self) -> bool {
        false
    }

    /// Whether other clients' requests can make it forget a key, to that key's gain.
    fn forgets_keys(&self) -> bool {
        false
    }

    /// How long a key must have sent nothing before it can be forgotten.
    fn forgets_after(&self) -> Nanos {
        Nanos::ZERO
    }

    /// For `tune`: the keys whose higher values are never stricter. A client that had no request
    /// rejected or delayed has none with a higher value either, so a sweep of these can skip most
    /// clients.
    fn lenient_when_higher(&self) -> &'static [&'static str] {
        &["limit"]
    }

    /// For `worst`: the most released in a span whose first and last instants are `extent` apart.
    fn worst_case(&self, _extent: Nanos) -> WorstCase {
        WorstCase::Unknown(Tactic::Greedy)
    }

    /// For `bench`: the same algorithm and options, with a limit that threads on the real clock
    /// cannot reach. Without one, the algorithm is timed on one thread only.
    fn with_unreachable_limit(&self) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }

    /// For `tune`: the product's own config or call. An error says why there is none.
    fn snippet(&self, _placement: &Placement) -> Result<Snippet, String> {
        Err("no product is like it".into())
    }

    /// For `tune`: the SPEC of the product that comes nearest to a general algorithm. It is
    /// printed in the algorithm's place if every verdict is the same.
    fn nearest_product(&self) -> Option<String> {
        None
    }

    /// For `tune`: the keys whose higher values are stricter although [`Self::nominal`] is the same.
    fn stricter_when_higher(&self) -> &'static [&'static str] {
        &[]
    }
}

/// The limit that a limiter's settings promise: `count` per `window`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Nominal {
    pub count: Decimal,
    pub window: Period,
    /// Whether `count` is in cost. nginx and HAProxy count requests, whatever they cost.
    pub counts_cost: bool,
    /// Whether something resets at each multiple of `window` on the clock.
    pub clock_aligned: bool,
}

impl Nominal {
    /// A rate, measured in cost.
    pub(super) fn of_rate(rate: Rate) -> Self {
        Self {
            count: rate.count(),
            window: rate.period(),
            counts_cost: true,
            clock_aligned: false,
        }
    }

    /// A rate that a product takes as a floating-point number.
    pub(super) fn per_second(count: f64) -> Option<Self> {
        let count = Decimal::try_from(count).ok()?.normalize();
        Some(Self {
            count,
            ..Self::of_window(NonZeroU64::MIN, Period::SECOND, false)
        })
    }

    /// A limit on the cost in a window.
    pub(super) fn of_window(limit: NonZeroU64, window: Period, clock_aligned: bool) -> Self {
        Self {
            count: limit.get().into(),
            window,
            counts_cost: true,
            clock_aligned,
        }
    }
}

/// The largest limit, burst or queue for which the arithmetic stays exact.
pub(super) const HIGHEST_LIMIT: NonZeroU64 = NonZeroU64::new(Rate::MAX_COUNT).unwrap();

/// A request each nanosecond, which is more than any machine can send.
pub(super) fn unreachable_rate() -> Option<Rate> {
    Rate::new(Nanos::SECOND.0.into(), Period::SECOND).ok()
}

pub(super) fn check_count(key: &'static str, count: u64) -> Result<(), Invalid> {
    Invalid::unless(count <= HIGHEST_LIMIT.get(), key, "must be at most 10^15")
}

/// `key` after a space if it `applies`, and otherwise nothing.
pub(super) fn key_if(applies: bool, key: impl fmt::Display) -> String {
    if applies {
        format!(" {key}")
    } else {
        String::new()
    }
}

/// How long a request may be held before it is rejected instead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MaxWait {
    Within(Nanos),
    Forever,
}

impl MaxWait {
    /// The wait as a time. `Forever` is [`Nanos::HORIZON`], so that no release time can overflow.
    pub fn get(self) -> Nanos {
        match self {
            Self::Within(wait) => wait,
            Self::Forever => Nanos::HORIZON,
        }
    }

    pub fn is_zero(self) -> bool {
        self.get() == Nanos::ZERO
    }
}

impl Default for MaxWait {
    fn default() -> Self {
        Self::Within(Nanos::ZERO)
    }
}

impl FromStr for MaxWait {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        if text.trim().eq_ignore_ascii_case("forever") {
            return Ok(Self::Forever);
        }
        text.parse()
            .map(Self::Within)
            .map_err(|cause| UnitError(format!("{cause}; `forever` is also allowed")))
    }
}

impl fmt::Display for MaxWait {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Within(wait) => wait.fmt(out),
            Self::Forever => out.pad("forever"),
        }
    }
}

crate::spelled_as_text!(MaxWait, "A duration such as 500ms, or forever.");
