//! HAProxy's `http_req_rate`, with a rule that denies above a limit.
//!
//! It is a sliding window whose periods start with the key, and which counts denied requests too.
//! Its clock is in whole milliseconds, and cost is ignored. At 20 per 10 s, a client that sends
//! exactly 2 a second has 20 in its first period. Its 21st request sees all of those and itself, and
//! from then on each denial adds what the old period loses, so it never gets in again.

use std::fmt;
use std::hint::select_unpredictable;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::model::Model;
use super::{Algorithm, Nominal, Setting, Verdict, Visitor};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Period, grouped};

/// The longest period that HAProxy's configuration takes, in milliseconds.
const MAX_PERIOD: u64 = i32::MAX as u64;

/// HAProxy's `http_req_rate`, denying above a limit.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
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

impl Model for Config {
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

    fn write_keys(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, " limit={} window={}", self.limit, self.window)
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

    fn visit<V: Visitor>(&self, _: Setting, visitor: V) -> V::Output {
        visitor.visit(Haproxy {
            limit: self.limit.get(),
            period: self.period_ms(),
        })
    }
}

struct Haproxy {
    limit: u64,
    period: u64,
}

/// The millisecond at which the period started, its count, and the count of the one before.
type Counter = (u64, u32, u32);

/// HAProxy's clock: even at time 0, and late enough that a new key's zero state is two periods old.
#[inline(always)]
fn clock(now: Nanos) -> u64 {
    now.0 / Nanos::MILLISECOND.0 + 2 * MAX_PERIOD
}

impl Haproxy {
    /// The counter with one more request.
    #[inline(always)]
    fn counted(&self, (start, current, previous): Counter, now: Nanos) -> Counter {
        let now = clock(now).max(start);
        let (is_running, is_recent) = (now - start < self.period, now - start < 2 * self.period);
        let (next_start, ended) =
            select_unpredictable(is_recent, (start + self.period, current), (now, 0));
        (
            // HAProxy uses the lowest bit as a lock, so a period starts on an even millisecond.
            select_unpredictable(is_running, start, next_start & !1),
            select_unpredictable(is_running, current.saturating_add(1), 1),
            select_unpredictable(is_running, previous, ended),
        )
    }

    /// The previous count's share, multiplied by the period.
    #[inline(always)]
    fn weight(&self, (start, _, previous): Counter, now: Nanos) -> u64 {
        u64::from(previous) * (start + self.period - clock(now).max(start))
    }
}

impl Algorithm for Haproxy {
    type State = Counter;

    #[inline(always)]
    fn check(&self, &counter: &Counter, now: Nanos, _: Cost) -> Verdict {
        let counter @ (_, current, _) = self.counted(counter, now);
        // ⌊weight / period⌋ ≤ room, as weight < (room + 1) × period.
        let above_room = (self.limit + 1).saturating_sub(current.into());
        let is_room = self.weight(counter, now) < above_room * self.period;
        Verdict::of(is_room, Nanos::ZERO, true)
    }

    #[inline(always)]
    fn charge(&self, counter: &mut Counter, now: Nanos, _: Cost) {
        *counter = self.counted(*counter, now);
    }

    fn explain(&self, &counter: &Counter, now: Nanos, _: Cost) -> String {
        let counter @ (_, current, previous) = self.counted(counter, now);
        let carried = self.weight(counter, now) / self.period;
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

    #[inline(always)]
    fn counts_rejected(&self) -> bool {
        true
    }

    #[inline(always)]
    fn decide(&self, counter: &mut Counter, now: Nanos, cost: Cost) -> Verdict {
        let verdict = self.check(counter, now, cost);
        self.charge(counter, now, cost);
        verdict
    }
}
