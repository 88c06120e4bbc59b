//! The common and combined formats of nginx and Apache, with what people add at either end:
//!
//! ```text
//! [host] client ident user [time] "request" status bytes ["referer" "agent" ["forwarded"]] ...
//! ```

use std::ops::Range;

use memchr::memmem;

use super::format::{Format, Shape, Time};
use crate::logs::syntax::Schema;
use crate::logs::syntax::words::{Cells, bracketed_date, closing_quote, list_end, word_before};
use crate::logs::values::address;
use crate::logs::values::scan::word;

pub const FORMAT: Format = Format {
    title: "common or combined log",
    shape: Shape::Custom(|_| vec![Schema::from_splitter(COLUMNS, OPTIONAL_COLUMNS, split)]),
    time: Time::End("time_local"),
    duration: "request_time",
    address: "remote_addr",
    account: "remote_user",
    target: "request",
    host: "host",
    status: "status",
    samples: &[
        (
            r#"192.0.2.1 - - [04/Mar/2026:13:00:00 +0100] "GET /shop HTTP/1.0" 444 0"#,
            "0 client=192.0.2.1 method=GET path=/shop status=444 refused",
        ),
        (
            r#"2026/03/04 12:00:00 [notice] 1#1: start worker processes
example.com:443 192.0.2.1 - ann lee [04/Mar/2026:12:00:06 +0000] "GET /shop HTTP/1.1" 200 5 "-" "a \x22b\x22" "-" rt=5.800"#,
            r#"0 client=192.0.2.1 account=ann lee method=GET host=example.com path=/shop status=200 user-agent=a "b" duration=5800000000"#,
        ),
    ],
    ..Format::EMPTY
};

const COLUMNS: &str = "remote_addr remote_user time_local request status body_bytes_sent";
const OPTIONAL_COLUMNS: &str =
    "http_referer http_user_agent http_x_forwarded_for request_time host";

/// What people call `X-Forwarded-For` when they add it as `name=value`.
const FORWARDED_NAMES: [&[u8]; 6] = [
    b"xff",
    b"x-forwarded-for",
    b"x_forwarded_for",
    b"http_x_forwarded_for",
    b"forwarded_for",
    b"forwardedfor",
];

fn split(line: &[u8], cells: &mut Cells) -> Option<()> {
    let [
        client,
        user,
        time,
        request,
        status,
        bytes,
        referer,
        agent,
        forwarded,
        duration,
        host,
    ] = cells
    else {
        return None;
    };
    *time = bracketed_date(line)?;
    (*host, *client, *user) = leading_columns(line, time.start - 1)?;
    *request = quoted(line, time.end + 1)?;
    *status = match line.get(request.end + 1..)? {
        [b' ', b'0'..=b'9', _, b'0'..=b'9', b' ', ..] | [b' ', b'0'..=b'9', _, b'0'..=b'9'] => {
            request.end + 2..request.end + 5
        }
        [b' ', b'-', b' ', ..] => request.end + 2..request.end + 3,
        _ => return None,
    };
    *bytes = word(line, status.end + 1);
    (*referer, *agent, *forwarded, *duration) = (0..0, 0..0, 0..0, 0..0);
    let mut at = bytes.end;
    for field in [referer, agent] {
        if line.get(at + 1) == Some(&b'"') {
            *field = quoted(line, at)?;
            at = field.end + 1;
        }
    }
    if at + 1 < line.len() {
        (*forwarded, *duration) = extra_columns(line, at)?;
    }
    Some(())
}

/// `X-Forwarded-For` and the duration, among the values after the space at `at`. Only a value
/// whose name or form shows what it is can be used.
fn extra_columns(line: &[u8], mut at: usize) -> Option<(Range<usize>, Range<usize>)> {
    let (mut forwarded, mut duration) = (0..0, 0..0);
    let first_extra = at + 1;
    while at + 1 < line.len() {
        let name = line[at + 1..].iter().take_while(|c| !b"=\" ".contains(c));
        let name = &line[at + 1..at + 1 + name.count()];
        let is_named = line.get(at + 1 + name.len()) == Some(&b'=');
        let start = at + 1 + if is_named { name.len() + 1 } else { 0 };
        let is_quoted = line.get(start) == Some(&b'"');
        let names_header = is_named
            && FORWARDED_NAMES
                .iter()
                .any(|own| own.eq_ignore_ascii_case(name));
        let value = if is_quoted {
            start + 1..closing_quote(line, start + 1)?
        } else if is_named && !names_header {
            word(line, start)
        } else {
            start..list_end(line, word(line, start).end)
        };
        at = value.end + usize::from(is_quoted);
        let follows_agent = start == first_extra;
        let is_header = match name {
            b"rt" | b"request_time" if is_named => {
                duration = value;
                continue;
            }
            _ if is_named => names_header,
            _ if is_quoted && follows_agent => is_header_value(&line[value.clone()]),
            // Anywhere else, or without quotes, an address with a port is the upstream server's.
            _ if is_quoted || (follows_agent && value.len() >= "1.2.3.4".len()) => {
                (forwarded.end == 0 || has_port(&line[forwarded.clone()]))
                    && is_header_value(&line[value.clone()])
                    && !has_port(&line[value.clone()])
            }
            _ => false,
        };
        if is_header {
            forwarded = value;
        }
    }
    Some((forwarded, duration))
}

/// Whether `value` has addresses, or is the dash that stands for a missing header.
fn is_header_value(value: &[u8]) -> bool {
    value == b"-" || address::hops(value).next().is_some()
}

fn has_port(value: &[u8]) -> bool {
    address::port(value).is_some()
}

/// The inside of the quotes that follow the space at `at`.
#[inline]
fn quoted(line: &[u8], at: usize) -> Option<Range<usize>> {
    line.get(at..)?.strip_prefix(b" \"")?;
    Some(at + 2..closing_quote(line, at + 2)?)
}

/// The virtual host, the client and the user. They are read backwards from the date's bracket,
/// because any prefix may come before them.
#[inline]
fn leading_columns(
    line: &[u8],
    bracket: usize,
) -> Option<(Range<usize>, Range<usize>, Range<usize>)> {
    let mut user = word_before(line, bracket)?;
    let mut ident = word_before(line, user.start)?;
    let first = word(line, 0);
    if first.end + 1 == ident.start {
        return Some((0..0, first, user));
    }
    if line[ident.clone()] != *b"-"
        && let Some(dash) = memmem::find(&line[..ident.start], b" - ")
    {
        // The user's name has spaces in it.
        (ident, user.start) = (dash + 1..dash + 2, dash + 3);
    }
    let client = word_before(line, ident.start).filter(|client| !client.is_empty())?;
    let Some(host) = word_before(line, client.start) else {
        return Some((0..0, client, user));
    };
    if line[host.clone()].ends_with(b",") {
        // X-Forwarded-For is logged in place of the address.
        let is_hop = |word: &Range<usize>| line[word.clone()].ends_with(b",");
        let earlier = |hop: &Range<usize>| word_before(line, hop.start).filter(is_hop);
        let first = std::iter::successors(Some(host), earlier).last()?;
        return Some((0..0, first.start..client.end, user));
    }
    let is_bare_address = |text: &[u8]| !text.contains(&b':') && address::parse(text).is_some();
    if is_bare_address(&line[host.clone()]) && address::parse(&line[client.clone()]).is_none() {
        return Some((client, host, user));
    }
    Some((host, client, user))
}
