//! The request logs of Node.js servers that use pino.

use super::format::{Format, Predicate, Shape, Time};
use crate::logs::config::TimeUnit;

/// pino-http logs a request when its response ends.
pub const HTTP: Format = Format {
    title: "pino log",
    shape: Shape::Columns("time req.url res.statusCode|responseTime"),
    time: Time::End("time"),
    duration: "responseTime",
    duration_unit: |_| TimeUnit::Ms,
    address: "req.remoteAddress req.ip",
    target: "req.url",
    method: "req.method",
    host: "req.headers.host req.host req.hostname",
    status: "res.statusCode",
    header_prefix: Some("req.headers."),
    has_messages: true,
    // Every message that a handler logs has the request too, but no response.
    is_request: Some(Predicate {
        columns: "req.url res.statusCode responseTime",
        holds: |[url, status, time]| !url.is_empty() && (!status.is_empty() || !time.is_empty()),
    }),
    samples: &[(
        r#"> shop@1.0.0 start
{"level":30,"time":1772625600300,"req":{"url":"/shop","remoteAddress":"::ffff:192.0.2.1"},"msg":"loading cart"}
{"level":30,"time":1772625600750,"req":{"method":"GET","url":"/shop","headers":{"user-agent":"curl/8"},"remoteAddress":"::ffff:192.0.2.1"},"res":{"statusCode":200},"responseTime":500,"msg":"request completed"}"#,
        "0.25 client=192.0.2.1 method=GET path=/shop status=200 user-agent=curl/8 duration=500000000",
    )],
    ..Format::EMPTY
};

/// Fastify logs a request as it arrives, and its response on another line.
pub const FASTIFY: Format = Format {
    title: "Fastify log",
    time: Time::Start("time"),
    duration: "",
    status: "",
    is_request: Some(Predicate {
        columns: "msg",
        holds: |[message, ..]| message == b"incoming request",
    }),
    samples: &[(
        r#"{"level":30,"time":1772625600250,"reqId":"req-1","req":{"method":"GET","url":"/shop","remoteAddress":"192.0.2.1"},"msg":"incoming request"}
{"level":30,"time":1772625600750,"reqId":"req-1","res":{"statusCode":200},"responseTime":500.1,"msg":"request completed"}"#,
        "0.25 client=192.0.2.1 method=GET path=/shop",
    )],
    ..HTTP
};
