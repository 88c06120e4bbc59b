//! Envoy's local rate limit, as a token bucket that keeps few keys.
//!
//! With `max_tokens=6 tokens_per_fill=6 fill_interval=60s`, six requests pass at once and then one
//! every 10 s. But a key is full again as soon as 20 other keys have come.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, unless_zero};
use super::{Declaration, Mapping, ProductConfig, is_keyed_by_peer, rate};
use crate::config::Invalid;
use crate::limiter::snippet::{Input, Placement};
use crate::limiter::token_bucket;
use crate::units::{Nanos, Period};

/// Envoy's local rate limit.
///
/// The bucket refills continuously, not in steps.
/// With a key, it keeps only the most recently seen keys, and a dropped key comes back full.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// The bucket's size. 0 rejects everything.
    max_tokens: u32,
    /// The tokens that come back in each fill interval.
    tokens_per_fill: NonZeroU32,
    /// The time in which they come back: at least 50ms.
    fill_interval: Period,
    /// How many keys are kept.
    max_dynamic_descriptors: NonZeroU32,
}

impl ProductConfig for Config {
    const TITLE: &str = "Envoy";
    type Algorithm = OrRejectAll<token_bucket::Config>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("1.40.2"),
            defaults: "tokens_per_fill=1 max_dynamic_descriptors=20",
            prefix: "token_bucket.",
            unmodelled: "descriptors rate_limits filter_enabled filter_enforced stage status \
                local_rate_limit_per_downstream_connection local_cluster_rate_limit \
                always_consume_default_token_bucket",
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let is_slow_enough = self.fill_interval.get() >= Nanos::from_millis(50);
        Invalid::unless(is_slow_enough, "fill_interval", "Envoy needs at least 50ms")?;
        let rate = rate(
            "tokens_per_fill",
            self.tokens_per_fill.get().into(),
            self.fill_interval,
        )?;
        let bucket = unless_zero(self.max_tokens, |burst| token_bucket::Config {
            most_keys: Some(self.max_dynamic_descriptors),
            ..token_bucket::Config::new(rate, burst)
        });
        Ok(Mapping::counting_requests(
            bucket,
            &[("tokens", "max_tokens")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        let Self {
            max_tokens,
            tokens_per_fill,
            max_dynamic_descriptors,
            ..
        } = self;
        let bucket = format!(
            "token_bucket: {{max_tokens: {max_tokens}, tokens_per_fill: {tokens_per_fill}, fill_interval: {}s}}",
            self.fill_interval.get().as_secs_decimal()
        );
        let filter = format!(
            "\
name: envoy.filters.http.local_ratelimit
typed_config:
  '@type': type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
  stat_prefix: limit
  filter_enabled: {{default_value: {{numerator: 100}}}}
  filter_enforced: {{default_value: {{numerator: 100}}}}
  {bucket}"
        );
        let (action, entry) = match placement.key.only() {
            _ if placement.key.is_global() => return Ok(filter),
            _ if is_keyed_by_peer(placement) => ("remote_address: {}".into(), "remote_address"),
            Some(Input::Header(name)) => (
                format!("request_headers: {{header_name: '{name}', descriptor_key: client}}"),
                "client",
            ),
            _ => return Err(
                "an Envoy descriptor is written here only for the connection's address or a header"
                    .into(),
            ),
        };
        Ok(format!(
            "\
{filter}
  always_consume_default_token_bucket: false
  max_dynamic_descriptors: {max_dynamic_descriptors}
  rate_limits: [actions: [{action}]]
  descriptors:
  - entries: [key: {entry}]
    {bucket}"
        ))
    }
}
