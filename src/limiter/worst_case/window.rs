//! The worst cases that several of the window algorithms share.

use std::num::NonZeroU64;

use super::Strategy;
use crate::units::{Nanos, Period};

/// The full limit at `start`, and again at each multiple of `window` after it, up to `extent`.
pub fn limit_per_window(
    limit: NonZeroU64,
    window: Period,
    start: Nanos,
    extent: Nanos,
) -> Strategy {
    let windows = (start + extent).0 / window.get().0 + 1;
    Strategy::greedy_from(start, u128::from(limit.get()) * u128::from(windows))
}

/// The most that a sliding window admits while its clock moves on by `ticks`.
///
/// With r ticks of a window to run, it holds at most limit − ⌊previous × r / window⌋. One request
/// less in a window makes room for at most one more in the next, so it is best to fill each in turn.
/// The first can be filled in its last tick, which leaves the most of the span for the others.
pub fn most_in_sliding_window(limit: NonZeroU64, window: u128, ticks: u128) -> u128 {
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
