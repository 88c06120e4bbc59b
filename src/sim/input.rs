//! What the engine simulates: traffic, and the policies that are compared on it.

use itertools::Itertools;

use super::{BackendConfig, ClientConfig, Fault, StageSpec};
use crate::metrics::RunSettings;
use crate::traffic::Traffic;

pub const MAX_LAYERS: usize = 32;

#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub traffic: &'a Traffic,
    pub policies: &'a [Policy],
    pub faults: &'a [Fault],
    pub settings: &'a RunSettings,
    pub seed: u64,
}

/// One alternative: a client, the layers that its requests meet, and the backend.
#[derive(Debug, Clone)]
pub struct Policy {
    pub name: String,
    /// Nearest the user first. A layer of several stages is rate limiters that act together.
    pub layers: Vec<Vec<StageSpec>>,
    pub client: ClientConfig,
    pub backend: Option<BackendConfig>,
}

impl Policy {
    pub fn stages(&self) -> impl Iterator<Item = &StageSpec> {
        self.layers.iter().flatten()
    }

    /// The name of each layer, with a `+` between limiters that act together.
    pub fn layer_names(&self) -> impl Iterator<Item = String> {
        self.layers
            .iter()
            .map(|layer| layer.iter().map(|stage| &stage.name).join("+"))
    }

    /// The policy's stage, if it has exactly one.
    pub fn only_stage(&self) -> Option<&StageSpec> {
        self.stages().exactly_one().ok()
    }
}
