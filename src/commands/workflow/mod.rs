//! The steps that several commands share.
//!
//! A command takes its options and a [`Job`], and returns a [`Printout`]. One that writes results
//! opens a [`ResultFolder`], simulates through it, and saves a report in it.

mod backend;
mod checks;
mod command_line;
mod console;
mod folder;
mod printout;

pub use backend::{ensure_backend, unlimited_backend};
pub use checks::{Checks, has_spread_stamps};
pub use command_line::{CommandLine, shareable_spec};
pub use console::{Console, Progress};
pub use folder::{Job, ResultFolder};
pub use printout::{Block, Printout, Status};
