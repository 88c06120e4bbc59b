//! Django REST framework's throttles, as a sliding log.
//!
//! With `rate=20/min`, 20 requests at 0:59 are admitted, and the next one is not until 1:59.

use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, unless_zero};
use super::{Declaration, Mapping, ProductConfig, key_in_words};
use crate::config::Invalid;
use crate::limiter::sliding_log;
use crate::limiter::snippet::Placement;
use crate::units::{Nanos, Period};

/// Django REST framework's SimpleRateThrottle and its subclasses.
///
/// Only the first letter of the unit counts, so 100/month means 100 a minute.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// A whole number and a unit that starts with s, m, h or d, such as 100/min.
    rate: String,
}

impl Config {
    /// The count, and the unit's name and length.
    fn parts(&self) -> Result<(u32, &'static str, Period), Invalid> {
        let parse = || {
            let (count, unit) = self.rate.split_once('/')?;
            let (name, length) = match unit.chars().next()? {
                's' => ("second", Nanos::SECOND),
                'm' => ("minute", Nanos::MINUTE),
                'h' => ("hour", Nanos::HOUR),
                'd' => ("day", Nanos::DAY),
                _ => return None,
            };
            Some((count.trim().parse().ok()?, name, Period::new(length)?))
        };
        let cause =
            "DRF takes a whole number and a unit that starts with s, m, h or d, such as `100/min`";
        parse().ok_or_else(|| Invalid::new("rate", cause))
    }
}

impl ProductConfig for Config {
    const TITLE: &str = "Django REST framework";
    type Algorithm = OrRejectAll<sliding_log::Config>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("3.18.3"),
            unmodelled: "scope throttle_scope cache NUM_PROXIES DEFAULT_THROTTLE_CLASSES DEFAULT_THROTTLE_RATES",
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let (count, _, window) = self.parts()?;
        let log = unless_zero(count, |limit| sliding_log::Config::new(limit, window));
        Ok(Mapping::counting_requests(
            log,
            &[("used in", "requests in the history of")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        let (count, unit, _) = self.parts().map_err(|invalid| invalid.to_string())?;
        Ok(format!(
            "\
# key_of(request) returns {}.
class Limit(SimpleRateThrottle):
    rate = '{count}/{unit}'

    def get_cache_key(self, request, view):
        return f'limit_{{key_of(request)}}'",
            key_in_words(placement)
        ))
    }
}
