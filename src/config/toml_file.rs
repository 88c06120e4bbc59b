//! Scenario files, in TOML.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::table::{Entry, Node, Value};
use super::{Place, SpecError, Table};

impl Table {
    /// Parses the `text` of the scenario file named `file`.
    pub fn from_toml(file: &str, text: &str) -> Result<Self, SpecError> {
        let toml = Toml {
            source: Place::start_of(Some(file), text),
            offset: 0,
        };
        let root = DeTable::parse(text).map_err(|error| toml.syntax_error(&error))?;
        Ok(toml.table(root.get_ref(), toml.place(0..0)))
    }
}

/// TOML text that starts `offset` bytes into a source.
pub(super) struct Toml {
    pub source: Place,
    pub offset: usize,
}

impl Toml {
    pub fn parse_value(&self, text: &str) -> Result<Node, SpecError> {
        Ok(self.node(&DeValue::parse(text).map_err(|error| self.syntax_error(&error))?))
    }

    fn place(&self, span: Range<usize>) -> Place {
        self.source
            .at(span.start + self.offset..span.end + self.offset)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> SpecError {
        self.place(error.span().unwrap_or_default())
            .error(format!("not valid TOML: {}", error.message()))
    }

    fn table(&self, table: &DeTable<'_>, place: Place) -> Table {
        let entries = table.iter().map(|(key, value)| Entry {
            key: key.get_ref().to_string(),
            key_place: self.place(key.span()),
            node: self.node(value),
        });
        Table::new(entries.collect(), place)
    }

    fn node(&self, value: &Spanned<DeValue<'_>>) -> Node {
        let place = self.place(value.span());
        let value = match value.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(number) => Value::Text(
                i128::from_str_radix(number.as_str(), number.radix())
                    .map_or_else(|_| number.to_string(), |number| number.to_string()),
            ),
            DeValue::Float(number) => Value::Text(number.as_str().into()),
            DeValue::Boolean(flag) => Value::Text(flag.to_string()),
            DeValue::Datetime(moment) => Value::Text(moment.to_string()),
            DeValue::Array(items) => {
                Value::List(items.iter().map(|item| self.node(item)).collect())
            }
            DeValue::Table(table) => Value::Table(self.table(table, place.clone())),
        };
        Node { value, place }
    }
}
