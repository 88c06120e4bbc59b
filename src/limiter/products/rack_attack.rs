//! Rack::Attack's throttle, as a clock-aligned fixed window.
//!
//! With `limit=5 period=20s`, 5 requests pass 19 s after a full minute, and 5 more a second later,
//! when the next period starts.

use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, unless_zero};
use super::{Declaration, Mapping, ProductConfig, check_whole, key_in_words};
use crate::config::Invalid;
use crate::limiter::clock::Resolution;
use crate::limiter::fixed_window;
use crate::limiter::snippet::Placement;
use crate::units::Period;

/// Rack::Attack's throttle, for Ruby.
///
/// Periods follow the clock, so twice the limit can pass around the end of one.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// Requests in a period. 0 rejects everything.
    limit: u32,
    /// Whole seconds.
    period: Period,
}

impl ProductConfig for Config {
    const TITLE: &str = "Rack::Attack";
    type Algorithm = OrRejectAll<fixed_window::Config>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("6.6.1"),
            spellings: &[("period", "period", "s")],
            unmodelled: "maxretry findtime bantime safelist blocklist",
            lenient_when_higher: &["limit"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        check_whole("period", self.period.get(), Resolution::Second)?;
        let window = unless_zero(self.limit, |limit| {
            fixed_window::Config::aligned(limit, self.period)
        });
        Ok(Mapping::counting_requests(window, &[("window", "period")]))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        Ok(format!(
            "\
# key_of(request) returns {}.
Rack::Attack.throttle('limit', limit: {}, period: {}) {{ |request| key_of(request) }}",
            key_in_words(placement),
            self.limit,
            self.period.get().as_secs_decimal()
        ))
    }
}
