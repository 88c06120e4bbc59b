//! What must not reach a result that gets shared.

use std::ops::Range;

use memchr::memchr;

use super::scan::find_within;

/// A name without letter case or punctuation, so that `Client IP` is `client_ip`.
pub(super) fn folded(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

pub(super) use crate::privacy::{is_secret_name as is_secret, salt_from, short_hash};

pub(super) fn is_credential(value: &[u8]) -> bool {
    str::from_utf8(value).is_ok_and(crate::privacy::is_authorization)
}

/// How the texts of one field are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Disguise {
    None,
    /// As they are, but for a query string or a session parameter inside them.
    SecretParts,
    /// Hashed on their own, so that whoever has a secret can find it in the results.
    Secret,
    /// Hashed with a salt, since every IPv4 address could be tried in minutes.
    Anonymous,
}

/// A value without its query string, if it is a URL or a request line.
pub(super) fn without_query(value: &[u8]) -> &[u8] {
    match memchr(b'?', value) {
        Some(end) if value[..end].contains(&b'/') || value[end..].contains(&b'=') => &value[..end],
        _ => value,
    }
}

/// The path alone, from the request line, URL or path with a query string in a `cell` of `text`.
#[inline]
pub(super) fn bare_path(text: &[u8], cell: Range<usize>) -> &[u8] {
    let mut start = cell.start;
    let mut end = find_within(text, cell.clone(), *b" ?#");
    if end < cell.end && text[end] == b' ' && text[start].is_ascii_uppercase() {
        // That was the method.
        start = end + 1;
        end = find_within(text, start..cell.end, *b" ?#");
    }
    let target = &text[start..end];
    if target.first() != Some(&b'/')
        && let Some(scheme) = memchr(b':', target)
        && let Some(url) = target[scheme..].strip_prefix(b"://")
    {
        return memchr(b'/', url).map_or(b"/", |path| &url[path..]);
    }
    target
}
