//! `limsim sweep`: goodput and latency against load, for every policy.
//!
//! `grid` reads the loads and the varied keys, `simulate` runs each combination, `curve` finds each
//! policy's knee and capacity, and `tables`, `verdict` and `chart` present them.

mod chart;
mod confirm;
mod curve;
mod grid;
mod job;
mod simulate;
mod tables;
mod verdict;
mod workflow;

pub use grid::{Loads, Varied};
pub use workflow::{Options, run};
