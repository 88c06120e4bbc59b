//! The W3C extended format, as IIS and CloudFront write it. Both stamp a request when it ends.

use percent_encoding::percent_decode;

use super::format::{Format, Shape, Time};
use crate::logs::config::TimeUnit;

pub const FORMAT: Format = Format {
    title: "W3C log",
    shape: Shape::Columns("date time c-ip|cs-uri-stem|time-taken"),
    time: Time::End("time"),
    duration: "time-taken",
    // IIS logs whole milliseconds. CloudFront follows the standard, with seconds and a fraction.
    duration_unit: |taken| if taken.contains(&b'.') { TimeUnit::S } else { TimeUnit::Ms },
    address: "c-ip",
    account: "cs-username",
    target: "cs-uri-stem cs-uri",
    query: "cs-uri-query",
    method: "cs-method",
    // CloudFront's `cs(Host)` is the name of the distribution.
    host: "x-host-header cs-host",
    status: "sc-status",
    decode_user_agent: Some(decode_user_agent),
    samples: &[
        (
            "#Software: Microsoft Internet Information Services 10.0
#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status time-taken
2026-03-04 12:00:03 10.0.0.4 GET /shop a=1 192.0.2.1 a/1+(b;+c) 200 3000",
            "0 client=192.0.2.1 method=GET path=/shop request_uri=/shop?a=1 status=200 user-agent=a/1 (b; c) duration=3000000000",
        ),
        (
            "#Version: 1.0\n#Fields: date time c-ip cs(Host) cs-uri-stem cs(User-Agent) x-host-header time-taken
2026-03-04\t12:00:03\t192.0.2.1\td0.cloudfront.net\t/shop\ta/1%20(+b)\texample.com\t3.000",
            "0 client=192.0.2.1 host=example.com path=/shop user-agent=a/1 (+b) duration=3000000000",
        ),
    ],
    ..Format::EMPTY
};

/// CloudFront writes a space as `%20`, and IIS as `+`.
fn decode_user_agent(agent: &[u8], out: &mut Vec<u8>) {
    if agent.contains(&b'%') {
        out.extend(percent_decode(agent));
    } else {
        out.extend(agent.iter().map(|&c| if c == b'+' { b' ' } else { c }));
    }
}
