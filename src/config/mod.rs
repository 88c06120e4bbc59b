//! Keys and values from a scenario file or a one-line SPEC, with errors that point at the place.
//!
//! Both syntaxes become the same [`Table`], whose values stay text until a type asks for them.

mod error;
mod names;
mod one_line;
mod overrides;
mod table;
mod text;
mod toml_file;
mod typed;

pub use error::{Invalid, Place, SpecError, nearest};
pub use names::{is_same_key, unique_names};
pub use one_line::{spec_with, spec_words};
pub use overrides::Override;
pub use table::Table;
pub use text::{decoded, printable, read_text};
