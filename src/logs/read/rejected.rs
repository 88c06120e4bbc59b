//! Judging a line that is not a request: it is a message, cut off, or damaged.

use memchr::memmem;

use super::line_counts::Edge;
use crate::logs::layout::Layout;
use crate::logs::syntax::lines::Record;
use crate::logs::syntax::{Schema, Syntax};

const LINES_TO_COMPARE: usize = 100;
/// What nginx, Apache and their container images print, which no request has near its start.
const MESSAGE_MARKS: &str = "[debug] [info] [notice] [warn] [error] [crit] [alert] [emerg] \
    :notice] :warn] :error] .sh: AH00";

/// Whether `line`, which does not read as a request, is one of the program's own messages.
#[cold]
pub fn is_message(layout: &Layout, line: &[u8]) -> bool {
    let has = |text: &[u8], mark: &str| memmem::find(text, mark.as_bytes()).is_some();
    let start = &line[..line.len().min(60)];
    let resembles_request = match &layout.schema.syntax {
        Syntax::Text(_) => has(line, " HTTP/") || has(line, "\"GET /"),
        Syntax::Json(_) => line.starts_with(b"{"),
        Syntax::Table(table) => line.contains(&table.delimiter),
    };
    (layout.has_messages() && !resembles_request)
        || (!line.starts_with(b"{") && MESSAGE_MARKS.split(' ').any(|mark| has(start, mark)))
}

/// Whether `record`, which is unreadable and at an `edge` of `text`, is what a cut has left of a
/// good line. It is if it lacks its line break, or if its uncut end is like that of a good line.
#[cold]
pub fn is_cut_off(record: &Record, edge: Edge, schema: &Schema, text: &[u8]) -> bool {
    let mut splitter = schema.splitter(&[]);
    let row = splitter.split(record.text).ok();
    if let Some(table) = schema.table() {
        // A table's last row often has no line break though it is complete.
        let is_complete =
            row.is_some_and(|row| matches!(row.cells, [_, .., last] if !last.is_empty()));
        let is_short = record.text.split(|&c| c == table.delimiter).count() < schema.columns.len();
        if edge == Edge::First || is_complete || !(is_short || record.unterminated) {
            return false;
        }
    } else if row.is_some() && !record.unterminated {
        return false;
    }
    let is_alike = |other: Record| {
        other.text != record.text
            && uncut_end(other.text, edge) == uncut_end(record.text, edge)
            && splitter.split(other.text).is_ok()
    };
    (edge == Edge::Last && record.unterminated)
        || schema.records(text).take(LINES_TO_COMPARE).any(is_alike)
}

/// The kind of character at the end of `line` that a cut at `edge` leaves alone.
fn uncut_end(line: &[u8], edge: Edge) -> Option<u8> {
    let byte = match edge {
        Edge::First => line.last(),
        Edge::Last => line.first(),
    };
    byte.map(|&byte| match byte {
        b'0'..=b'9' => b'0',
        b'a'..=b'z' => b'a',
        b'A'..=b'Z' => b'A',
        mark => mark,
    })
}
