//! What a scenario file or the flags of a command say.

use std::path::PathBuf;

use super::expect::Expectation;
use crate::config::{Invalid, SpecError, Table};
use crate::metrics::{PeakSpan, Target};
use crate::sim::{ClientConfig, Fault, Policy, Service, StageSpec};
use crate::traffic::Source;
use crate::units::{Nanos, Period};

#[derive(Debug, Clone)]
pub struct Plan {
    pub name: String,
    /// The run's length. Without one, the run lasts until its traffic ends.
    pub duration: Option<Period>,
    pub seed: u64,
    pub peak_spans: Vec<PeakSpan>,
    pub measure_from: Nanos,
    pub bin: Option<Period>,
    pub sources: Vec<Source>,
    pub policies: Vec<Policy>,
    /// The services of the policies that do not set their own.
    pub services: Vec<Service>,
    pub client: ClientConfig,
    pub faults: Vec<Fault>,
    pub target: Target,
    pub expectations: Vec<Expectation>,
    /// Limiters that no policy has as a layer.
    pub unused: Vec<String>,
    /// A note for each key from a flag that some policy replaces with its own.
    pub shadowed: Vec<String>,
    /// The folder that file names are relative to.
    pub base: PathBuf,
    /// The scenario file's text and top-level table, if it came from one.
    pub file: Option<(String, Table)>,
}

impl Plan {
    /// A plan with the default settings and no policy.
    pub fn new(name: String, sources: Vec<Source>) -> Self {
        Self {
            name,
            duration: None,
            seed: 1,
            peak_spans: vec![Period::SECOND.into(), Period::MINUTE.into()],
            measure_from: Nanos::ZERO,
            bin: None,
            sources,
            policies: Vec::new(),
            services: Vec::new(),
            client: ClientConfig::default(),
            faults: Vec::new(),
            target: Target::default(),
            expectations: Vec::new(),
            unused: Vec::new(),
            shadowed: Vec::new(),
            base: PathBuf::new(),
            file: None,
        }
    }

    pub fn stages(&self) -> impl Iterator<Item = &StageSpec> {
        self.policies.iter().flat_map(Policy::all_stages)
    }

    pub(super) fn error_for(&self, invalid: Invalid) -> SpecError {
        match &self.file {
            Some((_, table)) => table.error_for(invalid),
            None => SpecError::unplaced(invalid),
        }
    }
}
