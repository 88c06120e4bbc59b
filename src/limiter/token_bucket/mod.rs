//! The token bucket: a steady rate, with room saved up for a burst.
//!
//! A token is one unit of cost. The balance is kept as the tick at which the bucket will be full
//! again, which is the generic cell rate algorithm. At 10 a second with a burst of 5, five requests
//! at time 0 move that instant to 500 ms. A sixth would move it to 600 ms, further ahead than five
//! tokens take to refill, so it is rejected, or waits 100 ms if `max_wait` allows.

mod balance;
mod lifetime;
mod recent;
mod surplus;

use std::num::{NonZeroU32, NonZeroU64};

use balance::TokenBucket;
use lifetime::WithLifetime;
use recent::RecentBuckets;
use rust_decimal::prelude::ToPrimitive;
use schemars::JsonSchema;
use serde::Deserialize;
use surplus::WithSurplus;

use super::clock::{AlignedPeriods, Resolution};
use super::config::{HIGHEST_LIMIT, check_count, key_if, unreachable_rate};
use super::store::WithStates;
use super::ticks::{TickRate, Unsigned, fits_u64};
use super::worst_case::bucket::Bucket;
use super::worst_case::{Tactic, WorstCase};
use super::{Align, Keys, Limiter, LimiterConfig, MaxWait, Nominal, RunInfo, Visitor, snippet};
use crate::config::Invalid;
use crate::units::{Nanos, Rate};
pub(super) use lifetime::Lifetime;

/// A bucket that starts full, and from which each request takes its cost.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    /// How fast tokens come back.
    pub rate: Rate,
    /// The bucket's size. By default the rate's count as written, rounded up.
    pub(super) burst: Option<NonZeroU64>,
    /// How long a request may wait for tokens that it borrows.
    #[serde(default)]
    #[schemars(extend("default" = "0s"))]
    pub max_wait: MaxWait,
    #[serde(default)]
    #[schemars(extend("default" = "continuous"))]
    pub refill: Refill,
    /// Where the periods of an interval refill start.
    #[serde(default)]
    #[schemars(extend("default" = "clock"))]
    pub align: Align,
    /// For products: whether a request that may wait can cost more than the burst.
    #[serde(skip)]
    pub(super) lends_above_burst: bool,
    /// For products: when a bucket is created or replaced.
    #[serde(skip)]
    pub(super) lifetime: Option<Lifetime>,
    /// For products with a `lifetime`: the tokens of a new bucket, if not the burst.
    #[serde(skip)]
    pub(super) initial_tokens: Option<u64>,
    /// For products: only so many of the most recently seen keys keep their buckets.
    #[serde(skip)]
    pub(super) most_keys: Option<NonZeroU32>,
}

/// How tokens come back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Refill {
    /// All the time, in fractions.
    #[default]
    Continuous,
    /// The rate's count at the end of each of its periods.
    Interval,
}

impl Config {
    pub(super) fn new(rate: Rate, burst: NonZeroU64) -> Self {
        Self {
            rate,
            burst: Some(burst),
            max_wait: MaxWait::default(),
            refill: Refill::Continuous,
            align: Align::Clock,
            lends_above_burst: false,
            lifetime: None,
            initial_tokens: None,
            most_keys: None,
        }
    }

    pub fn burst(&self) -> u64 {
        let as_written = || self.rate.count().ceil().to_u64().unwrap_or(Rate::MAX_COUNT);
        self.burst.map_or_else(as_written, NonZeroU64::get)
    }

    fn initial(&self) -> u64 {
        self.initial_tokens.unwrap_or(self.burst())
    }

    fn lifetime(&self, keys: Keys) -> Option<Lifetime> {
        let at_first_request = |resolution| Lifetime::FromCreation {
            resolution,
            at_time_zero: false,
        };
        match (self.align, self.lifetime, keys) {
            (Align::FirstRequest, ..) => Some(at_first_request(Resolution::Nanosecond)),
            (_, Some(Lifetime::FromCreation { resolution, .. }), Keys::Dense(_)) => {
                Some(at_first_request(resolution))
            }
            (_, lifetime, _) => lifetime,
        }
    }

    fn bucket<W: Unsigned, const BASIC: bool>(&self, origin: Nanos) -> TokenBucket<W, BASIC> {
        let rate = TickRate::new(self.rate);
        let (max_wait, period) = (self.max_wait.get(), self.rate.period().get());
        // A request that comes just before an interval refill gets one more of them.
        let lent_time = match self.refill {
            _ if !self.lends_above_burst => Nanos::ZERO,
            Refill::Continuous => max_wait,
            Refill::Interval => Nanos(max_wait.0.next_multiple_of(period.0)),
        };
        let lent = u64::saturating_from(rate.of_time::<u128>(lent_time) / rate.of_units(1));
        TokenBucket {
            largest_cost: self.burst().saturating_add(lent),
            rate,
            intervals: (self.refill == Refill::Interval)
                .then(|| AlignedPeriods::new(self.rate.period(), origin)),
            burst: self.burst(),
            capacity: W::saturating_from(rate.of_units(self.burst())),
            max_wait,
        }
    }

    /// Whether 64 bits hold every tick that the run can reach.
    fn is_narrow(&self, run: RunInfo) -> bool {
        let bucket = self.bucket::<u128, false>(run.origin);
        fits_u64(bucket.last_tick(run.horizon))
    }

    fn is_basic(&self, run: RunInfo) -> bool {
        self.is_narrow(run) && !self.can_delay() && self.refill == Refill::Continuous
    }

    fn with_lifetime<W: Unsigned, const BASIC: bool>(
        &self,
        lifetime: Lifetime,
    ) -> WithLifetime<TokenBucket<W, BASIC>> {
        let bucket = self.bucket(Nanos::ZERO);
        WithLifetime {
            initial: bucket.lacking(self.burst().saturating_sub(self.initial())),
            bucket,
            lifetime,
        }
    }
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.align == Align::Clock || self.refill == Refill::Interval,
            "align",
            "only `refill=interval` has periods to align",
        )?;
        check_count("burst", self.burst())
    }

    fn spec_keys(&self) -> String {
        format!(" rate={}", self.rate)
            + &key_if(self.burst.is_some(), format!("burst={}", self.burst()))
            + &key_if(self.can_delay(), format!("max_wait={}", self.max_wait))
            + &key_if(self.refill == Refill::Interval, "refill=interval")
            + &key_if(self.align == Align::FirstRequest, "align=first-request")
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal {
            clock_aligned: self.refill == Refill::Interval && self.lifetime(Keys::Global).is_none(),
            ..Nominal::of_rate(self.rate)
        })
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        Some(self.max_wait)
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        let (origin, is_narrow) = (run.origin, self.is_narrow(run));
        let is_basic = self.is_basic(run);
        match self.lifetime(run.keys) {
            Some(lifetime) if self.initial() > self.burst() => visitor.visit(WithSurplus {
                bucket: self.with_lifetime::<u128, false>(lifetime),
                surplus: self.initial() - self.burst(),
            }),
            Some(lifetime) if is_basic => visitor.visit(self.with_lifetime::<u64, true>(lifetime)),
            Some(lifetime) if is_narrow => {
                visitor.visit(self.with_lifetime::<u64, false>(lifetime))
            }
            Some(lifetime) => visitor.visit(self.with_lifetime::<u128, false>(lifetime)),
            None if is_basic => visitor.visit_word(self.bucket::<u64, true>(origin)),
            None if is_narrow => visitor.visit_word(self.bucket::<u64, false>(origin)),
            None => visitor.visit(self.bucket::<u128, false>(origin)),
        }
    }

    fn start(&self, run: RunInfo) -> Box<dyn Limiter> {
        match (self.most_keys.map(NonZeroU32::get), run.keys) {
            (Some(most), Keys::Dense(keys)) if keys > most && self.is_basic(run) => Box::new(
                RecentBuckets::new(self.bucket::<u64, true>(run.origin), keys, most),
            ),
            (Some(most), Keys::Dense(keys)) if keys > most => Box::new(RecentBuckets::new(
                self.bucket::<u128, false>(run.origin),
                keys,
                most,
            )),
            (_, keys) => self.visit(run, WithStates(keys)),
        }
    }

    fn forgets_keys(&self) -> bool {
        self.most_keys.is_some()
    }

    fn worst_case(&self, extent: Nanos) -> WorstCase {
        let (tick, align) = match self.lifetime(Keys::Global) {
            None => (Nanos(1), Align::Clock),
            Some(Lifetime::FromCreation { resolution, .. }) => {
                (resolution.tick(), Align::FirstRequest)
            }
            Some(Lifetime::UntilIdle { seconds }) => {
                return WorstCase::Unknown(Tactic::Pause { seconds });
            }
        };
        let every = match self.refill {
            Refill::Continuous => tick,
            Refill::Interval => self.rate.period().get(),
        };
        // The formula takes refills on the clock's ticks, and waits that end exactly at a refill.
        let is_plain = tick == Nanos(1) && self.initial() == self.burst();
        let has_surplus = self.initial() > self.burst();
        if has_surplus || !every.0.is_multiple_of(tick.0) || (self.can_delay() && !is_plain) {
            return WorstCase::Unknown(Tactic::Greedy);
        }
        let bucket = Bucket::new(self.burst(), self.rate, every);
        WorstCase::Known(bucket.strategy(every, extent, self.can_delay(), align))
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            rate: unreachable_rate()?,
            burst: Some(HIGHEST_LIMIT),
            initial_tokens: None,
            ..*self
        })
    }

    fn lenient_when_higher(&self) -> &'static [&'static str] {
        match self.refill {
            Refill::Continuous => &["rate", "burst"],
            Refill::Interval => &["burst"],
        }
    }

    fn nearest_product(&self) -> Option<String> {
        let (tokens, period) = self.rate.ratio();
        let waiting = u128::from(self.max_wait.get().0) * u128::from(tokens) / u128::from(period.0);
        // nginx counts the requests beyond the first.
        Some(snippet::nginx::like_bucket(
            self.rate,
            self.burst() - 1,
            waiting,
        ))
    }
}
