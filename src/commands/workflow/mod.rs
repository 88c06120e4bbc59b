//! The steps that several commands share.
//!
//! A command takes its options and a [`Job`], and returns a [`Printout`]. One that writes results
//! opens a [`ResultFolder`], simulates through it, and saves a report in it.

mod checks;
mod command_line;
mod console;
mod folder;
mod printout;
mod validate;

pub use checks::{AT_ONCE, Checks, has_spread_stamps, run_at_once};
pub use command_line::{CommandLine, shareable_spec};
pub use console::{Console, Progress};
pub use folder::{Job, ResultFolder};
pub use printout::{Block, Printout, Status};
pub use validate::{ensure_at_most, ensure_backend};
