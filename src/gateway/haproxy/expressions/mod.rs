//! Sample expressions: a fetch, and the converters after it.

mod converters;

use super::captures::cookie_name;
use super::patterns::{Method, Patterns};
use super::reader::Reader;
use super::syntax::{call, comma_separated};
use super::tables::{Counter, TableId};
use crate::gateway::inputs::Input;
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Feature, Unknown};
use crate::gateway::values::{MemoId, Value};

/// The most `track-sc` slots that HAProxy can be given.
pub const MAX_SLOTS: usize = 100;

#[derive(Debug)]
pub struct Expression {
    pub fetch: Fetch,
    pub converters: Vec<Converter>,
    /// How an ACL matches its result, unless it says otherwise.
    pub method: Method,
    /// Without the arguments that could be secrets.
    pub shown: String,
    /// One memo for the fetch, then one for each converter.
    pub memos: MemoId,
    pub at: Position,
}

#[derive(Debug)]
pub enum Fetch {
    Text(Value),
    Number(i64),
    Input(Input),
    Source,
    Path,
    PathAndQuery,
    Query,
    /// The host and the path, or with `has_query` the whole target.
    Base {
        has_query: bool,
        is_hashed: bool,
        has_source: bool,
    },
    /// A header's comma-separated parts.
    Header {
        input: Input,
        occurrence: Option<i64>,
        reading: HeaderReading,
    },
    /// A log may have captured the cookie itself instead of the whole header.
    Cookie(String, Option<Input>),
    /// The number in an input such as `HTTP/1.1`.
    Version(Input),
    Parameter(String),
    Variable(usize),
    IsTls,
    Port,
    IsTracked(usize),
    /// A counter of the entry in a `track-sc` slot, or else of the source address.
    Counter {
        slot: Option<usize>,
        table: Option<TableId>,
        counter: Counter,
        effect: Effect,
    },
    Unknown(Unknown),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeaderReading {
    Text,
    Address,
    Count,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Read,
    Increment,
    Clear,
}

#[derive(Debug)]
pub enum Converter {
    Text(TextConverter),
    /// The prefix lengths for IPv4 and IPv6.
    Mask(u8, Option<u8>),
    Map {
        keys: Box<Patterns>,
        results: Vec<Value>,
        default: Option<Value>,
    },
    Arithmetic(fn(i64, i64) -> Option<i64>, Operand),
    Length,
    /// A text, a variable's value and another text, appended.
    Concat(Value, Option<usize>, Value),
    /// A counter of the entry with this key, or else whether there is such an entry.
    Table(TableId, Option<Counter>),
    Unknown(Unknown),
}

#[derive(Debug)]
pub enum TextConverter {
    Lower,
    Upper,
    UrlDecode,
    Hex,
    /// Stands for any hash that is only used as a key.
    Digest,
    /// `field`, or `word`, which skips empty ones.
    Field {
        index: i64,
        separators: Vec<u8>,
        skips_empty: bool,
    },
    Bytes(usize, usize),
}

#[derive(Debug, Clone, Copy)]
pub enum Operand {
    Number(i64),
    Variable(usize),
}

impl Expression {
    /// The input that its result depends on, if it depends on nothing else.
    pub fn only_input(&self) -> Option<Input> {
        let input = match self.fetch {
            Fetch::Input(input) | Fetch::Header { input, .. } => input,
            Fetch::Source => Input::PEER,
            Fetch::Path | Fetch::PathAndQuery | Fetch::Query | Fetch::Parameter(_) => Input::TARGET,
            Fetch::Cookie(_, None) => Input::COOKIES,
            _ => return None,
        };
        let is_fixed = |converter: &Converter| {
            matches!(
                converter,
                Converter::Text(_)
                    | Converter::Mask(..)
                    | Converter::Map { .. }
                    | Converter::Length
            )
        };
        self.converters.iter().all(is_fixed).then_some(input)
    }
}

/// A text with `%[expression]` in it.
pub type Format = Vec<Expression>;

impl Reader<'_> {
    /// `is_key` says that the result only tells entries apart, so that any hash will do.
    pub fn expression(&mut self, text: &str, is_key: bool, at: Position) -> Expression {
        let parts: Vec<&str> = comma_separated(text).collect();
        let (name, arguments) = call(parts[0]);
        let (fetch, mut method) = self
            .fetch(name, &arguments, at)
            .unwrap_or_else(|| (Fetch::Input(self.inputs.named(parts[0])), Method::Unstated));
        let is_secret =
            matches!(fetch, Fetch::Text(_) | Fetch::Unknown(_)) || method == Method::Unstated;
        let mut shown = if is_secret && name != "var" {
            name
        } else {
            parts[0]
        }
        .to_owned();
        let is_key = is_key || parts.iter().skip(1).any(|part| part.starts_with("table_"));
        let mut converters = Vec::new();
        for part in &parts[1..] {
            let (name, arguments) = call(part);
            shown.extend([",", name]);
            let converter = self.converter(name, &arguments, is_key, at);
            converters.push(converter.unwrap_or(Converter::Unknown(Feature::Converter.at(at))));
            method = match converters.last() {
                _ if ["not", "bool", "in_table"].contains(&name) => Method::Bool,
                Some(Converter::Arithmetic(..) | Converter::Length | Converter::Table(..)) => {
                    Method::Int
                }
                Some(Converter::Map { .. })
                    if name.matches('_').count() == 2 && name.ends_with("_int") =>
                {
                    Method::Int
                }
                Some(Converter::Mask(..)) => Method::Ip,
                _ => Method::Str,
            };
        }
        Expression {
            fetch,
            memos: self.constants.memos(1 + converters.len()),
            converters,
            method,
            shown,
            at,
        }
    }

    pub fn format(&mut self, text: &str, at: Position) -> Format {
        let mut parts = Vec::new();
        for (index, piece) in text.split('%').enumerate() {
            let (fetched, literal) = match piece
                .strip_prefix('[')
                .and_then(|rest| rest.split_once(']'))
            {
                _ if index == 0 => (None, piece),
                Some((expression, rest)) => (Some(expression), rest),
                None => piece
                    .strip_prefix("ci")
                    .map_or((Some("log-format"), ""), |rest| (Some("src"), rest)),
            };
            parts.extend(fetched.map(|fetched| self.expression(fetched, false, at)));
            if !literal.is_empty() {
                let mut constant = self.expression("str", false, at);
                constant.fetch = Fetch::Text(self.constants.value(literal));
                parts.push(constant);
            }
        }
        parts
    }

    fn fetch(&mut self, name: &str, arguments: &[&str], at: Position) -> Option<(Fetch, Method)> {
        let first = arguments.first().copied().unwrap_or_default();
        let cookie = cookie_name(first);
        let captured = self
            .captured
            .contains(&cookie)
            .then(|| self.inputs.header(&cookie));
        self.inputs.reads_url |= name == "url";
        let mut uses = |input, fetch| {
            self.inputs.using(input);
            self.inputs.reads_query |= input == Input::TARGET && !matches!(fetch, Fetch::Path);
            (fetch, Method::Str)
        };
        Some(match name.strip_prefix("req.").unwrap_or(name) {
            "src" => (Fetch::Source, Method::Ip),
            "path" => uses(Input::TARGET, Fetch::Path),
            "pathq" | "capture.req.uri" => uses(Input::TARGET, Fetch::PathAndQuery),
            "query" => uses(Input::TARGET, Fetch::Query),
            "url" => uses(Input::TARGET, Fetch::Input(Input::TARGET)),
            "method" | "capture.req.method" => uses(Input::METHOD, Fetch::Input(Input::METHOD)),
            "status" => (
                uses(Input::STATUS, Fetch::Input(Input::STATUS)).0,
                Method::Int,
            ),
            "url_param" | "urlp" => uses(Input::TARGET, Fetch::Parameter(first.into())),
            "urlp_val" => (
                uses(Input::TARGET, Fetch::Parameter(first.into())).0,
                Method::Int,
            ),
            "cook" | "cookie" => uses(Input::COOKIES, Fetch::Cookie(first.into(), captured)),
            "ver" | "req_ver" => (
                Fetch::Version(self.inputs.named("server_protocol")),
                Method::Str,
            ),
            "dst_port" => (uses(Input::PORT, Fetch::Port).0, Method::Int),
            "ssl_fc" => (uses(Input::SCHEME, Fetch::IsTls).0, Method::Bool),
            "base" | "baseq" | "base32" | "base32+src" | "url32" | "url32+src" => {
                uses(Input::HOST, Fetch::Path);
                let base = Fetch::Base {
                    has_query: name == "baseq" || name.starts_with("url"),
                    is_hashed: name.contains("32"),
                    has_source: name.ends_with("+src"),
                };
                uses(Input::TARGET, base)
            }
            "fhdr" => (Fetch::Input(self.inputs.header(first)), Method::Str),
            kind @ ("hdr" | "hdr_ip" | "hdr_val" | "hdr_cnt" | "fhdr_cnt") => {
                let (reading, method) = match kind {
                    "hdr" => (HeaderReading::Text, Method::Str),
                    "hdr_ip" => (HeaderReading::Address, Method::Ip),
                    "hdr_val" => (HeaderReading::Text, Method::Int),
                    _ => (HeaderReading::Count, Method::Int),
                };
                let occurrence = arguments.get(1).and_then(|number| number.parse().ok());
                let input = self.inputs.header(first);
                (
                    Fetch::Header {
                        input,
                        occurrence,
                        reading,
                    },
                    method,
                )
            }
            "var" => (Fetch::Variable(self.variable(first)), Method::Unstated),
            "str" => (Fetch::Text(self.constants.value(first)), Method::Str),
            "int" => (Fetch::Number(first.parse().ok()?), Method::Int),
            "bool" => (
                Fetch::Number((first == "true" || first == "1").into()),
                Method::Bool,
            ),
            "always_true" | "proto_http" | "req_proto_http" => (Fetch::Number(1), Method::Bool),
            "always_false" => (Fetch::Number(0), Method::Bool),
            _ if name.starts_with("lua.") => {
                (Fetch::Unknown(Feature::Script.at(at)), Method::Unstated)
            }
            _ if name.starts_with("http_auth") && name != "http_auth_user" => {
                (Fetch::Unknown(Feature::Password.at(at)), Method::Unstated)
            }
            _ => return self.counter_fetch(name, arguments, at),
        })
    }

    /// `sc0_http_req_rate`, `sc_get_gpc(1,0,table)`, `src_inc_gpc0` and their kin.
    fn counter_fetch(
        &mut self,
        name: &str,
        arguments: &[&str],
        at: Position,
    ) -> Option<(Fetch, Method)> {
        let (source, name) = name.split_once('_')?;
        let slot_digit = source.strip_prefix("sc").filter(|digit| digit.len() <= 1);
        if slot_digit.is_none() && source != "src" {
            return None;
        }
        let (effect, name) = match name.split_once('_') {
            Some(("get", name)) => (Effect::Read, name),
            Some(("inc", name)) => (Effect::Increment, name),
            Some(("clr", name)) => (Effect::Clear, name),
            _ => (Effect::Read, name),
        };
        let mut arguments = arguments.iter().copied();
        let counter = Counter::named(name, || arguments.next()?.parse().ok());
        let slot = match slot_digit {
            None => None,
            Some("") => Some(
                arguments
                    .next()?
                    .parse()
                    .ok()
                    .filter(|&slot| slot < MAX_SLOTS)?,
            ),
            Some(digit) => Some(digit.parse().ok()?),
        };
        let named = arguments.next().filter(|name| !name.is_empty());
        let table = (named.is_some() || slot.is_none()).then(|| self.table_named(named, at));
        Some(match (counter, slot) {
            (Some(counter), _) => (
                Fetch::Counter {
                    slot,
                    table,
                    counter,
                    effect,
                },
                Method::Int,
            ),
            (None, Some(slot)) if name == "tracked" => (Fetch::IsTracked(slot), Method::Bool),
            _ => (Fetch::Unknown(Feature::Counter.at(at)), Method::Int),
        })
    }
}
