//! From a request's target to `$uri`.

use std::borrow::Cow;

use memchr::memchr2;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode};

use crate::gateway::http::split_authority;

/// What nginx escapes in a capture that a rewrite puts into the arguments.
pub const ESCAPED_IN_ARGUMENTS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'&')
    .add(b'+')
    .add(b';')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// The path as it was sent, and the query.
pub fn split(target: &[u8]) -> (&[u8], &[u8]) {
    let (_, target) = split_authority(target);
    let (path, rest) = target.split_at(memchr2(b'?', b'#', target).unwrap_or(target.len()));
    let query = rest.strip_prefix(b"?").unwrap_or_default();
    (
        path,
        query.split(|&byte| byte == b'#').next().unwrap_or(query),
    )
}

/// The decoded path with `//`, `.` and `..` resolved, or `None` where nginx answers 400.
pub fn normalized(target: &[u8], merges_slashes: bool) -> Option<Cow<'_, [u8]>> {
    let (path, _) = split(target);
    let after_first = path.strip_prefix(b"/")?;
    let is_special = |(&before, &byte): (&u8, &u8)| {
        (byte == b'%') | ((before == b'/') & ((byte == b'/') | (byte == b'.')))
    };
    if !(path.iter().zip(after_first)).fold(false, |any, pair| any | is_special(pair)) {
        return Some(path.into());
    }
    let is_escape = |after: &[u8]| matches!(after, [high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit());
    let decoded: Cow<'_, [u8]> = percent_decode(after_first).into();
    if !path.split(|&byte| byte == b'%').skip(1).all(is_escape) || decoded.contains(&0) {
        return None;
    }
    let mut kept: Vec<&[u8]> = Vec::new();
    let mut segments = decoded.split(|&byte| byte == b'/').peekable();
    while let Some(segment) = segments.next() {
        match segment {
            b".." => _ = kept.pop()?,
            b"." => {}
            b"" if merges_slashes => {}
            _ => {
                kept.push(segment);
                continue;
            }
        }
        if segments.peek().is_none() {
            kept.push(b"");
        }
    }
    Some([b"/", &kept.join(&b'/')[..]].concat().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_decoded_and_then_resolved() {
        for (target, uri) in [
            ("/a/b?c/../d", Some("/a/b")),
            ("//a///b/", Some("/a/b/")),
            ("/a%2Fb/%2e%2E/c", Some("/a/c")),
            ("/a/b/..", Some("/a/")),
            ("/a/.", Some("/a/")),
            ("/.env", Some("/.env")),
            ("https://example.com", Some("/")),
            ("/../a", None),
            ("/100%", None),
            ("/a%00", None),
            ("*", None),
        ] {
            let found = normalized(target.as_bytes(), true);
            assert_eq!(found.as_deref(), uri.map(str::as_bytes), "{target}");
        }
    }
}
