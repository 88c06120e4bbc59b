//! Turning one block of lines into columns. Blocks are independent, so many are done at once.

use super::clip::Edge;
use super::config::DecimalMark;
use super::flaw::{Cause, Flaw};
use super::format::{Cells, Syntax, Writer};
use super::input::MAX_LINE_BYTES;
use super::interner::Fingerprint;
use super::layout::{Layout, Source};
use super::names::{NO_NAME, Texts};
use super::number::{COST_TOO_LARGE, Number};
use super::scan::find_within;
use super::stamp::{Stamp, StampReader};
use super::tally::Tally;
use super::{address, privacy};
use crate::units::{Cost, Nanos};

/// One label for each row, fingerprinted here so that interning, which takes turns, has less to do.
#[derive(Debug, Default)]
pub(super) struct LabelBatch {
    pub texts: Texts,
    pub prints: Vec<Fingerprint>,
}

#[derive(Debug, Default)]
pub(super) struct Batch {
    pub times: Vec<Nanos>,
    pub costs: Vec<Cost>,
    pub refused: Vec<bool>,
    /// One for each of [`Layout::labels`].
    pub labels: Vec<LabelBatch>,
    pub tally: Tally,
}

/// The fields of one line.
#[derive(Clone, Copy)]
struct Row<'a> {
    layout: &'a Layout,
    text: &'a [u8],
    cells: &'a Cells,
}

impl Batch {
    /// Replaces the content with the requests in `text`.
    pub fn parse(&mut self, layout: &Layout, text: &[u8], starts_file: bool) {
        self.clear(layout.labels.len());
        let format = &layout.format;
        let (text, leading_lines) = if starts_file {
            format.body(text)
        } else {
            (text, 0)
        };
        let mut splitter = format.splitter(&layout.fields_in_use());
        let mut cells = vec![0..0; format.fields.len()];
        let mut stamps = StampReader::new(layout.timing.notation);
        let mut joined = Vec::new();
        let mut records = format.records(text);
        while let Some(record) = records.next() {
            let line = leading_lines + record.line;
            if record.text.len() > MAX_LINE_BYTES {
                self.tally
                    .refuse(line, "it is over the limit of 1 MB for a line".into());
                break;
            }
            let results = match splitter.split(record.text, &mut cells) {
                Ok(text) => {
                    let cells = &cells;
                    self.push(
                        Row {
                            layout,
                            text,
                            cells,
                        },
                        &mut stamps,
                        &mut joined,
                    )
                }
                Err(Cause::NotARequest) => Err(Cause::NotARequest.about(b"")),
                Err(cause) => Err(cause.about(record.text)),
            };
            if let Err(mut flaw) = results {
                flaw.excerpt
                    .take_if(|_| layout.confidential && flaw.cause != Cause::AmbiguousDate);
                let edges = [
                    records.is_exhausted().then_some(Edge::Last),
                    (starts_file && line == 0).then_some(Edge::First),
                ];
                let mut edges = edges.into_iter().flatten();
                let cut = edges.find(|edge| edge.cuts(&record, format, text));
                self.tally.count_flaw(line, *flaw, cut);
            }
        }
        self.tally.lines = leading_lines + records.lines;
        self.tally.requests = self.times.len() as u64;
        for LabelBatch { texts, prints } in &mut self.labels {
            prints.extend((0..texts.len()).map(|row| Fingerprint::of(texts.get(row))));
        }
    }

    fn clear(&mut self, label_count: usize) {
        self.times.clear();
        self.costs.clear();
        self.refused.clear();
        self.labels.resize_with(label_count, LabelBatch::default);
        for label in &mut self.labels {
            label.texts.clear();
            label.prints.clear();
        }
        self.tally = Tally::default();
    }

    #[inline]
    fn push(
        &mut self,
        row: Row,
        stamps: &mut StampReader,
        joined: &mut Vec<u8>,
    ) -> Result<(), Box<Flaw>> {
        let layout = row.layout;
        if row.is_message() {
            return Err(Cause::NotARequest.about(b""));
        }
        let start = row.start(stamps, joined)?;
        self.costs.push(row.cost()?);
        self.times.push(start.time);
        self.refused.push(
            is_refusal(row.get(layout.status)) && !layout.format.shows_outage(row.text, row.cells),
        );
        for (label, &source) in self.labels.iter_mut().zip(&layout.labels) {
            label.texts.push_with(|out| row.write_label(source, out));
        }
        self.tally.precise |= start.precise;
        self.tally.has_status |= !row.get(layout.status).is_empty();
        let header = row.get(layout.forwarded);
        if header.len() > NO_NAME.len() {
            self.tally.forwarded += 1;
            self.tally.unresolved +=
                u64::from(layout.is_client_guessed && address::is_unresolved(header, row.peer()));
        }
        Ok(())
    }
}

/// Too Many Requests, or Service Unavailable, which nginx refuses with unless told otherwise.
#[inline]
fn is_refusal(status: &[u8]) -> bool {
    match status {
        [] | [_] => false,
        [_, _, _] => matches!(status, b"429" | b"503"),
        // A table that has been through a data frame has `429.0`.
        _ => Number::read(status, DecimalMark::Point)
            .is_ok_and(|code| matches!(code.whole, 429 | 503)),
    }
}

impl<'a> Row<'a> {
    #[inline]
    fn cell(self, field: usize) -> &'a [u8] {
        &self.text[self.cells[field].clone()]
    }

    #[inline]
    fn get(self, field: Option<usize>) -> &'a [u8] {
        field.map_or(&[], |field| self.cell(field))
    }

    #[inline]
    fn is_message(self) -> bool {
        let Layout {
            request_marks,
            logger,
            sieve,
            ..
        } = self.layout;
        let Some(sieve) = sieve else {
            return false;
        };
        let logger = self.get(*logger);
        let is_unmarked = request_marks
            .iter()
            .all(|&field| self.cell(field).is_empty());
        (is_unmarked && !request_marks.is_empty())
            || (!logger.is_empty() && !logger.starts_with(b"http.log.access"))
            || sieve.is_message(|field| self.cell(field))
    }

    #[inline]
    fn start(self, stamps: &mut StampReader, joined: &mut Vec<u8>) -> Result<Stamp, Box<Flaw>> {
        let (timing, names) = (&self.layout.timing, &self.layout.format.fields);
        let text = timing.text(|field| self.cell(field), joined);
        let stamp = stamps
            .read_on(timing.clock, text)
            .map_err(|cause| cause.in_field(&names[timing.field], text))?;
        let Some((field, unit)) = self.layout.duration else {
            return Ok(stamp);
        };
        let text = self.cell(field);
        if text.is_empty() || text == NO_NAME {
            return Ok(stamp);
        }
        let cause = match timing.duration(text, unit) {
            Some(duration) if duration <= stamp.time => {
                return Ok(timing.start_before(stamp, duration));
            }
            Some(_) => Cause::Unreadable("puts the start before time 0"),
            None => Cause::Unreadable("is not the duration of a request"),
        };
        Err(cause.in_field(&names[field], text))
    }

    #[inline]
    fn cost(self) -> Result<Cost, Box<Flaw>> {
        let Layout {
            costs,
            timing,
            format,
            ..
        } = self.layout;
        if costs.is_empty() {
            return Ok(1);
        }
        let mut total = None;
        for &field in costs {
            let text = self.cell(field);
            let part = match text {
                b"" => continue,
                // Apache writes a dash for no bytes.
                NO_NAME => Ok(0),
                _ => Number::read(text, timing.notation.mark).and_then(Number::as_cost),
            };
            let sum =
                part.and_then(|part| part.checked_add(total.unwrap_or(0)).ok_or(COST_TOO_LARGE));
            total = Some(sum.map_err(|cause| cause.in_field(&format.fields[field], text))?);
        }
        total.ok_or_else(|| Cause::MISSING.in_field(&format.fields[costs[0]], b""))
    }

    #[inline]
    fn peer(self) -> &'a [u8] {
        let peer = self.get(self.layout.peer);
        match self.layout.format.writer {
            Writer::LoadBalancer => address::without_port(peer),
            _ => peer,
        }
    }

    #[inline]
    fn write_peer(self, out: &mut Vec<u8>) {
        let cell = self
            .layout
            .peer
            .map_or(0..0, |field| self.cells[field].clone());
        let peer = self.peer();
        let end = cell.start + peer.len();
        match find_within(self.text, cell.start..end, *b":,[") == end
            || address::is_standard_v6(peer)
        {
            true => out.extend_from_slice(peer),
            false => self.write_decorated(peer, out),
        }
    }

    fn write_decorated(self, peer: &[u8], out: &mut Vec<u8>) {
        // Traefik, and some nginx formats, log the whole forwarded chain as the client.
        let is_table = matches!(self.layout.format.syntax, Syntax::Table(_));
        let address = match is_table {
            true => address::parse(peer),
            false => address::forwarded_client(peer, &self.layout.trusted),
        };
        match address {
            Some(address) => address::write(address, out),
            // In a table, `tenant:42` is a name. In a log, `host.example:42` has a port.
            None if is_table || !peer.contains(&b'.') => out.extend_from_slice(peer),
            None => out.extend_from_slice(address::without_port(peer)),
        }
    }

    #[inline]
    fn write_label(self, source: Source, out: &mut Vec<u8>) {
        let trusted = &self.layout.trusted;
        let forwarded = || address::forwarded_client(self.get(self.layout.forwarded), trusted);
        match source {
            Source::Absent => {}
            Source::Peer => self.write_peer(out),
            Source::Forwarded => match forwarded() {
                Some(client) => address::write(client, out),
                None => self.write_peer(out),
            },
            Source::Subnet { v4, v6 } => {
                let client = if trusted.is_empty() {
                    None
                } else {
                    forwarded()
                };
                match client.or_else(|| address::forwarded_client(self.peer(), trusted)) {
                    Some(client) => address::write_subnet(client, v4, v6, out),
                    None => self.write_peer(out),
                }
            }
            Source::Path(field) => {
                out.extend_from_slice(privacy::bare_path(self.text, self.cells[field].clone()))
            }
            Source::Key(field) => {
                address::write_standard(privacy::without_query(self.cell(field)), out)
            }
            Source::Text(field) | Source::Secret(field) => out.extend_from_slice(self.cell(field)),
        }
    }
}
