//! Recorded requests, from access logs, tables and the results of load tests.
//!
//! A file's `wrappers` are taken off, its `syntax` cuts each line into named columns, and its
//! declaration in `formats` says which column holds each field of a request. `layout` finds all
//! three from the first lines. `read` then parses the file in parallel into a [`Trace`].

mod config;
mod dictionary;
mod spread;

mod values;

mod syntax;

mod formats;
mod wrappers;

mod layout;

mod read;

mod counts;
mod field_plan;
mod notes;

mod trace;

#[cfg(test)]
mod tests;

pub use config::{DateOrder, DecimalMark, Network, Spread, TimeUnit, TraceConfig};
pub use counts::read_counts;
pub use formats::format_summaries;
pub use trace::Trace;
