//! Cutting a log's lines into named columns, without regard to what they mean.

pub mod columns;
pub mod lines;
pub mod words;

pub mod json;
mod table;
pub mod template;

pub mod header;

use std::ops::Range;

use memchr::memchr;

use super::values::error::Cause;
use columns::Columns;
use json::JsonSplitter;
use lines::{Records, line_end, whole_lines};
use table::{Table, TableSplitter};
use template::Template;

pub use words::Cells;

/// Fills the cells from a line of text, unless the line has another format.
pub type SplitLine = dyn Fn(&[u8], &mut Cells) -> Option<()> + Send + Sync;

pub enum Syntax {
    Text(Box<SplitLine>),
    /// The keys that lead to each column.
    Json(Vec<Vec<String>>),
    Table(Table),
}

/// The columns of a file, and how to find them in a line.
pub struct Schema {
    pub columns: Columns,
    /// How many of the first columns the file is known to have. It may lack the others.
    pub known: usize,
    pub syntax: Syntax,
}

impl Schema {
    pub fn new(columns: Columns, syntax: Syntax) -> Self {
        let known = columns.len();
        Self {
            columns,
            known,
            syntax,
        }
    }

    /// Lines of text that `split` cuts into `columns` and then `optional` ones.
    pub fn from_splitter(
        columns: &str,
        optional: &str,
        split: impl Fn(&[u8], &mut Cells) -> Option<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            columns: Columns::new(format!("{columns} {optional}").split_whitespace()),
            known: columns.split_whitespace().count(),
            syntax: Syntax::Text(Box::new(split)),
        }
    }

    pub fn from_template(text: &str) -> anyhow::Result<Self> {
        let (template, names) = Template::parse(text)?;
        let split = move |line: &[u8], cells: &mut Cells| template.split(line, cells);
        Ok(Self::from_splitter(&names.join(" "), "", split))
    }

    /// The names of the columns, without those that were only expected in JSON.
    pub fn names(&self) -> &[String] {
        let names = &self.columns.names;
        &names[..if self.is_json() {
            self.known
        } else {
            names.len()
        }]
    }

    pub fn is_json(&self) -> bool {
        matches!(self.syntax, Syntax::Json(_))
    }

    pub fn table(&self) -> Option<&Table> {
        match &self.syntax {
            Syntax::Table(table) => Some(table),
            _ => None,
        }
    }

    /// The column `name`. In JSON it is added if the first lines lack it, as later ones may not.
    pub fn expect(&mut self, name: &str) -> Option<usize> {
        let found = self.columns.first_of(name);
        let (None, Syntax::Json(paths)) = (found, &mut self.syntax) else {
            return found;
        };
        paths.push(name.split('.').map(String::from).collect());
        self.columns.push(name);
        Some(paths.len() - 1)
    }

    /// The text after any title and header, and how many lines those take.
    pub fn body<'a>(&self, text: &'a [u8]) -> (&'a [u8], u64) {
        self.table().map_or((text, 0), |table| table.body(text))
    }

    pub fn records<'a>(&'a self, text: &'a [u8]) -> Records<'a, impl Fn(&[u8]) -> (usize, u64)> {
        let table = self.table();
        Records::new(text, move |rest: &[u8]| match table {
            Some(table) => table.record_end(rest),
            None => line_end(rest),
        })
    }

    /// The length of the whole records in `text`, which is not the end of its file.
    pub fn whole_part(&self, text: &[u8]) -> usize {
        match self.table() {
            Some(table) if memchr(b'"', text).is_some() => table.whole_part(text),
            _ => whole_lines(text),
        }
    }

    /// A splitter that fills at least the cells of the `needed` columns.
    pub fn splitter(&self, needed: &[usize]) -> Splitter<'_> {
        Splitter {
            cells: vec![0..0; self.columns.len()],
            state: match &self.syntax {
                Syntax::Text(split) => State::Text(split),
                Syntax::Json(paths) => State::Json(JsonSplitter::new(paths, needed)),
                Syntax::Table(table) => State::Table(Box::new(table.splitter())),
            },
        }
    }
}

/// Splits lines by a [`Schema`], with the buffers that one thread needs for that.
pub struct Splitter<'a> {
    cells: Vec<Range<usize>>,
    state: State<'a>,
}

enum State<'a> {
    Text(&'a SplitLine),
    Json(JsonSplitter<'a>),
    Table(Box<TableSplitter<'a>>),
}

impl Splitter<'_> {
    #[inline]
    pub fn split<'a>(&'a mut self, line: &'a [u8]) -> Result<Row<'a>, Cause> {
        let cells = &mut self.cells[..];
        let text = match &mut self.state {
            State::Text(split) => split(line, cells).map(|()| line).ok_or(Cause::WRONG_FORMAT),
            State::Json(json) => json.split(line, cells),
            State::Table(table) => table.split(line, cells),
        }?;
        Ok(Row { text, cells })
    }
}

/// The values of one line.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub text: &'a [u8],
    pub cells: &'a Cells,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn cell(self, column: usize) -> &'a [u8] {
        &self.text[self.cells[column].clone()]
    }

    /// The value of a column that the file may not have.
    #[inline]
    pub fn get(self, column: Option<usize>) -> &'a [u8] {
        column.map_or(&[], |column| self.cell(column))
    }
}
