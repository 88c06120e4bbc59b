//! Rate-limiting algorithms, as pure state machines: time and cost in, a verdict out.
//!
//! To add one, write a file with a `Config` that implements [`LimiterConfig`], and list it in
//! `registry.rs`. `products` maps the settings of real products onto them.

mod algorithm;
mod all_of;
mod block;
mod clock;
mod config;
mod explanation;
mod log;
mod long_log;
mod products;
mod recent_keys;
mod registry;
mod sliding;
mod store;
mod ticks;

pub use algorithm::{Algorithm, Refusal, Verdict, Visitor};
pub use clock::Align;
pub use config::{LimiterConfig, MaxWait, Nominal};
pub use products::{Declaration, declared_schema};
pub use registry::AlgorithmConfig;
pub(crate) use store::FETCHED_TOGETHER;
pub use store::{BatchVerdicts, Key, Keys, Limiter, RunInfo};

pub mod shared;
pub mod snippet;
pub mod table;
pub mod worst_case;

pub mod bucketed_window;
pub mod fixed_window;
pub mod guava;
pub mod haproxy;
pub mod leaky_bucket;
pub mod nginx;
pub mod none;
pub mod sliding_log;
pub mod sliding_window;
pub mod token_bucket;
