//! A service and the calls that it makes, as a policy describes them.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;

use super::stages::Discipline;
use super::{ClientConfig, ServerConfig, StageSpec};
use crate::config::Table;
use crate::units::{Nanos, Share};

/// An index into a policy's services.
pub type ServiceId = usize;

/// The service that users reach.
pub const BACKEND: ServiceId = 0;

#[derive(Debug, Clone)]
pub struct Service {
    pub name: String,
    pub server: ServerConfig,
    /// The limiters in front of each replica.
    pub layers: Vec<Vec<StageSpec>>,
    pub calls: Vec<ServiceCall>,
    /// The table as written, for errors that show only once the traffic is known.
    pub table: Table,
}

impl Service {
    pub const BACKEND_NAME: &str = "backend";

    /// Whether it is one pool with a first-in, first-out queue and nothing else, so that the
    /// finish of each call is known when it arrives.
    pub fn is_plain(&self) -> bool {
        let ServerConfig {
            discipline,
            max_wait,
            ..
        } = self.server;
        discipline == Discipline::Fifo
            && max_wait.is_none()
            && self.server.replicas() == 1
            && self.layers.is_empty()
            && self.calls.is_empty()
    }
}

/// A call that a service makes for each call that it serves.
#[derive(Debug, Clone)]
pub struct ServiceCall {
    pub to: ServiceId,
    pub config: CallConfig,
    pub client: ClientConfig,
    /// The limiters on the caller's side, which all of its replicas share.
    pub layers: Vec<Vec<StageSpec>>,
}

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
