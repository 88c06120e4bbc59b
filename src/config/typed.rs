//! Gives written values their types, through serde.

use std::fmt::Display;
use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::SpecError;
use super::table::{Entry, Node, Table, Value};

impl Table {
    /// Reads the value of one key.
    pub fn value<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
    ) -> Result<Option<T>, SpecError> {
        self.known_keys.push(key);
        self.node(key)
            .map(|node| ValueReader { key, node }.read())
            .transpose()
    }

    /// Reads the key that says what the table describes, such as `algorithm`, as one of `valid`.
    pub fn choice(
        &mut self,
        key: &'static str,
        valid: &[&'static str],
    ) -> Result<&'static str, SpecError> {
        let Some(word) = self.value::<String>(key)? else {
            let misspelt = self
                .entries
                .iter()
                .find(|entry| super::nearest(&entry.key, &[key]).is_some());
            return Err(match misspelt {
                Some(entry) => {
                    SpecError::unknown("key", &entry.key, &[key]).or_at(&entry.key_place)
                }
                None => self
                    .place()
                    .error(format!("`{key}` is missing"))
                    .with_help(format!("one of: {}", valid.join(", "))),
            });
        };
        let chosen = valid.iter().find(|name| same_word(name, &word));
        chosen
            .copied()
            .ok_or_else(|| SpecError::unknown(key, &word, valid).or_at(self.place_of(key)))
    }

    /// Reads the keys that the struct `T` has, and leaves the others.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, SpecError> {
        self.read(UnknownKeys::Kept)
    }

    /// Reads the keys that the struct `T` has, and refuses any that nobody has read.
    pub fn finish<T: DeserializeOwned>(&mut self) -> Result<T, SpecError> {
        self.read(UnknownKeys::Refused)
    }

    fn read<T: DeserializeOwned>(&mut self, unknown_keys: UnknownKeys) -> Result<T, SpecError> {
        T::deserialize(TableReader {
            table: self,
            unknown_keys,
        })
        .map_err(|error| error.or_at(self.place()))
    }
}

/// Whether two names differ only in letter case, or in `-` against `_`.
fn same_word(a: &str, b: &str) -> bool {
    a.replace('_', "-")
        .eq_ignore_ascii_case(&b.trim().replace('_', "-"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum UnknownKeys {
    Kept,
    Refused,
}

struct TableReader<'a> {
    table: &'a mut Table,
    unknown_keys: UnknownKeys,
}

fn visit_entries<'a, 'de, V: Visitor<'de>>(
    entries: impl Iterator<Item = &'a Entry>,
    visitor: V,
) -> Result<V::Value, SpecError> {
    let pairs = entries.map(|Entry { key, node, .. }| (key.as_str(), ValueReader { key, node }));
    visitor.visit_map(MapDeserializer::new(pairs))
}

impl<'de> Deserializer<'de> for TableReader<'_> {
    type Error = SpecError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        visit_entries(self.table.entries.iter(), visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, SpecError> {
        let Table {
            entries,
            known_keys,
            inherited,
            ..
        } = self.table;
        // The last reader has the algorithm's or shape's own keys, so errors list those first.
        known_keys.retain(|key| !fields.contains(key));
        known_keys.splice(0..0, fields.iter().copied());
        if self.unknown_keys == UnknownKeys::Refused {
            entries.retain(|it| known_keys.contains(&&*it.key) || !inherited.contains(&it.key));
        }
        // Unknown keys are checked first, so that a misspelt key is not reported as a missing one.
        let unknown = entries
            .iter()
            .find(|entry| !known_keys.contains(&entry.key.as_str()));
        if let (Some(entry), UnknownKeys::Refused) = (unknown, self.unknown_keys) {
            return Err(SpecError::unknown("key", &entry.key, known_keys).or_at(&entry.key_place));
        }
        visit_entries(
            entries
                .iter()
                .filter(|entry| fields.contains(&entry.key.as_str())),
            visitor,
        )
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

#[derive(Clone, Copy)]
struct ValueReader<'a> {
    key: &'a str,
    node: &'a Node,
}

impl<'a> ValueReader<'a> {
    fn read<T: DeserializeOwned>(self) -> Result<T, SpecError> {
        self.placed(T::deserialize(self))
    }

    fn placed<T>(self, result: Result<T, SpecError>) -> Result<T, SpecError> {
        result.map_err(|error| error.or_at_value(self.key, &self.node.place))
    }

    fn error(self, message: impl Display) -> SpecError {
        SpecError::unplaced(message).or_at_value(self.key, &self.node.place)
    }

    fn text(self) -> Result<&'a str, SpecError> {
        match &self.node.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.error("expected one value, not a list or a table")),
        }
    }

    fn whole_number<T: FromStr<Err = ParseIntError>>(
        self,
        max: impl Display,
    ) -> Result<T, SpecError> {
        let text = self.text()?.trim();
        let digits = text.strip_suffix(".0").unwrap_or(text).replace('_', "");
        digits.parse().map_err(|error: ParseIntError| {
            SpecError::unplaced(match error.kind() {
                IntErrorKind::PosOverflow => format!("`{text}` is above the limit of {max}"),
                _ if text.starts_with('-') => format!("`{text}` is negative"),
                _ => format!("`{text}` is not a whole number"),
            })
        })
    }

    fn visit_items<'de, V: Visitor<'de>>(
        self,
        nodes: &[Node],
        visitor: V,
    ) -> Result<V::Value, SpecError> {
        let items = nodes.iter().map(|node| ValueReader {
            key: self.key,
            node,
        });
        SeqDeserializer::new(items).deserialize_any(visitor)
    }
}

impl<'de> IntoDeserializer<'de, SpecError> for ValueReader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Splits a SPEC's list at its commas. One in brackets, as in the regex `~a{1,3}`, is text.
fn list_items(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_escaped) = (0u32, false);
    let is_separator = move |c| {
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        match c {
            _ if was_escaped => {}
            '\\' => is_escaped = true,
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => return c == ',' && depth == 0,
        }
        false
    };
    text.split(is_separator).map(str::trim)
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $type:ty;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
            self.placed(self.whole_number(<$type>::MAX).and_then(|number| visitor.$visit(number)))
        }
    )*};
}

impl<'de> Deserializer<'de> for ValueReader<'_> {
    type Error = SpecError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        self.placed(match &self.node.value {
            Value::Text(text) => visitor.visit_str(text),
            Value::List(nodes) => self.visit_items(nodes, visitor),
            Value::Table(table) => visit_entries(table.entries.iter(), visitor),
        })
    }

    whole_numbers! {
        deserialize_u8 visit_u8 u8;
        deserialize_u16 visit_u16 u16;
        deserialize_u32 visit_u32 u32;
        deserialize_u64 visit_u64 u64;
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        let text = self.text()?;
        match text.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => self.placed(visitor.visit_f64(number)),
            _ => Err(self.error(format!("`{text}` is not a finite number"))),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        let text = self.text()?;
        match text.to_lowercase().parse() {
            Ok(flag) => self.placed(visitor.visit_bool(flag)),
            Err(_) => Err(self.error(format!("`{text}` is neither true nor false"))),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        self.placed(visitor.visit_str(self.text()?))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        self.placed(visitor.visit_some(self))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, SpecError> {
        self.placed(visitor.visit_newtype_struct(self))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        let key = self.key;
        self.placed(match &self.node.value {
            Value::Table(table) => visit_entries(table.entries.iter(), visitor),
            _ => Err(SpecError::unplaced(format!(
                "expected a table, as in `{key} = {{ NAME = VALUE }}` or `{key}.NAME=VALUE`"
            ))),
        })
    }

    /// A single value stands for a list of one. In a SPEC, commas separate several.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, SpecError> {
        let Node { value, place } = self.node;
        self.placed(match value {
            Value::List(nodes) => self.visit_items(nodes, visitor),
            Value::Text(text) if !place.is_in_file() => {
                let item = |text: &str| Node {
                    value: Value::Text(text.into()),
                    place: place.clone(),
                };
                self.visit_items(&list_items(text).map(item).collect::<Vec<_>>(), visitor)
            }
            _ => self.visit_items(std::slice::from_ref(self.node), visitor),
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, SpecError> {
        self.placed(match &self.node.value {
            Value::Table(table) => TableReader {
                table: &mut table.clone(),
                unknown_keys: UnknownKeys::Refused,
            }
            .deserialize_struct(name, fields, visitor),
            _ => Err(SpecError::unplaced(format!(
                "expected a table with the keys {}",
                fields.join(", ")
            ))),
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, SpecError> {
        self.placed(self.text().and_then(|word| {
            match variants.iter().find(|name| same_word(name, word)) {
                Some(name) => visitor.visit_enum(name.into_deserializer()),
                None => Err(SpecError::unknown("value", word, variants)),
            }
        }))
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u128 f32 char bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}
