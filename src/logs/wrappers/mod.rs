//! What stands around a log's lines, and is taken off before its format is recognised. To add a
//! wrapper, declare it in a file of its own, as `syslog.rs` does, and list it in [`WRAPPERS`].

mod wrapper;

mod carriage_returns;
mod compose;
mod cri;
mod docker;
mod grep;
mod jmeter_csv;
mod jmeter_xml;
mod json_document;
mod kubectl;
mod syslog;
mod w3c;

pub use wrapper::{Kind, Wrapper};

/// Where several wrappers fit a text, the first is taken off, and the rest are tried again.
pub const WRAPPERS: &[&Wrapper] = &[
    &carriage_returns::WRAPPER,
    &cri::WRAPPER,
    &docker::WRAPPER,
    &syslog::WRAPPER,
    &kubectl::PREFIX,
    &kubectl::TIMESTAMPS,
    &compose::WRAPPER,
    &grep::LINE_NUMBERS,
    &grep::FILE_NAMES,
    &w3c::WRAPPER,
    &jmeter_csv::WRAPPER,
    &jmeter_xml::WRAPPER,
    &json_document::ENTRIES,
    &json_document::VALUES,
];
