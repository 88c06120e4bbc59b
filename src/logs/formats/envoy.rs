//! The default formats of Envoy and Istio. Their stamp is `%START_TIME%`.

use super::format::{Format, Predicate, Shape, Time};
use crate::logs::config::TimeUnit;

/// The columns that every version has, with those that only some have in the middle and last.
macro_rules! template {
    ($middle:literal, istio) => {
        template!(
            $middle,
            " $cluster $local_address $downstream_local_address $downstream_remote_address"
        )
    };
    ($middle:literal, $last:literal) => {
        concat!(
            "[$start_time] \"$method $path $protocol\" $status $response_flags ",
            $middle,
            "$bytes_received $bytes_sent $duration $service_time \"$x_forwarded_for\" \
             \"$user_agent\" \"$request_id\" \"$authority\" \"$upstream_host\"",
            $last
        )
    };
}

pub const ENVOY: Format = Format {
    title: "Envoy log",
    shape: Shape::Templates(&[template!("", "")]),
    time: Time::Start("start_time"),
    duration: "duration",
    duration_unit: |_| TimeUnit::Ms,
    // Envoy's own default has no address but the forwarded one.
    address: "downstream_remote_address x_forwarded_for",
    target: "path x-envoy-origin-path",
    method: "method",
    host: "authority",
    status: "status response_code",
    has_messages: true,
    // A TCP connection is logged in the same format, without a method.
    is_request: Some(Predicate {
        columns: "method",
        holds: |[method, ..]| !matches!(method, b"" | b"-"),
    }),
    // `RL` is a rate limit, and `UO` a circuit breaker's limit. Other flags name a failure.
    is_outage: Some(Predicate {
        columns: "response_flags",
        holds: |[flags, ..]| {
            let is_limit = |flag: &[u8]| matches!(flag, b"" | b"-" | b"RL" | b"UO" | b"OM");
            !flags.split(|&c| c == b',').any(is_limit)
        },
    }),
    samples: &[(
        r#"[2026-03-04 11:59:58.000][1][info][main] starting main dispatch loop
[2026-03-04T12:00:00.250Z] "GET /shop HTTP/2" 503 UH 0 19 2 - "192.0.2.1" "curl/8" "7" "example.com" "-""#,
        "0.25 client=192.0.2.1 method=GET host=example.com path=/shop status=503 user-agent=curl/8 duration=2000000",
    )],
    ..Format::EMPTY
};

pub const ISTIO: Format = Format {
    title: "Istio log",
    // The columns in the middle changed with versions 1.9 and 1.8.
    shape: Shape::Templates(&[
        template!(
            "$response_code_details $termination_details \"$transport_failure\" ",
            istio
        ),
        template!("\"$transport_failure\" ", istio),
        template!("\"$mixer_status\" \"$transport_failure\" ", istio),
    ]),
    samples: &[
        (
            r#"[2026-03-04T12:00:00.100Z] "- - -" 0 - - - "-" 9 9 5 - "-" "-" "-" "-" "10.8.0.7:5432" outbound|5432||db 10.8.1.2:4 10.8.1.2:5432 10.8.1.9:7 - -
[2026-03-04T12:00:00.250Z] "GET /shop HTTP/1.1" 429 RL local_rate_limited - "-" 0 18 0 - "-" "curl/8" "7" "example.com" "-" inbound|80|| - 10.8.1.2:80 [2001:db8::1]:41158 - default"#,
            "0.25 client=2001:db8::1 method=GET host=example.com path=/shop status=429 user-agent=curl/8 duration=0 refused",
        ),
        (
            r#"[2026-03-04T12:00:00.250Z] "GET /shop HTTP/1.1" 200 - "-" "-" 0 5 3 2 "-" "curl/8" "7" "example.com" "10.8.0.5:80" inbound|80|| - 10.8.1.2:80 192.0.2.1:41158 - default"#,
            "0.25 client=192.0.2.1 method=GET host=example.com path=/shop status=200 user-agent=curl/8 duration=3000000",
        ),
    ],
    ..ENVOY
};

pub const JSON: Format = Format {
    title: "Envoy or Istio JSON log",
    shape: Shape::Columns("start_time response_flags method path|x-envoy-origin-path"),
    samples: &[(
        r#"{"start_time":"2026-03-04T12:00:00.250Z","method":"GET","path":"/shop","response_code":503,"response_flags":"UO","duration":1,"downstream_remote_address":"192.0.2.1:41158","x_forwarded_for":null}"#,
        "0.25 client=192.0.2.1 method=GET path=/shop status=503 duration=1000000 refused",
    )],
    ..ENVOY
};
