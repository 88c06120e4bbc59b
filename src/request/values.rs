//! Columns of text in which each distinct value is stored once.

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Batch, ClientId, EntryId};
use crate::collections::Column;

/// The distinct values of a field, numbered from 0.
#[expect(clippy::len_without_is_empty)]
pub trait Dictionary: Debug + Send + Sync {
    fn len(&self) -> u32;

    /// The value as it was sent, for conditions and keys. It is empty if the request has none.
    /// It may hold a credential, so it must never be printed.
    fn raw(&self, id: u32) -> Cow<'_, [u8]>;

    /// The value as output shows it: with secrets hidden, and `-` if it is empty.
    fn shown(&self, id: u32) -> Cow<'_, str>;
}

/// Values that a scenario states, which have nothing to hide.
impl Dictionary for IndexSet<String> {
    fn len(&self) -> u32 {
        IndexSet::len(self) as u32
    }

    fn raw(&self, id: u32) -> Cow<'_, [u8]> {
        self[id as usize].as_bytes().into()
    }

    fn shown(&self, id: u32) -> Cow<'_, str> {
        match self[id as usize].as_str() {
            "" => "-".into(),
            text => text.into(),
        }
    }
}

/// A field's value in each row of a table.
#[derive(Debug, Clone)]
pub struct Values {
    pub ids: Arc<Column<u32>>,
    pub dictionary: Arc<dyn Dictionary>,
}

impl Values {
    /// The id of the rows that have no value, if there are any.
    pub fn empty_id(&self) -> Option<u32> {
        (0..self.dictionary.len()).find(|&id| self.dictionary.raw(id).is_empty())
    }

    /// One text for each row. A single text stands for any number of rows.
    pub fn of(texts: &[impl AsRef<str>]) -> Self {
        let mut dictionary = IndexSet::new();
        let ids: Vec<u32> = (texts.iter())
            .map(|text| dictionary.insert_full(text.as_ref().to_owned()).0 as u32)
            .collect();
        Self {
            ids: Arc::new(ids.into()),
            dictionary: Arc::new(dictionary),
        }
    }
}

/// How a request's client and entry give the number of its value.
#[derive(Debug, Clone)]
pub enum Lookup {
    Client,
    ByEntry(Arc<Column<u32>>),
    /// The sum of both numbers. An entry of a synthetic source stands for all of its clients, so
    /// it cannot tell their values apart.
    ByBoth {
        by_entry: Arc<Column<u32>>,
        by_client: Arc<Column<u32>>,
    },
}

/// A field's value for each request of a run. It dereferences to its [`Dictionary`].
#[derive(Debug, Clone)]
pub struct FieldValues {
    pub lookup: Lookup,
    pub dictionary: Arc<dyn Dictionary>,
}

impl std::ops::Deref for FieldValues {
    type Target = dyn Dictionary;

    fn deref(&self) -> &Self::Target {
        &*self.dictionary
    }
}

impl FieldValues {
    #[inline]
    pub fn id(&self, client: ClientId, entry: EntryId) -> u32 {
        match &self.lookup {
            Lookup::Client => client,
            Lookup::ByEntry(ids) => ids.get(entry as usize),
            Lookup::ByBoth {
                by_entry,
                by_client,
            } => by_entry.get(entry as usize) + by_client.get(client as usize),
        }
    }

    /// The id for each request of `batch`, written to `scratch` if they must be looked up.
    pub fn ids<'a>(&self, batch: &'a Batch, scratch: &'a mut Column<u32>) -> &'a Column<u32> {
        match &self.lookup {
            Lookup::Client => return &batch.clients,
            Lookup::ByEntry(ids) => scratch.look_up(ids, &batch.entries),
            Lookup::ByBoth { .. } => {
                let id = |row| self.id(batch.clients.get(row), batch.entries.get(row));
                scratch.refill().extend((0..batch.len()).map(id));
            }
        }
        scratch
    }

    /// Whether output shows this value as something else, such as a hash.
    pub fn is_hidden(&self, id: u32) -> bool {
        let raw = self.raw(id);
        !raw.is_empty() && *raw != *self.shown(id).as_bytes()
    }

    /// Whether the field is secret or anonymized. It is taken to be so if output hides most of its
    /// first 64 values.
    pub fn are_hidden(&self) -> bool {
        let sample = (0..self.len().min(64)).filter(|&id| !self.raw(id).is_empty());
        let hidden = sample.clone().filter(|&id| self.is_hidden(id));
        2 * hidden.count() > sample.count()
    }
}
