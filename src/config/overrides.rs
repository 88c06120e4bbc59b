//! A value from the command line that takes the place of one in a file.

use std::str::FromStr;

use super::one_line::node;
use super::table::{Entry, Node, Value};
use super::{Place, SpecError, Table, is_same_key};

/// `KEY=VALUE`, where the key is a path such as `backend.workers`. An empty value removes the key.
#[derive(Debug, Clone)]
pub struct Override {
    pub path: String,
    node: Option<Node>,
    /// The position of the path in the flag, for errors to point at.
    pub place: Place,
}

impl Override {
    /// Errors about the override show it as `flag path=value`.
    pub fn new(flag: &str, path: &str, value: &str) -> Result<Self, SpecError> {
        let source = Place::start_of(None, &format!("{flag} {path}={value}"));
        let path_end = flag.len() + 1 + path.len();
        let node = (!value.is_empty()).then(|| node(value, path_end + 1, &source));
        Ok(Self {
            path: path.into(),
            node: node.transpose()?,
            place: source.at(flag.len() + 1..path_end),
        })
    }
}

impl FromStr for Override {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        match text.split_once('=') {
            Some((path, value)) if !path.trim().is_empty() => {
                Self::new("--set", path.trim(), value.trim())
            }
            _ => Err(SpecError::unplaced(
                "expected KEY=VALUE, such as backend.workers=8",
            )),
        }
    }
}

impl Table {
    /// Gives `key` the override's value.
    pub fn apply(&mut self, key: &str, change: &Override) -> Result<(), SpecError> {
        // A product's setting has several spellings, and the file may have used another.
        let is_other = |own: &str| !is_same_key(own, key);
        if change.node.is_none() && self.keys().all(is_other) {
            let keys: Vec<&str> = self.keys().collect();
            let error = SpecError::unknown("key", key, &keys).or_at(&change.place);
            return Err(error.with_help("an empty value removes a key that the file sets"));
        }
        self.entries.retain(|entry| is_other(&entry.key));
        self.entries.extend(change.node.clone().map(|node| Entry {
            key: key.into(),
            key_place: change.place.clone(),
            node,
        }));
        Ok(())
    }

    /// The tables under `key`, to change them.
    pub fn tables_mut(&mut self, key: &str) -> Vec<&mut Self> {
        let nodes = match self
            .entries
            .iter_mut()
            .find(|entry| entry.key == key)
            .map(|entry| &mut entry.node)
        {
            Some(Node {
                value: Value::List(nodes),
                ..
            }) => nodes,
            Some(node) => std::slice::from_mut(node),
            None => &mut [],
        };
        let tables = nodes.iter_mut().filter_map(|node| match &mut node.value {
            Value::Table(table) => Some(table),
            _ => None,
        });
        tables.collect()
    }

    /// The one table under `key`. If there is none, it is made as if it were written at `place`.
    pub fn table_mut(&mut self, key: &str, place: &Place) -> Result<&mut Self, SpecError> {
        if !self.contains(key) {
            self.entries.push(Entry {
                key: key.into(),
                key_place: place.clone(),
                node: Node {
                    value: Value::Table(Self::new(Vec::new(), place.clone())),
                    place: place.clone(),
                },
            });
        }
        let table = self.tables_mut(key).pop();
        table.ok_or_else(|| {
            place.error(format!(
                "`{key}` is not a table in the scenario, so set it as a whole"
            ))
        })
    }
}
