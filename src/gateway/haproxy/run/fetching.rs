//! The samples that expressions fetch from the current request and from the tables.

use std::borrow::Cow;
use std::net::IpAddr;

use super::Haproxy;
use crate::gateway::haproxy::expressions::{Effect, Expression, Fetch, HeaderReading};
use crate::gateway::haproxy::request::{Reading, Sample};
use crate::gateway::haproxy::tables::{Counter, KeyType, TableId};
use crate::gateway::http::{pairs, split_authority, split_query};
use crate::gateway::inputs::Input;
use crate::gateway::lookup::{address, octets};
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Feature, Known};
use crate::gateway::values::{MAX_VALUE_BYTES, Value, Values};

fn path_and_query(target: &[u8]) -> Option<&[u8]> {
    Some(split_authority(target).1).filter(|rest| rest.starts_with(b"/"))
}

pub(super) fn header_parts(header: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let parts = header.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    parts.filter(move |_| !header.is_empty())
}

/// Counted from 1, or from -1 at the end.
pub(super) fn nth<T>(mut items: impl DoubleEndedIterator<Item = T>, place: i64) -> Option<T> {
    let skipped = (place.unsigned_abs() as usize).checked_sub(1)?;
    if place > 0 {
        items.nth(skipped)
    } else {
        items.nth_back(skipped)
    }
}

/// The number that a text starts with, as HAProxy reads it.
fn leading_number(text: &[u8]) -> Option<i64> {
    let sign = usize::from(matches!(text.first()?, b'-' | b'+'));
    let end = sign
        + text[sign..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
    Some(
        std::str::from_utf8(&text[..end])
            .ok()?
            .parse()
            .unwrap_or_default(),
    )
}

impl Haproxy<'_> {
    pub fn input(&self, input: Input, at: Position) -> Known<Value> {
        match self
            .request
            .changed
            .iter()
            .rfind(|(changed, _)| *changed == input)
        {
            Some((_, value)) => *value,
            None => self.values.input(input, self.request.id, at),
        }
    }

    pub fn number(&self, sample: Sample) -> Option<i64> {
        match sample {
            Sample::Number(number) => Some(number),
            Sample::Text(text) => leading_number(&self.values.text(text)),
            Sample::Address(_) => None,
        }
    }

    pub fn text(&mut self, sample: Sample) -> Value {
        match sample {
            Sample::Number(number) => self
                .values
                .intern(itoa::Buffer::new().format(number).as_bytes()),
            Sample::Text(text) | Sample::Address(text) => text,
        }
    }

    /// The samples of a format, joined. A single one keeps its type.
    pub fn formatted(&mut self, format: &[Expression]) -> Known<Option<Sample>> {
        let [first, rest @ ..] = format else {
            return Ok(None);
        };
        let mut joined = self.sample(first)?;
        for part in rest {
            let parts = [joined, self.sample(part)?]
                .map(|sample| sample.map_or(Value::EMPTY, |sample| self.text(sample)));
            joined = Some(self.joined(&parts, part.at)?);
        }
        Ok(joined)
    }

    pub fn joined(&mut self, parts: &[Value], at: Position) -> Known<Sample> {
        if parts
            .iter()
            .map(|&part| self.values.text(part).len())
            .sum::<usize>()
            > MAX_VALUE_BYTES
        {
            return Err(Cause::Runaway.at(at));
        }
        let write = |values: &Values<'_>, out: &mut Vec<u8>| {
            parts
                .iter()
                .for_each(|&part| out.extend_from_slice(&values.text(part)));
        };
        Ok(Sample::Text(self.values.build(write)))
    }

    pub fn sample(&mut self, expression: &Expression) -> Known<Option<Sample>> {
        let fetched = self.fetch(expression)?;
        self.converted(fetched, expression)
    }

    pub(super) fn header_sample(&self, part: Value, reading: HeaderReading) -> Option<Sample> {
        match reading {
            HeaderReading::Address => {
                address(&self.values.text(part)).map(|_| Sample::Address(part))
            }
            _ => Some(Sample::Text(part)),
        }
    }

    pub(super) fn variable(&mut self, variable: usize) -> Known<Option<Sample>> {
        let (value, reading) = self.request.variables[variable];
        self.reading = self.reading.or(reading);
        value
    }

    fn unless_empty(&self, input: Input, at: Position) -> Known<Option<Sample>> {
        let text = self.input(input, at)?;
        Ok((text != Value::EMPTY).then_some(Sample::Text(text)))
    }

    fn fetch(&mut self, expression: &Expression) -> Known<Option<Sample>> {
        let (at, memo) = (expression.at, expression.memos);
        let mut part_of = |input, part: &dyn Fn(&[u8]) -> Option<&[u8]>| {
            let whole = self.input(input, at)?;
            Ok(self
                .values
                .derive(memo, whole, |text| part(text).map(Cow::from))
                .map(Sample::Text))
        };
        match &expression.fetch {
            Fetch::Path => part_of(Input::TARGET, &|target| {
                Some(split_query(path_and_query(target)?).0)
            }),
            Fetch::PathAndQuery => part_of(Input::TARGET, &path_and_query),
            Fetch::Query => part_of(Input::TARGET, &|target| split_query(target).1),
            Fetch::Parameter(name) => part_of(Input::TARGET, &|target| {
                pairs(split_query(target).1?, b"&;", |other| {
                    other == name.as_bytes()
                })
                .next()
            }),
            Fetch::Cookie(name, captured) => part_of(Input::COOKIES, &|header| {
                pairs(header, b";", |other| other == name.as_bytes()).last()
            })
            .or_else(|unknown| self.unless_empty(captured.ok_or(unknown)?, at)),
            Fetch::Version(input) => part_of(*input, &|text| text.strip_prefix(b"HTTP/")),
            Fetch::Header {
                input,
                reading: HeaderReading::Count,
                ..
            } => {
                let header = self.values.text(self.input(*input, at)?);
                Ok(Some(Sample::Number(header_parts(&header).count() as i64)))
            }
            Fetch::Header {
                input,
                occurrence,
                reading,
            } => {
                let part = part_of(*input, &|header| {
                    nth(header_parts(header), occurrence.unwrap_or(-1))
                })?;
                let part = part.map(|part| self.text(part));
                Ok(part.and_then(|part| self.header_sample(part, *reading)))
            }
            Fetch::Text(text) => Ok(Some(Sample::Text(*text))),
            Fetch::Number(number) => Ok(Some(Sample::Number(*number))),
            Fetch::Input(input) => self.unless_empty(*input, at),
            Fetch::Source => Ok(Some(Sample::Address(self.input(Input::PEER, at)?))),
            Fetch::Base {
                has_query,
                is_hashed,
                has_source,
            } => self.base(*has_query, *is_hashed, *has_source, at).map(Some),
            Fetch::Variable(variable) => self.variable(*variable),
            Fetch::IsTls => Ok(Some(Sample::Number(self.is_tls(at)?.into()))),
            Fetch::Port => self.port(at).map(Some),
            Fetch::IsTracked(slot) => Ok(Some(Sample::Number(
                self.request.entry(*slot).is_some().into(),
            ))),
            Fetch::Counter {
                slot,
                table,
                counter,
                effect,
            } => self.counter(*slot, *table, *counter, *effect, at),
            Fetch::Unknown(unknown) => Err(*unknown),
        }
    }

    fn base(
        &mut self,
        has_query: bool,
        is_hashed: bool,
        has_source: bool,
        at: Position,
    ) -> Known<Sample> {
        let (target, source) = (self.input(Input::TARGET, at)?, self.input(Input::PEER, at)?);
        let text = self.values.text(target);
        let mut base = match (self.input(Input::HOST, at), split_authority(&text).0) {
            (Err(_), Some(host)) => host.to_vec(),
            (host, _) => self.values.text(host?).into_owned(),
        };
        let rest = path_and_query(&text).unwrap_or_default();
        base.extend_from_slice(if has_query { rest } else { split_query(rest).0 });
        if is_hashed {
            let sdbm = |hash: u32, &byte: &u8| hash.wrapping_mul(65_599).wrapping_add(byte.into());
            let hash = base.iter().fold(0, sdbm);
            if !has_source {
                return Ok(Sample::Number(hash.into()));
            }
            let source = self.values.text(source);
            base = [
                hash.to_be_bytes().into(),
                address(&source).map_or(source.to_vec(), octets),
            ]
            .concat();
        }
        drop(text);
        Ok(Sample::Text(self.values.intern(&base)))
    }

    fn counter(
        &mut self,
        slot: Option<usize>,
        table: Option<TableId>,
        counter: Counter,
        effect: Effect,
        at: Position,
    ) -> Known<Option<Sample>> {
        let found = match (slot.map(|slot| self.request.entry(slot)), table) {
            (Some(tracked), _) => tracked.map(|entry| (table.unwrap_or(entry.table), entry.key)),
            (None, table) => {
                let (table, source) = (
                    table.unwrap_or_default(),
                    Sample::Address(self.input(Input::PEER, at)?),
                );
                self.key(table, source).map(|key| (table, key))
            }
        };
        let Some((table, key)) = found else {
            return Ok(None);
        };
        let (entries, now) = (&mut self.tables[table], self.now);
        if let (Effect::Increment, Counter::Total(event)) = (effect, counter) {
            let entry = entries.find_or_add(key, now);
            entries.count(entry, event, now);
        }
        let value = self.read(table, key, Some(counter), at)?;
        if effect == Effect::Clear {
            let entry = self.tables[table].find_or_add(key, now);
            self.tables[table].change(entry, counter, now, |_| 0);
        }
        Ok(value)
    }

    /// A key without an entry reads as 0.
    pub(super) fn read(
        &mut self,
        table: TableId,
        key: Value,
        counter: Option<Counter>,
        at: Position,
    ) -> Known<Option<Sample>> {
        if counter == Some(Counter::Unmodelled) {
            return Err(Feature::Counter.at(at));
        }
        let entries = &self.tables[table];
        let value = match (entries.find(key, self.now), counter) {
            (Some(entry), Some(counter)) => entries.read(entry, counter, self.now),
            (entry, _) => Some(entry.is_some().into()),
        };
        let Some(value) = value else {
            return Ok(None);
        };
        self.request.note_table(table);
        self.reading.get_or_insert(Reading {
            table,
            key,
            counter,
            value,
        });
        Ok(Some(Sample::Number(value)))
    }

    /// The sample as a key of a table, if it can be one.
    pub fn key(&mut self, table: TableId, sample: Sample) -> Option<Value> {
        let (table, is_address) = (
            &self.limits.tables[table],
            matches!(sample, Sample::Address(_)),
        );
        let (memo, text) = (table.memos.nth(is_address.into()), self.text(sample));
        let stored = self.values.memo(memo, text, |values| {
            let text = values.text(text).into_owned();
            let key = match (table.key_type, address(&text)) {
                (KeyType::Ipv4, Some(IpAddr::V6(_))) => None,
                // Only an address is mapped into IPv6. A text must already be spelled so.
                (KeyType::Ipv6, Some(IpAddr::V4(_))) if !is_address && !text.starts_with(b"::") => {
                    None
                }
                (KeyType::Ipv4 | KeyType::Ipv6, Some(address)) => Some(address.to_string().into()),
                // A synthetic or anonymised client has a name in place of its address.
                (KeyType::Ipv4 | KeyType::Ipv6, None) => is_address.then_some(text),
                (KeyType::Binary(_), None) if is_address => Some(text),
                (KeyType::Integer, _) => {
                    leading_number(&text).map(|number| (number as u32).to_string().into())
                }
                (KeyType::Binary(length), Some(address)) if is_address => {
                    Some(octets(address).into_iter().take(length).collect())
                }
                (KeyType::Text(length) | KeyType::Binary(length), _) => {
                    Some(text[..text.len().min(length)].into())
                }
            };
            key.map_or(0, |key| values.intern(&key).0 + 1)
        });
        stored.checked_sub(1).map(Value)
    }
}
