//! A column of text in which each distinct value is stored once.

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;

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

/// A field's value in each row of a table.
#[derive(Debug, Clone)]
pub struct Values {
    pub ids: Arc<Column<u32>>,
    pub dictionary: Arc<dyn Dictionary>,
}
