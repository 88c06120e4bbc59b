//! Turning one block of lines into columns. Blocks are independent, so many are parsed at once.

use memchr::memchr;

use super::interner::Fingerprint;
use super::line_counts::{Edge, LineCounts};
use super::rejected;
use crate::logs::config::DecimalMark;
use crate::logs::dictionary::Texts;
use crate::logs::layout::timing::StartReader;
use crate::logs::layout::{Layout, Source};
use crate::logs::syntax::lines::MAX_LINE_BYTES;
use crate::logs::syntax::{Row, Syntax};
use crate::logs::values::address;
use crate::logs::values::error::{Cause, LineError};
use crate::logs::values::escapes::unescape;
use crate::logs::values::number::{COST_TOO_LARGE, Number};
use crate::logs::values::scan::find_within;
use crate::units::{Cost, Nanos};

/// One field's value in each row. The fingerprints are made here, in parallel, because only one
/// thread at a time can intern.
#[derive(Debug, Default)]
pub struct FieldBatch {
    pub texts: Texts,
    pub fingerprints: Vec<Fingerprint>,
}

#[derive(Debug, Default)]
pub struct Batch {
    pub times: Vec<Nanos>,
    pub costs: Vec<Cost>,
    pub refused: Vec<bool>,
    /// One for each source that the batch was parsed with.
    pub fields: Vec<FieldBatch>,
    pub counts: LineCounts,
}

impl Batch {
    /// Replaces the content with the requests in `text`.
    pub fn parse(
        &mut self,
        layout: &Layout,
        sources: &[Option<Source>],
        text: &[u8],
        starts_file: bool,
    ) {
        self.clear(sources.len());
        let schema = &layout.schema;
        let (text, leading_lines) = if starts_file {
            schema.body(text)
        } else {
            (text, 0)
        };
        let mut splitter = schema.splitter(&layout.columns_in_use(sources));
        let mut starts = layout.reader.timing.reader(&schema.columns);
        let mut records = schema.records(text);
        while let Some(record) = records.next() {
            let line = leading_lines + record.line;
            if record.text.len() > MAX_LINE_BYTES {
                (self.counts).fail(line, "it is over the limit of 1 MB for a line".into());
                break;
            }
            let pushed = match splitter.split(record.text) {
                Ok(row) if layout.filter.accepts(row) => {
                    self.push(layout, sources, row, &mut starts)
                }
                Ok(_) => Err(Cause::NotARequest.in_line(b"")),
                Err(cause) => Err(cause.in_line(record.text)),
            };
            let Err(mut error) = pushed else { continue };
            let is_split = error.column.is_some() && schema.table().is_none();
            if error.cause == Cause::NotARequest
                || (!is_split && rejected::is_message(layout, record.text))
            {
                self.counts.skipped += 1;
                continue;
            }
            (error.excerpt)
                .take_if(|_| layout.is_confidential && error.cause != Cause::AmbiguousDate);
            let edges = [
                records.is_exhausted().then_some(Edge::Last),
                (starts_file && line == 0).then_some(Edge::First),
            ];
            let mut edges = edges.into_iter().flatten();
            let cut = edges.find(|&edge| rejected::is_cut_off(&record, edge, schema, text));
            self.counts.count_error(line, *error, cut);
        }
        self.counts.lines = leading_lines + records.lines;
        self.counts.requests = self.times.len() as u64;
        for field in &mut self.fields {
            field.finish(matches!(schema.syntax, Syntax::Text(_)));
        }
    }

    fn clear(&mut self, field_count: usize) {
        self.times.clear();
        self.costs.clear();
        self.refused.clear();
        self.fields.resize_with(field_count, FieldBatch::default);
        for field in &mut self.fields {
            field.texts.clear();
            field.fingerprints.clear();
        }
        self.counts = LineCounts::default();
    }

    #[inline]
    fn push(
        &mut self,
        layout: &Layout,
        sources: &[Option<Source>],
        row: Row,
        starts: &mut StartReader,
    ) -> Result<(), Box<LineError>> {
        let start = starts.read(row)?;
        self.costs.push(cost(layout, row)?);
        self.times.push(start.time);
        self.counts.precise |= start.precise;
        let status = status(row.get(layout.reader.columns.status));
        self.counts.has_status |= status.is_some();
        let has_refusal_status = status.is_some_and(|code| layout.refused_statuses.contains(&code));
        self.refused.push(
            layout
                .is_denial
                .is_some_and(|predicate| predicate.holds(row))
                || (has_refusal_status
                    && !layout
                        .is_outage
                        .is_some_and(|predicate| predicate.holds(row))),
        );
        for (field, source) in self.fields.iter_mut().zip(sources) {
            field.texts.push_with(|out| {
                if let Some(source) = source {
                    layout.reader.write(source, row, out);
                }
            });
        }
        self.count_forwarding(layout, row);
        Ok(())
    }

    #[inline]
    fn count_forwarding(&mut self, layout: &Layout, row: Row) {
        let (reader, counts) = (&layout.reader, &mut self.counts);
        let header = row.get(reader.columns.forwarded);
        let logged = reader
            .columns
            .address
            .map_or(0..0, |column| row.cells[column].clone());
        let is_list = !reader.is_table && find_within(row.text, logged.clone(), *b",") < logged.end;
        if is_list || header.len() > "-".len() {
            counts.forwarded += 1;
            let is_proxy = || is_list || address::is_behind_proxy(header, &row.text[logged]);
            counts.behind_proxy += u64::from(layout.is_client_assumed && is_proxy());
            if !counts.has_trusted_peer && !reader.trusted.is_empty() {
                let is_trusted = |peer| address::is_trusted(peer, &reader.trusted);
                counts.has_trusted_peer = reader.peer(row).is_none_or(is_trusted);
            }
        }
    }
}

impl FieldBatch {
    /// Decodes the backslash escapes of a text log, and makes the fingerprints.
    fn finish(&mut self, may_have_escapes: bool) {
        if may_have_escapes && memchr(b'\\', self.texts.all()).is_some() {
            let escaped = std::mem::take(&mut self.texts);
            for text in escaped.iter() {
                self.texts.push_with(|out| unescape(text, out));
            }
        }
        self.fingerprints
            .extend(self.texts.iter().map(Fingerprint::of));
    }
}

#[inline]
fn status(text: &[u8]) -> Option<u16> {
    match *text {
        [] | [_] => None,
        [a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9'] => Some(
            [a, b, c]
                .into_iter()
                .fold(0, |code, digit| code * 10 + u16::from(digit - b'0')),
        ),
        // A table that has been through a data frame has `429.0`.
        _ => Number::read(text, DecimalMark::Point)
            .ok()?
            .whole
            .try_into()
            .ok(),
    }
}

/// The sum of the row's cost columns, or 1 if there are none.
#[inline]
fn cost(layout: &Layout, row: Row) -> Result<Cost, Box<LineError>> {
    let Some(&first) = layout.costs.first() else {
        return Ok(1);
    };
    let names = &layout.schema.columns;
    let mut total = None;
    for &column in &layout.costs {
        let text = row.cell(column);
        let part = match text {
            b"" => continue,
            // Apache writes a dash for no bytes.
            b"-" => Ok(0),
            _ => Number::read(text, layout.reader.timing.notation.mark).and_then(Number::as_cost),
        };
        let sum = part.and_then(|part| part.checked_add(total.unwrap_or(0)).ok_or(COST_TOO_LARGE));
        total = Some(sum.map_err(|cause| cause.in_column(&names[column], text))?);
    }
    total.ok_or_else(|| Cause::MISSING.in_column(&names[first], b""))
}
