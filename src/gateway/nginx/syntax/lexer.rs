//! From the bytes of an nginx config to its words.

use crate::gateway::placeholders::placeholder_length;
use crate::gateway::sources::{Position, Span, Word};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Semicolon,
    Open,
    Close,
    File,
}

pub struct Lexer<'a> {
    pub text: &'a [u8],
    pub offset: usize,
    pub at: Position,
}

type Fault = (Position, &'static str);

impl Lexer<'_> {
    fn rest(&self) -> &[u8] {
        &self.text[self.offset..]
    }

    fn advance(&mut self, bytes: usize) {
        let passed = &self.rest()[..bytes.min(self.rest().len())];
        let lines = passed.iter().filter(|&&byte| byte == b'\n').count();
        self.offset += passed.len();
        self.at.line += lines as u32;
    }

    pub fn starts_line(&self, word: &Word) -> bool {
        let mut before = self.text[..word.span.bytes.start].iter();
        before.rfind(|byte| !b" \t".contains(byte)) == Some(&b'\n')
    }

    /// Moves just past the next `end`, or to the end of the file.
    fn advance_past(&mut self, end: &[u8]) {
        let found = memchr::memmem::find(self.rest(), end);
        self.advance(found.map_or(usize::MAX, |start| start + end.len()));
    }

    /// The words up to the next `;` or brace, and the line on which they start.
    pub fn statement(&mut self) -> Result<(Vec<Word>, Position, End), Fault> {
        let (mut words, mut start) = (Vec::new(), self.at);
        loop {
            if words.is_empty() {
                start = self.at;
            }
            let end = match self.rest() {
                [] => End::File,
                [b'{' | b'<', b'%', next, ..] if *next != b'=' => {
                    return Err((
                        self.at,
                        "this is a template's code: render the template first",
                    ));
                }
                [b';', ..] => End::Semicolon,
                [b'{', ..] if placeholder_length(self.rest()).is_none() => End::Open,
                [b'}', ..] => End::Close,
                [b'#', ..] => {
                    self.advance_past(b"\n");
                    continue;
                }
                [space, ..] if space.is_ascii_whitespace() => {
                    self.advance(1);
                    continue;
                }
                _ => {
                    words.push(self.word()?);
                    continue;
                }
            };
            self.advance(1);
            return Ok((words, start, end));
        }
    }

    fn word(&mut self) -> Result<Word, Fault> {
        let rest = self.rest();
        let quote = Some(rest[0]).filter(|first| b"\"'".contains(first));
        let (mut length, mut text) = (usize::from(quote.is_some()), Vec::new());
        loop {
            let (taken, meant): (usize, &[u8]) = match (&rest[length..], quote) {
                ([], Some(_)) => return Err((self.at, "this quote is never closed")),
                ([last, ..], Some(quote)) if *last == quote => {
                    length += 1;
                    break;
                }
                ([b'\\', b'n', ..], _) => (2, b"\n"),
                ([b'\\', b'r', ..], _) => (2, b"\r"),
                ([b'\\', b't', ..], _) => (2, b"\t"),
                ([b'\\', b'"' | b'\'' | b'\\', ..], _) => (2, &rest[length + 1..length + 2]),
                ([b'\\', _, ..] | [b'$', b'{', ..], _) => (2, &rest[length..length + 2]),
                (ahead, None) if let Some(taken) = placeholder_length(ahead) => {
                    (taken, &ahead[..taken])
                }
                ([] | [b';' | b'{', ..], None) => break,
                ([space, ..], None) if space.is_ascii_whitespace() => break,
                (ahead, _) => (1, &ahead[..1]),
            };
            text.extend_from_slice(meant);
            length += taken;
        }
        let start = self.offset;
        self.advance(length);
        Ok(self.word_since(start, &text))
    }

    fn word_since(&self, start: usize, text: &[u8]) -> Word {
        Word {
            text: String::from_utf8_lossy(text).into_owned(),
            span: Span {
                file: self.at.file,
                bytes: start..self.offset,
            },
        }
    }

    /// The Lua up to the brace that closes its block. Braces in strings and comments do not count.
    pub fn lua(&mut self) -> Option<Word> {
        let (start, mut depth) = (self.offset, 1);
        while depth > 0 {
            let code = self.rest().strip_prefix(b"--").unwrap_or(self.rest());
            let level = code
                .iter()
                .skip(1)
                .take_while(|&&byte| byte == b'=')
                .count();
            if code.first() == Some(&b'[') && code.get(level + 1) == Some(&b'[') {
                self.advance_past(format!("]{}]", "=".repeat(level)).as_bytes());
                continue;
            }
            match *self.rest() {
                [] => return None,
                [b'-', b'-', ..] => self.advance_past(b"\n"),
                [b'"' | b'\'', ..] => _ = self.word().ok()?,
                [first, ..] => {
                    depth += i32::from(first == b'{') - i32::from(first == b'}');
                    self.advance(if first == b'=' { level + 1 } else { 1 });
                }
            }
        }
        Some(self.word_since(start, &self.text[start..self.offset - 1]))
    }
}
