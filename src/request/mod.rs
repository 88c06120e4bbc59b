//! A request and its named fields, and the conditions and keys over them.
//!
//! A request carries only its client and its entry in the [`RequestTable`]. Each field that some
//! limiter uses is a column of interned values, so a pattern is tested once for each distinct
//! value, and a key is the number of a value.

mod batch;
mod classes;
mod field;
mod key;
mod pattern;
mod scope;
mod selection;
mod table;
mod values;

pub use batch::{Batch, ClientId, EntryId, Request};
pub use classes::ClassRule;
pub use field::Field;
pub use key::{KeyBy, Keying};
pub use pattern::{Pattern, PatternKind};
pub use scope::{Matches, Scope};
pub use selection::{Condition, FieldTest, Selection};
pub use table::{Class, RequestTable};
pub use values::{Dictionary, FieldValues, Lookup, Values};
