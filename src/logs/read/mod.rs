//! Reading files into columns of requests. Blocks of lines are read in turn, parsed in parallel
//! and collected in order.

pub mod input;
pub mod line_counts;

mod interner;
mod order;
mod pipeline;
mod rejected;

mod batch;

pub mod collect;

pub mod files;
