//! Limiters over a log: who counts as a client, who is hit, and how far the log can be trusted.

mod hits;
mod keys;
mod spreads;
mod workflow;

pub use hits::with_short_texts;
pub use keys::{LogInput, introduction};
pub use workflow::{Options, run};
