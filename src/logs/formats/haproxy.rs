//! HAProxy's `option httplog` and `option httpslog`:
//!
//! ```text
//! client:port [start] frontend backend/server timers status bytes ... {headers} "request"
//! ```

use std::ops::Range;

use memchr::{memchr, memrchr};

use super::format::{Format, Predicate, Shape, Time};
use crate::logs::config::TimeUnit;
use crate::logs::syntax::Schema;
use crate::logs::syntax::words::{Cells, bracketed_date, word_before};
use crate::logs::values::scan::{find, find_within, word};
use crate::logs::values::{address, bots};
use crate::privacy::is_authorization;

pub const FORMAT: Format = Format {
    title: "HAProxy HTTP log",
    shape: Shape::Custom(|config| vec![with_captures(COLUMNS, split, &config.captures)]),
    time: Time::Start("start_time"),
    duration: "duration",
    duration_unit: |_| TimeUnit::Ms,
    address: "client_ip",
    target: "request",
    target_as_sent: "request request_uri",
    host: "http_host",
    status: "status",
    has_messages: true,
    // The state is `PR` for a denial and `PT` for a tarpit. It is `PR` too for a malformed request,
    // and in old versions for the stats page and for a redirect.
    is_denial: Some(Predicate {
        columns: "termination_state status",
        holds: |[state, status, _]| match state {
            [b'P', b'R', ..] => !matches!(status, [b'2' | b'3', ..] | b"400"),
            _ => state.starts_with(b"PT"),
        },
    }),
    // HAProxy answers 503 itself when a server is down or slow, or the client has given up.
    is_outage: Some(Predicate {
        columns: "termination_state status",
        holds: |[state, status, _]| {
            matches!(state, [b'S' | b's' | b'C' | b'D', ..]) && status == b"503"
        },
    }),
    samples: &[
        (
            r#"[NOTICE] (1) : Loading success.
192.0.2.9:40000 [04/Mar/2026:12:00:03.000] web/1: SSL handshake failure
2001:db8::1:443 [04/Mar/2026:12:00:00.250] web~ app/<NOSRV> 0/-1/-1/-1/+3 403 188 - - PR-- 1/1/0/0/0 0/0 {example.com|curl/8} {text/html} "GET /shop HTTP/1.1""#,
            "0.25 client=2001:db8::1 method=GET path=/shop status=403 user-agent=curl/8 duration=3000000 refused",
        ),
        (
            r#"192.0.2.1:3 [04/Mar/2026:12:00:00.250] web app/a1 0/0/-1/-1/0 503 217 - - SC-- 3/1/0/0/0 0/0 {nginx/1.22.1} "GET /shop HTTP/1.1""#,
            "0.25 client=192.0.2.1 method=GET path=/shop status=503 duration=0",
        ),
        (
            r#"192.0.2.1:3 [04/Mar/2026:12:00:00.250] web stats/<STATS> 0/-1/-1/-1/0 200 18928 - - PR-- 0/0/0/0/0 0/0 "GET /admin HTTP/1.1""#,
            "0.25 client=192.0.2.1 method=GET path=/admin status=200 duration=0",
        ),
    ],
    ..Format::EMPTY
};

const COLUMNS: &str = "client_ip start_time frontend backend duration status bytes_read \
    termination_state captured_headers request";

/// The products that name themselves in a response's `Server` header.
const SERVERS: &str = "nginx openresty apache apache-coyote microsoft-iis microsoft-httpapi \
    gunicorn uvicorn werkzeug waitress jetty kestrel lighttpd litespeed caddy envoy tengine \
    tornadoserver simplehttp basehttp php express";

fn split(line: &[u8], cells: &mut Cells) -> Option<()> {
    let [
        client,
        time,
        frontend,
        backend,
        duration,
        status,
        bytes,
        state,
        headers,
        request,
        ..,
    ] = cells
    else {
        return None;
    };
    *time = bracketed_date(line)?;
    *client = word_before(line, time.start - 1)?;
    client.end = client.start + address::without_port(&line[client.clone()]).len();
    *frontend = word(line, time.end + 2);
    *backend = word(line, frontend.end + 1);
    let timers = word(line, backend.end + 1);
    if line[timers.clone()].iter().filter(|&&c| c == b'/').count() != 4 {
        return None;
    }
    *duration = timers.start + memrchr(b'/', &line[timers.clone()])? + 1..timers.end;
    backend.end = backend.start + memchr(b'/', &line[backend.clone()])?;
    *status = word(line, timers.end + 1);
    *bytes = word(line, status.end + 1);
    // The state follows two captured cookies.
    *state = (0..3).fold(bytes.clone(), |last, _| word(line, last.end + 1));

    // HAProxy encodes the quotes and braces inside values, so the first ones are its own.
    let mut at = find_within(line, state.end..line.len(), *b"{\"");
    *headers = 0..0;
    if *line.get(at)? == b'{' {
        *headers = at + 1..find(line, at, b'}')?;
        at = find(line, headers.end, b'"')?;
    }
    // A long line is cut off at syslog's limit, before its closing quote.
    *request = at + 1..find_within(line, at + 1..line.len(), *b"\"");
    Some(())
}

/// The schema of lines that `split` cuts into `columns`, with a further column for each captured
/// request header. If the `captures` have no names, two headers are recognised by their values.
pub(super) fn with_captures(
    columns: &str,
    split: impl Fn(&[u8], &mut Cells) -> Option<()> + Send + Sync + 'static,
    captures: &[String],
) -> Schema {
    let count = columns.split(' ').count();
    let captured = columns.split(' ').position(|c| c == "captured_headers");
    let are_named = !captures.is_empty();
    let split_all = move |line: &[u8], cells: &mut Cells| {
        split(line, cells)?;
        let all = captured.map_or(0..0, |column| cells[column].clone());
        let mut next = all.start;
        let mut values = line[all].split(|&c| c == b'|').map(|value| {
            let start = next;
            next += value.len() + 1;
            start..start + value.len()
        });
        match &mut cells[count..] {
            [agent, forwarded] if !are_named => (*agent, *forwarded) = recognise(line, values),
            headers => headers.fill_with(|| values.next().unwrap_or(0..0)),
        }
        Some(())
    };
    if !are_named {
        return Schema::from_splitter(columns, "http_user_agent http_x_forwarded_for", split_all);
    }
    let column = |header: &String| {
        let name = header.trim().to_lowercase().replace(['-', ' '], "_");
        format!(" http_{name}")
    };
    let headers: String = captures.iter().map(column).collect();
    Schema::from_splitter(&format!("{columns}{headers}"), "", split_all)
}

/// The user agent and `X-Forwarded-For` among the captured `values`.
fn recognise(
    line: &[u8],
    values: impl Iterator<Item = Range<usize>>,
) -> (Range<usize>, Range<usize>) {
    // A `Host` header can be an address too, but it is one address, often internal or with a port.
    let likelihood = |value: &[u8]| {
        let has_port = address::port(value).is_some();
        (
            value.contains(&b','),
            !has_port,
            !address::is_internal(value),
        )
    };
    let (mut agent, mut forwarded) = (0..0, 0..0);
    for cell in values.filter(|cell| !cell.is_empty()) {
        let value = &line[cell.clone()];
        if agent.is_empty() && is_user_agent(value) {
            agent = cell;
        } else if address::hops(value).next().is_some()
            && (address::port(value).is_none() || !address::is_internal(value))
            && (forwarded.is_empty() || likelihood(value) > likelihood(&line[forwarded.clone()]))
        {
            forwarded = cell;
        }
    }
    (agent, forwarded)
}

/// Whether `value` starts with a product, and has a version as in `curl/8.5` or declares a bot.
fn is_user_agent(value: &[u8]) -> bool {
    if value.starts_with(b"Mozilla/") {
        return true;
    }
    // Base64 has slashes too, but letters soon follow them.
    let starts_with_version = |text: &[u8]| {
        let digits = text.iter().take_while(|c| c.is_ascii_digit()).count();
        digits > 0 && matches!(text[digits..], [] | [b'.' | b' ' | b';' | b')', ..])
    };
    let first_word = &value[word(value, 0)];
    let product = first_word.split(|&c| c == b'/').next().unwrap_or_default();
    let is_server = |server: &str| server.as_bytes().eq_ignore_ascii_case(product);
    let is_host_name = value == product && product.contains(&b'.');
    !product.is_empty()
        && !first_word.iter().any(|c| b"=:".contains(c))
        && (value.split(|&c| c == b'/').skip(1).any(starts_with_version)
            || (!is_host_name && bots::declares_a_bot(value)))
        && !SERVERS.split(' ').any(is_server)
        && !str::from_utf8(value).is_ok_and(is_authorization)
}
