//! The default request log of uWSGI. Its time is when the request began.

use super::format::{Format, Shape, Time};

pub const FORMAT: Format = Format {
    title: "uWSGI log",
    shape: Shape::Templates(&[
        "[pid: $pid|app: $app|req: $count] $remote_addr ($remote_user) {$variables} [$time] \
         $method $uri => generated $bytes_sent bytes in $elapsed (HTTP/$version $status)",
        // `--memory-report` and `--vhost` put more before the line.
        "$report[pid: $pid|app: $app|req: $count] $remote_addr ($remote_user) {$variables} [$time] \
         $method $uri => generated $bytes_sent bytes in $elapsed (HTTP/$version $status)",
    ]),
    time: Time::Start("time"),
    address: "remote_addr",
    account: "remote_user",
    target: "uri",
    method: "method",
    status: "status",
    has_messages: true,
    samples: &[
        (
            "*** Starting uWSGI 2.0.21 (64bit) on [Wed Mar  4 11:59:00 2026] ***
[pid: 41|app: 0|req: 1/1] 192.0.2.1 () {34 vars in 512 bytes} [Wed Mar  4 12:00:00 2026] GET /shop => generated 615 bytes in 4900 msecs via sendfile() (HTTP/1.1 429) 3 headers in 101 bytes (1 switches on core 0)",
            "0 client=192.0.2.1 method=GET path=/shop status=429 refused",
        ),
        (
            "{address space usage: 9 bytes/0MB} {rss usage: 9 bytes/0MB} [pid: 41|app: 0|req: 1/1] 192.0.2.1 (ann) {34 vars in 512 bytes} [Wed Mar  4 12:00:00 2026] GET /shop => generated 0 bytes in 49 micros (HTTP/1.1 200) 3 headers in 101 bytes (1 switches on core 0)",
            "0 client=192.0.2.1 account=ann method=GET path=/shop status=200",
        ),
    ],
    ..Format::EMPTY
};
