//! `limit_req` and its zone.

use super::Snippet;
use super::key::{Counting, Key};
use crate::limiter::nginx::Config;

/// A megabyte of zone holds about 8,000 keys. This leaves room for twice as many as were seen.
const KEYS_PER_MEGABYTE: u64 = 4_000;
const LEAST_MEGABYTES: u64 = 10;

pub fn snippet(config: &Config, counting: &Counting) -> Snippet {
    let mut out = Snippet::default();
    out.line("# In the http block:");
    if counting.is_forwarded {
        real_ip(counting, &mut out);
    }
    let key = key(&counting.key, &mut out);
    let size = counting
        .keys
        .div_ceil(KEYS_PER_MEGABYTE)
        .max(LEAST_MEGABYTES);
    out.line(format!(
        "limit_req_zone {key} zone=limsim:{size}m rate={};",
        config.rate_text()
    ));
    out.line("# In the server or location block:");
    out.line(match (config.burst, config.nodelay, config.delay) {
        (0, ..) => "limit_req zone=limsim;".into(),
        (burst, true, _) => format!("limit_req zone=limsim burst={burst} nodelay;"),
        (burst, _, 0) => format!("limit_req zone=limsim burst={burst};"),
        (burst, _, delay) => format!("limit_req zone=limsim burst={burst} delay={delay};"),
    });
    out.line("limit_req_status 429;");
    out
}

/// Makes the forwarded address the client's. Only the proxies that are named are believed.
fn real_ip(counting: &Counting, out: &mut Snippet) {
    let named = counting.proxies.as_deref().unwrap_or_default();
    if named.is_empty() {
        out.line("set_real_ip_from 127.0.0.1;  # replace with your proxies");
        out.caveat(
            "Put your proxies' addresses in set_real_ip_from. Until you do, nginx counts the proxy as the client.",
        );
    } else {
        out.lines.extend(
            named
                .iter()
                .map(|proxy| format!("set_real_ip_from {};", proxy.trim())),
        );
        out.caveat("set_real_ip_from must include the proxy that connects to nginx, or that proxy counts as the client.");
    }
    out.line("real_ip_header X-Forwarded-For;");
    if counting.proxies.is_some() {
        out.line("real_ip_recursive on;");
    }
}

fn key(key: &Key, out: &mut Snippet) -> String {
    let optional = match key {
        Key::Global => return "global".into(),
        Key::Address => return "$binary_remote_addr".into(),
        Key::Path => {
            out.caveat("nginx decodes $uri, so it counts as one path the spellings that the log keeps apart.");
            return "$uri".into();
        }
        &Key::Subnet { v4, v6 } => return subnet(v4, v6, out),
        Key::Header(name) => format!("$http_{}", name.replace('-', "_")),
        Key::Cookie(name) => format!("$cookie_{name}"),
        Key::Argument(name) => format!("$arg_{name}"),
        Key::User => "$remote_user".into(),
    };
    out.line(
        "# The dash counts requests without the key together; nginx would not limit them at all.",
    );
    format!("{optional}-")
}

fn subnet(v4: u8, v6: u8, out: &mut Snippet) -> String {
    let [short, long] = [v4, v6].map(|bits| bits.div_ceil(8).max(1));
    if (short * 8, long * 8) != (v4, v6) {
        out.caveat(format!(
            "A map takes whole bytes of an address, so these lines count by /{} and /{}, not by /{v4} and /{v6}, and let more through.",
            short * 8,
            long * 8
        ));
    }
    out.line("map $binary_remote_addr $limsim_subnet {");
    for (kept, all) in [(short, 4), (long, 16)] {
        out.line(format!(
            r#"    "~(?s)^(.{{{kept}}}).{{{}}}\z" $1;"#,
            all - kept
        ));
    }
    out.line("}");
    "$limsim_subnet".into()
}
