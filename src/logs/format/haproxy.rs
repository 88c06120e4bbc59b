//! HAProxy's `option httplog` and `option httpslog`, with or without a syslog prefix:
//!
//! ```text
//! client:port [start] frontend backend/server timers status bytes ... {headers} "request"
//! ```

use std::ops::Range;

use memchr::{memchr, memchr2, memmem};

use super::{Cells, Format, Syntax, Writer, bracketed_date, word, word_before};
use crate::logs::flaw::Cause;
use crate::logs::{address, privacy};

const FIELDS: [&str; 10] = [
    "client_ip",
    "start_time",
    "frontend",
    "backend",
    "status",
    "bytes_read",
    "captured_headers",
    "user_agent",
    "x_forwarded_for",
    "request",
];

pub(super) fn format() -> Format {
    let title = "HAProxy HTTP log";
    Format::new(title, Syntax::Haproxy, Writer::LoadBalancer, &FIELDS)
}

pub(super) fn split(line: &[u8], cells: &mut Cells) -> Result<(), Cause> {
    split_request(line, cells).ok_or_else(|| match is_notice(line) {
        true => Cause::NotARequest,
        false => Cause::MISFIT,
    })
}

fn split_request(line: &[u8], cells: &mut Cells) -> Option<()> {
    let [
        client,
        time,
        frontend,
        backend,
        status,
        bytes,
        headers,
        agent,
        forwarded,
        request,
    ] = cells
    else {
        return None;
    };
    *time = bracketed_date(line)?;
    *client = word_before(line, time.start - 1)?;
    *frontend = word(line, time.end + 2);
    *backend = word(line, frontend.end + 1);
    let timers = word(line, backend.end + 1);
    *status = word(line, timers.end + 1);
    *bytes = word(line, status.end + 1);
    if line[timers].iter().filter(|&&c| c == b'/').count() != 4 {
        return None;
    }
    backend.end = backend.start + memchr(b'/', &line[backend.clone()])?;

    // HAProxy encodes quotes and braces inside the fields.
    let mut at = bytes.end + memchr2(b'{', b'"', &line[bytes.end..])?;
    (*headers, *agent, *forwarded) = (0..0, 0..0, 0..0);
    if line[at] == b'{' {
        *headers = at + 1..at + memchr(b'}', &line[at..])?;
        (*agent, *forwarded) = captured(line, headers.clone());
        at = headers.end + memchr(b'"', &line[headers.end..])?;
    }
    // A long line is cut off at syslog's limit, before its closing quote.
    *request = at + 1..memchr(b'"', &line[at + 1..]).map_or(line.len(), |end| at + 1 + end);
    Some(())
}

/// The user agent and `X-Forwarded-For`, known by their looks because captures have no names.
fn captured(line: &[u8], headers: Range<usize>) -> (Range<usize>, Range<usize>) {
    let (mut agent, mut forwarded) = (0..0, 0..0);
    let mut start = headers.start;
    for value in line[headers].split(|&c| c == b'|') {
        if agent.end == 0 && is_user_agent(value) {
            agent = start..start + value.len();
        } else if address::hops(value).next().is_some() {
            forwarded = start..start + value.len();
        }
        start += value.len() + 1;
    }
    (agent, forwarded)
}

/// It has a version, as in `curl/8.5`, and is no link, cookie or credential. Base64 has slashes
/// too, but letters soon follow them.
fn is_user_agent(value: &[u8]) -> bool {
    let starts_with_version = |text: &[u8]| {
        let digits = text.iter().take_while(|c| c.is_ascii_digit()).count();
        digits > 0 && matches!(text[digits..], [] | [b'.' | b' ' | b';' | b')', ..])
    };
    let first_word = &value[word(value, 0)];
    value.split(|&c| c == b'/').skip(1).any(starts_with_version)
        && !first_word.starts_with(b"/")
        && !first_word.iter().any(|c| b"=:".contains(c))
        && !privacy::is_credential(value)
}

/// A 503 that reached no server, and whose termination state blames the servers' side.
pub(super) fn shows_outage(line: &[u8], cells: &Cells) -> bool {
    let [_, _, _, backend, status, bytes, ..] = cells else {
        return false;
    };
    // The state follows two captured cookies.
    let state = line[bytes.end..].split(|&c| c == b' ').nth(3);
    line[status.clone()] == *b"503"
        && line[backend.end..].starts_with(b"/<NOSRV>")
        && matches!(state, Some([b'S' | b's', ..]))
}

/// A message about HAProxy itself, or about a connection that failed before any request.
fn is_notice(line: &[u8]) -> bool {
    const MARKS: [&str; 6] = [
        "[NOTICE]",
        "[WARNING]",
        "[ALERT]",
        "Proxy ",
        "Server ",
        "backend ",
    ];
    match bracketed_date(line) {
        Some(time) => line[word(line, time.end + 2)].ends_with(b":"),
        None => {
            let tag = memmem::find(line, b"]: ").map_or(0, |at| at + 3);
            let is_worded = tag > 0 && line.get(tag).is_some_and(u8::is_ascii_uppercase);
            is_worded
                || MARKS
                    .iter()
                    .any(|mark| line[tag..].starts_with(mark.as_bytes()))
        }
    }
}
