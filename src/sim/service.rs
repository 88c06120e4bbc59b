//! A service and the calls that it makes, as a policy describes them.

use super::stages::Discipline;
use super::{CallConfig, ClientConfig, ServerConfig, ServiceId, StageSpec};
use crate::config::Table;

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
