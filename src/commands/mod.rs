//! One workflow for each command, from typed options to a [`workflow::Printout`].

pub mod workflow;

pub mod bench;
pub mod check;
pub mod compare;
pub mod init;
pub mod list;
#[cfg(feature = "live")]
pub mod live;
pub mod replay;
pub mod run;
pub mod sla;
pub mod sweep;
pub mod r#try;
pub mod tune;
pub mod worst;
