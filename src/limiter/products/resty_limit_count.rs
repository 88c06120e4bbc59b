//! OpenResty's `resty.limit.count`, as a fixed window from each key's first request.
//!
//! With `count=20 time_window=60s`, 20 requests at 0:30 fill a window, and the next one passes at 1:30.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, check_whole, key_in_words};
use crate::config::Invalid;
use crate::limiter::clock::Resolution;
use crate::limiter::fixed_window;
use crate::limiter::snippet::Placement;
use crate::units::Period;

/// OpenResty's resty.limit.count.
///
/// A request at or after the end of a key's window opens the next one.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// Requests in a window.
    count: NonZeroU32,
    /// The window's length, in whole milliseconds.
    time_window: Period,
}

impl ProductConfig for Config {
    const TITLE: &str = "OpenResty";
    type Algorithm = fixed_window::Config;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("0.09"),
            spellings: &[
                ("time_window", "time_window", "s"),
                ("window", "time_window", "s"),
                ("limit", "count", ""),
            ],
            unmodelled: "shdict_name commit",
            lenient_when_higher: &["count"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        check_whole(
            "time_window",
            self.time_window.get(),
            Resolution::Millisecond,
        )?;
        let window = fixed_window::Config::from_first_request(
            self.count.into(),
            self.time_window,
            Resolution::Millisecond,
        );
        Ok(Mapping::counting_requests(
            window,
            &[("window", "time_window")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        Ok(format!(
            "\
-- `key` is {}, and `limits` is a lua_shared_dict.
local limiter = require('resty.limit.count').new('limits', {}, {})
if not limiter:incoming(key, true) then return ngx.exit(429) end",
            key_in_words(placement),
            self.count,
            self.time_window.get().as_secs_decimal()
        ))
    }
}
