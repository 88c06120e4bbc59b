//! Synthetic shapes and logs, as requests in time order.
//!
//! A [`Source`] is one `[[traffic]]` table. [`Traffic`] loads the sources of a run, and gives their
//! requests and the fields of those requests.

mod busiest;
mod check;
mod classify;
mod composite;
mod distribution;
mod fields;
mod hide;
mod load;
mod loaded;
mod mix;
mod recorded;
mod shapes;
mod source;
mod stream;
mod synthetic;
mod table;
mod zipf;

pub use busiest::LoadQuery;
pub use distribution::TimeDistribution;
pub use load::Load;
pub use loaded::LoadedSource;
pub use mix::Traffic;
pub use shapes::{ClosedLoop, SHAPES};
pub use source::{Origin, Source};
pub use stream::{Stream, stream_of};
pub use synthetic::{Synthetic, SyntheticSettings};

/// The most requests in a run: some minutes of work.
pub const MAX_REQUESTS: u64 = 100_000_000_000;

/// The most synthetic clients in a run.
pub const MAX_CLIENTS: u64 = 50_000_000;
