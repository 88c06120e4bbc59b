//! JSON that does not have an object on each line: an array, indented objects, or a document with
//! a list of `entries`, such as a HAR file. Each object becomes a line.

use memchr::memmem;

use super::wrapper::{Kind, Unwrap, Wrapper};
use crate::logs::syntax::lines::{MAX_LINE_BYTES, lines};
use crate::logs::values::scan::find_within;

/// A longer string is dropped. It is the body of a response, which a HAR file can hold.
const MAX_STRING_BYTES: usize = 32 << 10;

pub const ENTRIES: Wrapper = Wrapper {
    title: "a JSON document",
    kind: Kind::Document,
    fits: |head| head.trim_ascii_start().starts_with(b"{") && find_entries(head).is_some(),
    is_certain: false,
    start: || Box::new(Objects::new(Place::BeforeEntries)),
};

pub const VALUES: Wrapper = Wrapper {
    fits: |head| {
        // A command's warning, or a comment, may come first.
        let mut first_lines = lines(head).take(5).map(|line| line.text);
        let first = first_lines.find(|line| matches!(line, [b'[' | b'{', ..]));
        let first = first.unwrap_or_default();
        match first {
            [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'{', ..]),
            [b'{', ..] => !first.ends_with(b"}"),
            _ => false,
        }
    },
    start: || Box::new(Objects::new(Place::InList)),
    ..ENTRIES
};

/// The position after `"entries": [`. Inside a string, those quotes would have backslashes.
fn find_entries(text: &[u8]) -> Option<usize> {
    memmem::find_iter(text, b"\"entries\"").find_map(|key| {
        let value = text[key + 9..].trim_ascii_start().strip_prefix(b":")?;
        Some(text.len() - value.trim_ascii_start().strip_prefix(b"[")?.len())
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    BeforeEntries,
    InEntries,
    /// Among objects that go on to the end of the file, with or without brackets around them.
    InList,
}

struct Objects {
    place: Place,
    /// How many objects are open.
    depth: usize,
    /// What has been read of the outermost one.
    object: Vec<u8>,
    /// The position in `object` of the string that is open.
    string_start: Option<usize>,
}

impl Objects {
    fn new(place: Place) -> Self {
        Self {
            place,
            depth: 0,
            object: Vec::new(),
            string_start: None,
        }
    }

    /// Reads on in an object, to its end or to that of `text`. Returns how much it has read.
    fn read_object(&mut self, text: &[u8]) -> usize {
        // The text is copied in large pieces, so `object` lacks `text[copied..at]`.
        let (mut at, mut copied) = (0, 0);
        while at < text.len() {
            at = match self.string_start {
                Some(_) => find_within(text, at..text.len(), *b"\"\\"),
                None => find_within(text, at..text.len(), *b"\"{}"),
            };
            let length = self.object.len() + at - copied;
            if let Some(start) = self
                .string_start
                .filter(|start| length - start > MAX_STRING_BYTES)
            {
                self.object.extend_from_slice(&text[copied..at]);
                self.object.truncate(start + 1);
                copied = at;
            }
            match text[at..] {
                [] | [b'\\'] => break,
                [b'\\', ..] => at += 1,
                [b'"', ..] => self.string_start = self.string_start.xor(Some(length)),
                [b'{', ..] => self.depth += 1,
                [_, ..] => self.depth -= 1,
            }
            at += 1;
            if self.depth == 0 {
                break;
            }
        }
        self.object.extend_from_slice(&text[copied..at]);
        at
    }

    fn write_object(&mut self, out: &mut Vec<u8>) {
        out.extend(
            self.object
                .drain(..)
                .map(|c| if c == b'\n' { b' ' } else { c }),
        );
    }
}

impl Unwrap for Objects {
    fn feed(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let mut used = 0;
        loop {
            if self.place == Place::BeforeEntries {
                let Some(start) = find_entries(&text[used..]) else {
                    // The key may be cut in two by the end of the text.
                    return text.len().saturating_sub(64).max(used);
                };
                (self.place, used) = (Place::InEntries, used + start);
            }
            if self.depth == 0 {
                used = find_within(text, used..text.len(), *b"{]");
                match text.get(used) {
                    None => return used,
                    Some(b'{') => {}
                    Some(_) if self.place == Place::InList => {
                        used += 1;
                        continue;
                    }
                    Some(_) => {
                        self.place = Place::BeforeEntries;
                        continue;
                    }
                }
            }
            used += self.read_object(&text[used..]);
            // An object over the limit is passed on unfinished, to be refused with its number.
            if self.depth > 0 && self.object.len() <= 2 * MAX_LINE_BYTES {
                return used;
            }
            self.write_object(out);
            out.push(b'\n');
            (self.depth, self.string_start) = (0, None);
        }
    }

    fn finish(&mut self, _: &[u8], out: &mut Vec<u8>) {
        self.write_object(out);
    }
}
