//! The sliding log: the only limiter that keeps its limit in every window, wherever that starts.
//!
//! It pays by remembering when each request came. Counts are in cost. At 100 a minute, 100 requests
//! at 0:59 are admitted, and the next one is not until exactly 1:59.

use super::block::Block;
use super::clock::Resolution;
use super::log::{Stamps, WindowLog};
use super::sliding::{self, Counting};
use super::worst_case::window::limit_per_window;
use super::worst_case::{Tactic, WorstCase};
use super::{RunInfo, Visitor};
use crate::units::{Nanos, Period};

pub type Config = sliding::Config<Exact>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Exact {
    /// For products: the clock by which requests are stamped.
    pub(super) resolution: Resolution,
    /// For products: a rejection starts a block of this length, and empties the log.
    pub(super) block: Option<Period>,
}

impl Counting for Exact {
    const DESCRIPTION: &str = "An exact count over the last window.";
    const CLOCK_ALIGNED: bool = false;
    /// The window is short, so that the log forgets as fast as it grows.
    const BENCH_WINDOW: Option<Period> = Period::new(Nanos(100_000));

    fn visit<V: Visitor>(config: &Config, _: RunInfo, visitor: V) -> V::Output {
        let log = WindowLog {
            stamps: Stamps::Clock(config.counting.resolution),
            limit: config.limit.get(),
            window: config.window,
            count_rejected: config.count_rejected,
        };
        log.visit(config.counting.block.map(Block::ThenReset), visitor)
    }

    /// Cut the ticks that the span touches into runs of one window: none holds more than the limit.
    fn worst_case(config: &Config, extent: Nanos) -> WorstCase {
        if config.counting.block.is_some() {
            return WorstCase::Unknown(Tactic::UntilRejected);
        }
        let start = config.counting.resolution.tick() - Nanos(1);
        WorstCase::Known(limit_per_window(config.limit, config.window, start, extent))
    }
}
