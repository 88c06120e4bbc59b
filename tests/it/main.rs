//! Tests through the binary and the public library, in one executable so that they link once.

mod bench;
mod compare;
mod engine;
mod fields;
mod folder;
mod habits;
mod limiters;
mod live;
mod metrics;
mod mistakes;
mod queueing;
mod recordings;
mod reference;
mod replay;
mod report;
mod run;
mod shapes;
mod simulated;
mod sla;
mod support;
mod systems;
mod traces;
mod r#try;
mod tune;
mod worst;
