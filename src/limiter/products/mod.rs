//! Products in their own settings. Each maps them onto a general algorithm, or onto an algorithm of
//! its own.
//!
//! To add one, write a file with a `Config` that implements [`ProductConfig`], and list it in
//! `registry.rs`. The doc comment of the `Config` is what `limsim list` says of the product.

mod either;
mod mapping;
mod reject_all;
mod settings;

pub(super) mod bucket4j;
pub(super) mod drf;
pub(super) mod envoy;
pub(super) mod express_rate_limit;
pub(super) mod ingress_nginx;
pub(super) mod kong;
pub(super) mod laravel;
pub(super) mod nestjs_throttler;
pub(super) mod rack_attack;
pub(super) mod rate_limiter_flexible;
pub(super) mod resilience4j;
pub(super) mod resty_limit_count;
pub(super) mod resty_limit_req;
pub(super) mod sentinel;
pub(super) mod spring_cloud_gateway;
pub(super) mod throttled;
pub(super) mod traefik;
pub(super) mod upstash;

pub use mapping::{Product, ProductConfig};
pub use settings::{Declaration, declared_schema};

use mapping::Mapping;

use super::clock::Resolution;
use super::snippet::{Input, Placement};
use crate::config::Invalid;
use crate::units::{Nanos, Period, Rate};

/// Refuses a duration that the product's clock cannot count.
fn check_whole(key: &'static str, time: Nanos, resolution: Resolution) -> Result<(), Invalid> {
    let cause = format!("the product counts in steps of {}", resolution.tick());
    Invalid::unless(resolution.floor(time) == time, key, cause)
}

fn rate(key: &'static str, count: u64, period: Period) -> Result<Rate, Invalid> {
    Rate::new(count.into(), period).map_err(|cause| Invalid::new(key, cause))
}

fn millis(time: Nanos) -> u64 {
    time.0 / Nanos::MILLISECOND.0
}

fn java_duration(time: Nanos) -> String {
    match time.0 % Nanos::MILLISECOND.0 {
        0 => format!("Duration.ofMillis({}L)", millis(time)),
        _ => format!("Duration.ofNanos({}L)", time.0),
    }
}

/// What the user's own code must give as the key.
fn key_in_words(placement: &Placement) -> String {
    if placement.key.is_global() {
        return "the same text for every request".into();
    }
    placement.key.to_string()
}

/// Whether the key is the address of the connection, which a gateway knows without further settings.
fn is_keyed_by_peer(placement: &Placement) -> bool {
    placement.key.only() == Some(&Input::Address) && placement.proxies.is_empty()
}

/// The argument that gives a library the request's cost.
fn cost_argument(placement: &Placement) -> &'static str {
    if placement.has_costs { "cost" } else { "1" }
}
