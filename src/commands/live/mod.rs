//! `limsim live`: sends a scenario's traffic to a real server, and compares it with the models.
//!
//! The sender keeps a recording of every response. That is played back through the engine as one
//! more policy, so the server gets the same tables and charts as the models.
//!
//! Each module imports only from those declared above it.

mod target;

mod tls;

mod clock;

mod request;

mod connection;

mod recording;

mod error_monitor;

mod settings;

mod prepare;

mod sender;

mod server;

mod verdicts;

mod agreement;

mod playback;

mod diagnostics;

mod report;

mod workflow;

pub use clock::Align;
pub use request::Headers;
pub use target::Target;
pub use workflow::{Options, run};
