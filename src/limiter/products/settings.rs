//! Reads a product's settings in any of their spellings, and describes them in a JSON Schema.

use itertools::Itertools;
use jiff::SignedDuration;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::config::{SpecError, Table, is_same_key};

/// What there is to know about a product's settings, beyond the fields of its `Config`.
#[derive(Debug, Clone, Default)]
pub struct Declaration {
    /// The version of the real product whose recorded verdicts the tests compare with, if any.
    pub recorded: Option<&'static str>,
    /// `key=value` for each default, separated by spaces.
    pub defaults: &'static str,
    /// The product's spelling of a setting, its key here, and the unit of a bare number, if any.
    /// Spellings that differ from a key only in letter case, `_` and `-` are accepted anyway.
    pub spellings: &'static [(&'static str, &'static str, &'static str)],
    /// What stands before each key in the product's own config, such as `config.`. It may be written.
    pub prefix: &'static str,
    /// Whether the product has no keys, so that a command's default key does not apply.
    pub is_global: bool,
    /// Real settings that limsim does not model, separated by spaces.
    pub unmodelled: &'static str,
    /// See [`crate::limiter::LimiterConfig::lenient_when_higher`].
    pub lenient_when_higher: &'static [&'static str],
    /// See [`crate::limiter::LimiterConfig::stricter_when_higher`].
    pub stricter_when_higher: &'static [&'static str],
}

impl Declaration {
    fn defaults(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.defaults
            .split(' ')
            .filter_map(|pair| pair.split_once('='))
    }
}

fn properties(schema: &Schema) -> Map<String, Value> {
    (schema.get("properties").and_then(Value::as_object).cloned()).unwrap_or_default()
}

/// A value as limsim spells it: a bare number gets the product's `unit`, and Java's `PT1S` is `1s`.
fn plain_value(value: &str, unit: &str) -> String {
    match value.parse::<SignedDuration>() {
        Ok(duration) if value.starts_with(['P', 'p']) && !duration.is_negative() => {
            format!(
                "{}s",
                rust_decimal::Decimal::from_i128_with_scale(duration.as_nanos(), 9).normalize()
            )
        }
        _ if value.parse::<f64>().is_ok() => format!("{value}{unit}"),
        _ => value.into(),
    }
}

pub(super) fn fields_of<C: JsonSchema>() -> Map<String, Value> {
    properties(&C::json_schema(
        &mut SchemaSettings::default().into_generator(),
    ))
}

impl Declaration {
    /// A copy of the table of the product `name`, with the keys spelled as the fields of `C`.
    pub fn respell<C: JsonSchema>(
        &self,
        name: &str,
        table: &mut Table,
    ) -> Result<Table, SpecError> {
        let fields = fields_of::<C>();
        let respell = |key: &str, value: &str| {
            if self
                .unmodelled
                .split(' ')
                .any(|real| is_same_key(real, key))
            {
                let cause = format!("`{key}` is a setting of {name}, but it is not modelled");
                let help = format!(
                    "`limsim list {name}` shows what is; `key` and `when` choose what is counted"
                );
                return Err(SpecError::unplaced(cause).with_help(help));
            }
            let own = fields
                .keys()
                .map(|field| (field.as_str(), field.as_str(), ""));
            Ok((self.spellings.iter().copied().chain(own))
                .find(|(spelling, ..)| is_same_key(spelling, key))
                .map(|(_, field, unit)| (field.into(), plain_value(value, unit))))
        };
        // A key with a dot is read as a table and a key in it.
        let (outer, inner) = self.prefix.split_once('.').unwrap_or_default();
        let prefixed = if table.contains(outer) {
            table.table(outer)?
        } else {
            None
        };
        let plain = table.respelled(respell)?;
        let Some(mut prefixed) = prefixed else {
            return Ok(plain);
        };
        let prefixed = prefixed
            .respelled(|key, value| respell(key.strip_prefix(inner).unwrap_or(key), value))?;
        match prefixed.keys().find(|key| plain.contains(key)) {
            Some(key) => Err(prefixed
                .place_of(key)
                .error(format!("`{key}` is given twice"))),
            None => Ok(plain.over(Some(&prefixed))),
        }
    }

    /// Reads a respelled table with the defaults, and refuses any key that nobody has read.
    pub fn finish<C: DeserializeOwned>(&self, table: &mut Table) -> Result<C, SpecError> {
        for (key, value) in self.defaults() {
            if !table.contains(key) {
                table.set(key, value);
            }
        }
        table.finish()
    }
}

fn camel_case(key: &str) -> String {
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    let mut words = key.split('_');
    words
        .next()
        .map(String::from)
        .into_iter()
        .chain(words.map(capital))
        .join("")
}

/// The schema of `P`, with its defaults and other spellings. Editors ignore the keywords that start
/// with `x-`, which are for `limsim list`.
pub fn declared_schema<P: JsonSchema>(
    declaration: &Declaration,
    generator: &mut SchemaGenerator,
) -> Schema {
    let mut schema = P::json_schema(generator);
    let mut fields = properties(&schema);
    for key in schema
        .remove("required")
        .iter()
        .flat_map(Value::as_array)
        .flatten()
        .flat_map(Value::as_str)
    {
        // JSON Schema's own `required` would refuse the other spellings.
        match declaration.defaults().find(|(own, _)| *own == key) {
            Some((_, value)) => {
                fields[key]["default"] = value.parse().unwrap_or_else(|_| json!(value))
            }
            None => fields[key]["x-required"] = json!(true),
        }
    }
    let camel: Vec<_> = fields
        .keys()
        .map(|key| (camel_case(key), key.clone(), ""))
        .collect();
    let declared = (declaration.spellings.iter())
        .map(|&(spelling, key, unit)| (spelling.into(), key.into(), unit));
    for (spelling, key, unit) in camel.into_iter().chain(declared) {
        let mut field = fields[&key].clone();
        if let (Some(field), false) = (field.as_object_mut(), unit.is_empty()) {
            field.shift_remove("maximum");
        }
        if spelling != key {
            field["x-spelling-of"] = json!(key);
        }
        fields.insert(spelling, field);
    }
    schema.insert("properties".into(), fields.into());
    schema.insert("x-recorded".into(), json!(declaration.recorded));
    schema.insert(
        "x-unmodelled".into(),
        declaration.unmodelled.split(' ').collect(),
    );
    schema
}
