//! The request logs of Google Cloud's load balancers. `timestamp` is when the request began.

use super::format::{Format, Predicate, Shape, Time};

pub const FORMAT: Format = Format {
    title: "Google Cloud request log",
    shape: Shape::Columns("timestamp httpRequest.requestUrl"),
    time: Time::Start("timestamp"),
    duration: "httpRequest.latency",
    address: "httpRequest.remoteIp",
    target: "httpRequest.requestUrl",
    method: "httpRequest.requestMethod",
    status: "httpRequest.status",
    user_agent: "httpRequest.userAgent",
    is_request: Some(Predicate {
        columns: "httpRequest.requestUrl",
        holds: |[url, ..]| !url.is_empty(),
    }),
    is_denial: Some(Predicate {
        columns: "jsonPayload.statusDetails",
        holds: |[details, ..]| details.ends_with(b"by_security_policy"),
    }),
    is_outage: Some(Predicate {
        columns: "jsonPayload.statusDetails",
        holds: |[details, ..]| details.starts_with(b"failed_") || details.starts_with(b"backend_"),
    }),
    samples: &[(
        r#"[
  {
    "httpRequest": {
      "latency": "0.145s",
      "remoteIp": "192.0.2.1",
      "requestMethod": "GET",
      "requestUrl": "https://example.com/shop",
      "status": 503
    },
    "jsonPayload": { "statusDetails": "failed_to_pick_backend" },
    "receiveTimestamp": "2026-03-04T12:00:02.7Z",
    "timestamp": "2026-03-04T12:00:00.250000Z"
  }
]"#,
        "0.25 client=192.0.2.1 method=GET host=example.com path=/shop status=503 duration=145000000",
    )],
    ..Format::EMPTY
};
