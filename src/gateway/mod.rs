//! nginx and HAProxy configs: reading them, running them as a stage, checking and patching them.
//!
//! A config is never guessed at. Where a verdict depends on something that cannot be evaluated, the
//! error names the line, and what to put in [`Assumptions`].

mod assumptions;
mod change;
mod checking;
mod comparison;
mod config;
mod findings;
mod haproxy;
mod http;
mod inputs;
mod lookup;
mod nginx;
mod patch;
mod placeholders;
mod prepared;
mod regex;
mod rows;
mod running;
mod sources;
mod stage;
mod tuning;
mod unknown;
mod usage;
mod values;

pub use self::assumptions::Assumptions;
pub use self::change::Change;
pub use self::checking::ALLOW;
pub use self::comparison::{ChangedDirective, ChangedRoute, Differences};
pub use self::config::Gateway;
pub use self::findings::{Counted, Mistake, MistakeKind, RouteLimits};
pub use self::running::Step;
pub use self::sources::Position;
pub use self::usage::{Counts, Usage};
