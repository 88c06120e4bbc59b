//! Cutting a text into records.

use memchr::memchr;

pub const MAX_LINE_BYTES: usize = 1 << 20;

/// One line of a log or one row of a table, without the space around it.
pub struct Record<'a> {
    pub text: &'a [u8],
    /// The number of its first line in the text that it came from, counted from 0.
    pub line: u64,
    /// Whether the text ends without a line break, as a clip of a file does.
    pub unterminated: bool,
}

/// The records of a text that are not blank.
pub struct Records<'a, End> {
    rest: &'a [u8],
    /// Gives the length of the first record in a text, and the number of lines that it takes.
    record_end: End,
    /// How many lines have been passed.
    pub lines: u64,
}

impl<'a, End> Records<'a, End> {
    pub fn new(text: &'a [u8], record_end: End) -> Self {
        Self {
            rest: text,
            record_end,
            lines: 0,
        }
    }

    /// Whether only white space is left.
    pub fn is_exhausted(&self) -> bool {
        self.rest.iter().all(u8::is_ascii_whitespace)
    }
}

impl<'a, End: Fn(&[u8]) -> (usize, u64)> Iterator for Records<'a, End> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        while !self.rest.is_empty() {
            let line = self.lines;
            let (end, line_count) = (self.record_end)(self.rest);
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

#[inline]
pub fn line_end(text: &[u8]) -> (usize, u64) {
    (memchr(b'\n', text).unwrap_or(text.len()), 1)
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = Record<'_>> {
    Records::new(text, line_end)
}

/// The length of `text` up to and including its last line break.
pub fn whole_lines(text: &[u8]) -> usize {
    memchr::memrchr(b'\n', text).map_or(0, |last| last + 1)
}
