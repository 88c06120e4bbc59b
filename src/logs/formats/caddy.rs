//! Caddy's access log.

use super::format::{Format, Predicate, Shape, Time};

pub const FORMAT: Format = Format {
    title: "Caddy JSON log",
    shape: Shape::Columns("ts request.uri"),
    time: Time::End("ts"),
    duration: "duration",
    address: "request.client_ip request.remote_ip request.remote_addr",
    connection: "request.remote_ip",
    account: "user_id",
    target: "request.uri",
    method: "request.method",
    host: "request.host",
    status: "status",
    header_prefix: Some("request.headers."),
    has_messages: true,
    // A failed request is logged twice: by the access logger, and as an error.
    is_request: Some(Predicate {
        columns: "request.uri logger",
        holds: |[uri, logger, _]| {
            !uri.is_empty() && (logger.is_empty() || logger.starts_with(b"http.log.access"))
        },
    }),
    samples: &[(
        r#"{"ts":1772625600.75,"logger":"http.log.error","request":{"uri":"/shop"},"status":502}
{"ts":1772625600.75,"logger":"http.log.access.log0","request":{"remote_ip":"10.0.0.5","client_ip":"192.0.2.1","method":"GET","host":"example.com","uri":"/shop","headers":{"User-Agent":["curl/8"]}},"duration":0.5,"status":502}"#,
        "0.25 client=192.0.2.1 method=GET host=example.com path=/shop status=502 user-agent=curl/8 duration=500000000",
    )],
    ..Format::EMPTY
};
