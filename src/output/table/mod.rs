//! A table of typed cells, and its text, CSV, JSON and Markdown forms.

mod cell;
mod rows;

use std::io::{self, Write};

use schemars::JsonSchema;
use serde::Deserialize;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding, Style};

pub use cell::Cell;
pub use rows::{CsvWriter, csv_field, write_csv};

use crate::config::printable;

/// The spaces between aligned columns.
const GAP: usize = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
}

impl Format {
    /// Whether prose may stand beside the table on standard output.
    pub fn is_for_people(self) -> bool {
        matches!(self, Self::Table | Self::Markdown)
    }
}

/// Text that Markdown shows as it is.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    let mut in_word = false;
    for c in printable(text).chars() {
        if "\\`*[]<>|&~#@!$".contains(c) || (c == '_' && !in_word) {
            escaped.push('\\');
        }
        escaped.push(c);
        in_word = c.is_alphanumeric();
    }
    escaped
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    /// The most rows, columns and characters in a line of a table that is read at a glance.
    pub const SCREEN_ROWS: usize = 12;
    const SCREEN_COLUMNS: usize = 8;
    pub const SCREEN_WIDTH: usize = 100;

    pub fn new(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            columns: columns.into_iter().map(Into::into).collect(),
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        let row: Vec<Cell> = row.into_iter().collect();
        assert_eq!(row.len(), self.columns.len(), "a cell for each column");
        self.rows.push(row);
    }

    /// Adds a row whose cells come with their columns' names. The first row sets the columns.
    pub fn push_named<const N: usize>(&mut self, row: [(&str, Cell); N]) {
        if self.rows.is_empty() {
            self.columns = row.iter().map(|&(name, _)| name.into()).collect();
        }
        self.push(row.map(|(_, cell)| cell));
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }

    /// Whether the named column holds a number other than zero.
    pub fn has_nonzero(&self, name: &str) -> bool {
        (self.column(name)).is_some_and(|at| self.rows.iter().any(|row| row[at].is_nonzero()))
    }

    /// A table of the named columns, leaving out any that it lacks.
    pub fn select(&self, names: &[&str]) -> Self {
        let columns: Vec<usize> = names.iter().filter_map(|name| self.column(name)).collect();
        let pick = |row: &Vec<Cell>| columns.iter().map(|&column| row[column].clone()).collect();
        Self {
            columns: columns
                .iter()
                .map(|&column| self.columns[column].clone())
                .collect(),
            rows: self.rows.iter().map(pick).collect(),
        }
    }

    /// The first rows and the first columns that fit on a screen. Two columns always stay.
    pub fn for_screen(&self) -> Self {
        let rows = &self.rows[..self.rows.len().min(Self::SCREEN_ROWS)];
        let (mut names, mut used) = (Vec::new(), 0);
        for (column, name) in self.columns.iter().enumerate() {
            let widths = rows
                .iter()
                .map(|row| row[column].readable().chars().count());
            let width = widths.fold(name.chars().count(), usize::max);
            if column < 2
                || used + width <= Self::SCREEN_WIDTH && names.len() < Self::SCREEN_COLUMNS
            {
                names.push(name.as_str());
                used += width + GAP;
            }
        }
        let mut table = self.select(&names);
        table.rows.truncate(rows.len());
        table
    }

    /// Adds the rows of `other`, with `label` in the column `key`, and any columns that are new.
    pub fn append(&mut self, key: &str, label: &str, other: &Self) {
        for name in std::iter::once(key).chain(other.columns.iter().map(String::as_str)) {
            if self.column(name).is_none() {
                self.columns.push(name.into());
                self.rows.iter_mut().for_each(|row| row.push(Cell::Empty));
            }
        }
        for row in &other.rows {
            let cell = |name: &String| match other.column(name) {
                Some(column) => row[column].clone(),
                None if name == key => label.into(),
                None => Cell::Empty,
            };
            self.rows.push(self.columns.iter().map(cell).collect());
        }
    }

    /// Whether a column holds numbers, which people read aligned to the right.
    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows
            .iter()
            .all(|row| !matches!(row[column], Cell::Text(_) | Cell::Flag(_)))
    }

    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Table => self.write_aligned(out),
            Format::Csv => write_csv(self.columns.iter().map(String::as_str), &self.rows, out),
            Format::Json => writeln!(out, "{:#}", self.json()),
            Format::Markdown => {
                let mut grid = self.grid(markdown_text);
                writeln!(out, "{}", grid.with(Style::markdown()))
            }
        }
    }

    /// An array with an object for each row.
    pub fn json(&self) -> serde_json::Value {
        let object = |row: &Vec<Cell>| -> serde_json::Value {
            self.columns
                .iter()
                .cloned()
                .zip(row.iter().map(Cell::json))
                .collect()
        };
        self.rows.iter().map(object).collect()
    }

    fn write_aligned(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut grid = self.grid(|text| printable(text).into_owned());
        let text = grid
            .with(Style::empty())
            .with(Padding::new(0, GAP, 0, 0))
            .to_string();
        text.lines()
            .try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }

    fn grid(&self, escape: fn(&str) -> String) -> tabled::Table {
        let mut builder = Builder::new();
        builder.push_record(self.columns.iter().map(|name| escape(name)));
        for row in &self.rows {
            builder.push_record(row.iter().map(|cell| escape(&cell.readable())));
        }
        let mut grid = builder.build();
        for column in (0..self.columns.len()).filter(|&column| self.is_numeric(column)) {
            grid.modify(Columns::one(column), Alignment::right());
        }
        grid
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(format: Format) -> String {
        let mut table = Table::new(["client", "offered", "share"]);
        table.push(["=1+1|\x1b[2J".into(), Cell::Count(1_200), Cell::Share(0.5)]);
        let mut out = Vec::new();
        table.write(format, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_stays_text_in_every_format() {
        assert_eq!(
            written(Format::Csv),
            "client,offered,share\n'=1+1|\\u{1b}[2J,1200,0.5\n"
        );
        assert!(written(Format::Table).ends_with("=1+1|\\u{1b}[2J    1,200    50%\n"));
        assert!(written(Format::Markdown).contains(r"=1+1\|\\u{1b}\[2J"));
        let json: serde_json::Value = written(Format::Json).parse().unwrap();
        assert_eq!(json[0]["offered"], 1_200);
    }
}
