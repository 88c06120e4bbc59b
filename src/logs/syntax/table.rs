//! CSV and TSV, as programs and spreadsheets save them.

use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder};
use memchr::{memchr, memchr_iter, memchr2};

use super::lines::Record;
use super::words::Cells;
use crate::logs::values::error::Cause;
use crate::logs::values::scan::Positions;
use crate::logs::values::stamp::clock_of;

/// A quote that is not closed within this distance is a stray one, and must not swallow rows.
const MAX_QUOTED_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Table {
    pub delimiter: u8,
    header: Vec<u8>,
    /// The number of lines up to and including the header.
    leading_lines: u64,
}

impl Table {
    pub fn headed_by(line: &Record, delimiter: u8) -> Self {
        Self {
            delimiter,
            header: line.text.into(),
            leading_lines: line.line + 1,
        }
    }

    /// The cells of a line, without empty ones at the end.
    pub fn texts(&self, line: &[u8]) -> Vec<String> {
        let mut splitter = self.splitter();
        let (text, cells) = splitter.read(line).unwrap_or_default();
        let cell = |cell: &Range<usize>| String::from_utf8_lossy(&text[cell.clone()]).into();
        let mut texts: Vec<String> = cells.iter().map(cell).collect();
        while texts.pop_if(|last| last.is_empty()).is_some() {}
        texts
    }

    /// How many cells `line` has, counting empty ones, as in `time,`.
    pub fn width(&self, line: &[u8]) -> Option<usize> {
        Some(self.splitter().read(line)?.1.len())
    }

    pub fn without_header(self) -> Self {
        Self {
            header: Vec::new(),
            leading_lines: 0,
            ..self
        }
    }

    /// The text after the header, and the number of lines before it.
    pub fn body<'a>(&self, text: &'a [u8]) -> (&'a [u8], u64) {
        let ends = memchr_iter(b'\n', text)
            .map(|end| end + 1)
            .chain([text.len()]);
        let start = ends.take(self.leading_lines as usize).last();
        (&text[start.unwrap_or(0)..], self.leading_lines)
    }

    /// Where the first row of `text` ends, and how many lines it takes.
    #[inline]
    pub fn record_end(&self, text: &[u8]) -> (usize, u64) {
        let (mut at, mut line_count) = (0, 1);
        while let Some(next) = memchr2(b'\n', b'"', &text[at..]) {
            at += next;
            if text[at] == b'\n' {
                return (at, line_count);
            }
            if (at == 0 || text[at - 1] == self.delimiter)
                && let Some(quoted) = self.quoted_cell(&text[at + 1..])
            {
                let breaks = memchr_iter(b'\n', quoted).count();
                if breaks == 0 || line_count > 1 || !self.are_rows(text, breaks + 1) {
                    line_count += breaks as u64;
                    at += quoted.len() + 1;
                }
            }
            at += 1;
        }
        (text.len(), line_count)
    }

    /// Whether the first `count` lines of `text` are separate rows that two stray quotes enclose.
    /// They are if the first and a later one both have every cell, and a time in the same column.
    #[cold]
    fn are_rows(&self, text: &[u8], count: usize) -> bool {
        let is_delimiter = |&c: &u8| c == self.delimiter;
        let width = self.header.split(is_delimiter).count();
        let is_time = |cell: &[u8]| clock_of(cell.trim_ascii()).is_some();
        let mut lines = text.split(|&c| c == b'\n').take(count);
        let first = lines.next().unwrap_or_default().split(is_delimiter);
        first.clone().count() >= width
            && lines.map(|line| line.split(is_delimiter)).any(|later| {
                later.clone().count() == width
                    && (first.clone().zip(later)).any(|(a, b)| is_time(a) && is_time(b))
            })
    }

    /// The text up to the quote that closes a cell.
    fn quoted_cell<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let reach = &text[..text.len().min(MAX_QUOTED_BYTES)];
        let mut at = 0;
        loop {
            at += memchr(b'"', reach.get(at..)?)?;
            match text.get(at + 1) {
                Some(b'"') => at += 2,
                None | Some(b'\r' | b'\n') => return Some(&text[..at]),
                Some(&next) => return (next == self.delimiter).then(|| &text[..at]),
            }
        }
    }

    /// The length of the whole rows in `text`. Rows near its end are left out, because a quoted
    /// cell in one of them may go on in the next block.
    pub fn whole_part(&self, text: &[u8]) -> usize {
        let mut whole = 0;
        loop {
            let end = whole + self.record_end(&text[whole..]).0;
            if end + MAX_QUOTED_BYTES + 1 >= text.len() {
                return whole;
            }
            whole = end + 1;
        }
    }

    pub fn splitter(&self) -> TableSplitter<'_> {
        TableSplitter {
            table: self,
            reader: ReaderBuilder::new()
                .delimiter(self.delimiter)
                .terminator(csv_core::Terminator::Any(b'\n'))
                .build(),
            unquoted: Vec::new(),
            cells: Vec::new(),
            ends: Vec::new(),
        }
    }
}

pub struct TableSplitter<'a> {
    table: &'a Table,
    reader: csv_core::Reader,
    /// The last line without its quotes, and the end of each cell in that.
    unquoted: Vec<u8>,
    ends: Vec<usize>,
    cells: Vec<Range<usize>>,
}

impl TableSplitter<'_> {
    /// The text of `line` without quotes, and its cells. `None` if a quote is not closed.
    #[inline]
    fn read<'a>(&'a mut self, line: &'a [u8]) -> Option<(&'a [u8], &'a Cells)> {
        let mut start = 0;
        self.cells.clear();
        // Most lines have no quote, and are split several times faster without the CSV parser.
        if memchr(b'"', line).is_none() {
            for end in Positions::of(self.table.delimiter, line).chain([line.len()]) {
                self.cells.push(trimmed(line, start..end));
                start = end + 1;
            }
            return Some((line, &self.cells));
        }
        let (text, ends) = (&mut self.unquoted, &mut self.ends);
        if text.len() < line.len() + 2 {
            text.resize(line.len() + 2, 0);
            ends.resize(line.len() + 2, 0);
        }
        let (_, _, written, count) = self.reader.read_record(line, text, ends);
        let (result, _, _, last) =
            (self.reader).read_record(b"\n", &mut text[written..], &mut ends[count..]);
        if result != ReadRecordResult::Record {
            self.reader.reset();
            return None;
        }
        for &end in &ends[..count + last] {
            self.cells.push(trimmed(text, start..end));
            start = end;
        }
        Some((text, &self.cells))
    }

    #[inline]
    pub fn split<'a>(&'a mut self, line: &'a [u8], cells: &mut Cells) -> Result<&'a [u8], Cause> {
        // A hashed client starts with `#` too, so a comment needs the space.
        if line == self.table.header || line.starts_with(b"# ") || line == b"#" {
            return Err(Cause::NotARequest);
        }
        let read = self.read(line);
        let (text, found) = read.ok_or(Cause::Unreadable("has a quote that is not closed"))?;
        let (found, extra) = found.split_at(found.len().min(cells.len()));
        if !extra.iter().all(Range::is_empty) {
            return Err(Cause::Unreadable("has more cells than the header"));
        } else if found.iter().all(Range::is_empty) {
            return Err(Cause::NotARequest);
        }
        cells[..found.len()].clone_from_slice(found);
        cells[found.len()..].fill(0..0);
        Ok(text)
    }
}

/// A cell without the space around it. Text pasted from a web page brings no-break spaces.
#[inline]
fn trimmed(text: &[u8], mut cell: Range<usize>) -> Range<usize> {
    loop {
        match text[cell.clone()] {
            [b'!'..=b'~', .., b'!'..=b'~'] => return cell,
            [b' ' | b'\t', ..] => cell.start += 1,
            [.., b' ' | b'\t'] => cell.end -= 1,
            [0xc2, 0xa0, ..] => cell.start += 2,
            [.., 0xc2, 0xa0] => cell.end -= 2,
            _ => return cell,
        }
    }
}
