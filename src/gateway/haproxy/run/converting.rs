//! What converters make of a sample.

use std::borrow::Cow;

use ipnet::IpNet;
use sha2::Digest;

use super::Haproxy;
use super::fetching::nth;
use crate::gateway::haproxy::expressions::{Converter, Expression, Operand, TextConverter};
use crate::gateway::haproxy::request::Sample;
use crate::gateway::http::lowercase;
use crate::gateway::lookup::address;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::{MAX_VALUE_BYTES, MemoId, Value};

impl TextConverter {
    fn apply<'t>(&self, text: &'t [u8]) -> Option<Cow<'t, [u8]>> {
        Some(match self {
            Self::Lower => lowercase(text),
            Self::Upper => text.to_ascii_uppercase().into(),
            Self::UrlDecode => percent_encoding::percent_decode(text).into(),
            Self::Hex if text.len() > MAX_VALUE_BYTES => return None,
            Self::Hex => text
                .iter()
                .flat_map(|byte| format!("{byte:02X}").into_bytes())
                .collect(),
            Self::Digest => sha2::Sha256::digest(text).to_vec().into(),
            Self::Field {
                index,
                separators,
                skips_empty,
            } => {
                let fields = text.split(|byte| separators.contains(byte));
                nth(
                    fields.filter(|field| !(*skips_empty && field.is_empty())),
                    *index,
                )
                .unwrap_or_default()
                .into()
            }
            Self::Bytes(start, length) => {
                let rest = text.get(*start..).unwrap_or_default();
                rest[..rest.len().min(*length)].into()
            }
        })
    }
}

impl Haproxy<'_> {
    pub(super) fn converted(
        &mut self,
        mut sample: Option<Sample>,
        expression: &Expression,
    ) -> Known<Option<Sample>> {
        for (place, converter) in expression.converters.iter().enumerate() {
            let Some(input) = sample else { break };
            sample = self.convert(
                input,
                converter,
                expression.memos.nth(place + 1),
                expression.at,
            )?;
        }
        Ok(sample)
    }

    fn convert(
        &mut self,
        sample: Sample,
        converter: &Converter,
        memo: MemoId,
        at: Position,
    ) -> Known<Option<Sample>> {
        Ok(match converter {
            Converter::Arithmetic(apply, operand) => {
                let operand = match *operand {
                    Operand::Number(number) => Some(number),
                    Operand::Variable(variable) => self
                        .variable(variable)?
                        .and_then(|sample| self.number(sample)),
                };
                self.number(sample)
                    .zip(operand)
                    .and_then(|(left, right)| apply(left, right))
                    .map(Sample::Number)
            }
            Converter::Table(table, counter) => match self.key(*table, sample) {
                Some(key) => self.read(*table, key, *counter, at)?,
                None => None,
            },
            Converter::Text(converter) => {
                let text = self.text(sample);
                self.values
                    .derive(memo, text, |text| converter.apply(text))
                    .map(Sample::Text)
            }
            Converter::Mask(v4, v6) => {
                let text = self.text(sample);
                let network = |text: &[u8]| {
                    let address = address(text)?;
                    let length = if address.is_ipv4() { *v4 } else { (*v6)? };
                    Some(
                        IpNet::new(address, length)
                            .ok()?
                            .network()
                            .to_string()
                            .into_bytes(),
                    )
                };
                self.values
                    .derive(memo, text, |text| network(text).map(Cow::from))
                    .map(Sample::Address)
            }
            Converter::Map {
                keys,
                results,
                default,
            } => {
                let text = self.text(sample);
                let found = self.values.choose(memo, text, |text| keys.find(text))?;
                found
                    .map(|place| results[place])
                    .or(*default)
                    .map(Sample::Text)
            }
            Converter::Length => {
                let text = self.text(sample);
                Some(Sample::Number(self.values.text(text).len() as i64))
            }
            Converter::Concat(before, variable, after) => {
                let middle = variable
                    .map(|variable| self.variable(variable))
                    .transpose()?
                    .flatten();
                let middle = middle.map_or(Value::EMPTY, |middle| self.text(middle));
                let parts = [self.text(sample), *before, middle, *after];
                Some(self.joined(&parts, at)?)
            }
            Converter::Unknown(unknown) => return Err(*unknown),
        })
    }
}
