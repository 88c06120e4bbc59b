//! A request, and the key that a limiter counts it by.

mod batch;
mod field;
mod key;
mod selection;
mod values;

pub use batch::{Batch, ClientId, Kind, Request};
pub use field::Field;
pub use key::KeyBy;
pub use selection::Selection;
pub use values::{Dictionary, Values};
