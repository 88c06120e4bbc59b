//! The most requests of cost 1 that one client, alone, can get released in a span of time.
//!
//! Each algorithm gives its own figure, with the argument for it and a strategy that reaches it.
//! A span is [t, t + length), so its first and last instants are a nanosecond less than its length
//! apart. That distance is the span's `extent`.

pub(super) mod bucket;
mod client;
pub(super) mod window;

pub use client::{Client, Request, Schedule};

use crate::units::Nanos;

pub enum WorstCase {
    /// Any number of requests gets through.
    Unbounded,
    Known(Strategy),
    /// No formula is known, so the figure must be searched for.
    Unknown(Tactic),
}

/// What a search should try, beside sending each request as soon as it would be admitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tactic {
    Greedy,
    /// Also send the request that is rejected, because that leads to a fresh start.
    UntilRejected,
    /// Send during one second on the clock in every so many.
    Pause {
        seconds: u64,
    },
    /// Send for this long before the span opens.
    WarmUp(Nanos),
}

/// A way to get `released` requests into one span.
pub struct Strategy {
    pub released: u128,
    /// Whether no other strategy gets more.
    pub exact: bool,
    /// How many further requests come first, to bring the limiter into the right state.
    pub setup_requests: u128,
    pub send: Box<dyn Fn(&mut Client)>,
}

impl Strategy {
    /// From `start` on, sends each request at the first instant that it is admitted.
    pub(super) fn greedy_from(start: Nanos, released: u128) -> Self {
        Self {
            released,
            exact: true,
            setup_requests: 0,
            send: Box::new(move |client| {
                client.wait_until(start);
                client.send_greedily(released);
            }),
        }
    }

    /// The same strategy, after one request at time 0 that starts the key's own periods.
    pub(super) fn after_first_request(self) -> Self {
        Self {
            setup_requests: self.setup_requests + 1,
            send: Box::new(move |client| {
                client.send_now();
                (self.send)(client);
            }),
            ..self
        }
    }

    /// The strategy that releases more, or `self` on a tie.
    pub fn or_better(self, other: Self) -> Self {
        if other.released > self.released {
            other
        } else {
            self
        }
    }
}

/// The most times that a clock can tick within `extent`, which it does if the span opens in the last
/// nanosecond before a tick.
pub(super) fn ticks_within(extent: Nanos, tick: Nanos) -> u128 {
    extent.0.div_ceil(tick.0).into()
}
