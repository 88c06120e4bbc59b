//! Containers that the simulation needs to be fast: columns, a timing wheel and a sort by time.

mod cache;
mod column;
mod lock;
mod sort;
mod wheel;

pub(crate) use cache::Cache;
pub use column::Column;
pub(crate) use lock::locked;
pub(crate) use sort::sorted_rows;
pub(crate) use wheel::{Timed, Wheel};
