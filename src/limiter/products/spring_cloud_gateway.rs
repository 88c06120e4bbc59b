//! Spring Cloud Gateway's Redis rate limiter, as a token bucket that refills each second.
//!
//! With `replenish_rate=1 burst_capacity=60 requested_tokens=12`, 5 requests pass at once and then
//! one every 12 s.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, unless_zero};
use super::{Declaration, Mapping, ProductConfig, key_in_words, rate};
use crate::config::Invalid;
use crate::limiter::snippet::Placement;
use crate::limiter::{LimiterConfig, Nominal, token_bucket};
use crate::units::{Nanos, Period};

/// Spring Cloud Gateway's RequestRateLimiter, on Redis.
///
/// Tokens come back at the start of each second on the clock.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// The tokens that come back each second.
    replenish_rate: NonZeroU32,
    /// The bucket's size, at least replenish_rate. 0 rejects everything.
    burst_capacity: u32,
    /// The tokens that each request takes.
    requested_tokens: NonZeroU32,
}

impl ProductConfig for Config {
    const TITLE: &str = "Spring Cloud Gateway";
    type Algorithm = OrRejectAll<token_bucket::Config>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("5.0.3"),
            defaults: "requested_tokens=1",
            prefix: "redis-rate-limiter.",
            unmodelled: "keyResolver denyEmptyKey emptyKeyStatus statusCode includeHeaders",
            lenient_when_higher: &["replenish_rate", "burst_capacity"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let (replenished, requested) = (self.replenish_rate.get(), self.requested_tokens.get());
        let holds_a_refill = self.burst_capacity == 0 || self.burst_capacity >= replenished;
        Invalid::unless(
            holds_a_refill,
            "burst_capacity",
            "Spring needs at least the `replenish_rate`",
        )?;
        let rate = rate("replenish_rate", replenished.into(), Period::SECOND)?;
        let bucket = unless_zero(self.burst_capacity, |burst| token_bucket::Config {
            refill: token_bucket::Refill::Interval,
            ..token_bucket::Config::new(rate, burst)
        });
        let window = Period::new(Nanos::from_secs(requested.into()).min(Nanos::HORIZON));
        Ok(Mapping {
            fixed_cost: Some(requested),
            nominal: (bucket.nominal().zip(window)).map(|(nominal, window)| Nominal {
                window,
                clock_aligned: requested == 1,
                ..nominal
            }),
            ..Mapping::counting_requests(
                bucket,
                &[
                    ("the burst", "the burst_capacity"),
                    ("left", "left of the burst_capacity"),
                ],
            )
        })
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        let Self {
            replenish_rate,
            burst_capacity,
            requested_tokens,
        } = self;
        Ok(format!(
            "\
# The bean keyResolver returns {}, and never an empty key.
filters:
- name: RequestRateLimiter
  args:
    key-resolver: '#{{@keyResolver}}'
    redis-rate-limiter.replenishRate: {replenish_rate}
    redis-rate-limiter.burstCapacity: {burst_capacity}
    redis-rate-limiter.requestedTokens: {requested_tokens}",
            key_in_words(placement)
        ))
    }
}
