//! Sends a scenario's traffic to a real server, and sets what it did beside the models.
//!
//! [`Survey`] says what a run will send, and [`Start`] when. [`Sender`] sends it and keeps a
//! [`Recording`], which [`replay`] plays back through the engine as one more policy.

mod account;
mod agreement;
mod clock;
mod connection;
mod limits;
mod message;
mod playback;
mod prepare;
mod recording;
mod sender;
mod server;
mod target;
mod tls;
mod tripwire;

pub use account::Account;
pub use agreement::Agreements;
pub use clock::{Align, Start};
pub use connection::Dialer;
pub use limits::Limits;
pub use message::{Headers, Messages};
pub use playback::{Reading, replay};
pub use prepare::{MAX_REQUESTS, Survey, adapt, cut_short, drop_expectations};
pub use recording::{Recording, Stop};
pub use sender::Sender;
pub use server::Server;
pub use target::{Consent, Target};

/// The name under which the real server is reported.
pub const POLICY: &str = "live";
