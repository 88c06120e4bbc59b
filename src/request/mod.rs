//! A request, and the key that a limiter counts it by.

mod batch;
mod key;
mod selection;

pub use batch::{Batch, ClientId, Kind, Request};
pub use key::KeyBy;
pub use selection::Selection;
