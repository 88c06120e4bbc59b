//! What a limiter counts requests by.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::{Batch, ClientId, EntryId, Field, FieldValues, Lookup};
use crate::collections::Column;
use crate::units::UnitError;

const MAX_FIELDS: usize = 32;

/// The fields that make up a limiter's key.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum KeyBy {
    /// All requests count together.
    Global,
    Field(Field),
    /// Several parts together, each of which is the first of its fields that is not empty.
    Composite(Vec<Vec<Field>>),
}

impl KeyBy {
    /// The parts of the key, each as its alternative fields.
    pub fn parts(&self) -> Vec<&[Field]> {
        match self {
            Self::Global => Vec::new(),
            Self::Field(field) => vec![std::slice::from_ref(field)],
            Self::Composite(parts) => parts.iter().map(Vec::as_slice).collect(),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.parts().into_iter().flatten()
    }
}

impl FromStr for KeyBy {
    type Err = UnitError;

    /// `a|b+c` is `c` together with the first of `a` and `b` that is not empty.
    fn from_str(text: &str) -> Result<Self, UnitError> {
        if text.trim().eq_ignore_ascii_case("global") {
            return Ok(Self::Global);
        }
        let alternatives = |part: &str| part.split('|').map(str::parse).try_collect();
        let mut parts: Vec<Vec<Field>> = text.split('+').map(alternatives).try_collect()?;
        Ok(match parts.iter().flatten().count() {
            1 => Self::Field(parts.remove(0).remove(0)),
            2..=MAX_FIELDS => Self::Composite(parts),
            _ => {
                return Err(UnitError(format!(
                    "a key can have at most {MAX_FIELDS} fields"
                )));
            }
        })
    }
}

impl fmt::Display for KeyBy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::Global {
            return out.write_str("global");
        }
        let parts = self.parts().into_iter();
        let parts = parts.map(|alternatives| alternatives.iter().format("|"));
        write!(out, "{}", parts.format("+"))
    }
}

crate::spelled_as_text!(
    KeyBy,
    "global, or a field such as client, address, account, path or a column of a log. `a|b` is the first that is not empty, and `a+b` is both together."
);

/// Finds the key of a request.
#[derive(Debug, Clone)]
pub enum Keying {
    Global,
    By(FieldValues),
}

impl Keying {
    #[inline]
    pub fn key(&self, client: ClientId, entry: EntryId) -> u32 {
        match self {
            Self::Global => 0,
            _ if self.is_client() => client,
            Self::By(values) => look_up(values, client, entry),
        }
    }

    /// The key of each request of `batch`, written to `scratch` if they must be looked up.
    pub fn keys<'a>(&self, batch: &'a Batch, scratch: &'a mut Column<u32>) -> &'a Column<u32> {
        match self {
            Self::Global => &Column::Same(0),
            Self::By(values) => values.ids(batch, scratch),
        }
    }

    /// Whether each client is one key.
    #[inline]
    pub fn is_client(&self) -> bool {
        matches!(self, Self::By(values) if matches!(values.lookup, Lookup::Client))
    }

    /// The keys, unless all requests count together.
    pub fn values(&self) -> Option<&FieldValues> {
        match self {
            Self::Global => None,
            Self::By(values) => Some(values),
        }
    }
}

/// This is not inlined, so that the two commonest keys cost a comparison and not a jump through a
/// table.
#[inline(never)]
fn look_up(values: &FieldValues, client: ClientId, entry: EntryId) -> u32 {
    values.id(client, entry)
}
