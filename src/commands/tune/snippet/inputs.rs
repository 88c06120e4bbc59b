//! Where a server finds the fields of the simulated requests.

use std::str::FromStr;

use anyhow::Context;
use ipnet::IpNet;

use crate::limiter::snippet::Input;
use crate::logs::{Trace, TraceConfig};
use crate::request::Field;
use crate::scenario::Scenario;
use crate::traffic::Origin;

/// The beginnings of the nginx variables that have no value yet when a limit is applied.
const LATE_VARIABLES: [&str; 8] = [
    "status",
    "upstream_",
    "sent_",
    "bytes_sent",
    "body_bytes_sent",
    "request_time",
    "request_length",
    "gzip_",
];

/// One `--server-field`, such as `plan=http_x_plan`.
#[derive(Debug, Clone)]
pub struct ServerField {
    field: Field,
    input: Input,
}

impl FromStr for ServerField {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let parsed = text.split_once('=').and_then(|(field, name)| {
            let name = name.trim().trim_start_matches('$');
            Some(Self {
                field: field.parse().ok()?,
                input: conventional(name).or_else(|| variable(name))?,
            })
        });
        parsed.context("expected a field and an nginx variable, such as plan=http_x_plan")
    }
}

/// Translates fields, and keeps track of which of a request's two addresses they use.
pub struct Inputs<'a> {
    log: Option<(&'a TraceConfig, &'a Trace)>,
    /// Whether some synthetic clients share an address, so that a server cannot tell them apart.
    shares_addresses: bool,
    server_fields: &'a [ServerField],
    uses_peer: bool,
    uses_forwarded: bool,
}

impl<'a> Inputs<'a> {
    pub fn new(scenario: &'a Scenario, server_fields: &'a [ServerField]) -> Self {
        let origins = || scenario.plan.sources.iter().map(|source| &source.origin);
        let config = origins().find_map(|origin| match origin {
            Origin::Recorded(config) => Some(&**config),
            Origin::Synthetic(_) => None,
        });
        let shares = |origin: &Origin| matches!(origin, Origin::Synthetic(it) if it.settings.addresses.is_some());
        Self {
            log: config.zip(scenario.traffic.traces().next()),
            shares_addresses: origins().any(shares),
            server_fields,
            uses_peer: false,
            uses_forwarded: false,
        }
    }

    /// Where a server finds `field`. It is `None` for the client of a log that names no clients.
    pub fn of(&mut self, field: &Field) -> Result<Option<Input>, String> {
        let source = match self.log {
            Some((_, trace)) => trace.source_of(field).cloned(),
            None => Some(field.clone()),
        };
        let mut given = self.server_fields.iter();
        let given = given.find(|it| it.field == *field || Some(&it.field) == source.as_ref());
        let input = match (given, &source) {
            (Some(given), _) => given.input.clone(),
            (None, None) if matches!(field, Field::Client | Field::Address) => return Ok(None),
            (None, _) if *field == Field::Status => return Err(too_late(field)),
            (None, source) => self.recognise(source.as_ref().unwrap_or(field))?,
        };
        let has_proxies = self
            .log
            .is_some_and(|(config, _)| !config.trusted_proxy.is_empty());
        match input {
            Input::Address if source == Some(Field::Forwarded) => self.uses_forwarded = true,
            Input::Subnet { .. } if has_proxies => self.uses_forwarded = true,
            Input::Address | Input::Subnet { .. } => self.uses_peer = true,
            _ => {}
        }
        Ok(Some(input))
    }

    fn recognise(&self, field: &Field) -> Result<Input, String> {
        let column = || Input::Column(field.to_string().replace(|c| !is_name_char(c), "_"));
        Ok(match field {
            Field::Client if self.shares_addresses => column(),
            Field::Client | Field::Address | Field::Forwarded => Input::Address,
            &Field::Subnet { v4, v6 } => Input::Subnet { v4, v6 },
            Field::Path => Input::Path,
            Field::Method => Input::Method,
            Field::Host => Input::Host,
            Field::UserAgent => Input::Header("user-agent".into()),
            Field::Duration => return Err(too_late(field)),
            Field::Named(name) => {
                let name = name.trim_start_matches('$');
                let format = self
                    .log
                    .and_then(|(config, _)| config.log_format.as_deref());
                let is_variable = format.is_some() || name == "request_uri";
                if LATE_VARIABLES.contains(&name) || (is_variable && is_late(name)) {
                    return Err(too_late(field));
                }
                let own = || variable(name).filter(|_| is_variable);
                conventional(name).or_else(own).unwrap_or_else(column)
            }
            _ => column(),
        })
    }

    /// The proxies that a server must read past for the fields translated so far.
    pub fn proxies(&self) -> Result<Vec<IpNet>, String> {
        match self.log.filter(|_| self.uses_forwarded) {
            None => Ok(Vec::new()),
            Some(_) if self.uses_peer => {
                Err("it uses both the peer's and the forwarded address".into())
            }
            Some((config, _)) if config.trusted_proxy.is_empty() => Err(
                "anyone could forge X-Forwarded-For; name your proxies with --trusted-proxy".into(),
            ),
            Some((config, _)) if config.anonymize => {
                Err("--anonymize hides your proxies' addresses".into())
            }
            Some((config, _)) => Ok(config.trusted_proxy.iter().map(|proxy| proxy.0).collect()),
        }
    }
}

fn is_late(variable: &str) -> bool {
    (LATE_VARIABLES.iter()).any(|start| variable.starts_with(start))
}

fn too_late(field: &Field) -> String {
    format!("a server does not know `{field}` until it has answered")
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_".contains(c)
}

fn variable(name: &str) -> Option<Input> {
    let is_valid = !name.is_empty() && name.chars().all(|c| c != '-' && is_name_char(c));
    (is_valid && !is_late(name)).then(|| Input::Variable(name.into()))
}

/// The input that a name stands for by a convention of nginx, Caddy or Traefik.
fn conventional(name: &str) -> Option<Input> {
    let after = |prefix: &str| {
        let (start, own) = name.split_at_checked(prefix.len())?;
        let is_valid = !own.is_empty() && own.chars().all(is_name_char);
        (is_valid && start.eq_ignore_ascii_case(prefix)).then(|| own.to_owned())
    };
    let header = (["http_", "headers.", "request.headers.", "req.headers."].into_iter())
        .find_map(after)
        .or_else(|| after("request_").filter(|own| own.contains('-')))
        .or_else(|| after("").filter(|own| own.to_lowercase().starts_with("x-")));
    match &*name.to_lowercase() {
        "remote_addr" | "binary_remote_addr" => Some(Input::Address),
        "remote_user" => Some(Input::User),
        "request_method" => Some(Input::Method),
        "host" => Some(Input::Host),
        _ => (header.map(|own| Input::Header(own.to_lowercase().replace('_', "-"))))
            .or_else(|| after("cookie_").map(Input::Cookie))
            .or_else(|| after("arg_").map(Input::Argument)),
    }
}
