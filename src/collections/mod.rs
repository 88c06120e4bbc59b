//! Containers that the simulation needs to be fast, such as columns and a timing wheel.

mod arena;
mod cache;
mod calendar;
mod column;
mod handover;
mod lock;
mod sort;
mod wheel;

pub(crate) use arena::{Arena, NO_PLACE};
pub(crate) use cache::Cache;
pub(crate) use calendar::Calendar;
pub use column::Column;
pub(crate) use handover::{overwrite, overwrite_and_clear};
pub(crate) use lock::locked;
pub(crate) use sort::sorted_rows;
pub(crate) use wheel::{Timed, Wheel};
