//! Synthetic shapes and logs, as requests in time order.

mod busiest;
mod catalog;
mod feed;
mod keying;
mod mix;
mod shapes;
mod skew;
mod source;
mod stream;

pub use busiest::Density;
pub use catalog::{Catalog, Class, Labelling};
pub use feed::{Feed, Supply};
pub use keying::{Keying, Scope};
pub use mix::Traffic;
pub use shapes::SHAPES;
pub use source::{Origin, Senders, Source, Synthetic};
pub use stream::Stream;

/// The most requests in a run: some minutes of work.
pub const MAX_REQUESTS: u64 = 100_000_000_000;

/// The most synthetic clients in a run.
pub const MAX_CLIENTS: u64 = 50_000_000;
