//! A server: a pool of workers behind a queue.
//!
//! [`Replica`] is the general one. [`FifoServer`] gives the same results for a plain backend, and
//! needs no timers.

mod config;
mod fault;
mod fifo;
mod queue;
mod replica;
mod sharing;
mod workers;

pub use config::{Discipline, ServerConfig};
pub use fault::{Effect, Fault, FaultConfig, Faults};
pub use fifo::FifoServer;
pub use replica::Replica;
