//! Reads sample expressions, and the texts that hold them.

use super::{Reader, cookie_name};
use crate::gateway::haproxy::expressions::{
    Converter, Effect, Expression, Fetch, Format, HeaderReading, MAX_SLOTS,
};
use crate::gateway::haproxy::patterns::Method;
use crate::gateway::haproxy::syntax::{call, comma_separated};
use crate::gateway::haproxy::tables::Counter;
use crate::gateway::inputs::Input;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Feature;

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
            self.inputs.mark_used(input);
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
