//! How to read one file: its wrappers, its format, and the columns that hold a request's fields.
//! All of that is decided from its first lines.

pub mod filter;
pub mod sample;

mod notation;
pub mod recognise;

pub mod timing;

mod fields;

pub mod intervals;
mod source;

mod file;

mod choose;

pub use file::Layout;
pub use source::Source;
