//! The most requests of cost 1 that one client, alone, can get released in any span of time.

mod search;
mod spec;
mod trace_file;
mod workflow;

pub use workflow::run;

pub(super) use spec::read_limiter;
pub use trace_file::write_trace;

use crate::limiter::AlgorithmConfig;
use crate::limiter::worst_case::{Request, Strategy, WorstCase};
use crate::units::{Nanos, Period};

/// The most requests in a witness.
pub const MAX_WITNESS: u64 = 10_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    Finite(u128),
    Unbounded,
}

/// The worst case for one span.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Figure {
    pub released: Bound,
    /// Whether the figure is proven to be the maximum. If it is not, it is a lower bound.
    pub exact: bool,
}

/// A trace that proves a figure: its releases peak at exactly `figure`.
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

/// The best strategy known, unless there is no limit to what gets through.
fn best_strategy(config: &AlgorithmConfig, span: Period) -> Option<Strategy> {
    match config.worst_case(span.get() - Nanos(1)) {
        WorstCase::Unbounded => None,
        WorstCase::Known(strategy) => Some(strategy),
        WorstCase::Unknown(tactic) => search::best_strategy(config, span, tactic),
    }
}

pub fn most_released(config: &AlgorithmConfig, span: Period) -> Figure {
    let strategy = best_strategy(config, span);
    Figure {
        exact: strategy.as_ref().is_none_or(|strategy| strategy.exact),
        released: strategy.map_or(Bound::Unbounded, |strategy| {
            Bound::Finite(strategy.released)
        }),
    }
}

/// The most requests released at one instant.
pub fn largest_burst(config: &AlgorithmConfig) -> Figure {
    most_released(config, const { Period::new(Nanos(1)).unwrap() })
}

/// A trace that reaches [`most_released`]. Where that is not exact, it may do slightly better.
pub fn witness(config: &AlgorithmConfig, span: Period) -> Result<Witness, NoWitness> {
    let strategy = best_strategy(config, span).ok_or(NoWitness::Unbounded)?;
    let size = strategy.setup_requests + strategy.released;
    if size > MAX_WITNESS.into() {
        return Err(NoWitness::TooManyRequests(size));
    }
    let mut client = search::client_of(config);
    (strategy.send)(&mut client);
    if client.is_out_of_time() {
        return Err(NoWitness::TooLong);
    }
    Ok(Witness {
        figure: Figure {
            released: Bound::Finite(client.peak(span)),
            exact: strategy.exact,
        },
        requests: client.into_requests(),
    })
}
