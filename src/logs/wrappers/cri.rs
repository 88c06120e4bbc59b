//! The log files of containerd and CRI-O, as in `2026-03-04T12:00:00.1Z stdout F line`. A long
//! line is cut into parts, of which all but the last have a `P` in place of the `F`.

use super::wrapper::{EachLine, Kind, Parts, Wrapper, after_timestamp, most_lines};

pub const WRAPPER: Wrapper = Wrapper {
    title: "a CRI container log",
    kind: Kind::Output,
    fits: |head| most_lines(head, parse),
    is_certain: true,
    start: || {
        let mut parts = Parts::default();
        Box::new(EachLine(
            move |line: &[u8], out: &mut Vec<u8>| match parse(line) {
                Some((is_stderr, is_last, text)) => parts.add(is_stderr, is_last, text, out),
                None => out.extend_from_slice(line),
            },
        ))
    },
};

/// Whether the line is from standard error, whether it is a last part, and its text.
fn parse(line: &[u8]) -> Option<(bool, bool, &[u8])> {
    let (stream, rest) = after_timestamp(line)?.split_first_chunk()?;
    let (&[tag @ (b'F' | b'P')] | &[tag @ (b'F' | b'P'), b' ' | b'\r', ..]) = rest else {
        return None;
    };
    let text = rest.get(2..).unwrap_or_default();
    matches!(stream, b"stdout " | b"stderr ").then_some((stream == b"stderr ", tag == b'F', text))
}
