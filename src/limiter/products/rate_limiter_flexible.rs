//! rate-limiter-flexible, as a fixed window from each key's first request that counts rejections.
//!
//! With `points=10 duration=2s exec_evenly`, the first of three requests at once passes, the second
//! waits 2 s / 10, and the third 2 s / 9.

use itertools::Either::{self, Left, Right};
use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, unless_zero};
use super::{
    Declaration, Mapping, ProductConfig, check_whole, cost_argument, key_in_words, millis,
};
use crate::config::Invalid;
use crate::limiter::block::{Block, Blocking};
use crate::limiter::clock::Resolution;
use crate::limiter::config::HIGHEST_LIMIT;
use crate::limiter::snippet::Placement;
use crate::limiter::worst_case::{Tactic, WorstCase};
use crate::limiter::{
    Algorithm, LimiterConfig, MaxWait, Nominal, RunInfo, Verdict, Visitor, fixed_window,
};
use crate::units::{Cost, Nanos, Period};

/// rate-limiter-flexible for Node.js, as RateLimiterMemory.
///
/// A request consumes its cost in points, even if it is rejected.
/// A block replaces the rest of the window, so a short one lets a client beat the limit.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// The most cost in a window. 0 rejects everything.
    points: u32,
    /// The window's length, from a key's first request. With 0 it never ends.
    duration: Nanos,
    /// How long a key is blocked after its first rejection in a window.
    block_duration: Nanos,
    /// Whether admitted requests wait, to spread them over the window.
    exec_evenly: bool,
    /// A shorter wait becomes this times the points consumed. By default duration / points.
    exec_evenly_min_delay: Option<Nanos>,
}

impl Config {
    fn min_delay_ms(&self) -> u64 {
        let even = || millis(self.duration).div_ceil(self.points.max(1).into());
        self.exec_evenly_min_delay.map_or_else(even, millis)
    }
}

impl ProductConfig for Config {
    const TITLE: &str = "rate-limiter-flexible";
    type Algorithm = OrRejectAll<Either<Evenly, fixed_window::Config>>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("11.7.1"),
            defaults: "block_duration=0s exec_evenly=false",
            spellings: &[
                ("duration", "duration", "s"),
                ("blockDuration", "block_duration", "s"),
                ("execEvenlyMinDelayMs", "exec_evenly_min_delay", "ms"),
            ],
            unmodelled: "keyPrefix storeClient insuranceLimiter inMemoryBlockOnConsumed inMemoryBlockDuration",
            stricter_when_higher: &["block_duration", "blockDuration"],
            lenient_when_higher: &["points"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        check_whole("duration", self.duration, Resolution::Millisecond)?;
        check_whole(
            "block_duration",
            self.block_duration,
            Resolution::Millisecond,
        )?;
        check_whole(
            "exec_evenly_min_delay",
            self.exec_evenly_min_delay.unwrap_or_default(),
            Resolution::Millisecond,
        )?;
        let (length, block) = (Period::new(self.duration), Period::new(self.block_duration));
        let algorithm = unless_zero(self.points, |limit| {
            let endless = const { Period::new(Nanos::HORIZON).unwrap() };
            let window = fixed_window::Config {
                // A block ends the window, and with it whatever its rejection added.
                count_rejected: block.is_none(),
                block,
                ..fixed_window::Config::from_first_request(
                    limit,
                    length.unwrap_or(endless),
                    Resolution::Millisecond,
                )
            };
            if self.exec_evenly && length.is_some() {
                Left(Evenly {
                    window,
                    min_delay_ms: self.min_delay_ms(),
                })
            } else {
                Right(window)
            }
        });
        Ok(Mapping::counting_cost(
            algorithm,
            &[("used", "points consumed"), ("the limit", "the points")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        let evenly = self.exec_evenly.then(|| {
            format!(
                ", execEvenly: true, execEvenlyMinDelayMs: {}",
                self.min_delay_ms()
            )
        });
        Ok(format!(
            "\
const limiter = new RateLimiterMemory({{ points: {}, duration: {}, blockDuration: {}{} }});
// For each request, where `key` is {}. It throws if the request is rejected.
await limiter.consume(key, {});",
            self.points,
            self.duration.as_secs_decimal(),
            self.block_duration.as_secs_decimal(),
            evenly.unwrap_or_default(),
            key_in_words(placement),
            cost_argument(placement)
        ))
    }
}

/// A window whose admissions, but for the one that opens it, wait for a share of the time left.
#[derive(Debug, Clone)]
pub struct Evenly {
    window: fixed_window::Config,
    min_delay_ms: u64,
}

impl LimiterConfig for Evenly {
    fn nominal(&self) -> Option<Nominal> {
        self.window.nominal()
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit(Blocking {
            algorithm: EvenWindow {
                window: fixed_window::FromFirstRequest(self.window.clone()),
                min_delay_ms: self.min_delay_ms,
            },
            block: self.window.block.map(Block::ThenReset),
        })
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        None
    }

    fn counts_rejected(&self) -> bool {
        self.window.count_rejected
    }

    fn worst_case(&self, _: Nanos) -> WorstCase {
        WorstCase::Unknown(Tactic::UntilRejected)
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        let window = fixed_window::Config {
            limit: HIGHEST_LIMIT,
            ..self.window
        };
        Some(Self { window, ..*self })
    }
}

struct EvenWindow {
    window: fixed_window::FromFirstRequest,
    min_delay_ms: u64,
}

impl Algorithm for EvenWindow {
    /// When the window ends, and the points consumed in it.
    type State = (u64, u64);

    #[inline]
    fn check(&self, state @ &(end, consumed): &Self::State, now: Nanos, cost: Cost) -> Verdict {
        let verdict = self.window.check(state, now, cost);
        if !verdict.is_admit() || now.0 >= end {
            return verdict;
        }
        let (left_ms, total) = (millis(Nanos(end)) - millis(now), consumed + u64::from(cost));
        let share = left_ms.div_ceil(self.window.0.limit.get() - total + 2);
        let wait_ms = if share < self.min_delay_ms {
            total.saturating_mul(self.min_delay_ms)
        } else {
            share
        };
        Verdict::Admit(
            Nanos::MILLISECOND
                .saturating_mul(wait_ms)
                .min(Nanos::HORIZON),
        )
    }

    #[inline]
    fn charge(&self, state: &mut Self::State, now: Nanos, cost: Cost) {
        self.window.charge(state, now, cost);
    }

    fn explain(&self, state: &Self::State, now: Nanos, cost: Cost) -> String {
        let reason = self.window.explain(state, now, cost);
        match self.check(state, now, cost) {
            Verdict::Admit(wait) if wait > Nanos::ZERO => reason + "; waits for exec_evenly",
            _ => reason,
        }
    }

    fn counts_rejected(&self) -> bool {
        self.window.counts_rejected()
    }
}
