//! An HTTP archive, as a browser saves it. It names the server's address, but no client.

use super::format::{Format, Predicate, Shape, Time};
use crate::logs::config::TimeUnit;

pub const FORMAT: Format = Format {
    title: "HAR file",
    shape: Shape::Columns("startedDateTime request.url"),
    time: Time::Start("startedDateTime"),
    duration: "time",
    duration_unit: |_| TimeUnit::Ms,
    target: "request.url",
    method: "request.method",
    status: "response.status",
    header_prefix: Some("request.headers."),
    // What the browser took from its cache or from a `data:` URL never reached a server.
    is_request: Some(Predicate {
        columns: "request.url _fromCache",
        holds: |[url, cache, _]| {
            (url.starts_with(b"http") || url.starts_with(b"ws")) && cache.is_empty()
        },
    }),
    samples: &[(
        r#"{"log":{"pages":[{"startedDateTime":"2026-03-04T11:00:00Z"}],"entries":[{"startedDateTime":"2026-03-04T12:00:00.25Z","time":1.5,"request":{"method":"GET","url":"https://example.com/shop","headers":[{"name":"user-agent","value":"curl/8"}]},"response":{"status":200,"content":{"text":"a \"}]\\"}},"serverIPAddress":"192.0.2.1"},{"_fromCache":"disk","startedDateTime":"2026-03-04T12:00:01Z","request":{"url":"https://example.com/a.css"}}]}}"#,
        "0.25 method=GET host=example.com path=/shop status=200 user-agent=curl/8 duration=1500000",
    )],
    ..Format::EMPTY
};
