//! The keys of a call that the users' client does not have.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::{Nanos, Share};

/// A call to another service.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct CallConfig {
    /// The chance that the call is made: 100% by default.
    pub share: Option<Share>,
    /// How many times it is made: 1 by default.
    count: Option<NonZeroU16>,
    /// The network's round trip: 0 by default.
    #[serde(default)]
    pub latency: Nanos,
    /// Whether a failure only degrades the request, instead of failing it.
    #[serde(default)]
    pub optional: bool,
}

impl CallConfig {
    pub fn count(&self) -> u16 {
        self.count.map_or(1, NonZeroU16::get)
    }
}
