//! One workflow for each command, from typed options to a report.

pub mod bench;
pub mod compare;
pub mod live;
pub mod replay;
pub mod tune;
pub mod worst;
