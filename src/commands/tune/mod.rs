//! `limsim tune`: tries every combination of some values of a limiter's keys, and picks the
//! strictest that meets a goal. Each combination is a candidate.
//!
//! `vary` reads one `--vary`, and `grid` crosses them into candidates. `slot` puts a candidate into
//! a policy, `evaluator` simulates that, `evaluation` checks it against the `goal`, and `sweep` picks
//! the best. `shortcut` makes that quick on a log, by finding a `subset` of its requests that is
//! enough. `holdout` tries the best on other traffic, and `advice`, `heat_map` and `snippet` present it.

mod advice;
mod evaluation;
mod evaluator;
mod goal;
mod grid;
mod heat_map;
mod holdout;
mod shortcut;
mod slot;
mod snippet;
mod subset;
mod sweep;
mod vary;
mod workflow;
mod zone;

pub use goal::{Goal, Objective};
pub use snippet::ServerField;
pub use vary::Vary;
pub use workflow::{Options, is_scenario, run};
pub use zone::Zone;

/// The most combinations of values in a sweep.
pub const MAX_CANDIDATES: usize = 50_000;
