//! JSON Lines. A nested value has a dotted name, such as `request.uri`. A list of objects with a
//! `name` and a `value`, as logs give headers, reads like one object with those names as keys.
//!
//! The splitter picks a few values out of a line. A full parser would spend most of its time on
//! the rest, so this one checks only that quotes and brackets pair up.

use anyhow::ensure;
use indexmap::IndexMap;
use memchr::{memchr, memchr2};
use serde_json::Value;

use super::lines::lines;
use super::words::Cells;
use crate::logs::values::error::Cause;
use crate::logs::values::escapes::{is_escaped, unescape};
use crate::logs::values::scan::Positions;

/// A log that uses data as keys would otherwise have as many columns as lines.
const MAX_COLUMNS: usize = 1_000;

/// The keys that lead to each value in the JSON lines of `head`.
pub fn find_columns(head: &[u8]) -> anyhow::Result<Vec<Vec<String>>> {
    let mut found = IndexMap::new();
    for line in lines(head).filter(|line| line.text.starts_with(b"{")) {
        // Unless told `escape=json`, nginx writes `\x22`, which is not JSON.
        let text = String::from_utf8_lossy(line.text).replace("\\x", "\\u00");
        match serde_json::from_str(&text) {
            Ok(value) => add_columns(&value, &mut Vec::new(), &mut found),
            Err(error) => ensure!(
                !error.to_string().starts_with("recursion limit"),
                "line {} is nested deeper than the limit of 127 levels",
                line.line + 1
            ),
        }
    }
    Ok(found.into_values().collect())
}

/// `found` holds each path under its name in lower case, because keys match in any case.
fn add_columns<'a>(
    value: &'a Value,
    path: &mut Vec<&'a str>,
    found: &mut IndexMap<String, Vec<String>>,
) {
    let pair = |item: &'a Value| Some((item["name"].as_str()?, item.get("value")?));
    let members: Vec<(&str, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, own)| (&**key, own)).collect(),
        Value::Array(items) => items.iter().filter_map(pair).collect(),
        _ => Vec::new(),
    };
    let is_empty = value.is_null() || value.is_object() || *value == Value::Array(Vec::new());
    if members.is_empty() && !is_empty && found.len() < MAX_COLUMNS {
        let entry = found.entry(path.join("\n").to_ascii_lowercase());
        entry.or_insert_with(|| path.iter().map(|&key| key.into()).collect());
    }
    for (key, member) in members {
        path.push(key);
        add_columns(member, path, found);
        path.pop();
    }
}

/// A tree of the keys that lead to the needed columns.
#[derive(Debug, Default)]
struct Node<'a> {
    column: Option<usize>,
    children: Vec<(&'a [u8], Node<'a>)>,
}

impl<'a> Node<'a> {
    #[inline]
    fn position(&self, key: &[u8]) -> Option<usize> {
        let is_key = |name: &[u8]| {
            name.len() == key.len() && (name == key || name.eq_ignore_ascii_case(key))
        };
        self.children.iter().position(|(name, _)| is_key(name))
    }

    fn add_child(&mut self, key: &'a [u8]) -> &mut Self {
        let index = self.position(key).unwrap_or_else(|| {
            self.children.push((key, Self::default()));
            self.children.len() - 1
        });
        &mut self.children[index].1
    }
}

pub struct JsonSplitter<'a> {
    root: Node<'a>,
    needed: Vec<usize>,
    /// The decoded values of the last line, which its cells point into.
    values: Vec<u8>,
}

impl<'a> JsonSplitter<'a> {
    pub fn new(paths: &'a [Vec<String>], needed: &[usize]) -> Self {
        let mut root = Node::default();
        for &column in needed {
            let keys = paths[column].iter();
            let leaf = keys.fold(&mut root, |node, key| node.add_child(key.as_bytes()));
            leaf.column = Some(column);
        }
        Self {
            root,
            needed: needed.into(),
            values: Vec::new(),
        }
    }

    pub fn split(&mut self, line: &[u8], cells: &mut Cells) -> Result<&[u8], Cause> {
        self.values.clear();
        (self.needed.iter()).for_each(|&column| cells[column] = 0..0);
        let mut parser = Parser {
            line,
            at: 0,
            quotes: Positions::of(b'"', line),
            has_escapes: memchr(b'\\', line).is_some(),
            values: &mut self.values,
            cells,
        };
        if parser.object(&self.root).is_some() && parser.peek().is_none() {
            Ok(&self.values)
        } else {
            Err(Cause::Unreadable("is not valid JSON"))
        }
    }
}

/// The methods that take a few nanoseconds for each key are always inlined.
struct Parser<'a> {
    line: &'a [u8],
    at: usize,
    /// The positions of the quotes that have not been passed.
    quotes: Positions<'a>,
    has_escapes: bool,
    values: &'a mut Vec<u8>,
    cells: &'a mut Cells,
}

impl<'a> Parser<'a> {
    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        while *self.line.get(self.at)? <= b' ' {
            self.at += 1;
        }
        Some(self.line[self.at])
    }

    #[inline]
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

    /// Passes an object or a list. `item` is called at the start of each item, and must pass it.
    #[inline(always)]
    fn items(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.take(open)?;
        let mut has_more = self.peek()? != close;
        while has_more {
            self.peek()?;
            item(self)?;
            has_more = self.take(b',').is_some();
        }
        self.take(close)
    }

    /// Passes a key and its colon, and returns the key with its quotes.
    #[inline]
    fn key(&mut self) -> Option<&'a [u8]> {
        let key = self.string()?;
        self.take(b':')?;
        self.peek().and(Some(key))
    }

    #[inline(always)]
    fn child<'n>(&self, node: &'n Node<'n>, key: &[u8]) -> Option<&'n Node<'n>> {
        let key = key.get(1..key.len() - 1)?;
        let index = if self.has_escapes && key.contains(&b'\\') {
            let mut decoded = Vec::new();
            unescape(key, &mut decoded);
            node.position(&decoded)
        } else {
            node.position(key)
        };
        Some(&node.children[index?].1)
    }

    /// Passes an object. It recurses no deeper than the needed keys, however deep the line is.
    fn object(&mut self, node: &Node) -> Option<()> {
        self.items(*b"{}", |parser| {
            let key = parser.key()?;
            match (parser.child(node, key), parser.line[parser.at]) {
                (Some(child), b'{') => parser.object(child),
                (Some(child), b'[') if !child.children.is_empty() => parser.pairs(child),
                (child, _) => {
                    let value = parser.value()?;
                    parser.store(child, value)
                }
            }
        })
    }

    /// Passes a list of objects with a `name` and a `value`.
    fn pairs(&mut self, node: &Node) -> Option<()> {
        self.items(*b"[]", |parser| {
            if parser.line[parser.at] != b'{' {
                return parser.value().map(drop);
            }
            let (mut child, mut value) = (None, &[][..]);
            parser.items(*b"{}", |parser| {
                match (parser.key()?, parser.value()?) {
                    (b"\"name\"", name) => child = parser.child(node, name),
                    (b"\"value\"", own) => value = own,
                    _ => {}
                }
                Some(())
            })?;
            parser.store(child, value)
        })
    }

    /// Keeps `value` as plain text, if `node` is a needed column.
    #[inline]
    fn store(&mut self, node: Option<&Node>, value: &[u8]) -> Option<()> {
        if let Some(column) = node.and_then(|node| node.column) {
            let start = self.values.len();
            match value {
                [b'"', text @ .., b'"'] if self.has_escapes => unescape(text, self.values),
                [b'"', text @ .., b'"'] => self.values.extend_from_slice(text),
                [b'[', ..] => write_list(value, self.values)?,
                b"null" => {}
                number => self.values.extend_from_slice(number),
            }
            self.cells[column] = start..self.values.len();
        }
        Some(())
    }
}

/// Appends the items of a list, such as a header's values, with commas between them.
fn write_list(json: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if let [b'[', b'"', only @ .., b'"', b']'] = json
        && memchr2(b'\\', b'"', only).is_none()
    {
        out.extend_from_slice(only);
        return Some(());
    }
    let items: Vec<Value> = serde_json::from_str(&String::from_utf8_lossy(json)).ok()?;
    let plain = |item: &Value| item.as_str().map_or_else(|| item.to_string(), String::from);
    let items: Vec<String> = items.iter().map(plain).collect();
    out.extend_from_slice(items.join(", ").as_bytes());
    Some(())
}
