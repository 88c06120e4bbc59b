//! Rate-limiting algorithms, as pure state machines: time and cost in, a verdict out.
//!
//! To add one, write a file with a `Config` that implements `Model`, and list it in `registry.rs`.

mod algorithm;
mod clock;
mod creation;
mod log;
mod model;
mod registry;
mod sliding;
mod store;
mod ticks;
mod wording;

pub mod bucketed_window;
pub mod fixed_window;
pub mod guava;
pub mod haproxy;
pub mod leaky_bucket;
pub mod nginx;
pub mod none;
pub mod shared;
pub mod sliding_log;
pub mod sliding_window;
pub mod table;
pub mod token_bucket;

pub use algorithm::{Algorithm, Nominal, Refusal, Verdict, Visitor};
pub use model::MaxWait;
pub use registry::AlgorithmConfig;
pub use store::{Key, Keys, Limiter, Setting, Sifted};
