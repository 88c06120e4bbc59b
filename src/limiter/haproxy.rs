//! HAProxy's `http_req_rate`, with a rule that denies above a limit.
//!
//! It is a sliding window whose periods start with the key, and which counts denied requests too.
//! Its clock is in whole milliseconds, and cost is ignored. At 20 per 10 s, a client that sends
//! exactly 2 a second has 20 in its first period. Its 21st request sees all of those and itself, and
//! from then on each denial adds what the old period loses, so it never gets in again.

use std::hint::select_unpredictable;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::snippet::{self, Placement, Snippet};
use super::worst_case::window::most_in_sliding_window;
use super::worst_case::{Strategy, Tactic, WorstCase, ticks_within};
use super::{Algorithm, LimiterConfig, Nominal, RunInfo, Verdict, Visitor};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Period, grouped};

/// The longest period that HAProxy's configuration takes, in milliseconds.
const MAX_PERIOD: u64 = i32::MAX as u64;

/// HAProxy's `http_req_rate`, denying above a limit.
///
/// Denied requests count too, so a client that keeps sending can be locked out for good.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("x-recorded" = "2.6.12"))]
pub struct Config {
    /// The number after `gt` in the deny rule.
    pub limit: NonZeroU64,
    /// The period of `http_req_rate`, in whole milliseconds.
    pub window: Period,
}

impl Config {
    pub fn period_ms(&self) -> u64 {
        self.window.get().0 / Nanos::MILLISECOND.0
    }
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.limit.get() < u32::MAX.into(),
            "limit",
            "HAProxy counts in 32 bits, so it must be below 4294967295",
        )?;
        Invalid::unless(
            Nanos::from_millis(self.period_ms()) == self.window.get(),
            "window",
            "HAProxy counts whole milliseconds",
        )?;
        Invalid::unless(
            self.period_ms() <= MAX_PERIOD,
            "window",
            "HAProxy takes at most 2147483647ms, which is 24.8 days",
        )
    }

    fn spec_keys(&self) -> String {
        format!(" limit={} window={}", self.limit, self.window)
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal {
            counts_cost: false,
            ..Nominal::of_window(self.limit, self.window, false)
        })
    }

    fn counts_rejected(&self) -> bool {
        true
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit(Haproxy {
            limit: self.limit.get(),
            period: self.period_ms(),
        })
    }

    /// With an even period this is a sliding window on a clock of milliseconds, as denials only add
    /// to the count. One request starts the periods, and by the end of the second it weighs nothing.
    fn worst_case(&self, extent: Nanos) -> WorstCase {
        match self.period_ms() {
            // In an odd millisecond the period is always over, so each request starts a new count.
            1 => WorstCase::Unbounded,
            period if period.is_multiple_of(2) => {
                let ticks = ticks_within(extent, Nanos::MILLISECOND);
                let released = most_in_sliding_window(self.limit, period.into(), ticks);
                let start = self.window.get().saturating_mul(2) - Nanos(1);
                WorstCase::Known(Strategy::greedy_from(start, released).after_first_request())
            }
            _ => WorstCase::Unknown(Tactic::Greedy),
        }
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            limit: NonZeroU64::new(4_000_000_000)?,
            window: Period::SECOND,
        })
    }

    fn snippet(&self, placement: &Placement) -> Result<Snippet, String> {
        snippet::haproxy::snippet(self.limit, self.period_ms(), placement)
    }
}

struct Haproxy {
    limit: u64,
    period: u64,
}

/// The millisecond at which the period started, its count, and the count of the one before.
type Counter = (u64, u32, u32);

/// HAProxy's clock: even at time 0, and late enough that a new key's zero state is two periods old.
#[inline]
fn clock(now: Nanos) -> u64 {
    now.0 / Nanos::MILLISECOND.0 + 2 * MAX_PERIOD
}

/// The counter with one more request, moved on to the period that holds `now`.
#[inline]
fn counted((start, current, previous): Counter, period: u64, now: Nanos) -> Counter {
    let now = clock(now).max(start);
    let (is_running, is_recent) = (now - start < period, now - start < 2 * period);
    let (next_start, ended) = select_unpredictable(is_recent, (start + period, current), (now, 0));
    (
        // HAProxy uses the lowest bit as a lock, so a period starts on an even millisecond.
        select_unpredictable(is_running, start, next_start & !1),
        select_unpredictable(is_running, current.saturating_add(1), 1),
        select_unpredictable(is_running, previous, ended),
    )
}

/// The previous count's share, multiplied by the period.
#[inline]
fn weight((start, _, previous): Counter, period: u64, now: Nanos) -> u64 {
    u64::from(previous) * (start + period - clock(now).max(start))
}

/// One rate of a stick table, for rules that read it at other times than they add to it.
#[derive(Debug, Clone, Copy, Default)]
pub struct RateCounter(Counter);

impl RateCounter {
    pub fn add(&mut self, period_ms: u64, now: Nanos) {
        self.0 = counted(self.0, period_ms, now);
    }

    pub fn read(&self, period_ms: u64, now: Nanos) -> u64 {
        let (start, current, previous) = self.0;
        let (current, previous, end) = match clock(now).saturating_sub(start) {
            age if age <= period_ms => (current, previous, start + period_ms),
            age if age <= 2 * period_ms => (0, current, start + 2 * period_ms),
            _ => return 0,
        };
        // HAProxy does not let a lone request fade, so that the lowest rates do not flap.
        if current == 0 && previous <= 1 {
            return previous.into();
        }
        u64::from(current) + u64::from(previous) * (end - clock(now)) / period_ms
    }
}

impl Algorithm for Haproxy {
    type State = Counter;

    #[inline]
    fn check(&self, &counter: &Counter, now: Nanos, _: Cost) -> Verdict {
        let counter @ (_, current, _) = counted(counter, self.period, now);
        // This tests ⌊weight / period⌋ ≤ room without a division, as weight < (room + 1) × period.
        let above_room = (self.limit + 1).saturating_sub(current.into());
        let has_room = weight(counter, self.period, now) < above_room * self.period;
        Verdict::of(has_room, Nanos::ZERO, true)
    }

    #[inline]
    fn charge(&self, counter: &mut Counter, now: Nanos, _: Cost) {
        *counter = counted(*counter, self.period, now);
    }

    fn explain(&self, &counter: &Counter, now: Nanos, _: Cost) -> String {
        let counter @ (_, current, previous) = counted(counter, self.period, now);
        let carried = weight(counter, self.period, now) / self.period;
        let rate = u64::from(current) + carried;
        let (side, note) = if rate > self.limit {
            ("over", "; denials count")
        } else {
            ("within", "")
        };
        let [rate, limit, current, carried, previous] =
            [rate, self.limit, current.into(), carried, previous.into()].map(grouped);
        format!(
            "rate {rate} is {side} {limit}: {current} in this period, {carried} of the last one's {previous}{note}"
        )
    }

    #[inline]
    fn counts_rejected(&self) -> bool {
        true
    }
}
