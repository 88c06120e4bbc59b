//! Containers that the simulation needs to be fast, such as columns and a timing wheel.

mod arena;
mod cache;
mod column;
mod lock;
mod sort;
mod tournament;
mod wheel;

pub(crate) use arena::Arena;
pub(crate) use cache::Cache;
pub use column::Column;
pub(crate) use lock::locked;
pub(crate) use sort::sorted_rows;
pub(crate) use tournament::Tournament;
pub(crate) use wheel::{Timed, Wheel};
