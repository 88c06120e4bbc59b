//! Recognising a file's format, and cutting its lines into named fields.

mod combined;
mod haproxy;
mod header;
mod json;
mod json_walk;
mod table;
mod template;

use std::ops::Range;

use anyhow::bail;
use memchr::{memchr, memrchr};

use super::config::{TraceConfig, setting};
use super::flaw::Cause;
use super::scan::{find, find_within};
use json::Json;
use table::{Table, TableSplitter};
use template::Template;

/// Where each field of a line lies. A missing one is empty.
pub(super) type Cells = [Range<usize>];

/// How many lines decide between the log formats.
const LINES_TO_JUDGE: usize = 100;

#[derive(Debug)]
pub(super) enum Syntax {
    Combined,
    Haproxy,
    Template(Template),
    Json(Json),
    Table(Table),
}

/// The program that wrote a file, where that changes what a field means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Writer {
    Caddy,
    /// HAProxy and AWS put a port after every address, even IPv6 without brackets.
    LoadBalancer,
    Other,
}

#[derive(Debug)]
pub(super) struct Format {
    /// For people, such as "HAProxy HTTP log".
    pub title: &'static str,
    pub syntax: Syntax,
    pub writer: Writer,
    /// The names of the fields, in the order of their cells.
    pub fields: Vec<String>,
}

/// One line of a log or one row of a table, without the space around it.
pub(super) struct Record<'a> {
    pub text: &'a [u8],
    /// The number of its first line, counted from 0 in the text that it came from.
    pub line: u64,
    /// Whether the text ends before its line does, as in a clip of a file.
    pub unterminated: bool,
}

/// The records of a text that are not blank.
pub(super) struct Records<'a> {
    rest: &'a [u8],
    table: Option<&'a Table>,
    /// How many lines have been passed.
    pub lines: u64,
}

impl Records<'_> {
    /// Whether only white space is left.
    pub fn is_exhausted(&self) -> bool {
        self.rest.iter().all(u8::is_ascii_whitespace)
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        while !self.rest.is_empty() {
            let line = self.lines;
            let (end, line_count) = match self.table {
                Some(table) => table.record_end(self.rest),
                None => (memchr(b'\n', self.rest).unwrap_or(self.rest.len()), 1),
            };
            let (mut text, rest) = self.rest.split_at(end);
            self.rest = rest.get(1..).unwrap_or_default();
            self.lines += line_count;
            // Truncating a log in use leaves NULs, and joining files leaves byte-order marks.
            while let [0 | b' ', after @ ..] | [0xef, 0xbb, 0xbf, after @ ..] = text {
                text = after;
            }
            while let [before @ .., b'\r' | b' '] = text {
                text = before;
            }
            if !text.trim_ascii().is_empty() {
                return Some(Record {
                    text,
                    line,
                    unterminated: rest.is_empty(),
                });
            }
        }
        None
    }
}

fn lines(text: &[u8]) -> Records<'_> {
    Records {
        rest: text,
        table: None,
        lines: 0,
    }
}

impl Format {
    fn new(title: &'static str, syntax: Syntax, writer: Writer, fields: &[&str]) -> Self {
        Self {
            title,
            syntax,
            writer,
            fields: fields.iter().map(|&name| name.into()).collect(),
        }
    }

    /// Judges by `head`, the first lines of a file.
    pub fn recognise(head: &[u8], config: &TraceConfig) -> anyhow::Result<Self> {
        if let Some(log_format) = &config.log_format
            && !matches!(log_format.trim(), "combined" | "common")
        {
            return Template::from_nginx(log_format);
        }
        let is_json = |record: &Record| record.text.starts_with(b"{");
        let mut logs = vec![combined::format(), haproxy::format()];
        logs.extend(Template::load_balancers()?);
        let fits = |format: &Self| {
            let mut splitter = format.splitter(&[]);
            let mut cells = vec![0..0; format.fields.len()];
            let fitting = lines(head).filter(|line| splitter.split(line.text, &mut cells).is_ok());
            fitting.take(LINES_TO_JUDGE).count()
        };
        let json_lines = lines(head).filter(is_json).take(LINES_TO_JUDGE).count();
        let scored = logs.into_iter().rev().map(|log| (fits(&log), log));
        match scored.max_by_key(|(score, _)| *score) {
            Some((score, log)) if score > 0 && score >= json_lines => return Ok(log),
            _ => {}
        }
        // A table can have JSON in a quoted cell, and a JSON log can open with a banner.
        let opening: Vec<bool> = lines(head)
            .take(LINES_TO_JUDGE)
            .map(|line| is_json(&line))
            .collect();
        let opens_as_json = opening.first() == Some(&true)
            || opening.iter().filter(|&&json| json).count() * 2 > opening.len();
        if !opens_as_json && let Some(table) = header::find(head, config.time_column.as_deref())? {
            return Ok(table);
        }
        if json_lines > 0 {
            return Json::recognise(lines(head));
        }
        if head.iter().filter(|&&byte| byte == 0).count() > head.len() / 4 {
            bail!("it is binary, or UTF-16 without a byte-order mark: save it as UTF-8");
        }
        bail!(
            "its format is not recognised. It is not a common, combined, HAProxy, AWS ALB or JSON \
             Lines log, nor a table with a header such as `time`. For another log, give {}; \
             for a table, {}",
            setting("log_format"),
            setting("time_column")
        )
    }

    /// The text after any title and header, and how many lines those take.
    pub fn body<'a>(&self, text: &'a [u8]) -> (&'a [u8], u64) {
        match &self.syntax {
            Syntax::Table(table) => table.body(text),
            _ => (text, 0),
        }
    }

    pub fn records<'a>(&'a self, text: &'a [u8]) -> Records<'a> {
        Records {
            table: self.table(),
            ..lines(text)
        }
    }

    fn table(&self) -> Option<&Table> {
        match &self.syntax {
            Syntax::Table(table) => Some(table),
            _ => None,
        }
    }

    /// The separator between columns, if this is a table.
    pub fn delimiter(&self) -> Option<u8> {
        self.table().map(|table| table.delimiter)
    }

    /// How much of `text`, which the file goes on after, is whole records.
    pub fn whole_part(&self, text: &[u8]) -> usize {
        match self.table() {
            Some(table) if memchr(b'"', text).is_some() => table.whole_part(text),
            _ => memrchr(b'\n', text).map_or(0, |last| last + 1),
        }
    }

    /// Whether a line with the status of a refusal says that no server was up to answer it.
    pub fn shows_outage(&self, line: &[u8], cells: &Cells) -> bool {
        matches!(self.syntax, Syntax::Haproxy) && haproxy::shows_outage(line, cells)
    }

    /// A splitter that fills at least the cells of the `needed` fields.
    pub fn splitter(&self, needed: &[usize]) -> Splitter<'_> {
        match &self.syntax {
            Syntax::Combined => Splitter::Combined,
            Syntax::Haproxy => Splitter::Haproxy,
            Syntax::Template(template) => Splitter::Template(template),
            Syntax::Json(json) => Splitter::Json(json.splitter(needed)),
            Syntax::Table(table) => Splitter::Table(Box::new(table.splitter())),
        }
    }
}

/// A format, with the buffers that one thread needs for it.
pub(super) enum Splitter<'a> {
    Combined,
    Haproxy,
    Template(&'a Template),
    Json(json_walk::JsonSplitter<'a>),
    Table(Box<TableSplitter<'a>>),
}

impl Splitter<'_> {
    /// Fills `cells`, and returns the text that they point into.
    #[inline]
    pub fn split<'a>(&'a mut self, line: &'a [u8], cells: &mut Cells) -> Result<&'a [u8], Cause> {
        match self {
            Self::Combined => combined::split(line, cells).ok_or(Cause::MISFIT)?,
            Self::Haproxy => haproxy::split(line, cells)?,
            Self::Template(template) => template.split(line, cells).ok_or(Cause::MISFIT)?,
            Self::Json(json) => return json.split(line, cells),
            Self::Table(table) => return table.split(line, cells),
        }
        Ok(line)
    }
}

#[inline(always)]
fn is_escaped(line: &[u8], at: usize) -> bool {
    let backslashes = line[..at].iter().rev().take_while(|&&c| c == b'\\');
    backslashes.count() % 2 == 1
}

/// Where the quoted text that starts at `from` ends.
#[inline(always)]
fn closing_quote(line: &[u8], from: usize) -> Option<usize> {
    let mut at = from;
    loop {
        at = find(line, at, b'"')?;
        if !is_escaped(line, at) {
            return Some(at);
        }
        at += 1;
    }
}

/// The text from `from` to the next space.
#[inline(always)]
fn word(line: &[u8], from: usize) -> Range<usize> {
    from.min(line.len())..find_within(line, from..line.len(), [b' '])
}

/// Where the list that ends at `end` really does, if a comma and a space part its items.
#[inline]
fn list_end(line: &[u8], mut end: usize) -> usize {
    while line[..end].ends_with(b",") && end < line.len() {
        end = word(line, end + 1).end;
    }
    end
}

/// The word that the space before `next` follows.
#[inline]
fn word_before(line: &[u8], next: usize) -> Option<Range<usize>> {
    let before = line[..next].strip_suffix(b" ")?;
    let length = before.iter().rev().take_while(|&&c| c != b' ').count();
    Some(before.len() - length..before.len())
}

/// The inside of the first brackets that hold a date such as `22/Jan/2019` or `2019-01-22`.
#[inline(always)]
fn bracketed_date(line: &[u8]) -> Option<Range<usize>> {
    let mut start = 0;
    loop {
        start = find(line, start, b'[')? + 1;
        if let [b'0'..=b'9', _, b'/', ..]
        | [b'0'..=b'9', b'/', ..]
        | [b'0'..=b'9', _, _, _, b'-', ..] = line[start..]
        {
            // Trying the usual length first lets the processor run ahead.
            let usual_end = start + "22/Jan/2019:03:56:14 +0330".len();
            if let Some([b'+' | b'-', _, _, _, _, b']']) = line.get(usual_end - 5..=usual_end) {
                return Some(start..usual_end);
            }
            return Some(start..find(line, start, b']')?);
        }
    }
}
