//! express-rate-limit, as a fixed window from each key's first request.
//!
//! With the defaults, 5 requests at 0:30 fill a window, and the next one passes at 1:30.

use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, unless_zero};
use super::{Declaration, Mapping, ProductConfig, check_whole, key_in_words, millis};
use crate::config::Invalid;
use crate::limiter::clock::Resolution;
use crate::limiter::fixed_window;
use crate::limiter::snippet::Placement;
use crate::units::Period;

/// express-rate-limit for Node.js, with its memory store.
///
/// A request at or after the end of a key's window opens the next one.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// The window's length, in whole milliseconds up to 24.8 days.
    window: Period,
    /// Requests in a window. 0 rejects everything.
    limit: u32,
}

impl ProductConfig for Config {
    const TITLE: &str = "express-rate-limit";
    type Algorithm = OrRejectAll<fixed_window::Config>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("8.7.6"),
            defaults: "window=60s limit=5",
            spellings: &[("windowMs", "window", "ms"), ("max", "limit", "")],
            unmodelled: "skipFailedRequests skipSuccessfulRequests requestWasSuccessful skip keyGenerator \
                ipv6Subnet store passOnStoreError handler message statusCode standardHeaders legacyHeaders",
            lenient_when_higher: &["limit"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        check_whole("window", self.window.get(), Resolution::Millisecond)?;
        let fits_timer = i32::try_from(millis(self.window.get())).is_ok();
        Invalid::unless(
            fits_timer,
            "window",
            "the memory store takes at most 2147483647ms",
        )?;
        let window = unless_zero(self.limit, |limit| {
            fixed_window::Config::from_first_request(limit, self.window, Resolution::Millisecond)
        });
        Ok(Mapping::counting_requests(window, &[("used", "hits used")]))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        Ok(format!(
            "\
// keyOf(request) returns {}.
app.use(rateLimit({{ windowMs: {}, limit: {}, keyGenerator: keyOf }}));",
            key_in_words(placement),
            millis(self.window.get()),
            self.limit
        ))
    }
}
