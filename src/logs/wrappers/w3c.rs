//! The directives of the W3C extended format. The first `#Fields:` becomes the header of a table.
//! A server writes the directives again when it restarts, and the fields may then have changed.

use itertools::Itertools;
use memchr::memchr;

use super::wrapper::{EachLine, Kind, Wrapper};
use crate::logs::syntax::lines::lines;

const FIELDS: &[u8] = b"#Fields:";
/// Every row is filled up to the width of the header, so that must be bounded.
const MAX_FIELDS: usize = 200;

pub const WRAPPER: Wrapper = Wrapper {
    title: "a W3C log",
    kind: Kind::Lines,
    fits: |head| {
        let mut directives = lines(head).take_while(|line| line.text.starts_with(b"#"));
        directives.any(|line| line.text.starts_with(FIELDS))
    },
    is_certain: true,
    start: || {
        let mut table = Table::default();
        Box::new(EachLine(move |line: &[u8], out: &mut Vec<u8>| {
            table.add(line.trim_ascii(), out);
        }))
    },
};

#[derive(Default)]
struct Table {
    header: Vec<Vec<u8>>,
    /// Where the rows now have each column of the header, if the fields have changed.
    moved: Option<Vec<Option<usize>>>,
}

impl Table {
    /// Appends a line as a row with tabs, in the order of the header.
    fn add(&mut self, line: &[u8], out: &mut Vec<u8>) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if let Some(fields) = line.strip_prefix(FIELDS) {
            let fields = fields.split(u8::is_ascii_whitespace);
            let fields = fields
                .filter(|name| !name.is_empty())
                .take(MAX_FIELDS)
                .collect_vec();
            if self.header.is_empty() {
                self.header = fields.iter().map(|name| name.to_vec()).collect();
                out.extend(fields.join(&b'\t'));
            }
            let position = |name: &Vec<u8>| fields.iter().position(|field| field == name);
            self.moved =
                (self.header != fields).then(|| self.header.iter().map(position).collect());
        } else if !line.is_empty() && !line.starts_with(b"#") {
            // CloudFront separates values by tabs, and IIS by spaces.
            let separator = memchr(b'\t', line).map_or(b' ', |_| b'\t');
            let Some(moved) = &self.moved else {
                return out.extend(line.iter().map(|&c| if c == separator { b'\t' } else { c }));
            };
            let values = line.split(|&c| c == separator).collect_vec();
            let value = |position: &Option<usize>| values.get((*position)?).copied();
            let row = moved.iter().map(|position| value(position).unwrap_or(b"-"));
            out.extend(row.collect_vec().join(&b'\t'));
        }
    }
}
