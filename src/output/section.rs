//! A part of a report.

use super::chart::Picture;
use super::table::Table;

/// Something that one command adds to the report of a run.
#[derive(Debug, Clone, Default)]
pub struct Section {
    pub title: String,
    pub lines: Vec<String>,
    /// Lines to copy as they are.
    pub code: Vec<String>,
    pub table: Option<Table>,
    pub picture: Option<Picture>,
}

impl Section {
    pub fn new(title: impl Into<String>, lines: Vec<String>, table: Option<Table>) -> Self {
        Self {
            title: title.into(),
            lines,
            table,
            ..Self::default()
        }
    }
}
