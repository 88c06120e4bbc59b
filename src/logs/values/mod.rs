//! Reading single values: numbers, times, addresses, URLs and user agents.

pub mod scan;

pub mod error;

pub mod number;

mod calendar;

pub mod stamp;

pub mod address;
pub mod bots;
pub mod escapes;
pub mod url;
