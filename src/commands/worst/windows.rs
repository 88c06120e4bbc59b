//! Closed forms for the limiters that count in windows.

use std::num::NonZeroU64;

use super::{Attack, ticks_within};
use crate::limiter::fixed_window::{self, Align};
use crate::limiter::{bucketed_window, haproxy, sliding_log, sliding_window};
use crate::units::{Nanos, Period};

/// The full limit at `start`, and again at each multiple of `window` after it, up to `reach`.
fn limit_per_window(limit: NonZeroU64, window: Period, start: Nanos, reach: Nanos) -> Attack {
    let windows = (start + reach).0 / window.get().0 + 1;
    Attack::greedy_from(start, u128::from(limit.get()) * u128::from(windows))
}

/// Each window that the span touches gives at most the limit, and it touches the most by opening in
/// the last nanosecond of one. If windows start with a request, either all of them start inside the
/// span, a window apart, or the first was opened earlier by a request that falls outside it.
pub(super) fn fixed(config: &fixed_window::Config, reach: Nanos) -> Attack {
    let last_instant = config.window.get() - Nanos(1);
    let from = |start| limit_per_window(config.limit, config.window, start, reach);
    match config.align {
        Align::Clock => from(last_instant),
        Align::FirstRequest => {
            let opened_earlier = Attack::greedy_from(last_instant, from(last_instant).released - 1);
            from(Nanos::ZERO).or_better(opened_earlier.primed())
        }
    }
}

/// Cut the span into pieces of one window: none holds more than the limit.
pub(super) fn sliding_log(config: &sliding_log::Config, reach: Nanos) -> Attack {
    limit_per_window(config.limit, config.window, Nanos::ZERO, reach)
}

/// Cut the slices that the span touches into runs of one window: none holds more than the limit.
/// It touches the most by opening in the last nanosecond of a longest slice, as the first one is.
pub(super) fn bucketed(config: &bucketed_window::Config, reach: Nanos) -> Attack {
    let first_slice = config.window.get().0.div_ceil(config.buckets.get().into());
    limit_per_window(config.limit, config.window, Nanos(first_slice - 1), reach)
}

pub(super) fn sliding(config: &sliding_window::Config, reach: Nanos) -> Attack {
    let window = config.window.get();
    let released = fading_count(config.limit, window.0.into(), reach.0.into());
    Attack::greedy_from(window - Nanos(1), released)
}

/// With an even period this is a sliding window on a clock of milliseconds, as denials only add to
/// the count. One request starts the periods, and by the end of the second it weighs nothing.
pub(super) fn haproxy(config: &haproxy::Config, reach: Nanos) -> Attack {
    let (window, ticks) = (config.window.get(), ticks_within(reach, Nanos::MILLISECOND));
    let released = fading_count(config.limit, config.period_ms().into(), ticks);
    Attack::greedy_from(window + window - Nanos(1), released).primed()
}

/// The most that a sliding window admits while its clock moves on by `ticks`.
///
/// With r ticks of a window to run, it holds at most limit − ⌊previous × r / window⌋. One request
/// less in a window makes room for at most one more in the next, so it is best to fill each in turn.
/// The first can be filled in its last tick, which leaves the most of the span for the others.
fn fading_count(limit: NonZeroU64, window: u128, ticks: u128) -> u128 {
    let limit = u128::from(limit.get());
    let Some(after_first) = ticks.checked_sub(1) else {
        return limit;
    };
    let room = |previous: u128, to_run: u128| limit - previous * to_run / window;
    let (mut whole_windows, mut count, mut total) = (after_first / window, limit, limit);
    while whole_windows > 0 {
        let next = room(count, 1);
        // The counts soon repeat in pairs.
        if room(next, 1) == count && whole_windows >= 2 {
            total += (next + count) * (whole_windows / 2);
            whole_windows %= 2;
        } else {
            (count, total, whole_windows) = (next, total + next, whole_windows - 1);
        }
    }
    total + room(count, window - after_first % window)
}
