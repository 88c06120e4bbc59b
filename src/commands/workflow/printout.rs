//! What a command has to say when it has finished, in no particular format.

use crate::config::printable;
use crate::output::report::Report;
use crate::output::section::Section;
use crate::output::table::Table;
use crate::units::counted;

/// How a command that ran to its end went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Success,
    /// An expectation failed, results differ, or no candidate qualifies.
    CheckFailed,
    /// Ctrl-C ended it, after it had saved what there was.
    Interrupted,
    /// It saved what there was, but could not do its job for this reason.
    Failed(&'static str),
}

impl Status {
    pub fn of_check(passed: bool) -> Self {
        if passed {
            Self::Success
        } else {
            Self::CheckFailed
        }
    }
}

#[derive(Debug, Clone)]
pub enum Block {
    /// Names what follows, among several things of its kind.
    Heading(String),
    /// Sentences. Beside CSV or JSON they go to standard error.
    Text(Vec<String>),
    /// Lines to copy as they are.
    Code(Vec<String>),
    /// A table that only people see, with the line that introduces it.
    Table(Option<String>, Table),
}

#[derive(Debug, Clone, Default)]
pub struct Printout {
    /// What people read, in order.
    pub blocks: Vec<Block>,
    /// The one table that programs get as CSV or JSON.
    pub data: Option<Table>,
    /// Lines for standard error after all else, such as where the results are.
    pub footer: Vec<String>,
    pub status: Status,
}

impl Printout {
    /// A printout with its table for programs, and nothing yet for people.
    pub fn new(data: Table, status: Status) -> Self {
        Self {
            data: Some(data),
            status,
            ..Self::default()
        }
    }

    /// Adds a paragraph, unless it has no lines.
    pub fn text(&mut self, lines: impl IntoIterator<Item = String>) {
        let lines = Vec::from_iter(lines);
        if !lines.is_empty() {
            self.blocks.push(Block::Text(lines));
        }
    }

    /// Adds a paragraph whose sentences may be wider than a screen.
    pub fn wrapped_text(&mut self, sentences: &[String]) {
        // Credentials are hidden first, since one that is split would not be recognised.
        let wrap = |sentence: &String| {
            let options = textwrap::Options::new(Table::SCREEN_WIDTH)
                .word_splitter(textwrap::WordSplitter::NoHyphenation)
                .subsequent_indent("  ");
            let sentence = printable(sentence);
            Vec::from_iter(
                textwrap::wrap(&sentence, options)
                    .into_iter()
                    .map(String::from),
            )
        };
        self.text(sentences.iter().flat_map(wrap));
    }

    pub fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(None, table));
    }

    pub fn captioned_table(&mut self, caption: impl Into<String>, table: Table) {
        self.blocks.push(Block::Table(Some(caption.into()), table));
    }

    /// Adds as much of a table as fits on a screen, and says if rows are left out. The table's
    /// rows and columns should be in order of importance.
    pub fn table_for_screen(&mut self, table: &Table) {
        let shown = table.for_screen();
        let left_out = (table.rows.len() - shown.rows.len()) as u64;
        self.table(shown);
        if left_out > 0 {
            self.text([format!(
                "The result files have {}.",
                counted(left_out, "more row")
            )]);
        }
    }

    /// Adds the report's summary: its headline for people, and every column for programs.
    pub fn summary(&mut self, report: &Report<'_>) {
        self.table_for_screen(&report.headline);
        self.data = Some(report.summary.clone());
    }

    /// Adds what a section of the page says, without its title and picture.
    pub fn section(&mut self, section: &Section) {
        self.text(section.lines.clone());
        if !section.code.is_empty() {
            self.blocks.push(Block::Code(section.code.clone()));
        }
        if let Some(table) = &section.table {
            self.table(table.clone());
        }
    }
}
