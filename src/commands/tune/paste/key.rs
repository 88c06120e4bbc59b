//! What a limiter counted by, in terms of what a server sees.

use std::net::IpAddr;

use crate::logs::{Trace, TraceConfig};
use crate::request::{Field, KeyBy};
use crate::scenario::Scenario;
use crate::sim::StageSpec;
use crate::traffic::Origin;

/// Names in it hold only ASCII letters, digits, `-` and `_`, so they stay text in any syntax.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Key {
    Global,
    Address,
    Subnet {
        v4: u8,
        v6: u8,
    },
    Path,
    Header(String),
    Cookie(String),
    Argument(String),
    /// The name in basic authentication.
    User,
}

pub struct Counting {
    pub key: Key,
    /// Whether the address is the forwarded one.
    pub is_forwarded: bool,
    /// Whether hops in `X-Forwarded-For` are read past, and those of them that may be named.
    pub proxies: Option<Vec<String>>,
    /// A sentence, if the key is only a guess at where a server finds a column's value.
    pub guess: Option<String>,
    /// How many keys the traffic has.
    pub keys: u64,
    pub has_costs: bool,
}

impl Counting {
    pub fn of(stage: &StageSpec, scenario: &Scenario, proxies: &[String]) -> Self {
        let traffic = &*scenario.traffic;
        let config = scenario
            .plan
            .sources
            .iter()
            .find_map(|source| match &source.origin {
                Origin::Recorded(config) => Some(&**config),
                Origin::Synthetic(_) => None,
            });
        let by = match (&stage.key, config.zip(traffic.traces().next())) {
            (KeyBy::Field(Field::Client | Field::Address), Some((config, trace))) => {
                client_of(config, trace)
            }
            (key, _) => key.clone(),
        };
        let has_proxies = config.is_some_and(|config| !config.trusted_proxy.is_empty());
        let (key, guess) = match &by {
            KeyBy::Global => (Key::Global, None),
            KeyBy::Field(Field::Client | Field::Address | Field::Forwarded) => (Key::Address, None),
            &KeyBy::Field(Field::Subnet { v4, v6 }) => (Key::Subnet { v4, v6 }, None),
            KeyBy::Field(Field::Path) => (Key::Path, None),
            KeyBy::Field(Field::UserAgent) => (Key::Header("user-agent".into()), None),
            other => field(&other.to_string()),
        };
        Self {
            is_forwarded: by == KeyBy::Field(Field::Forwarded)
                || (has_proxies && matches!(key, Key::Subnet { .. })),
            key,
            proxies: has_proxies.then(|| proxies.to_vec()),
            guess,
            keys: traffic.keying(&stage.key).range(traffic).count().into(),
            has_costs: traffic.catalog.has_costs(),
        }
    }
}

/// What tells the clients of a trace apart.
fn client_of(config: &TraceConfig, trace: &Trace) -> KeyBy {
    let Some(description) = &trace.client_field else {
        return KeyBy::Global;
    };
    match (&config.client, description.strip_prefix('`')) {
        (Some(key @ KeyBy::Field(Field::Subnet { .. } | Field::Path | Field::UserAgent)), _) => {
            key.clone()
        }
        (_, None) => KeyBy::Field(Field::Forwarded),
        (None | Some(KeyBy::Field(Field::Client)), _)
            if trace.clients.names.get(0).parse::<IpAddr>().is_ok()
                && config.key_column.is_none() =>
        {
            KeyBy::Field(Field::Address)
        }
        (_, Some(name)) => KeyBy::Field(Field::Named(name.trim_end_matches('`').into())),
    }
}

/// Where a server finds the value of a log's field.
fn field(name: &str) -> (Key, Option<String>) {
    let lower = name.trim_start_matches('$').to_lowercase();
    let last = lower.rsplit('.').next().unwrap_or_default();
    let words = last
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    // Unlike headers, cookies and parameters have a letter case.
    let own_name = || {
        let after_kind = name.split_once('_').map_or(name, |(_, own)| own);
        after_kind.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    };
    let key = match &words.collect::<Vec<_>>()[..] {
        ["http", name @ ..] if !name.is_empty() => Key::Header(name.join("-")),
        ["cookie", _, ..] if lower.starts_with("cookie_") => Key::Cookie(own_name()),
        ["arg", _, ..] if lower.starts_with("arg_") => Key::Argument(own_name()),
        // As Traefik logs a header.
        ["request", name @ ..]
            if lower.starts_with("request_") && lower.contains('-') && !name.is_empty() =>
        {
            Key::Header(name.join("-"))
        }
        name @ [_, ..] if lower.contains("headers.") => Key::Header(name.join("-")),
        ["remote", "user"] => Key::User,
        ["host"] => Key::Header("host".into()),
        ["remote" | "client", "addr" | "ip"] | ["ip" | "clienthost" | "clientaddr"] => Key::Address,
        words => {
            let header = if words.is_empty() {
                "x-key".into()
            } else {
                words.join("-")
            };
            let guess = format!(
                "The key was `{name}`, and nothing says where a server finds it. These lines take it \
                 from the header `{header}`: change that to its real source."
            );
            return (Key::Header(header), Some(guess));
        }
    };
    (key, None)
}
