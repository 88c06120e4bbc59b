//! Picking a few fields out of a JSON line.
//!
//! Most of a line is of no use here, and a full parser spends most of its time checking that part.
//! This checks only that quotes and brackets pair up, and leaves escapes to `serde_json`.

use memchr::{memchr, memchr2};
use serde_json::Value;

use super::{Cells, is_escaped};
use crate::logs::flaw::Cause;
use crate::logs::scan::Places;

const NOT_JSON: Cause = Cause::Unreadable("is not valid JSON");

/// Unless told `escape=json`, nginx writes `\x22`, which JSON lacks.
pub(super) fn repaired(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let parts: Vec<String> = line
        .split("\\\\")
        .map(|part| part.replace("\\x", "\\u00"))
        .collect();
    parts.join("\\\\")
}

/// The keys in use below one value.
#[derive(Debug, Default)]
struct Node<'a> {
    field: Option<usize>,
    children: Vec<(&'a [u8], Node<'a>)>,
}

impl<'a> Node<'a> {
    #[inline]
    fn position(&self, key: &[u8]) -> Option<usize> {
        self.children.iter().position(|(name, _)| *name == key)
    }

    fn grow(&mut self, key: &'a [u8]) -> &mut Self {
        let index = self.position(key).unwrap_or_else(|| {
            self.children.push((key, Self::default()));
            self.children.len() - 1
        });
        &mut self.children[index].1
    }
}

pub(in crate::logs) struct JsonSplitter<'a> {
    root: Node<'a>,
    values: Vec<u8>,
}

impl<'a> JsonSplitter<'a> {
    /// Takes each field's cell, and the keys that lead to it.
    pub(super) fn new(fields: impl Iterator<Item = (usize, &'a [String])>) -> Self {
        let mut root = Node::default();
        for (field, keys) in fields {
            let leaf = keys
                .iter()
                .fold(&mut root, |node, key| node.grow(key.as_bytes()));
            leaf.field = Some(field);
        }
        Self {
            root,
            values: Vec::new(),
        }
    }

    pub(super) fn split(&mut self, line: &[u8], cells: &mut Cells) -> Result<&[u8], Cause> {
        self.values.clear();
        cells.fill(0..0);
        let mut walk = Walk {
            line,
            at: 0,
            quotes: Places::of(b'"', line),
            has_escapes: memchr(b'\\', line).is_some(),
            values: &mut self.values,
            cells,
        };
        match walk.object(&self.root).is_some() && walk.peek().is_none() {
            true => Ok(&self.values),
            false => Err(NOT_JSON),
        }
    }
}

struct Walk<'a> {
    line: &'a [u8],
    at: usize,
    /// Those not yet passed.
    quotes: Places<'a>,
    has_escapes: bool,
    values: &'a mut Vec<u8>,
    cells: &'a mut Cells,
}

impl<'a> Walk<'a> {
    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        while *self.line.get(self.at)? <= b' ' {
            self.at += 1;
        }
        Some(self.line[self.at])
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    /// Passes the string that starts here, and returns it with its quotes.
    #[inline(always)]
    fn string(&mut self) -> Option<&'a [u8]> {
        let start = self.quotes.next().filter(|&quote| quote == self.at)?;
        let mut end = self.quotes.next()?;
        while self.has_escapes && is_escaped(self.line, end) {
            end = self.quotes.next()?;
        }
        self.at = end + 1;
        Some(&self.line[start..=end])
    }

    /// Passes the value that starts here, and returns it.
    #[inline(always)]
    fn value(&mut self) -> Option<&'a [u8]> {
        let (start, mut depth) = (self.at, 0usize);
        loop {
            match *self.line.get(self.at)? {
                b'"' if depth == 0 => return self.string(),
                b'"' => _ = self.string()?,
                b',' | b'}' | b']' | ..=b' ' if depth == 0 => {
                    return Some(&self.line[start..self.at]).filter(|value| !value.is_empty());
                }
                byte => {
                    depth += usize::from(matches!(byte, b'{' | b'['));
                    depth -= usize::from(matches!(byte, b'}' | b']'));
                    self.at += 1;
                }
            }
        }
    }

    /// Goes no deeper than the keys in use, however deep the line is.
    fn object(&mut self, node: &Node) -> Option<()> {
        self.take(b'{')?;
        if self.take(b'}').is_some() {
            return Some(());
        }
        loop {
            self.peek()?;
            let key = self.string()?;
            let child = if self.has_escapes && key.contains(&b'\\') {
                node.position(decoded(key)?.as_str()?.as_bytes())
            } else {
                node.position(&key[1..key.len() - 1])
            };
            self.take(b':')?;
            match (child.map(|index| &node.children[index].1), self.peek()?) {
                (Some(child), b'{') => self.object(child)?,
                (
                    Some(&Node {
                        field: Some(field), ..
                    }),
                    _,
                ) => {
                    let start = self.values.len();
                    write_plain(self.value()?, self.values)?;
                    self.cells[field] = start..self.values.len();
                }
                _ => _ = self.value()?,
            }
            if self.take(b',').is_none() {
                return self.take(b'}');
            }
        }
    }
}

fn decoded(json: &[u8]) -> Option<Value> {
    let repair = || serde_json::from_str(&repaired(json)).ok();
    serde_json::from_slice(json).ok().or_else(repair)
}

/// Appends a value as plain text. The items of a list, such as a header's values, get commas.
#[inline]
fn write_plain(json: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let plain = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), String::from)
    };
    match json {
        [b'[', b'"', text @ .., b'"', b']'] | [b'"', text @ .., b'"']
            if memchr2(b'\\', b'"', text).is_none() =>
        {
            out.extend_from_slice(text);
        }
        [b'"' | b'[', ..] => {
            let text = match decoded(json)? {
                Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
                value => plain(&value),
            };
            out.extend_from_slice(text.as_bytes());
        }
        b"null" => {}
        number => out.extend_from_slice(number),
    }
    Some(())
}
