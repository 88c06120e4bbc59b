//! HAProxy's stick tables, and the rules that fill and test them.
//!
//! Unlike nginx, HAProxy lets a count decide which rules run next, so its rules are evaluated as
//! the requests arrive. Each request is taken to have a connection of its own.

mod analysis;
mod captures;
mod check;
mod conditions;
mod config;
mod decide;
mod entries;
mod expressions;
mod fingerprints;
mod patterns;
mod reader;
mod request;
mod rules;
mod run;
mod syntax;
mod tables;
mod tuning;
mod unmodelled;

pub use self::config::{Config, Limits};
pub use self::decide::Decider;
pub use self::reader::{is_config, read};
pub use self::run::Haproxy;
