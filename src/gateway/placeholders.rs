//! The placeholders of a template in the words of a config.

use std::ops::Range;

/// The brackets of Jinja, Go and ERB templates, and those of the shell.
const BRACKETS: [(&str, &str); 4] = [("{{", "}}"), ("<%=", "%>"), ("${", "}"), ("$", "")];

/// The length of the `{{ name }}` or `<%= name %>` that `text` starts with, if it does.
pub fn placeholder_length(text: &[u8]) -> Option<usize> {
    let mut brackets = BRACKETS[..2].iter();
    let (_, close) = brackets.find(|(open, _)| text.starts_with(open.as_bytes()))?;
    let line = &text[..text.len().min(256)];
    let end = memchr::memmem::find(line, close.as_bytes())?;
    (!line[..end].contains(&b'\n')).then_some(end + close.len())
}

/// The place and name of each placeholder. A shell variable counts if its name is in capitals,
/// which is how `envsubst` templates tell theirs from nginx's.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut next = 0;
    let starts = text.match_indices(['{', '<', '$']);
    starts.filter_map(move |(start, _)| {
        let rest = text.get(start..).filter(|_| start >= next)?;
        let (open, close) = BRACKETS.iter().find(|(open, _)| rest.starts_with(open))?;
        let rest = &rest[open.len()..];
        let length = match *close {
            "" => rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_'),
            _ => Some(rest.find(close)?),
        };
        let inside = &rest[..length.unwrap_or(rest.len())];
        let name = inside.split('|').next()?.trim();
        let is_capitals = name.starts_with(|c: char| c.is_ascii_uppercase())
            && !name.contains(|c: char| c.is_ascii_lowercase());
        if open.starts_with('$') && !is_capitals {
            return None;
        }
        next = start + open.len() + inside.len() + close.len();
        Some((start..next, name))
    })
}

/// What to say about a value that still holds a placeholder, if it does.
pub fn unfilled(text: &str) -> Option<String> {
    let (_, name) = placeholders(text).next()?;
    Some(format!(
        "`{name}` is a template's placeholder. Render the template first, or give its value with \
         --var '{name}=VALUE'"
    ))
}
