//! Laravel's throttle middleware, as a fixed window on a clock of whole seconds.
//!
//! With the defaults, a first request at 0:30.9 opens a window that ends at 1:30.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, check_whole, key_in_words};
use crate::config::Invalid;
use crate::limiter::clock::Resolution;
use crate::limiter::fixed_window;
use crate::limiter::snippet::Placement;
use crate::units::{Nanos, Period};

/// Laravel's throttle middleware.
///
/// A request at or after the end of a key's window opens the next one, from the start of its second.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// Requests in a window. 0 acts as 1.
    max_attempts: u32,
    /// The window's length, in whole seconds.
    decay: Period,
}

impl ProductConfig for Config {
    const TITLE: &str = "Laravel";
    type Algorithm = fixed_window::Config;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("8.83.26"),
            defaults: "max_attempts=60 decay=1m",
            spellings: &[
                ("decayMinutes", "decay", "m"),
                ("decaySeconds", "decay", "s"),
            ],
            unmodelled: "prefix by response after",
            lenient_when_higher: &["max_attempts"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        check_whole("decay", self.decay.get(), Resolution::Second)?;
        // Laravel rejects only while a window is open, and it takes one admission to open it.
        let limit = NonZeroU64::new(self.max_attempts.into()).unwrap_or(NonZeroU64::MIN);
        let window =
            fixed_window::Config::from_first_request(limit, self.decay, Resolution::Second);
        Ok(Mapping::counting_requests(
            window,
            &[("used", "attempts used"), ("window", "decay period")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        if !self.decay.get().0.is_multiple_of(Nanos::MINUTE.0) {
            return Err("Laravel 8 takes `decay` in whole minutes".into());
        }
        Ok(format!(
            "\
// keyOf($request) returns {}. Give routes the middleware throttle:limit.
RateLimiter::for('limit', fn ($request) => Limit::perMinutes({}, {})->by(keyOf($request)));",
            key_in_words(placement),
            self.decay.get().0 / Nanos::MINUTE.0,
            self.max_attempts
        ))
    }
}
