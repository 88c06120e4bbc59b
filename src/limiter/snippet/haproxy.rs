//! A stick table with `http_req_rate`, and the rules that track and deny.

use std::num::NonZeroU64;

use itertools::Itertools;

use super::{Input, Placement, Snippet, Test};
use crate::units::{Nanos, Period};

const MIN_ENTRIES: u64 = 100_000;
/// HAProxy has no loop, so it takes a rule for each trusted proxy that a request came through.
const MAX_PROXIES_IN_A_ROW: usize = 4;
/// The longest time that HAProxy takes, in milliseconds.
const LONGEST: u64 = i32::MAX as u64;
const DENY: &str = "http-request deny deny_status 429";

fn time(millis: u64) -> String {
    match millis % 1_000 {
        0 => format!("{}s", millis / 1_000),
        _ => format!("{millis}ms"),
    }
}

/// The SPEC of the HAProxy limiter that is most like a window.
pub fn like_window(limit: NonZeroU64, window: Period) -> String {
    format!("haproxy limit={limit} window={window}")
}

/// The rules that deny above `limit` requests in a `period` of milliseconds.
pub fn snippet(limit: NonZeroU64, period: u64, placement: &Placement) -> Result<Snippet, String> {
    let mut rules = Rules::new(placement);
    let (kind, key) = rules.key(placement)?;
    let applies = rules.conditions(placement)?;
    let only_if = |more: &[&str]| match applies
        .iter()
        .map(|it| &**it)
        .chain(more.iter().copied())
        .join(" ")
    {
        none if none.is_empty() => none,
        all => format!(" if {all}"),
    };
    let size = (2 * placement.keys).max(MIN_ENTRIES);
    let table = |expire: u64| {
        format!(
            "stick-table type {kind} size {size} expire {}",
            time(expire)
        )
    };
    // An entry must outlive the two periods that its rate is worked out from.
    let mut lines = vec![
        "# In the frontend:".into(),
        format!(
            "{} store http_req_rate({})",
            table((2 * period).min(LONGEST)),
            time(period)
        ),
    ];
    lines.extend(rules.lines);
    let track = format!("http-request track-sc0 {key}{}", only_if(&[]));
    let is_over = format!("{{ sc_http_req_rate(0) gt {limit} }}");
    let deny = format!("{DENY} if {is_over}");
    match placement
        .ban
        .map(|ban| ban.0.div_ceil(Nanos::MILLISECOND.0))
    {
        None => lines.extend([track, deny]),
        Some(ban) if ban > LONGEST => return Err("HAProxy cannot ban for over 24 days".into()),
        // Looking a key up does not renew its entry, so a ban ends when the entry expires.
        Some(ban) => lines.extend([
            format!(
                "{DENY}{}",
                only_if(&[&format!("{{ {key},in_table(limsim_bans) }}")])
            ),
            track,
            format!("http-request track-sc1 {key} table limsim_bans if {is_over}"),
            deny,
            "# After the frontend:".into(),
            "backend limsim_bans".into(),
            format!("    {}", table(ban)),
        ]),
    }
    let covers = &[
        "paths",
        "except_paths",
        "except_clients",
        "when",
        "unless",
        "ban",
    ];
    Ok(Snippet::new("HAProxy", lines).covering(covers))
}

/// The rules that come before a request is tracked.
struct Rules {
    lines: Vec<String>,
    /// The sample that is the client's address.
    address: &'static str,
    acls: usize,
}

impl Rules {
    fn new(placement: &Placement) -> Self {
        let mut rules = Self {
            lines: Vec::new(),
            address: "src",
            acls: 0,
        };
        if !placement.proxies.is_empty() {
            rules.address = "var(txn.limsim_ip)";
            let (set, proxies) = (
                "http-request set-var(txn.limsim_ip)",
                placement.proxies.iter().join(" "),
            );
            rules.lines.push(format!(
                "acl limsim_proxy {} -m ip {proxies}",
                rules.address
            ));
            rules.lines.push(format!("{set} src"));
            let hop = |hop| format!("{set} req.hdr_ip(x-forwarded-for,-{hop}) if limsim_proxy");
            rules.lines.extend((1..=MAX_PROXIES_IN_A_ROW).map(hop));
        }
        rules
    }

    fn sample(&self, input: &Input) -> Result<String, String> {
        Ok(match input {
            Input::Address => self.address.into(),
            Input::Subnet { v4, v6 } => format!("{},ipmask({v4},{v6})", self.address),
            Input::Path => "path".into(),
            Input::Method => "method".into(),
            Input::Host => "req.fhdr(host),field(1,:),lower".into(),
            Input::Header(name) => format!("req.fhdr({name})"),
            Input::Cookie(name) => format!("req.cook({name})"),
            Input::Argument(name) => format!("url_param({name})"),
            Input::User => "http_auth_user".into(),
            Input::Variable(name) if name == "request_uri" => "pathq".into(),
            Input::Variable(_) | Input::Column(_) => return Err(input.unknown_to("HAProxy")),
        })
    }

    /// The table's type, and the sample to track. Text is hashed, because a table of strings cuts
    /// long keys short, and so counts different ones together.
    fn key(&mut self, placement: &Placement) -> Result<(&'static str, String), String> {
        if placement.key.is_global() {
            return Ok(("integer", "int(1)".into()));
        }
        if let Some(input @ (Input::Address | Input::Subnet { .. })) = placement.key.only() {
            return Ok(("ipv6", self.sample(input)?));
        }
        let mut parts = Vec::new();
        for (number, alternatives) in (1..).zip(&placement.key.0) {
            let samples: Vec<_> = alternatives
                .iter()
                .map(|input| self.sample(input))
                .try_collect()?;
            if let [only] = &samples[..] {
                parts.push(format!("%[{only}]"));
                continue;
            }
            let part = format!("txn.limsim_part{number}");
            self.lines.extend(samples.iter().map(|sample| {
                format!("http-request set-var-fmt({part}) %[{sample}] unless {{ var({part}) -m len gt 0 }}")
            }));
            parts.push(format!("%[var({part})]"));
        }
        self.lines.push(format!(
            "http-request set-var-fmt(txn.limsim_key) {}",
            parts.join(":")
        ));
        Ok(("binary len 20", "var(txn.limsim_key),sha1".into()))
    }

    /// Declares an ACL for `test`, and returns its name.
    fn acl(&mut self, test: &Test) -> Result<String, String> {
        self.acls += 1;
        let name = format!("limsim_match{}", self.acls);
        match test {
            Test::Within(networks) => {
                let line = |network| format!("acl {name} {} -m ip {network}", self.address);
                self.lines.extend(networks.iter().map(line));
            }
            Test::Matches {
                input,
                regexes,
                matches_empty,
            } => {
                let mut sample = self.sample(input)?;
                // No ACL matches a missing sample, but a variable can hold empty text.
                if *matches_empty {
                    self.lines
                        .push(format!("http-request set-var-fmt(txn.{name}) %[{sample}]"));
                    sample = format!("var(txn.{name})");
                }
                let line = |regex| format!("acl {name} {sample} -m reg -- '{regex}'");
                self.lines.extend(regexes.iter().map(line));
            }
        }
        Ok(name)
    }

    /// The conditions that all hold for a request that the limiter applies to.
    fn conditions(&mut self, placement: &Placement) -> Result<Vec<String>, String> {
        let mut conditions: Vec<_> = placement
            .when
            .iter()
            .map(|test| self.acl(test))
            .try_collect()?;
        for group in &placement.unless {
            let acls: Vec<_> = group.iter().map(|test| self.acl(test)).try_collect()?;
            conditions.push(match &acls[..] {
                [only] => format!("!{only}"),
                all => {
                    let set = "http-request set-var(txn.limsim_exempt) bool(true)";
                    self.lines.push(format!("{set} if {}", all.join(" ")));
                    "!{ var(txn.limsim_exempt) -m found }".into()
                }
            });
        }
        Ok(conditions)
    }
}
