//! `limit_req`, its zone, and the maps that give the zone its key.

use itertools::Itertools;

use super::{CONDITIONS, Input, Placement, Snippet, Test};
use crate::units::{Nanos, Rate};

/// The keys that are planned for each megabyte of a zone. One holds about 8,000, so there is room
/// for twice as many as were seen.
const KEYS_PER_MEGABYTE: u64 = 4_000;
const MIN_MEGABYTES: u64 = 10;

/// The SPEC of the nginx limiter that is most like a bucket. Beyond a first request, the bucket
/// passes `undelayed` more at once, and lets `waiting` more wait.
pub fn like_bucket(rate: Rate, undelayed: u64, waiting: u128) -> String {
    let (events, nanos) = rate.ratio();
    let per = |period: Nanos| u128::from(events) * u128::from(period.0);
    let rate = match per(Nanos::SECOND) % u128::from(nanos.0) {
        0 => format!("{}r/s", per(Nanos::SECOND) / u128::from(nanos.0)),
        _ => format!("{}r/m", per(Nanos::MINUTE).div_ceil(nanos.0.into())),
    };
    match waiting {
        0 => format!("nginx rate={rate} burst={undelayed} nodelay"),
        _ => format!(
            "nginx rate={rate} burst={} delay={undelayed}",
            waiting + u128::from(undelayed)
        ),
    }
}

/// `rate` is in nginx's spelling, and `options` are the words of `limit_req` after its zone.
pub fn snippet(rate: &str, options: &str, placement: &Placement) -> Result<Snippet, String> {
    let mut http = HttpBlock::default();
    if !placement.proxies.is_empty() {
        let trusted = placement.proxies.iter();
        http.lines
            .extend(trusted.map(|proxy| format!("set_real_ip_from {proxy};")));
        http.lines.push("real_ip_header X-Forwarded-For;".into());
        http.lines.push("real_ip_recursive on;".into());
    }
    let key = http.key(placement)?;
    let key = http.where_it_applies(key, placement)?;
    let size = (placement.keys.div_ceil(KEYS_PER_MEGABYTE)).max(MIN_MEGABYTES);
    let mut lines = vec!["# In the http block:".to_owned()];
    lines.extend(http.lines);
    lines.push(format!(
        "limit_req_zone {key} zone=limsim:{size}m rate={rate};"
    ));
    if http.has_regex {
        // Any regex that matches in a map overwrites $1, even one with no numbered group. A map is
        // read once for each request, so reading it before a location is chosen does no harm.
        lines.push("# In the server block, where `set` keeps the maps from overwriting $1:".into());
        lines.push(format!("set $limsim_early {key};"));
    } else {
        lines.push("# In the server or location block:".into());
    }
    lines.push(format!("limit_req zone=limsim{options};"));
    lines.push("limit_req_status 429;".into());
    Ok(Snippet::new("nginx", lines).covering(CONDITIONS))
}

/// The directives that define the variables in a key.
#[derive(Default)]
struct HttpBlock {
    lines: Vec<String>,
    /// The name of each variable that is defined so far.
    names: Vec<&'static str>,
    has_regex: bool,
}

impl HttpBlock {
    /// Adds a `map` or `geo` block, and returns its variable.
    fn define(&mut self, opening: &str, name: &'static str, entries: Vec<String>) -> String {
        let variable = match self.names.iter().filter(|own| **own == name).count() {
            0 => format!("$limsim_{name}"),
            earlier => format!("$limsim_{name}{}", earlier + 1),
        };
        self.names.push(name);
        self.has_regex |= entries.iter().any(|entry| entry.starts_with("\"~"));
        self.lines.push(format!("{opening} {variable} {{"));
        self.lines
            .extend(entries.iter().map(|entry| format!("    {entry};")));
        self.lines.push("}".into());
        variable
    }

    fn variable(&mut self, input: &Input) -> Result<String, String> {
        Ok(match input {
            Input::Address => "$binary_remote_addr".into(),
            &Input::Subnet { v4, v6 } => return self.subnet(v4, v6),
            Input::Path if self.names.contains(&"path") => "$limsim_path".into(),
            // `$uri` will not do: it is decoded and rewritten, and the path in a log is neither.
            Input::Path => {
                let entry = r#""~^(?<limsim_bare>[^?]*)" $limsim_bare"#;
                self.define("map $request_uri", "path", vec![entry.into()])
            }
            Input::Method => "$request_method".into(),
            Input::Host => "$host".into(),
            Input::Header(name) => format!("$http_{}", name.replace('-', "_")),
            Input::Cookie(name) | Input::Argument(name) if name.contains('-') => {
                return Err(format!("nginx has no variable for {input}"));
            }
            Input::Cookie(name) => format!("$cookie_{name}"),
            Input::Argument(name) => format!("$arg_{name}"),
            Input::User => "$remote_user".into(),
            Input::Variable(name) => format!("${name}"),
            Input::Column(_) => return Err(input.unknown_to("nginx")),
        })
    }

    /// A dual-stack socket gives an IPv4 client the IPv6 address `::ffff:a.b.c.d`.
    fn subnet(&mut self, v4: u8, v6: u8) -> Result<String, String> {
        if !v4.is_multiple_of(8) || !v6.is_multiple_of(8) {
            return Err(format!(
                "nginx can take only whole bytes of an address, not /{v4} and /{v6}"
            ));
        }
        let (v4, rest, v6) = (v4 / 8, 4 - v4 / 8, v6 / 8);
        let entries = vec![
            format!(
                r#""~(?s)^(?:\x00{{10}}\xff\xff)?(?<limsim_v4>.{{{v4}}}).{{{rest}}}\z" 4$limsim_v4"#
            ),
            format!(r#""~(?s)^(?<limsim_v6>.{{{v6}}})" 6$limsim_v6"#),
        ];
        Ok(self.define("map $binary_remote_addr", "subnet", entries))
    }

    /// The key as text that is never empty, because nginx does not limit an empty key.
    fn key(&mut self, placement: &Placement) -> Result<String, String> {
        let mut parts = Vec::new();
        for alternatives in &placement.key.0 {
            let variables: Vec<_> = alternatives
                .iter()
                .map(|input| self.variable(input))
                .try_collect()?;
            parts.extend(variables.into_iter().rev().reduce(|fallback, first| {
                let entries = vec![format!("\"\" {fallback}"), format!("default {first}")];
                self.define(&format!("map {first}"), "part", entries)
            }));
        }
        let is_always_there = |input: &Input| match input {
            Input::Address | Input::Subnet { .. } | Input::Path | Input::Method => true,
            Input::Variable(name) => ["uri", "request_uri", "request"].contains(&&**name),
            _ => false,
        };
        Ok(match &placement.key.0[..] {
            [] => "global".into(),
            [part] if !part.iter().any(is_always_there) => format!("{}-", parts[0]),
            _ => parts.join(":"),
        })
    }

    /// A variable that is 1 if the request passes `test`, and otherwise 0.
    fn test(&mut self, test: &Test) -> Result<String, String> {
        let (opening, patterns) = match test {
            Test::Within(networks) => (
                "geo".into(),
                networks.iter().map(ToString::to_string).collect_vec(),
            ),
            // A map never tries its regexes on an empty value.
            Test::Matches {
                input,
                regexes,
                matches_empty,
            } => (
                format!("map {}", self.variable(input)?),
                (regexes.iter().map(|regex| format!("\"~{regex}\"")))
                    .chain(matches_empty.then(|| "\"\"".into()))
                    .collect(),
            ),
        };
        let entries = patterns.iter().map(|pattern| format!("{pattern} 1"));
        Ok(self.define(
            &opening,
            "match",
            entries.chain(["default 0".into()]).collect(),
        ))
    }

    /// `key` for the requests that the limiter applies to, and empty text for the others.
    fn where_it_applies(&mut self, key: String, placement: &Placement) -> Result<String, String> {
        let mut flags: Vec<_> = placement
            .when
            .iter()
            .map(|test| self.test(test))
            .try_collect()?;
        for group in &placement.unless {
            let tests: Vec<_> = group.iter().map(|test| self.test(test)).try_collect()?;
            flags.push(match &tests[..] {
                [only] => only.clone(),
                all => {
                    let entries = vec![format!("{} 1", "1".repeat(all.len())), "default 0".into()];
                    self.define(&format!("map {}", all.concat()), "match", entries)
                }
            });
        }
        if flags.is_empty() {
            return Ok(key);
        }
        let applies = "1".repeat(placement.when.len()) + &"0".repeat(placement.unless.len());
        let entries = vec![format!("{applies} {key}"), "default \"\"".into()];
        Ok(self.define(&format!("map {}", flags.concat()), "key", entries))
    }
}
