//! The value of a variable that the request has not read or set yet.

use std::borrow::Cow;

use super::Request;
use crate::gateway::http::{lowercase, pairs, split_authority};
use crate::gateway::inputs::Input;
use crate::gateway::lookup::{address, octets};
use crate::gateway::nginx::config::Step;
use crate::gateway::nginx::ids::VariableId;
use crate::gateway::nginx::variables::{Definition, Geo, Map, Part, Split};
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Known};
use crate::gateway::values::{MemoId, Value};

/// nginx's own limit on how deep maps may refer to maps.
const MAX_DEPTH: u32 = 100;

/// Bounds the work on volatile maps that each use another several times.
const MAX_LOOKUPS: u32 = 100_000;

impl<'a> Request<'a> {
    /// nginx keeps the first reading of most variables for the whole request.
    pub(super) fn evaluate(&mut self, id: VariableId, at: Position) -> Known<Value> {
        let (config, socket) = (self.config, self.listener.socket);
        let server = &config.servers.list[self.listener.server];
        let kept = match &config.definitions[id] {
            Definition::Address => self.address,
            Definition::Geo(geo) => self.nested(at, |request| request.geo(geo)),
            Definition::Map(map) if map.is_volatile => {
                return self.nested(at, |request| request.map(map));
            }
            Definition::Map(map) => self.nested(at, |request| request.map(map)),
            Definition::Split(split) => {
                (self.split(split)).or_else(|unknown| self.input(split.logged, at).or(Err(unknown)))
            }
            Definition::Constant(value) | Definition::Assumed(value) => Ok(*value),
            Definition::Input { input, defined_at } => self.input(*input, defined_at.unwrap_or(at)),
            Definition::Uri => return Ok(self.uri),
            Definition::Args => return self.args(),
            Definition::Method => return self.method(at),
            Definition::IsArgs => {
                let mark: &[u8] = if self.args()? == Value::EMPTY {
                    b""
                } else {
                    b"?"
                };
                return Ok(self.values.intern(mark));
            }
            Definition::Argument(name, memo) => {
                let args = self.args()?;
                return Ok(self.pair(*memo, args, b"&", name));
            }
            Definition::Cookie(name, own, memo) => match self.input(Input::COOKIES, at) {
                Ok(Value::EMPTY) => self.input(*own, at).or(Ok(Value::EMPTY)),
                Ok(header) => Ok(self.pair(*memo, header, b";", name)),
                Err(_) => self.input(*own, at),
            },
            Definition::RequestUri => {
                let memo = self.memo(Step::RequestUri);
                let own = self.values.derive(memo, self.target, |target| {
                    Some(split_authority(target).1.into())
                });
                Ok(own.unwrap_or_default())
            }
            Definition::Host => match self.host(at)? {
                Value::EMPTY => Ok(server.first_name),
                host => Ok(host),
            },
            Definition::ServerName => Ok(server.first_name),
            Definition::ServerPort => self
                .input(Input::PORT, at)
                .or(Ok(config.servers.sockets[socket].port)),
            Definition::InvalidReferer => {
                (self.referers).map_or(Ok(Value::EMPTY), |own| own.value(self.id, &mut self.values))
            }
            Definition::Scheme => Ok(self.by_tls(b"https", b"http")),
            Definition::Https => Ok(self.by_tls(b"on", b"")),
        };
        self.slots[id] = (self.serial, kept);
        kept
    }

    fn by_tls(&mut self, with: &[u8], without: &[u8]) -> Value {
        let is_tls = self
            .logged_tls()
            .unwrap_or(self.config.servers.sockets[self.listener.socket].is_tls);
        self.values.intern(if is_tls { with } else { without })
    }

    pub fn logged_tls(&self) -> Option<bool> {
        let scheme = self.values.optional_input(Input::SCHEME, self.id);
        Some(
            *self
                .values
                .text(scheme.filter(|&scheme| scheme != Value::EMPTY)?)
                == *b"https",
        )
    }

    /// The first value with this name in a query or a Cookie header.
    fn pair(&mut self, memo: MemoId, list: Value, separators: &'static [u8], name: &str) -> Value {
        let is_it = |other: &[u8]| other.eq_ignore_ascii_case(name.as_bytes());
        let found = self.values.derive(memo, list, |list| {
            pairs(list, separators, is_it).next().map(Cow::from)
        });
        found.unwrap_or_default()
    }

    fn nested(
        &mut self,
        at: Position,
        look_up: impl FnOnce(&mut Self) -> Known<Value>,
    ) -> Known<Value> {
        if self.depth == MAX_DEPTH || self.lookups == MAX_LOOKUPS {
            return Err(Cause::Runaway.at(at));
        }
        (self.depth, self.lookups) = (self.depth + 1, self.lookups + 1);
        let value = look_up(self);
        self.depth -= 1;
        value
    }

    fn map(&mut self, map: &'a Map) -> Known<Value> {
        let subject = self.text(&map.source)?;
        // The regular expressions are numbered after the results.
        let results = map.results.len();
        let found = self.values.choose(map.memo, subject, |text| {
            let text = text
                .strip_suffix(b".")
                .filter(|_| map.has_hostnames)
                .unwrap_or(text);
            match map.names.find(&lowercase(text)) {
                None if !text.is_empty() => Ok(map
                    .regexes
                    .regexes
                    .first_match(text)?
                    .map(|place| results + place)),
                found => Ok(found),
            }
        })?;
        let result = match found {
            None => map.default.as_ref(),
            Some(result) if result < results => Some(&map.results[result]),
            Some(regex) => {
                self.matched_choice(&map.regexes, regex - results, subject);
                Some(&map.results[map.regexes.entries[regex - results].1])
            }
        };
        result.map_or(Ok(Value::EMPTY), |result| self.text(result))
    }

    fn split(&mut self, split: &Split) -> Known<Value> {
        let mut subject = Vec::new();
        for &part in &split.source.parts {
            let value = self.part(part, split.source.at)?;
            let text = self.values.text(value);
            let is_binary = matches!(part, Part::Variable(id) if self.config.variables[id] == "binary_remote_addr");
            match address(&text).filter(|_| is_binary) {
                Some(address) => subject.extend(octets(address)),
                None => subject.extend_from_slice(&text),
            }
        }
        Ok(split.result(&subject))
    }

    fn geo(&mut self, geo: &Geo) -> Known<Value> {
        let mut address = geo
            .source
            .as_ref()
            .map_or(self.address, |source| self.text(source))?;
        if let Some(proxies) = &geo.proxies {
            address = proxies.client(address, self.id, &mut self.values)?;
        }
        let found = self
            .values
            .choose(geo.memo, address, |text| Ok(geo.networks.find_text(text)))?;
        Ok(found.map_or(geo.default, |value| Value(value as u32)))
    }
}
