//! Kong's rate-limiting plugin, as up to four clock-aligned fixed windows.
//!
//! With `second=5 minute=40`, a flood gets 5 in each of a minute's first 8 seconds, and then nothing.

use std::num::NonZeroU32;

use itertools::Either::{self, Left, Right};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, is_keyed_by_peer};
use crate::config::Invalid;
use crate::limiter::all_of::AllOf;
use crate::limiter::snippet::{Input, Placement};
use crate::limiter::ticks::Unsigned;
use crate::limiter::{LimiterConfig, Nominal, RunInfo, Visitor, fixed_window};
use crate::units::{Nanos, Period};

/// Kong's rate-limiting plugin.
///
/// Windows follow the clock. A request passes only if each has room, and only then counts.
/// With the local policy each node counts alone, which `replicas` simulates.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// Requests in each second.
    second: Option<NonZeroU32>,
    /// Requests in each minute.
    minute: Option<NonZeroU32>,
    /// Requests in each hour.
    hour: Option<NonZeroU32>,
    /// Requests in each day.
    day: Option<NonZeroU32>,
    /// Only local is modelled.
    policy: String,
}

impl Config {
    /// The limits that are set, from the shortest window to the longest.
    fn limits(&self) -> Vec<(&'static str, fixed_window::Config)> {
        let all = [
            ("second", self.second, Nanos::SECOND),
            ("minute", self.minute, Nanos::MINUTE),
            ("hour", self.hour, Nanos::HOUR),
            ("day", self.day, Nanos::DAY),
        ];
        let window = |(key, limit, length): (_, Option<NonZeroU32>, _)| {
            Some((
                key,
                fixed_window::Config::aligned(limit?.into(), Period::new(length)?),
            ))
        };
        all.into_iter().filter_map(window).collect()
    }
}

impl ProductConfig for Config {
    const TITLE: &str = "Kong";
    type Algorithm = Either<fixed_window::Config, Windows>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("3.9.3"),
            defaults: "policy=local",
            prefix: "config.",
            unmodelled: "month year limit_by header_name path sync_rate redis fault_tolerant \
                hide_client_headers error_code error_message",
            lenient_when_higher: &["second", "minute", "hour", "day"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let cause =
            "only `local` is modelled; without `replicas` it gives the verdicts of a shared count";
        Invalid::unless(self.policy.eq_ignore_ascii_case("local"), "policy", cause)?;
        let limits = self.limits();
        for [(shorter, lower), (longer, upper)] in limits.array_windows() {
            Invalid::unless(
                lower.limit <= upper.limit,
                longer,
                format!("Kong needs at least the limit of `{shorter}`"),
            )?;
        }
        Ok(match limits.as_slice() {
            [] => {
                return Err(Invalid::new(
                    "minute",
                    "Kong needs one of `second`, `minute`, `hour` and `day`",
                ));
            }
            [(key, window)] => {
                let terms: &[_] = match *key {
                    "second" => &[("window", "second")],
                    "minute" => &[("window", "minute")],
                    "hour" => &[("window", "hour")],
                    _ => &[("window", "day")],
                };
                Mapping::counting_requests(Left(window.clone()), terms)
            }
            _ => Mapping::counting_requests(Right(Windows(limits)), &[]),
        })
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        let parts: Vec<&[Input]> = placement.key.0.iter().map(Vec::as_slice).collect();
        let limit_by = match parts.as_slice() {
            [] => "service".into(),
            _ if is_keyed_by_peer(placement) => "ip".into(),
            [[Input::Header(name), Input::Address]] if placement.proxies.is_empty() => {
                format!("header\n    header_name: '{name}'")
            }
            _ => return Err("Kong's `limit_by` is written here only for the connection's address, or for a header \
                and else that address, as in `key=NAME|client`".into()),
        };
        let limits = self
            .limits()
            .into_iter()
            .map(|(key, window)| format!("{key}: {}", window.limit));
        Ok(format!(
            "\
plugins:
- name: rate-limiting
  config:
    {}
    policy: local
    limit_by: {limit_by}",
            limits.collect::<Vec<_>>().join("\n    ")
        ))
    }
}

/// Two to four windows, each with its key.
#[derive(Debug, Clone)]
pub struct Windows(Vec<(&'static str, fixed_window::Config)>);

impl Windows {
    /// Repeats windows to fill `N` places, which changes no verdict.
    fn all<W: Unsigned, const N: usize>(
        &self,
        origin: Nanos,
    ) -> AllOf<fixed_window::ClockAligned<W>, N> {
        AllOf(std::array::from_fn(|index| {
            let (key, window) = &self.0[index % self.0.len()];
            (*key, fixed_window::ClockAligned::new(window, origin))
        }))
    }
}

impl LimiterConfig for Windows {
    /// The limit with the lowest rate.
    fn nominal(&self) -> Option<Nominal> {
        let per_day = |window: &&fixed_window::Config| {
            window.limit.get() * (Nanos::DAY.0 / window.window.get().0)
        };
        self.0
            .iter()
            .map(|(_, window)| window)
            .min_by_key(per_day)?
            .nominal()
    }

    /// Limits have 32 bits and 100 years have fewer than 2³² seconds, so each count fits 64 bits.
    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        match self.0.len() {
            2 => visitor.visit(self.all::<u64, 2>(run.origin)),
            _ => visitor.visit(self.all::<u64, 4>(run.origin)),
        }
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        let window = fixed_window::Config::aligned(NonZeroU32::MAX.into(), Period::SECOND);
        Some(Self(vec![("second", window); self.0.len()]))
    }
}
