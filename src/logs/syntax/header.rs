//! Finding a table's header and delimiter, below any title.

use anyhow::{bail, ensure};

use super::columns::Columns;
use super::lines::{Record, lines};
use super::table::Table;
use crate::logs::values::stamp::{Clock, clock_of};

/// A table of one column gets the first of these, so that `1,5` in it stays one cell.
const DELIMITERS: [u8; 4] = *b";,\t|";
/// How far down the header can be, below titles and comments.
const MAX_TITLE_LINES: usize = 100;
const MAX_COLUMNS: usize = 10_000;
const MAX_EMPTY_ROWS: usize = 10;

/// How well a line fits as the header, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum HeaderFit {
    NamesTimeAboveData,
    AboveDates,
    NamesTime,
    /// The table cannot be read with this header, but the error can list its columns.
    AboveNumbers,
}

/// A line that may be the header.
struct Candidate {
    table: Table,
    names: Vec<String>,
    /// The first row under it.
    below: Vec<String>,
}

fn is_time(cell: &String) -> bool {
    clock_of(cell.as_bytes()).is_some()
}

impl Candidate {
    fn new(line: &Record, later: &[Record]) -> Option<Self> {
        let tables = DELIMITERS.map(|delimiter| Table::headed_by(line, delimiter));
        let table = tables
            .into_iter()
            .rev()
            .max_by_key(|table| table.width(line.text))?;
        let mut rows = later
            .iter()
            .take(MAX_EMPTY_ROWS)
            .map(|row| table.texts(row.text));
        Some(Self {
            below: rows.find(|cells| !cells.is_empty()).unwrap_or_default(),
            names: table.texts(line.text),
            table,
        })
    }

    fn fit(&self, time_column: Option<&str>) -> Option<HeaderFit> {
        let Self { names, below, .. } = self;
        let columns = Columns::new(names);
        let time_columns = match time_column {
            Some(name) => Vec::from_iter(columns.find(name)),
            None => columns.times(),
        };
        let has_digit = |cell: &String| cell.contains(|c: char| c.is_ascii_digit());
        let is_date = |cell: &String| clock_of(cell.as_bytes()) == Some(Clock::Calendar);
        let is_as_wide = names.len() == below.len() && !names.iter().any(String::is_empty);
        if names.iter().any(is_time) {
            None
        } else if time_columns
            .iter()
            .any(|&column| below.get(column).is_some_and(has_digit))
        {
            Some(HeaderFit::NamesTimeAboveData)
        } else if is_as_wide && below.iter().any(is_date) {
            Some(HeaderFit::AboveDates)
        } else if !time_columns.is_empty() {
            Some(HeaderFit::NamesTime)
        } else {
            (is_as_wide && below.iter().any(is_time)).then_some(HeaderFit::AboveNumbers)
        }
    }
}

/// The table that `head` starts, if it is one. A bare list of times needs no header.
pub fn find(head: &[u8], time_column: Option<&str>) -> anyhow::Result<Option<(Table, Columns)>> {
    let top: Vec<Record> = lines(head).take(MAX_TITLE_LINES).collect();
    let candidate = |index: usize| Candidate::new(top.get(index)?, &top[index + 1..]);
    let mut best: Option<(HeaderFit, Candidate)> = None;
    for line in (0..top.len()).filter_map(candidate) {
        match (line.fit(time_column), &best) {
            (_, Some((HeaderFit::NamesTimeAboveData, _))) => break,
            (Some(fit), Some((best_fit, _))) if fit >= *best_fit => {}
            (Some(fit), _) => best = Some((fit, line)),
            (None, _) => {}
        }
    }
    if let Some((_, header)) = best {
        ensure!(
            header.names.len() <= MAX_COLUMNS,
            "it is over the limit of 10,000 columns"
        );
        return Ok(Some((header.table, Columns::new(&header.names))));
    }
    let Some(Candidate {
        table,
        names,
        below,
    }) = candidate(0)
    else {
        return Ok(None);
    };
    match &names[..] {
        [only] if is_time(only) => Ok(Some((table.without_header(), Columns::new(["time"])))),
        _ if names.len() == below.len() && names.iter().any(is_time) => {
            bail!("it has no header: add a first line such as `time,client,cost`")
        }
        _ => Ok(None),
    }
}
