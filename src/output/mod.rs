//! Results for people and programs: tables, sentences, charts, the page and the result folder.

pub mod answer;
#[cfg(feature = "charts")]
pub mod chart;
pub mod clients;
#[cfg(feature = "charts")]
pub mod decisions;
pub mod details;
pub mod finding;
#[cfg(feature = "charts")]
pub mod folder;
#[cfg(feature = "charts")]
pub mod gateway;
#[cfg(feature = "charts")]
pub mod html;
#[cfg(feature = "charts")]
pub mod manifest;
pub mod phrases;
#[cfg(feature = "charts")]
pub mod report;
#[cfg(feature = "charts")]
pub mod section;
pub mod seeds;
pub mod services;
pub mod states;
pub mod summary;
pub mod table;
mod target;
#[cfg(feature = "charts")]
mod write;
