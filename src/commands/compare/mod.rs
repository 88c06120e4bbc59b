//! What changed between two result folders, or two trees of them.

mod cells;
mod comparison;
mod difference;
mod files;
mod lines;
mod picture;
mod rows;
mod tolerance;
mod tree;
mod workflow;

pub use rows::MAX_UNPAIRED_ROWS;
pub use tolerance::Tolerance;
pub use workflow::{Options, run};
