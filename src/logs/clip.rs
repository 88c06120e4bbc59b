//! Whether an unreadable line at either end of a file is what a cut left of a good one.

use super::format::{Format, Record};

const LINES_TO_COMPARE: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    First,
    Last,
}

impl Edge {
    /// Whether `record`, at this edge of `text`, seems cut off.
    #[cold]
    pub fn cuts(self, record: &Record, format: &Format, text: &[u8]) -> bool {
        let mut splitter = format.splitter(&[]);
        let mut cells = vec![0..0; format.fields.len()];
        let fits = splitter.split(record.text, &mut cells).is_ok();
        if let Some(delimiter) = format.delimiter() {
            // A table's last row is often complete without a line end, and then as wrong as any.
            let is_complete = fits && matches!(&cells[..], [_, .., last] if !last.is_empty());
            let is_short = record.text.split(|&c| c == delimiter).count() < cells.len();
            if self == Self::First || is_complete || !(is_short || record.unterminated) {
                return false;
            }
        } else if fits && !record.unterminated {
            return false;
        }
        let is_alike = |other: Record| {
            other.text != record.text
                && self.uncut_end(other.text) == self.uncut_end(record.text)
                && splitter.split(other.text, &mut cells).is_ok()
        };
        (self == Self::Last && record.unterminated)
            || format.records(text).take(LINES_TO_COMPARE).any(is_alike)
    }

    /// The kind of character at the end of `line` that a cut at this edge leaves alone.
    fn uncut_end(self, line: &[u8]) -> Option<u8> {
        let byte = match self {
            Self::First => line.last(),
            Self::Last => line.first(),
        };
        byte.map(|&byte| match byte {
            b'0'..=b'9' => b'0',
            b'a'..=b'z' => b'a',
            b'A'..=b'Z' => b'A',
            mark => mark,
        })
    }
}
