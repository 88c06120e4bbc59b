//! The access logs of AWS load balancers.

use super::format::{Format, Predicate, Shape, Time};

/// The columns that both kinds of load balancer start with, and then the `rest`.
macro_rules! template {
    ($start:literal, $rest:literal) => {
        concat!(
            $start,
            "$time $elb $client:$client_port $target $request_processing_time \
             $target_processing_time $response_processing_time $elb_status_code \
             $target_status_code $received_bytes $sent_bytes \"$request\" \"$user_agent\"",
            $rest
        )
    };
}

/// `time` is when the load balancer received the request.
pub const CLASSIC: Format = Format {
    title: "AWS Classic Load Balancer log",
    shape: Shape::Templates(&[template!("", "")]),
    time: Time::Start("time"),
    address: "client",
    target: "request",
    status: "elb_status_code",
    // The load balancer answers 503 itself when no target is up.
    is_outage: Some(Predicate {
        columns: "elb_status_code target_status_code",
        holds: |[own, target, _]| own == b"503" && target != b"503",
    }),
    samples: &[(
        r#"2026-03-04T12:00:00.250000Z lb 192.0.2.1:2817 - -1 -1 -1 503 0 0 0 "GET http://example.com:80/shop HTTP/1.1" "curl/8" - -"#,
        "0.25 client=192.0.2.1 method=GET host=example.com path=/shop status=503 user-agent=curl/8",
    )],
    ..Format::EMPTY
};

/// `time` is when the response was sent. Logs from before 2018 have no better column.
pub const APPLICATION: Format = Format {
    title: "AWS ALB log",
    shape: Shape::Templates(&[
        template!(
            "$type ",
            " $ssl_cipher $ssl_protocol $target_group_arn \"$trace_id\" \"$domain_name\" \
             \"$chosen_cert_arn\" $matched_rule_priority $request_creation_time"
        ),
        template!("$type ", ""),
    ]),
    time: Time::Start("request_creation_time time"),
    samples: &[(
        r#"h2 2026-03-04T12:00:09.000000Z app/lb/5 2001:db8::1:443 10.0.0.1:80 0.001 8.7 0.000 503 503 34 366 "GET https://example.com:443/shop HTTP/2.0" "curl/8" - - arn "Root=1" "-" "-" 0 2026-03-04T12:00:00.250000Z "forward""#,
        "0.25 client=2001:db8::1 method=GET host=example.com path=/shop status=503 user-agent=curl/8 refused",
    )],
    ..CLASSIC
};
