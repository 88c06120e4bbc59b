//! The path from user to backend: the layers that a request meets, the workers that serve it,
//! the faults that they suffer, and the client that tries again.

mod backend;
mod behaviour;
mod breaker;
mod call;
mod challenge;
mod client;
mod concurrency;
mod fault;
mod gate;
mod layer;
mod part;
mod relay;
mod replicas;
mod service_time;
mod workers;

pub use backend::{Backend, BackendConfig, MAX_QUEUE, Served, Service};
pub use call::{Action, Call, FlightId, Outcome};
pub use client::{Client, ClientConfig};
pub use fault::{Effect, Fault};
pub use gate::Context;
pub use layer::Layer;
pub use part::{DEVICES, Defence, Device, Replication, StageSpec};
pub use service_time::{Foresight, ServiceTime};
