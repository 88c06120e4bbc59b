//! What the declaration of a wrapper says, and reading a file through one.

use std::io::{self, Read};

use memchr::memchr_iter;

use crate::logs::syntax::lines::{MAX_LINE_BYTES, lines};
use crate::logs::values::scan::find;

const CHUNK_BYTES: u64 = 64 << 10;
const LINES_TO_CHECK: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It holds all that a program printed, so messages are mixed with the requests.
    Output,
    /// It keeps each line on its line, and adds no others.
    Lines,
    /// It turns each entry of a document into a line.
    Document,
}

pub struct Wrapper {
    /// The name in messages.
    pub title: &'static str,
    pub kind: Kind,
    /// Whether a text that starts with these bytes has the wrapper.
    pub fits: fn(&[u8]) -> bool,
    /// Whether `fits` is never wrong. Otherwise the text is also tried as it is.
    pub is_certain: bool,
    pub start: fn() -> Box<dyn Unwrap>,
}

/// Takes a wrapper off a text that arrives in pieces.
pub trait Unwrap: Send {
    /// Appends what `text` holds to `out`, and returns how many bytes of `text` it has used. The
    /// others come again with more after them.
    fn feed(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize;

    /// Appends what is left at the end of the file, where `rest` has not been used.
    fn finish(&mut self, rest: &[u8], out: &mut Vec<u8>) {
        if !rest.is_empty() {
            self.feed(&[rest, b"\n"].concat(), out);
            out.pop_if(|last| *last == b'\n');
        }
    }
}

/// Calls a function with each line, without its line break, to append what the line holds. A line
/// break is appended after that, so that line numbers stay the same.
pub struct EachLine<F>(pub F);

impl<F: FnMut(&[u8], &mut Vec<u8>) + Send> Unwrap for EachLine<F> {
    fn feed(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let mut start = 0;
        for end in memchr_iter(b'\n', text) {
            self.0(&text[start..end], out);
            out.push(b'\n');
            start = end + 1;
        }
        start
    }
}

/// Takes a prefix off the lines for which `strip` finds one, and leaves the others as they are.
pub fn prefix(strip: impl Fn(&[u8]) -> Option<&[u8]> + Send + 'static) -> Box<dyn Unwrap> {
    Box::new(EachLine(move |line: &[u8], out: &mut Vec<u8>| {
        out.extend_from_slice(strip(line).unwrap_or(line));
    }))
}

/// Whether `parse` accepts most of the first lines of `head`.
pub fn most_lines<'a, T>(head: &'a [u8], mut parse: impl FnMut(&'a [u8]) -> Option<T>) -> bool {
    let (mut all, mut accepted) = (0, 0);
    for line in lines(head).take(LINES_TO_CHECK) {
        all += 1;
        accepted += usize::from(parse(line.text).is_some());
    }
    accepted * 2 > all
}

/// The text after the first space.
#[inline]
pub fn after_word(text: &[u8]) -> Option<&[u8]> {
    Some(&text[find(text, 0, b' ')? + 1..])
}

/// The text after a first word such as `2026-03-04T12:00:00.1Z`.
#[inline]
pub fn after_timestamp(line: &[u8]) -> Option<&[u8]> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', ..] = line else {
        return None;
    };
    let rest = after_word(line)?;
    let is_in_stamp = |c: &u8| matches!(c, b'0'..=b':' | b'.' | b'-' | b'+' | b'Z' | b' ');
    line.get(11..line.len() - rest.len())?
        .iter()
        .all(is_in_stamp)
        .then_some(rest)
}

/// Joins the parts that a container runtime cuts a long line into. The two streams can alternate.
#[derive(Default)]
pub struct Parts([Vec<u8>; 2]);

impl Parts {
    /// Appends the whole line to `out` when its last part comes.
    #[inline]
    pub fn add(&mut self, is_stderr: bool, is_last: bool, text: &[u8], out: &mut Vec<u8>) {
        let earlier = &mut self.0[usize::from(is_stderr)];
        if is_last || earlier.len() > MAX_LINE_BYTES {
            out.append(earlier);
            out.extend_from_slice(text);
        } else {
            earlier.extend_from_slice(text);
        }
    }
}

impl Wrapper {
    /// What the start of a file holds.
    pub fn unwrap_head(&self, head: &[u8], is_whole_file: bool) -> Vec<u8> {
        let (mut unwrap, mut out) = ((self.start)(), Vec::new());
        let used = unwrap.feed(head, &mut out);
        if is_whole_file {
            unwrap.finish(&head[used..], &mut out);
        }
        out
    }

    pub fn reader(&self, inner: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        Box::new(Unwrapped {
            inner: Some(inner),
            unwrap: (self.start)(),
            unused: Vec::new(),
            out: Vec::new(),
            handed_out: 0,
        })
    }
}

struct Unwrapped {
    /// `None` after its end.
    inner: Option<Box<dyn Read + Send>>,
    unwrap: Box<dyn Unwrap>,
    unused: Vec<u8>,
    out: Vec<u8>,
    /// How much of `out` has been read.
    handed_out: usize,
}

impl Read for Unwrapped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.handed_out == self.out.len()
            && let Some(inner) = &mut self.inner
        {
            self.out.clear();
            self.handed_out = 0;
            if inner.take(CHUNK_BYTES).read_to_end(&mut self.unused)? == 0 {
                self.unwrap.finish(&self.unused, &mut self.out);
                self.inner = None;
            } else {
                let used = self.unwrap.feed(&self.unused, &mut self.out);
                self.unused.drain(..used);
            }
            // A line over the limit is passed on as it is, to be refused with its number.
            if self.unused.len() > MAX_LINE_BYTES {
                self.out.append(&mut self.unused);
            }
        }
        let count = (&self.out[self.handed_out..]).read(buffer)?;
        self.handed_out += count;
        Ok(count)
    }
}
