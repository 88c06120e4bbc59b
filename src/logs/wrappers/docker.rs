//! The files of Docker's json-file driver, as in `{"log":"line\n","stream":"stdout",...}`. A long
//! line is cut into parts, of which only the last ends in a line break.

use memchr::memmem;

use super::wrapper::{EachLine, Kind, Parts, Wrapper, most_lines};
use crate::logs::syntax::words::closing_quote;
use crate::logs::values::escapes::unescape;

pub const WRAPPER: Wrapper = Wrapper {
    title: "a Docker json-file log",
    kind: Kind::Output,
    fits: |head| {
        most_lines(head, |line| {
            parse(line).and(memmem::find(line, b"\"stream\""))
        })
    },
    is_certain: true,
    start: || {
        let (mut parts, mut decoded) = (Parts::default(), Vec::new());
        Box::new(EachLine(move |line: &[u8], out: &mut Vec<u8>| {
            let Some((text, rest)) = parse(line) else {
                return out.extend_from_slice(line);
            };
            decoded.clear();
            unescape(text, &mut decoded);
            // Log collectors keep these keys, but reorder them and drop the line break.
            let is_last =
                decoded.pop_if(|last| *last == b'\n').is_some() || !line.starts_with(b"{\"log\"");
            parts.add(
                rest.starts_with(b",\"stream\":\"stderr"),
                is_last,
                &decoded,
                out,
            );
        }))
    },
};

/// The escaped text under the key `log`, and what follows it.
fn parse(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let value = line.strip_prefix(b"{\"log\":").or_else(|| {
        let key = memmem::find(line.strip_prefix(b"{")?, b"\"log\":")?;
        Some(&line[key + "{\"log\":".len()..])
    })?;
    let text = value.trim_ascii_start().strip_prefix(b"\"")?;
    let end = closing_quote(text, 0)?;
    Some((&text[..end], &text[end + 1..]))
}
