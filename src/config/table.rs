//! Keys and values as they were written, each with its place.

use super::{Invalid, Place, SpecError};

#[derive(Debug, Clone)]
pub(super) enum Value {
    Text(String),
    List(Vec<Node>),
    Table(Table),
}

#[derive(Debug, Clone)]
pub(super) struct Node {
    pub value: Value,
    pub place: Place,
}

impl Node {
    /// The node as a table. `key` is the key that it stands under.
    fn to_table(&self, key: &str) -> Result<Table, SpecError> {
        let cause = || format!("`{key}` must be a table of keys and values");
        match &self.value {
            Value::Table(table) => Ok(table.clone()),
            _ => Err(self.place.error(cause())),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub key: String,
    pub key_place: Place,
    pub node: Node,
}

/// Keys and values not yet given a type.
///
/// Several types can share one table: each [`Table::take`]s its own keys, and the last one calls
/// [`Table::finish`], which refuses any key that none of them knew.
#[derive(Debug, Clone)]
pub struct Table {
    pub(super) entries: Vec<Entry>,
    pub(super) known_keys: Vec<&'static str>,
    /// The keys that were read from a respelled copy.
    respelled_keys: Vec<String>,
    /// The keys from [`Table::inherit`], which are dropped if no reader knows them.
    pub(super) inherited: Vec<String>,
    place: Place,
}

impl Table {
    pub(super) fn new(entries: Vec<Entry>, place: Place) -> Self {
        Self {
            entries,
            known_keys: Vec::new(),
            respelled_keys: Vec::new(),
            inherited: Vec::new(),
            place,
        }
    }

    pub(super) fn node(&self, key: &str) -> Option<&Node> {
        self.entries
            .iter()
            .find(|entry| entry.key == key)
            .map(|entry| &entry.node)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.node(key).is_some()
    }

    /// The value of `key` as written, if it is a single one.
    pub fn text(&self, key: &str) -> Option<&str> {
        match &self.node(key)?.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Where the value of `key` stands, or the table itself if it has none. `when.plan` is the key
    /// `plan` of the table `when`.
    pub fn place_of(&self, key: &str) -> &Place {
        let (outer, inner) = key.split_once('.').unwrap_or((key, ""));
        match self.node(outer) {
            Some(Node {
                value: Value::Table(table),
                place,
            }) => table.node(inner).map_or(place, |node| &node.place),
            node => node.map_or(&self.place, |node| &node.place),
        }
    }

    /// Where `text` stands in the list under `key`, at any depth.
    pub fn place_of_item(&self, key: &str, text: &str) -> &Place {
        fn find<'a>(node: &'a Node, text: &str) -> Option<&'a Place> {
            match &node.value {
                Value::Text(own) if own == text => Some(&node.place),
                Value::List(items) => items.iter().find_map(|item| find(item, text)),
                _ => None,
            }
        }
        let item = self.node(key).and_then(|node| find(node, text));
        item.unwrap_or_else(|| self.place_of(key))
    }

    /// Points `invalid` at the value of its key.
    pub fn error_for(&self, invalid: Invalid) -> SpecError {
        self.place_of(invalid.key).error(invalid)
    }

    /// Sets `key`, as a flag or a sweep does. A mistake in it is shown in `key=value`.
    pub fn set(&mut self, key: &str, value: &str) {
        let (key_place, node) = written(key, value);
        self.replace(key, key_place, node);
    }

    /// Sets `key` to a list whose items may hold commas.
    pub fn set_list(&mut self, key: &str, items: impl Iterator<Item = impl AsRef<str>>) {
        let value = Value::List(items.map(|item| written(key, item.as_ref()).1).collect());
        let place = self.place.clone();
        self.replace(key, place.clone(), Node { value, place });
    }

    pub(super) fn insert(&mut self, entry: Entry) -> Result<(), SpecError> {
        if self.contains(&entry.key) {
            let error = entry
                .key_place
                .error(format!("`{}` is given twice", entry.key));
            return Err(error);
        }
        self.entries.push(entry);
        Ok(())
    }

    fn replace(&mut self, key: &str, key_place: Place, node: Node) {
        self.inherited.retain(|inherited| inherited != key);
        self.entries.retain(|entry| entry.key != key);
        self.entries.push(Entry {
            key: key.into(),
            key_place,
            node,
        });
    }

    /// A copy in which each key and single value has the spelling that `respell` gives, if any. Errors
    /// still point at what was written. The value that `respell` sees for a list or a table is empty.
    pub fn respelled(
        &mut self,
        respell: impl Fn(&str, &str) -> Result<Option<(String, String)>, SpecError>,
    ) -> Result<Self, SpecError> {
        let mut copy = self.clone();
        for mut entry in std::mem::take(&mut copy.entries) {
            let text = match &mut entry.node.value {
                Value::Text(text) => text,
                _ => &mut String::new(),
            };
            if let Some((key, value)) =
                respell(&entry.key, text).map_err(|error| error.or_at(&entry.key_place))?
            {
                *text = value;
                self.respelled_keys
                    .push(std::mem::replace(&mut entry.key, key));
            }
            copy.insert(entry)?;
        }
        Ok(copy)
    }

    /// This table, with the keys of `base` that it does not set itself.
    pub fn over(mut self, base: Option<&Self>) -> Self {
        for entry in base.iter().flat_map(|base| &base.entries) {
            if !self.contains(&entry.key) {
                self.entries.push(entry.clone());
            }
        }
        self
    }

    /// Like [`Self::over`], but `base` may describe another algorithm. The inherited keys that no
    /// reader knows are dropped, not refused.
    pub fn inherit(mut self, base: &Self) -> Self {
        let keys = base.keys().filter(|key| !self.contains(key));
        self.inherited = keys.map(String::from).collect();
        self.over(Some(base))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.key)
    }

    /// An unread copy of the table, without `keys`.
    pub fn without(&self, keys: &[&str]) -> Self {
        let kept = self.entries.iter().filter(|it| !keys.contains(&&*it.key));
        Self::new(kept.cloned().collect(), self.place.clone())
    }

    /// The keys from [`Self::inherit`] that a reader has used.
    pub fn inherited_keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.inherited.iter().map(String::as_str);
        keys.filter(|key| self.is_known(key))
    }

    /// The first key that no reader so far has known.
    pub fn unknown_key(&self) -> Option<&str> {
        self.keys().find(|key| !self.is_known(key))
    }

    fn is_known(&self, key: &str) -> bool {
        self.known_keys.contains(&key) || self.respelled_keys.iter().any(|read| read == key)
    }

    /// Where the table starts.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The tables under `key`: one for `[key]`, any number for `[[key]]`.
    pub fn tables(&mut self, key: &'static str) -> Result<Vec<Table>, SpecError> {
        self.known_keys.push(key);
        let nodes = match self.node(key) {
            None => &[],
            Some(Node {
                value: Value::List(nodes),
                ..
            }) => nodes.as_slice(),
            Some(node) => std::slice::from_ref(node),
        };
        nodes.iter().map(|node| node.to_table(key)).collect()
    }

    /// Each table within the table under `key`, with its own key.
    pub fn named_tables(&mut self, key: &'static str) -> Result<Vec<(String, Table)>, SpecError> {
        let entries = self.table(key)?.into_iter().flat_map(|table| table.entries);
        let named = |Entry { key, node, .. }| node.to_table(&key).map(|table| (key, table));
        entries.map(named).collect()
    }

    /// The one table under `key`.
    pub fn table(&mut self, key: &'static str) -> Result<Option<Table>, SpecError> {
        let mut tables = self.tables(key)?;
        match tables.get(1) {
            Some(second) => Err(second.place.error(format!("there can be only one `{key}`"))),
            None => Ok(tables.pop()),
        }
    }
}

/// The place of the key and the value in the text `key=value`.
fn written(key: &str, value: &str) -> (Place, Node) {
    let text = format!("{key}={value}");
    let source = Place::start_of(None, &text);
    let node = Node {
        value: Value::Text(value.into()),
        place: source.at(key.len() + 1..text.len()),
    };
    (source.at(0..key.len()), node)
}
