//! Results for people and programs: one small writer per format, over neutral tables and charts.

pub mod chart;
pub mod clients;
pub mod decisions;
pub mod details;
pub mod finding;
pub mod folder;
pub mod html;
pub mod manifest;
pub mod report;
pub mod seeds;
pub mod summary;
pub mod table;
