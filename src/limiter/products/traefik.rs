//! Traefik's rate limit, as a token bucket that expires when idle.
//!
//! With `average=6 period=1m burst=5`, a token takes 10 s to come back. But after 11 idle seconds
//! the bucket is replaced, so a client that pauses gets 5 every 11 s.

use std::num::NonZeroU64;

use itertools::Either::{self, Left, Right};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, is_keyed_by_peer, rate};
use crate::config::Invalid;
use crate::limiter::snippet::{Input, Placement};
use crate::limiter::{MaxWait, none, token_bucket};
use crate::units::{Nanos, Period};

/// Traefik's RateLimit middleware, in memory.
///
/// A request waits for a token if that takes at most about half a token's time, and at most 500ms.
/// An idle bucket is replaced by a full one after 2s, or after a token's time plus 1s at rates below
/// 1 a second, so short pauses can beat the rate.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// Requests in each period. 0 means no limit.
    average: u32,
    /// The time that average is for. 0 means 1s.
    period: Nanos,
    /// The bucket's size. 0 means 1.
    burst: u32,
}

impl ProductConfig for Config {
    const TITLE: &str = "Traefik";
    type Algorithm = Either<token_bucket::Config, none::Config>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("3.7.1"),
            defaults: "period=1s burst=1",
            spellings: &[("period", "period", "s")],
            prefix: "rateLimit.",
            unmodelled: "sourceCriterion ipStrategy requestHeaderName requestHost redis",
            lenient_when_higher: &["average", "burst"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        if self.average == 0 {
            return Ok(Mapping::counting_requests(Right(none::Config {}), &[]));
        }
        let period = Period::new(self.period).unwrap_or(Period::SECOND);
        // Traefik derives both times from this floating-point figure.
        let per_second = f64::from(self.average) * 1e9 / period.get().0 as f64;
        let seconds = if per_second < 1.0 {
            1 + (1.0 / per_second) as u64
        } else {
            2
        };
        let longest_wait = Nanos(Nanos::SECOND.0 / 2 / (per_second as u64).max(1));
        let burst = NonZeroU64::new(self.burst.into()).unwrap_or(NonZeroU64::MIN);
        let bucket = token_bucket::Config {
            max_wait: MaxWait::Within(longest_wait),
            lifetime: Some(token_bucket::Lifetime::UntilIdle { seconds }),
            ..token_bucket::Config::new(rate("average", self.average.into(), period)?, burst)
        };
        let terms = &[
            ("tokens left", "burst tokens left"),
            ("max_wait", "Traefik's longest delay"),
        ];
        Ok(Mapping::counting_requests(Left(bucket), terms))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        let source = match placement.key.only() {
            _ if is_keyed_by_peer(placement) => "ipStrategy: {}".into(),
            Some(Input::Address) => format!(
                "ipStrategy: {{excludedIPs: ['{}']}}",
                placement.proxies.iter().join("', '")
            ),
            Some(Input::Header(name)) => format!("requestHeaderName: '{name}'"),
            Some(Input::Host) => "requestHost: true".into(),
            _ => {
                return Err(
                    "Traefik counts only by the client's address, a header or the host".into(),
                );
            }
        };
        let Self {
            average,
            period,
            burst,
        } = self;
        Ok(format!(
            "\
http:
  middlewares:
    limit:
      rateLimit:
        average: {average}
        period: {}s
        burst: {burst}
        sourceCriterion:
          {source}",
            period.as_secs_decimal()
        ))
    }
}
