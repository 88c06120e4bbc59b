//! Finding a table's header and delimiter, below any title.

use anyhow::{bail, ensure};

use super::table::Table;
use super::{Format, Record, lines};
use crate::logs::stamp::{Clock, clock_of};
use crate::logs::vocabulary;

/// A table of one column has no delimiter, and takes the first, so that it can hold `1,5`.
const DELIMITERS: [u8; 4] = *b";,\t|";
/// How far down the header can be, below titles and comments.
const MAX_TITLE_LINES: usize = 100;
const MAX_COLUMNS: usize = 10_000;
const MAX_EMPTY_ROWS: usize = 10;

/// What speaks for a line being the header, the strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    NamesTimeAboveData,
    AboveDates,
    NamesTime,
    /// Not enough to read the table by, but an error can list its columns.
    AboveNumbers,
}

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

    fn evidence(&self, time_column: Option<&str>) -> Option<Evidence> {
        let Self { names, below, .. } = self;
        let timed = match time_column {
            Some(name) => Vec::from_iter(vocabulary::find(names, name)),
            None => vocabulary::time_columns(names),
        };
        let has_digit = |cell: &String| cell.contains(|c: char| c.is_ascii_digit());
        let is_date = |cell: &String| clock_of(cell.as_bytes()) == Some(Clock::Calendar);
        let is_as_wide = names.len() == below.len() && !names.iter().any(String::is_empty);
        if names.iter().any(is_time) {
            None
        } else if timed
            .iter()
            .any(|&column| below.get(column).is_some_and(has_digit))
        {
            Some(Evidence::NamesTimeAboveData)
        } else if is_as_wide && below.iter().any(is_date) {
            Some(Evidence::AboveDates)
        } else if !timed.is_empty() {
            Some(Evidence::NamesTime)
        } else {
            (is_as_wide && below.iter().any(is_time)).then_some(Evidence::AboveNumbers)
        }
    }
}

/// The table that `head` starts, if it is one. A bare list of times needs no header.
pub(super) fn find(head: &[u8], time_column: Option<&str>) -> anyhow::Result<Option<Format>> {
    let top: Vec<Record> = lines(head).take(MAX_TITLE_LINES).collect();
    let candidate = |index: usize| Candidate::new(top.get(index)?, &top[index + 1..]);
    let mut best: Option<(Evidence, Candidate)> = None;
    for line in (0..top.len()).filter_map(candidate) {
        match (line.evidence(time_column), &best) {
            (_, Some((Evidence::NamesTimeAboveData, _))) => break,
            (Some(evidence), Some((held, _))) if evidence >= *held => {}
            (Some(evidence), _) => best = Some((evidence, line)),
            (None, _) => {}
        }
    }
    if let Some((_, header)) = best {
        ensure!(
            header.names.len() <= MAX_COLUMNS,
            "it is over the limit of 10,000 columns"
        );
        return Ok(Some(header.table.into_format(header.names)));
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
        [only] if is_time(only) => Ok(Some(
            table.without_header().into_format(vec!["time".into()]),
        )),
        _ if names.len() == below.len() && names.iter().any(is_time) => {
            bail!("it has no header: add a first line such as `time,client,cost`")
        }
        _ => Ok(None),
    }
}
