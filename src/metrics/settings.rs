//! What to measure, and over which part of a run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::BatchJob;
use crate::request::Scope;
use crate::sla::Availability;
use crate::units::{Nanos, Period, UnitError};

/// A span to find the peak in. Its spelling names its column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PeakSpan {
    pub label: String,
    pub length: Period,
}

impl From<Period> for PeakSpan {
    fn from(length: Period) -> Self {
        Self {
            label: length.to_string(),
            length,
        }
    }
}

impl FromStr for PeakSpan {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        Ok(Self {
            length: text.parse()?,
            label: text.split_whitespace().collect(),
        })
    }
}

crate::spelled_as_text!(
    PeakSpan,
    "A duration above zero, such as 1s or 1m.",
    crate::units::DURATION_PATTERN
);

/// The service level that a run is held to.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct Target {
    /// The share of requests that must be good, such as 99.9%.
    pub availability: Option<Availability>,
    /// A success that takes longer than this is not good.
    pub latency: Option<Period>,
}

#[derive(Debug, Clone)]
pub struct RunSettings {
    /// Requests that first arrive in this span are measured. It ends at the run's duration.
    pub measured: Range<Nanos>,
    /// For each policy named here, only the requests within one of its scopes are measured.
    pub scopes: BTreeMap<String, Vec<Scope>>,
    pub peak_spans: Vec<PeakSpan>,
    /// Whether the results list the time of each release.
    pub keeps_releases: bool,
    /// The timeline's step, if the user chose one.
    pub bin: Option<Period>,
    pub target: Target,
    /// From the start of the first fault to the end of the last.
    pub faulty: Option<Range<Nanos>>,
    /// Whether the traffic and the faults stay the same for all of the measured span.
    pub is_steady: bool,
    /// Whether some clients send only after an answer, so that each policy gets different requests.
    pub has_closed_loop: bool,
    /// The batch job among the traffic, before it has begun.
    pub job: Option<BatchJob>,
    /// Whether that job is all of the traffic, so that the run ends when its work is done.
    pub is_batch_job: bool,
    /// Whether the policies are an old config and a new one.
    pub is_change: bool,
}

impl RunSettings {
    pub fn duration(&self) -> Nanos {
        self.measured.end
    }

    pub fn measured_length(&self) -> Nanos {
        self.measured.end - self.measured.start
    }
}
