//! Sweeps a limiter's keys, and picks the strictest candidate that meets a goal.
//!
//! `vary` reads one `--vary`, and `grid` crosses them into candidates. `slot` puts a candidate into
//! a policy, `evaluator` simulates that and checks it against the `goal`, and `sweep` picks the best.
//! `holdout` tries the pick on other traffic, and `advice`, `heat_map` and `paste` present it.

mod advice;
mod evaluator;
mod goal;
mod grid;
mod heat_map;
mod holdout;
mod paste;
mod slot;
mod sweep;
mod vary;

pub use advice::advice;
pub use evaluator::Evaluator;
pub use goal::{Goal, Objective, Requirement};
pub use grid::Grid;
pub use heat_map::heat_map;
pub use holdout::holdout;
pub use paste::{Paste, paste};
pub use slot::{LayerSlot, Slot};
pub use sweep::Sweep;
pub use vary::Vary;

/// The most combinations of values in a sweep.
pub const MAX_CANDIDATES: usize = 50_000;
