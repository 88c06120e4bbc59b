//! NestJS's throttler, as a sliding log with a block.
//!
//! With `ttl=10s limit=8 block_duration=3s`, the ninth request at 0:00 is rejected and starts a
//! block. At 0:03 the log is emptied, and 8 more pass.

use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, unless_zero};
use super::{Declaration, Mapping, ProductConfig, check_whole, key_in_words, millis};
use crate::config::Invalid;
use crate::limiter::clock::Resolution;
use crate::limiter::sliding_log;
use crate::limiter::snippet::Placement;
use crate::units::{Nanos, Period};

/// The NestJS throttler, with its memory storage.
///
/// A rejection starts a block, at the end of which all hits are forgotten.
/// So a block shorter than ttl lets a client beat the limit.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// How long an admitted request counts, in whole milliseconds.
    ttl: Period,
    /// The most requests that count at once. 0 rejects everything.
    limit: u32,
    /// By default the same as ttl. With 0s there is no block.
    block_duration: Option<Nanos>,
}

impl Config {
    fn block(&self) -> Nanos {
        self.block_duration.unwrap_or(self.ttl.get())
    }
}

impl ProductConfig for Config {
    const TITLE: &str = "NestJS";
    type Algorithm = OrRejectAll<sliding_log::Config>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("6.8.0"),
            spellings: &[
                ("ttl", "ttl", "ms"),
                ("blockDuration", "block_duration", "ms"),
            ],
            unmodelled: "throttlers skipIf ignoreUserAgents getTracker generateKey storage setHeaders errorMessage",
            stricter_when_higher: &["block_duration", "blockDuration"],
            lenient_when_higher: &["limit"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        check_whole("ttl", self.ttl.get(), Resolution::Millisecond)?;
        check_whole("block_duration", self.block(), Resolution::Millisecond)?;
        let log = unless_zero(self.limit, |limit| sliding_log::Config {
            counting: sliding_log::Exact {
                resolution: Resolution::Millisecond,
                block: Period::new(self.block()),
            },
            ..sliding_log::Config::new(limit, self.ttl)
        });
        Ok(Mapping::counting_requests(
            log,
            &[("used in the last", "hits within the ttl of")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        Ok(format!(
            "\
// keyOf(request) returns {}.
ThrottlerModule.forRoot([{{
  ttl: {}, limit: {}, blockDuration: {},
  // By default each route would have a count of its own.
  getTracker: keyOf, generateKey: (context, key) => key,
}}]);",
            key_in_words(placement),
            millis(self.ttl.get()),
            self.limit,
            millis(self.block())
        ))
    }
}
