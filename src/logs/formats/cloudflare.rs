//! The HTTP requests of Cloudflare's Logpush and Logpull.

use super::format::{Format, Predicate, Shape, Time};

pub const FORMAT: Format = Format {
    title: "Cloudflare log",
    shape: Shape::Columns("EdgeStartTimestamp"),
    time: Time::Start("EdgeStartTimestamp"),
    address: "ClientIP",
    target: "ClientRequestURI ClientRequestPath",
    method: "ClientRequestMethod",
    host: "ClientRequestHost",
    status: "EdgeResponseStatus",
    user_agent: "ClientRequestUserAgent",
    // A Worker's own requests are logged too, but no client sent them.
    is_request: Some(Predicate {
        columns: "WorkerSubrequest",
        holds: |[is_subrequest, ..]| is_subrequest != b"true",
    }),
    is_denial: Some(Predicate {
        columns: "SecurityAction",
        holds: |[action, ..]| action == b"block",
    }),
    samples: &[(
        r#"{"ClientIP":"192.0.2.1","ClientRequestHost":"example.com","ClientRequestMethod":"GET","ClientRequestURI":"/shop","ClientRequestUserAgent":"curl/8","EdgeEndTimestamp":1772625603000000000,"EdgeResponseStatus":429,"EdgeStartTimestamp":1772625600250000000}"#,
        "0.25 client=192.0.2.1 method=GET host=example.com path=/shop status=429 user-agent=curl/8 refused",
    )],
    ..Format::EMPTY
};
