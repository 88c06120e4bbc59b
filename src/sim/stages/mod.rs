//! The stages that a policy is made of, one in each file.

mod behaviour;
mod breaker;
mod challenge;
mod client;
mod concurrency;
mod fallback;
mod hop;
mod rate_limit;
mod replicas;
mod server;

pub(super) use client::Client;
pub use client::ClientConfig;
pub use replicas::Replication;
pub use server::{BackendConfig, DrawnServiceTimes, Effect, Fault, ServiceTime};
pub(super) use server::{FifoServer, MAX_QUEUE};

use super::spec::{Registration, register};

/// The values of `algorithm` that are not rate limiters.
pub const STAGES: &[Registration] = &[
    register::<concurrency::ConcurrencyConfig>("concurrency"),
    register::<breaker::BreakerConfig>("breaker"),
    register::<fallback::FallbackConfig>("fallback"),
    register::<hop::Hop>("hop"),
    register::<behaviour::BehaviourConfig<false>>("behaviour"),
    register::<challenge::ChallengeConfig>("challenge"),
    register::<behaviour::BehaviourConfig<true>>("diversion"),
];
