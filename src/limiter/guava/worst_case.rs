//! Guava's worst case: what a greedy client gets, checked against the most that truncation allows.
//! An `interval` is the microseconds that a fresh permit takes.
//!
//! A wait that should be a whole number of microseconds can come out slightly less in floating point,
//! and so lose a whole one. Where that could add up to another request, the figure is not exact.

use crate::limiter::worst_case::{Client, Schedule, Strategy, ticks_within};
use crate::units::{Nanos, Period};

const MICRO: Nanos = Nanos::MICROSECOND;

/// The least that Guava can truncate `micros` to.
fn at_least(micros: f64) -> u128 {
    (micros - 1e-6 - micros * 1e-12) as u128
}

/// How many requests follow within `micros` if the first gap is `first` and the others are `step`.
fn following(micros: u128, first: u128, step: u128) -> u128 {
    micros.checked_sub(first).map_or(0, |rest| {
        rest.checked_div(step).map_or(u128::MAX, |steps| steps + 1)
    })
}

/// Opens the span in the last nanosecond of the microsecond that starts at `free_at`.
fn fill_span(client: &mut Client, free_at: Nanos, extent: Nanos, count: u128) {
    let start = free_at.saturating_add(MICRO - Nanos(1));
    client.wait_until(start);
    client.send(
        count,
        Schedule::on_ticks(MICRO, 1, start.saturating_add(extent)),
    );
}

/// The worst case without a warm-up. With a full store, each whole permit passes at once, and so
/// does the request after them, whose cost the next one pays. Idling later on gains nothing,
/// because it stores exactly the time that it wastes.
pub fn bursty(interval: f64, stored: f64, extent: Nanos) -> Strategy {
    let micros = ticks_within(extent, MICRO);
    let first_gap = (1.0 - stored.fract()) * interval;
    let later = following(micros, first_gap as u128, interval as u128);
    let released = stored as u128 + 1 + later;
    let is_full_at = MICRO.saturating_mul((interval as u64).saturating_add(2_000_000));
    let strategy = Strategy {
        released,
        exact: later == following(micros, at_least(first_gap), at_least(interval)),
        setup_requests: 0,
        send: Box::new(move |client| fill_span(client, is_full_at, extent, released)),
    };
    strategy.after_first_request()
}

/// The worst case with a warm-up. No permit is quicker than a fresh one, so the best is a warm
/// limiter that is never left idle.
///
/// A permit is truncated once more where it crosses the threshold, and where it empties the store.
/// To get those two microseconds again, a client must idle for one.
pub fn warming_up(interval: f64, warmup: Period, extent: Nanos) -> Strategy {
    let micros = ticks_within(extent, MICRO);
    let later = micros / interval as u128;
    let upper_bound = (micros + 2).checked_div(at_least(interval).saturating_sub(1));
    let cold_permits = (warmup.get().0 as f64 / MICRO.0 as f64 / interval / 2.0) as u128 + 1;
    Strategy {
        released: later + 1,
        exact: upper_bound == Some(later),
        setup_requests: cold_permits,
        send: Box::new(move |client| {
            client.send_greedily(cold_permits);
            let next = client.next_request();
            fill_span(client, next.time + next.delay, extent, later + 1);
        }),
    }
}
