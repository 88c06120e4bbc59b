//! A stick table with `http_req_rate`, and the rule that denies.

use super::Snippet;
use super::key::{Counting, Key};
use crate::limiter::haproxy::Config;

const LEAST_ENTRIES: u64 = 100_000;
const TEXT: &str = "string len 256";

fn time(millis: u64) -> String {
    match millis % 1_000 {
        0 => format!("{}s", millis / 1_000),
        _ => format!("{millis}ms"),
    }
}

pub fn snippet(config: &Config, counting: &Counting) -> Snippet {
    let mut out = Snippet::default();
    let (kind, samples) = samples(counting);
    if counting.is_forwarded {
        out.caveat(match counting.proxies {
            Some(_) => {
                "HAProxy cannot read past trusted proxies. These lines take the last address in \
                 X-Forwarded-For: change -1 to -2 if one more proxy of yours adds to it, and so on."
            }
            None => "Anyone who can reach HAProxy without your proxy can forge X-Forwarded-For.",
        });
    }
    // An entry must outlive the two periods that its rate is worked out from.
    let (period, longest) = (config.period_ms(), i32::MAX as u64);
    out.line("# In the frontend:");
    out.line(format!(
        "stick-table type {kind} size {} expire {} store http_req_rate({})",
        (2 * counting.keys).max(LEAST_ENTRIES),
        time((2 * period).min(longest)),
        time(period)
    ));
    out.lines.extend(
        samples
            .iter()
            .map(|sample| format!("http-request track-sc0 {sample}")),
    );
    out.line(format!(
        "http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt {} }}",
        config.limit
    ));
    out
}

/// The table's type, and what to track: the first of these that a request has.
fn samples(counting: &Counting) -> (&'static str, Vec<String>) {
    let addresses = |converter: &str| {
        let forwarded = counting
            .is_forwarded
            .then_some("req.hdr_ip(x-forwarded-for,-1)");
        let sources = forwarded.into_iter().chain(["src"]);
        (
            "ipv6",
            sources
                .map(|source| format!("{source}{converter}"))
                .collect(),
        )
    };
    let optional = |sample: String| (TEXT, vec![sample, "str(-)".into()]);
    match &counting.key {
        Key::Global => ("integer", vec!["int(1)".into()]),
        Key::Address => addresses(""),
        Key::Subnet { v4, v6 } => addresses(&format!(",ipmask({v4},{v6})")),
        Key::Path => optional("path".into()),
        Key::Header(name) => optional(format!("req.fhdr({name})")),
        Key::Cookie(name) => optional(format!("req.cook({name})")),
        Key::Argument(name) => optional(format!("url_param({name})")),
        Key::User => optional("http_auth_user".into()),
    }
}
