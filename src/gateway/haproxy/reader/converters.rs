//! Reads the converters of an expression.

use super::Reader;
use crate::gateway::haproxy::expressions::{Converter, Operand, TextConverter};
use crate::gateway::haproxy::patterns::{Method, Patterns};
use crate::gateway::haproxy::tables::Counter;
use crate::gateway::sources::Position;

const HASHES: [&str; 11] = [
    "sha1", "sha2", "digest", "crc32", "crc32c", "djb2", "sdbm", "wt6", "xxh3", "xxh32", "xxh64",
];

impl Reader<'_> {
    pub fn converter(
        &mut self,
        name: &str,
        arguments: &[&str],
        is_key: bool,
        at: Position,
    ) -> Option<Converter> {
        let first = arguments.first().copied().unwrap_or_default();
        let mut arithmetic = |apply| {
            let operand = match first.parse() {
                Err(_) if !first.is_empty() => Operand::Variable(self.variable(first)),
                number => Operand::Number(number.unwrap_or_default()),
            };
            Converter::Arithmetic(apply, operand)
        };
        Some(match name {
            "add" => arithmetic(|a, b| Some(a.saturating_add(b))),
            "sub" => arithmetic(|a, b| Some(a.saturating_sub(b))),
            "mul" => arithmetic(|a, b| Some(a.saturating_mul(b))),
            "div" => arithmetic(|a, b| a.checked_div(b).or(Some(i64::MAX))),
            "mod" => arithmetic(|a, b| a.checked_rem(b).or(Some(0))),
            "neg" => arithmetic(|a, _| a.checked_neg()),
            "not" => arithmetic(|a, _| Some((a == 0).into())),
            "bool" => arithmetic(|a, _| Some((a != 0).into())),
            "length" => Converter::Length,
            "lower" => Converter::Text(TextConverter::Lower),
            "upper" => Converter::Text(TextConverter::Upper),
            "url_dec" => Converter::Text(TextConverter::UrlDecode),
            "hex" => Converter::Text(TextConverter::Hex),
            _ if is_key && HASHES.contains(&name) => Converter::Text(TextConverter::Digest),
            "field" | "word" if arguments.len() == 2 => Converter::Text(TextConverter::Field {
                index: first.parse().ok()?,
                separators: arguments[1].into(),
                skips_empty: name == "word",
            }),
            "bytes" => {
                let length = arguments
                    .get(1)
                    .map_or(Some(usize::MAX), |length| length.parse().ok());
                Converter::Text(TextConverter::Bytes(first.parse().ok()?, length?))
            }
            "ipmask" => {
                let length = |text: &str| {
                    text.parse()
                        .ok()
                        .or_else(|| ipnet::ip_mask_to_prefix(text.parse().ok()?).ok())
                };
                Converter::Mask(
                    length(first)?,
                    arguments.get(1).and_then(|text| length(text)),
                )
            }
            "concat" => {
                let variable = arguments
                    .get(1)
                    .filter(|name| !name.is_empty())
                    .map(|name| self.variable(name));
                let end = self.constants.value(arguments.get(2).unwrap_or(&""));
                Converter::Concat(self.constants.value(first), variable, end)
            }
            "in_table" => Converter::Table(self.table_named(arguments.first().copied(), at), None),
            _ if let Some(name) = name.strip_prefix("table_") => {
                let mut arguments = arguments.iter().copied();
                let counter = Counter::named(name, || arguments.next()?.parse().ok())?;
                Converter::Table(self.table_named(arguments.next(), at), Some(counter))
            }
            _ if name == "map" || name.starts_with("map_") => {
                let method = Method::named(name.split('_').nth(1).unwrap_or("str"))?;
                self.map(first, method, arguments.get(1).copied(), at)
            }
            _ => return None,
        })
    }

    fn map(
        &mut self,
        file: &str,
        method: Method,
        default: Option<&str>,
        at: Position,
    ) -> Converter {
        let lines = match self.list(file, at) {
            Ok(lines) => lines,
            Err(unknown) => return Converter::Unknown(unknown),
        };
        let pairs = lines.iter().map(|(line, at)| {
            let (key, result) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            ((key, *at), self.constants.value(result.trim()))
        });
        let (keys, results): (Vec<_>, Vec<_>) = pairs.unzip();
        match Patterns::new(method, false, &keys) {
            Ok(keys) => Converter::Map {
                keys: keys.into(),
                results,
                default: default.map(|text| self.constants.value(text)),
            },
            Err(unknown) => Converter::Unknown(unknown),
        }
    }
}
