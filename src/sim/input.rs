//! What the engine simulates: traffic, and the policies that are compared on it.

use super::{Fault, Policy};
use crate::metrics::RunSettings;
use crate::traffic::Traffic;
use crate::units::Nanos;

#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub traffic: &'a Traffic,
    pub policies: &'a [Policy],
    pub faults: &'a [Fault],
    pub settings: &'a RunSettings,
    /// No request arrives from then on. It is the run's duration, unless closed loops may take as
    /// long as they need.
    pub arrivals_end: Nanos,
    pub seed: u64,
}
