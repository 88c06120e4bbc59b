//! The headers of syslog, and of `journalctl`:
//!
//! ```text
//! <134>Mar  4 12:00:00 host haproxy[71]: line
//! 2026-03-04T12:00:00.1+00:00 host nginx: line
//! <190>1 2026-03-04T12:00:00Z host nginx 7 - - line
//! ```

use memchr::{memchr, memmem};

use super::wrapper::{Kind, Wrapper, after_timestamp, after_word, most_lines, prefix};

pub const WRAPPER: Wrapper = Wrapper {
    title: "syslog",
    kind: Kind::Output,
    fits: |head| most_lines(head, strip),
    is_certain: false,
    start: || prefix(strip),
};

fn strip(line: &[u8]) -> Option<&[u8]> {
    let line = match line {
        [b'<', ..] => &line[memchr(b'>', line)? + 1..],
        _ => line,
    };
    let after_time = match line {
        [b'1', b' ', rest @ ..] => return strip_rfc_5424(rest),
        [b'A'..=b'Z', _, _, b' ', _, _, b' ', _, _, b':', ..] => after_word(&line[7..])?,
        _ => after_timestamp(line)?,
    };
    after_tag(after_time).or_else(|| after_tag(after_word(after_time)?))
}

/// The text after a program's name and its colon.
fn after_tag(text: &[u8]) -> Option<&[u8]> {
    let rest = after_word(text)?;
    text[..text.len() - rest.len()]
        .ends_with(b": ")
        .then_some(rest)
}

/// After the time come the host, the program, its process, the kind of message and other data.
fn strip_rfc_5424(text: &[u8]) -> Option<&[u8]> {
    let data = (0..4).try_fold(after_timestamp(text)?, |rest, _| after_word(rest))?;
    match data {
        [b'[', ..] => Some(&data[memmem::find(data, b"] ")? + 2..]),
        _ => after_word(data),
    }
}
