//! The names that users give to sources, limiters and policies, and their spellings of keys.

use std::collections::HashSet;

use super::{Invalid, SpecError, Table};

const MAX_NAME_CHARS: usize = 100;

impl Table {
    /// Reads the optional key `name`.
    pub fn name(&mut self) -> Result<Option<String>, SpecError> {
        let name: Option<String> = self.value("name")?;
        match name.as_deref().map(|name| name.trim().chars().count()) {
            None | Some(1..=MAX_NAME_CHARS) => Ok(name),
            _ => Err(self.error_for(Invalid::new(
                "name",
                format!("must have 1 to {MAX_NAME_CHARS} characters"),
            ))),
        }
    }
}

/// A name for each item, which is a pair of the name that the user gave and a default name. Given
/// names are kept. A default that is taken, in any letter case, gets a suffix such as `-2`.
pub fn unique_names<'a>(
    items: impl Iterator<Item = (Option<&'a str>, &'a str)> + Clone,
) -> Vec<String> {
    let mut taken: HashSet<String> = items
        .clone()
        .filter_map(|(given, _)| given)
        .map(str::to_lowercase)
        .collect();
    let name = |(given, default): (Option<&str>, &str)| match given {
        Some(given) => given.to_owned(),
        None => std::iter::once(default.to_owned())
            .chain((2u64..).map(|number| format!("{default}-{number}")))
            .find(|name| taken.insert(name.to_lowercase()))
            .expect("numbers do not run out"),
    };
    items.map(name).collect()
}

/// Whether two keys are the same but for letter case, `_` and `-`.
pub fn is_same_key(a: &str, b: &str) -> bool {
    let letters = |key: &str| key.replace(['_', '-'], "").to_lowercase();
    letters(a) == letters(b)
}
