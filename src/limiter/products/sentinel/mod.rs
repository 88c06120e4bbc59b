//! A QPS flow rule of Sentinel: by default a bucketed window of two half seconds.
//!
//! With `count=20`, 20 requests at 0.499 s stop counting at 1 s, and 20 more pass then.

pub mod queue;
pub mod warm_up;

use std::num::NonZeroU32;

use itertools::Either::{self, Left, Right};
use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, RejectAll, unless_zero};
use super::{Declaration, Mapping, ProductConfig, check_whole, cost_argument, millis};
use crate::config::Invalid;
use crate::limiter::bucketed_window;
use crate::limiter::clock::Resolution;
use crate::limiter::snippet::Placement;
use crate::units::{Nanos, Period};

/// A QPS flow rule of Alibaba's Sentinel, for Java.
///
/// It counts the cost admitted in this half second on the clock and the one before.
/// With warm-up it starts at a third of count, so a count below 3 admits nothing.
/// With rate-limiter, requests wait so that they leave evenly.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// The cost a second.
    count: f64,
    /// The control behaviour, by name or by number. The last is not modelled.
    behavior: Behavior,
    /// For warm-up: the time to reach count under full load, in whole seconds.
    warm_up_period: Period,
    /// For rate-limiter: the longest wait, in whole milliseconds.
    max_queueing_time: Nanos,
}

/// The numbers are Sentinel's.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Behavior {
    #[serde(alias = "0")]
    Default,
    #[serde(alias = "1")]
    WarmUp,
    #[serde(alias = "2")]
    RateLimiter,
    #[serde(alias = "3")]
    WarmUpRateLimiter,
}

impl Config {
    fn warm_up_seconds(&self) -> u64 {
        self.warm_up_period.get().0 / Nanos::SECOND.0
    }
}

impl ProductConfig for Config {
    const TITLE: &str = "Sentinel";
    type Algorithm =
        Either<OrRejectAll<bucketed_window::Config>, Either<warm_up::WarmUp, queue::Queue>>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("1.8.9"),
            defaults: "behavior=default warm_up_period=10s max_queueing_time=500ms",
            spellings: &[
                ("controlBehavior", "behavior", ""),
                ("warmUpPeriodSec", "warm_up_period", "s"),
                ("maxQueueingTimeMs", "max_queueing_time", "ms"),
            ],
            is_global: true,
            unmodelled: "resource grade limitApp strategy refResource clusterMode clusterConfig coldFactor",
            stricter_when_higher: &["warm_up_period", "warmUpPeriodSec"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let count = self.count;
        Invalid::unless(
            (0.0..=1e9).contains(&count),
            "count",
            "must be from 0 to 10^9",
        )?;
        check_whole(
            "warm_up_period",
            self.warm_up_period.get(),
            Resolution::Second,
        )?;
        check_whole(
            "max_queueing_time",
            self.max_queueing_time,
            Resolution::Millisecond,
        )?;
        let algorithm = match self.behavior {
            Behavior::WarmUpRateLimiter => {
                return Err(Invalid::new(
                    "behavior",
                    "that is a behaviour of Sentinel, but it is not modelled",
                ));
            }
            _ if count == 0.0 => Left(Left(RejectAll)),
            Behavior::Default => Left(unless_zero(count as u32, |limit| bucketed_window::Config {
                limit,
                window: Period::SECOND,
                buckets: const { NonZeroU32::new(2).unwrap() },
            })),
            Behavior::WarmUp => Right(Left(warm_up::WarmUp::new(count, self.warm_up_seconds())?)),
            Behavior::RateLimiter => {
                Right(Right(queue::Queue::new(count, self.max_queueing_time)?))
            }
        };
        Ok(Mapping::counting_cost(
            algorithm,
            &[("used", "QPS used"), ("the limit", "the count")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        if !placement.key.is_global() {
            return Err("a Sentinel flow rule has no key".into());
        }
        Ok(format!(
            "\
FlowRuleManager.loadRules(List.of(new FlowRule(\"limit\")
    .setCount({:?})
    .setControlBehavior({})
    .setWarmUpPeriodSec({})
    .setMaxQueueingTimeMs({})));
// For each request. It throws a BlockException if the request is rejected.
SphU.entry(\"limit\", {}).exit();",
            self.count,
            self.behavior as u8,
            self.warm_up_seconds(),
            millis(self.max_queueing_time),
            cost_argument(placement)
        ))
    }
}
