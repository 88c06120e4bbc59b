//! The log of AWS WAF, which sees a request as it arrives and never sees its response.

use super::format::{Format, Predicate, Shape, Time};

pub const FORMAT: Format = Format {
    title: "AWS WAF log",
    shape: Shape::Columns("timestamp httpRequest.clientIp"),
    time: Time::Start("timestamp"),
    address: "httpRequest.clientIp",
    target: "httpRequest.uri",
    query: "httpRequest.args",
    method: "httpRequest.httpMethod",
    host: "httpRequest.host httpRequest.headers.host",
    header_prefix: Some("httpRequest.headers."),
    is_denial: Some(Predicate {
        columns: "action",
        holds: |[action, ..]| action == b"BLOCK",
    }),
    samples: &[(
        r#"{"timestamp":1772625600250,"action":"BLOCK","httpRequest":{"clientIp":"192.0.2.1","headers":[{"name":"Host","value":"example.com"},{"value":"curl/8","name":"user-agent"}],"uri":"/shop","args":"a=1","httpMethod":"GET"}}"#,
        "0.25 client=192.0.2.1 method=GET host=example.com path=/shop request_uri=/shop?a=1 user-agent=curl/8 refused",
    )],
    ..Format::EMPTY
};
