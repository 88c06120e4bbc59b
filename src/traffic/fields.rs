//! Joins the values that each source has for a field into one numbering for the whole run.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use crate::collections::Column;
use crate::request::{Dictionary, FieldValues, Lookup, Values};

/// The values of a field within one source.
pub(super) struct SourceValues {
    pub by_entry: Values,
    /// The number of client groups, if the value also depends on the client. A request's id is then
    /// its entry's id plus its client's number within the source, modulo this. Only a synthetic
    /// source has such values.
    pub client_groups: Option<u32>,
}

impl From<Values> for SourceValues {
    fn from(by_entry: Values) -> Self {
        Self {
            by_entry,
            client_groups: None,
        }
    }
}

impl SourceValues {
    /// The values of a field that the source lacks.
    pub fn empty() -> Self {
        Values::of(&[""]).into()
    }

    /// The clients take the values of `dictionary` in turn.
    pub fn per_client(dictionary: Arc<dyn Dictionary>) -> Self {
        Self {
            client_groups: Some(dictionary.len()),
            by_entry: Values {
                ids: Arc::default(),
                dictionary,
            },
        }
    }
}

/// One source's values, and how many clients and entries the source has.
pub(super) struct Part {
    pub values: SourceValues,
    pub clients: usize,
    pub entries: usize,
}

/// The values that one source adds to a [`Joined`] dictionary.
#[derive(Debug)]
struct Segment {
    first_id: u32,
    dictionary: Arc<dyn Dictionary>,
    /// The values that no earlier source has. `None` stands for all of them.
    own_ids: Option<Vec<u32>>,
}

/// The dictionaries of several sources, end to end.
#[derive(Debug, Default)]
pub(super) struct Joined {
    segments: Vec<Segment>,
    len: u32,
}

impl Joined {
    pub fn push(&mut self, dictionary: Arc<dyn Dictionary>, own_ids: Option<Vec<u32>>) {
        let first_id = self.len;
        self.len += own_ids
            .as_ref()
            .map_or(dictionary.len(), |ids| ids.len() as u32);
        self.segments.push(Segment {
            first_id,
            dictionary,
            own_ids,
        });
    }

    fn locate(&self, id: u32) -> (&dyn Dictionary, u32) {
        let after = (self.segments).partition_point(|segment| segment.first_id <= id);
        let segment = &self.segments[after - 1];
        let offset = id - segment.first_id;
        let own_id = segment
            .own_ids
            .as_ref()
            .map_or(offset, |ids| ids[offset as usize]);
        (&*segment.dictionary, own_id)
    }
}

impl Dictionary for Joined {
    fn len(&self) -> u32 {
        self.len
    }

    fn raw(&self, id: u32) -> Cow<'_, [u8]> {
        let (dictionary, id) = self.locate(id);
        dictionary.raw(id)
    }

    fn shown(&self, id: u32) -> Cow<'_, str> {
        let (dictionary, id) = self.locate(id);
        dictionary.shown(id)
    }
}

/// Equal values from different sources get the same id.
pub(super) fn join(parts: &[Part]) -> FieldValues {
    if let [only] = parts
        && only.values.client_groups.is_none()
    {
        let Values { ids, dictionary } = only.values.by_entry.clone();
        let lookup = Lookup::ByEntry(ids);
        return FieldValues { lookup, dictionary };
    }
    let mut joined = Joined::default();
    let mut interned = HashMap::default();
    let mut columns = Vec::new();
    for part in parts {
        let Values { ids, dictionary } = &part.values.by_entry;
        let first_id = joined.len;
        if part.values.client_groups.is_some() {
            columns.push((Arc::new(ids.map(|id| first_id + id)), part.entries));
            joined.push(dictionary.clone(), None);
            continue;
        }
        let mut new_ids = Vec::new();
        let intern = |id| {
            *interned.entry(dictionary.raw(id)).or_insert_with(|| {
                new_ids.push(id);
                first_id + new_ids.len() as u32 - 1
            })
        };
        let joined_ids: Vec<u32> = (0..dictionary.len()).map(intern).collect();
        columns.push((
            Arc::new(ids.map(|id| joined_ids[id as usize])),
            part.entries,
        ));
        joined.push(dictionary.clone(), Some(new_ids));
    }
    FieldValues {
        lookup: lookup(parts, Column::joined(columns)),
        dictionary: Arc::new(joined),
    }
}

/// The cheapest lookup that adds each client's group to `by_entry`.
fn lookup(parts: &[Part], by_entry: Arc<Column<u32>>) -> Lookup {
    let has_a_value_per_client = |Part {
                                      values, clients, ..
                                  }: &Part| {
        let clients = *clients as u32;
        values.client_groups == Some(clients) && values.by_entry.dictionary.len() == clients
    };
    if parts.iter().all(has_a_value_per_client) {
        return Lookup::Client;
    }
    if parts.iter().all(|part| part.values.client_groups.is_none()) {
        return Lookup::ByEntry(by_entry);
    }
    let by_client = parts.iter().flat_map(|part| {
        let groups = part.values.client_groups.unwrap_or(1);
        (0..groups).cycle().take(part.clients)
    });
    Lookup::ByBoth {
        by_entry,
        by_client: Arc::new(Column::Each(by_client.collect())),
    }
}
