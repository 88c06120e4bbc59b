//! Sweeps a limiter's keys, and picks the strictest candidate that meets a goal.
//!
//! `vary` reads one `--vary`, and `grid` crosses them into candidates. `trial` runs candidates as
//! the policies of a scenario and holds them to the `goal`; `sweep` does so for all and picks one.
//! `holdout` tries the pick on other traffic, and `advice`, `heat_map` and `paste` present it.

mod advice;
mod goal;
mod grid;
mod heat_map;
mod holdout;
mod paste;
mod sweep;
mod trial;
mod vary;

pub use advice::advice;
pub use goal::{Goal, Objective, Requirement};
pub use grid::Grid;
pub use heat_map::heat_map;
pub use holdout::holdout;
pub use paste::{Paste, paste};
pub use sweep::Sweep;
pub use trial::{Rig, Slot};
pub use vary::Vary;

/// The most combinations of values in a sweep.
pub const MAX_CANDIDATES: usize = 50_000;
