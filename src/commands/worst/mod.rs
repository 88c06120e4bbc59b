//! The most unit-cost requests that one client, alone, can get released in any span of time.
//!
//! Each closed form comes with its argument and with an attack that reaches it. A span is
//! [t, t + span), so its first and last instants are a nanosecond less than its length apart.
//! That distance is called the reach.

mod buckets;
mod client;
mod guava;
mod nginx;
mod search;
mod trace_file;
mod windows;

use client::Client;
pub use client::Request;
pub use trace_file::write_trace;

use crate::limiter::{AlgorithmConfig, MaxWait};
use crate::units::{Nanos, Period};

/// The most requests in a witness.
pub const MAX_WITNESS: u64 = 10_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound<T> {
    Finite(T),
    Unbounded,
}

/// The worst case for one span.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Figure {
    pub released: Bound<u128>,
    /// Whether no trace can beat it. Either way, some trace reaches it.
    pub exact: bool,
}

/// Requests whose releases peak at exactly `figure`.
#[derive(Debug, Clone)]
pub struct Witness {
    pub figure: Figure,
    pub requests: Vec<Request>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NoWitness {
    #[error("any number of requests gets through, so no trace is the worst")]
    Unbounded,
    #[error("it would hold {0} requests, over the limit of 10,000,000: try a shorter span")]
    TooManyRequests(u128),
    #[error("it would last 10^9 seconds or more, which a trace takes for a date")]
    TooLong,
}

/// A way to get `released` requests into one span.
struct Attack {
    released: u128,
    exact: bool,
    /// Further requests, which bring the limiter into the right state first.
    lead_in: u128,
    play: Box<dyn Fn(&mut Client)>,
}

impl Attack {
    /// From `start` on, sends each request at the first instant that it is admitted.
    fn greedy_from(start: Nanos, released: u128) -> Self {
        Self {
            released,
            exact: true,
            lead_in: 0,
            play: Box::new(move |client| {
                client.wait_until(start);
                client.send_greedily(released);
            }),
        }
    }

    /// The same after one request at time 0, which starts the key's own clock.
    fn primed(self) -> Self {
        Self {
            lead_in: self.lead_in + 1,
            play: Box::new(move |client| {
                client.send_greedily(1);
                (self.play)(client);
            }),
            ..self
        }
    }

    /// Prefers `self` on a tie.
    fn or_better(self, other: Self) -> Self {
        if other.released > self.released {
            other
        } else {
            self
        }
    }

    /// The best attack known, unless there is no limit to what gets through.
    fn on(rule: &AlgorithmConfig, span: Period) -> Option<Self> {
        let reach = span.get() - Nanos(1);
        let closed_form = match rule {
            AlgorithmConfig::None(_) => return None,
            // A permit's time is truncated to whole microseconds.
            AlgorithmConfig::Guava(config) if config.interval() < 1.0 => return None,
            // In an odd millisecond the period is always over, so each request starts a new count.
            AlgorithmConfig::Haproxy(config) if config.period_ms() == 1 => return None,
            AlgorithmConfig::FixedWindow(config) => Some(windows::fixed(config, reach)),
            AlgorithmConfig::SlidingLog(config) => Some(windows::sliding_log(config, reach)),
            AlgorithmConfig::SlidingWindow(config) => Some(windows::sliding(config, reach)),
            AlgorithmConfig::BucketedWindow(config) => Some(windows::bucketed(config, reach)),
            AlgorithmConfig::LeakyBucket(config) => buckets::leaky(config, reach),
            AlgorithmConfig::TokenBucket(config) => Some(buckets::token(config, reach)),
            AlgorithmConfig::Guava(config) => Some(guava::attack(config, reach)),
            AlgorithmConfig::Nginx(config) => Some(nginx::attack(config, reach)),
            AlgorithmConfig::Haproxy(config) if config.period_ms().is_multiple_of(2) => {
                Some(windows::haproxy(config, reach))
            }
            _ => None,
        };
        Some(closed_form.unwrap_or_else(|| search::attack(rule, span)))
    }
}

/// How often a clock that ticks every `tick` can do so within `reach`: most often if the span opens
/// in the last nanosecond before a tick.
fn ticks_within(reach: Nanos, tick: Nanos) -> u128 {
    reach.0.div_ceil(tick.0).into()
}

pub fn most_released(rule: &AlgorithmConfig, span: Period) -> Figure {
    let attack = Attack::on(rule, span);
    Figure {
        exact: attack.as_ref().is_none_or(|attack| attack.exact),
        released: attack.map_or(Bound::Unbounded, |attack| Bound::Finite(attack.released)),
    }
}

/// The most requests released at one instant.
pub fn largest_burst(rule: &AlgorithmConfig) -> Figure {
    most_released(rule, const { Period::new(Nanos(1)).unwrap() })
}

/// The longest that an admitted request can wait, where that is known.
///
/// A client reaches a `max_wait` by sending until it is rejected and retrying as soon as it may.
pub fn longest_delay(rule: &AlgorithmConfig) -> Option<Bound<Nanos>> {
    let up_to = |max_wait, tick: Nanos| match max_wait {
        MaxWait::Within(wait) => Bound::Finite(Nanos(wait.0 - wait.0 % tick.0)),
        MaxWait::Forever => Bound::Unbounded,
    };
    Some(match rule {
        _ if !rule.can_delay() => Bound::Finite(Nanos::ZERO),
        AlgorithmConfig::LeakyBucket(config) => {
            Bound::Finite(config.rate.time_for(config.queue).min(Nanos::HORIZON))
        }
        AlgorithmConfig::TokenBucket(config) => up_to(config.max_wait, Nanos(1)),
        AlgorithmConfig::Guava(config) if config.interval() >= 1.0 => {
            up_to(config.max_wait, Nanos::MICROSECOND)
        }
        AlgorithmConfig::Nginx(config) => Bound::Finite(config.longest_delay()),
        _ => return None,
    })
}

/// A trace that reaches [`most_released`]. Where that is not exact, it may do slightly better.
pub fn witness(rule: &AlgorithmConfig, span: Period) -> Result<Witness, NoWitness> {
    let attack = Attack::on(rule, span).ok_or(NoWitness::Unbounded)?;
    let size = attack.lead_in + attack.released;
    if size > MAX_WITNESS.into() {
        return Err(NoWitness::TooManyRequests(size));
    }
    let mut client = Client::new(rule);
    (attack.play)(&mut client);
    if client.is_out_of_time() {
        return Err(NoWitness::TooLong);
    }
    Ok(Witness {
        figure: Figure {
            released: Bound::Finite(client.peak(span)),
            exact: attack.exact,
        },
        requests: client.into_requests(),
    })
}
