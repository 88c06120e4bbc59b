//! The default format of the ingress-nginx controller.

use super::combined;
use super::format::{Format, Shape};

pub const FORMAT: Format = Format {
    title: "ingress-nginx log",
    shape: Shape::Templates(&[
        "$remote_addr - $remote_user [$time_local] \"$request\" $status $body_bytes_sent \
         \"$http_referer\" \"$http_user_agent\" $request_length $request_time \
         [$proxy_upstream_name] [$proxy_alternative_upstream_name] $upstream_addr \
         $upstream_response_length $upstream_response_time $upstream_status $req_id",
        // Older versions, and most changes to the format, differ only after this.
        "$remote_addr - $remote_user [$time_local] \"$request\" $status $body_bytes_sent \
         \"$http_referer\" \"$http_user_agent\" $request_length $request_time \
         [$proxy_upstream_name]",
    ]),
    has_messages: true,
    samples: &[(
        r#"NGINX Ingress controller
192.0.2.1 - - [04/Mar/2026:12:00:09 +0000] "GET /shop HTTP/2.0" 200 5 "-" "curl/8" 41 9.000 [web-80] [] 10.8.0.5:80, 10.8.0.6:80 0, 5 4.000, 5.000 502, 200 93b0"#,
        "0 client=192.0.2.1 method=GET path=/shop status=200 user-agent=curl/8 duration=9000000000",
    )],
    ..combined::FORMAT
};
