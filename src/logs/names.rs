//! Texts that many rows share, kept once each.

use std::fmt;
use std::net::IpAddr;
use std::ops::{Index, Range};
use std::sync::Arc;

use ipnet::IpNet;

use super::address;
use super::privacy::{self, Disguise};
use crate::collections::Column;
use crate::privacy::{hide_credentials, hide_queries};

/// The name of a row that has none.
pub(super) const NO_NAME: &[u8] = b"-";

/// Many texts in one allocation.
#[derive(Debug, Default)]
pub(super) struct Texts<T = Vec<u8>> {
    all: T,
    ends: Vec<usize>,
}

impl<T: Index<Range<usize>>> Texts<T> {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &T::Output {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.all[start..self.ends[index]]
    }
}

impl Texts {
    /// Adds the text that `write` appends, or [`NO_NAME`] for an empty one.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.all.len();
        write(&mut self.all);
        if self.all.len() == start {
            self.all.extend_from_slice(NO_NAME);
        }
        self.ends.push(self.all.len());
    }

    pub fn bytes(&self) -> usize {
        self.all.len() + size_of_val(&self.ends[..])
    }

    pub fn clear(&mut self) {
        self.all.clear();
        self.ends.clear();
    }
}

/// Appends a text as results show it: hashed, if there is a `salt`, even an empty one.
/// Bytes that are not UTF-8 are spelled out, to stay distinct.
fn show(text: &[u8], salt: Option<&[u8]>, out: &mut String) {
    if (salt.is_some() && text != NO_NAME) || privacy::is_credential(text) {
        return out.push_str(&privacy::short_hash(salt.unwrap_or_default(), text));
    }
    for chunk in text.utf8_chunks() {
        out.push_str(chunk.valid());
        out.extend(chunk.invalid().escape_ascii().map(char::from));
    }
}

/// Texts interned to dense indices. A row without one has the name `-`.
#[derive(Default)]
pub struct Names {
    texts: Texts<String>,
    /// If they are shown as hashes: as they were written, for settings to match against.
    written: Option<Texts>,
}

impl fmt::Debug for Names {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.texts.fmt(out)
    }
}

impl Names {
    pub(super) fn showing(written: Texts, disguise: Disguise) -> Self {
        let all = || (0..written.len()).map(|id| written.get(id));
        let salt = match disguise {
            Disguise::None | Disguise::SecretParts => None,
            Disguise::Secret => Some(Vec::new()),
            Disguise::Anonymous => Some(privacy::salt_from(all()).into()),
        };
        let mut texts = Texts::<String>::default();
        for text in all() {
            let start = texts.all.len();
            show(text, salt.as_deref(), &mut texts.all);
            if disguise == Disguise::SecretParts {
                let hashed = hide_credentials(&hide_queries(&texts.all[start..])).into_owned();
                texts.all.replace_range(start.., &hashed);
            }
            texts.ends.push(texts.all.len());
        }
        Self {
            texts,
            written: salt.map(|_| written),
        }
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Fit to share: a secret, or an anonymized client, is already a hash.
    pub fn get(&self, id: u32) -> &str {
        self.texts.get(id as usize)
    }

    pub fn written(&self, id: u32) -> &[u8] {
        (self.written.as_ref()).map_or(self.get(id).as_bytes(), |written| written.get(id as usize))
    }

    /// The id of the text written `name` in the files, or shown as `name` in results.
    pub fn id_of(&self, name: &str) -> Option<u32> {
        let (mut standard, mut shown) = (Vec::new(), String::new());
        address::write_standard(name.as_bytes(), &mut standard);
        show(&standard, None, &mut shown);
        let shown = hide_credentials(&hide_queries(&shown)).into_owned();
        (0..self.len() as u32)
            .find(|&id| self.written(id) == standard || [name, &shown].contains(&self.get(id)))
    }

    /// The ids of the texts that are addresses in `network`.
    pub fn ids_within(&self, network: IpNet) -> impl Iterator<Item = u32> {
        let address = |id| {
            str::from_utf8(self.written(id))
                .ok()?
                .parse::<IpAddr>()
                .ok()
        };
        (0..self.len() as u32)
            .filter(move |&id| address(id).is_some_and(|address| network.contains(&address)))
    }
}

/// A text for each row.
#[derive(Debug, Clone, Default)]
pub struct Labels {
    pub ids: Arc<Column<u32>>,
    pub names: Arc<Names>,
}

impl Labels {
    pub fn of_row(&self, row: usize) -> &str {
        self.names.get(self.ids.get(row))
    }

    /// Whether no row has a text.
    pub fn is_blank(&self) -> bool {
        (0..self.names.len() as u32).all(|id| self.names.get(id).as_bytes() == NO_NAME)
    }
}
