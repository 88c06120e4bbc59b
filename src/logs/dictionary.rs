//! The different values of a field, kept once each, and how results show them.

use std::borrow::Cow;
use std::fmt;

use crate::privacy::{hide_credentials, hide_queries, is_authorization, salt_from, short_hash};
use crate::request::Dictionary;

/// Many texts in one allocation.
#[derive(Default)]
pub struct Texts {
    all: Vec<u8>,
    ends: Vec<usize>,
}

/// The texts may be secret, so they are not shown.
impl fmt::Debug for Texts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} texts", self.len())
    }
}

impl Texts {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.all[start..self.ends[index]]
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        (self.ends.iter()).map(move |&end| &self.all[std::mem::replace(&mut start, end)..end])
    }

    /// All the texts, end to end.
    pub fn all(&self) -> &[u8] {
        &self.all
    }

    /// Adds the text that `write` appends. A dash is how logs write an empty one.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.all.len();
        write(&mut self.all);
        if matches!(self.all[start..], [b'-']) {
            self.all.pop();
        }
        self.ends.push(self.all.len());
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        self.all.len() + size_of_val(&self.ends[..])
    }

    pub fn clear(&mut self) {
        self.all.clear();
        self.ends.clear();
    }
}

/// How much of a field's values results may show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// All but the credentials and query strings inside them.
    Plain,
    /// A hash of each, by which whoever has the secret can find it.
    Secret,
    /// A hash with a salt, because without one every IPv4 address could be tried in minutes.
    Anonymous,
}

#[derive(Debug)]
pub struct LoggedValues {
    pub texts: Texts,
    /// The salt of the hashes, if every value is shown as one.
    salt: Option<Vec<u8>>,
}

impl LoggedValues {
    pub fn new(texts: Texts, visibility: Visibility) -> Self {
        let salt = match visibility {
            Visibility::Plain => None,
            Visibility::Secret => Some(Vec::new()),
            Visibility::Anonymous => Some(salt_from(texts.iter()).into()),
        };
        Self { texts, salt }
    }

    /// Whether no row has a value.
    pub fn is_blank(&self) -> bool {
        self.texts.all.is_empty()
    }

    /// The hash that `text` would be shown as, if every value is shown as one.
    pub fn hash(&self, text: &[u8]) -> Option<String> {
        Some(short_hash(self.salt.as_ref()?, text))
    }

    /// Whether every value is shown as a hash.
    pub fn is_hashed(&self) -> bool {
        self.salt.is_some()
    }
}

impl Dictionary for LoggedValues {
    fn len(&self) -> u32 {
        self.texts.len() as u32
    }

    fn raw(&self, id: u32) -> Cow<'_, [u8]> {
        self.texts.get(id as usize).into()
    }

    fn shown(&self, id: u32) -> Cow<'_, str> {
        let raw = self.texts.get(id as usize);
        let text = readable(raw);
        match &self.salt {
            _ if raw.is_empty() => "-".into(),
            Some(salt) => short_hash(salt, raw).into(),
            None if is_authorization(&text) => short_hash(b"", raw).into(),
            None => {
                let hidden = hide_queries(&text);
                let hidden = hide_credentials(&hidden);
                if hidden == text {
                    text
                } else {
                    hidden.into_owned().into()
                }
            }
        }
    }
}

/// Bytes as text. Those that are not UTF-8 are spelled out, so that different ones stay different.
fn readable(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(
        |_| {
            let spell = |chunk: std::str::Utf8Chunk| {
                format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())
            };
            bytes.utf8_chunks().map(spell).collect()
        },
        Cow::Borrowed,
    )
}
