//! The parts of a request's target, which a log gives as a request line, a URL or a path.

use std::ops::Range;

use memchr::memchr;

use super::scan::find_within;

/// The path in the `cell` of `text` that holds a target.
#[inline]
pub fn path(text: &[u8], cell: Range<usize>) -> &[u8] {
    split_host(target(text, cell, *b" ?#")).1
}

/// The path and query string in the `cell` of `text` that holds a target.
#[inline]
pub fn uri(text: &[u8], cell: Range<usize>) -> &[u8] {
    split_host(target(text, cell, *b" ")).1
}

/// [`uri`] up to its query string.
#[inline]
pub fn uri_path(text: &[u8], cell: Range<usize>) -> &[u8] {
    split_host(target(text, cell, *b" ?")).1
}

/// The whole target in the `cell` of `text`, with any scheme and host.
pub fn as_sent(text: &[u8], cell: Range<usize>) -> &[u8] {
    target(text, cell, *b" ")
}

/// The protocol of a request line such as `GET / HTTP/1.1`.
pub fn protocol(line: &[u8]) -> &[u8] {
    let last = line.rsplit(|&c| c == b' ').next();
    last.filter(|word| word.starts_with(b"HTTP/"))
        .unwrap_or_default()
}

/// The host in the `cell` of `text`, if it holds a whole URL.
pub fn host(text: &[u8], cell: Range<usize>) -> &[u8] {
    if text[cell.start + method(&text[cell.clone()]).len()..cell.end].starts_with(b" /") {
        return b"";
    }
    let authority = split_host(target(text, cell, *b" ?#")).0;
    authority.rsplit(|&c| c == b'@').next().unwrap_or_default()
}

/// The method of a request line such as `GET / HTTP/1.1`.
pub fn method(line: &[u8]) -> &[u8] {
    let length = line.iter().take_while(|c| c.is_ascii_uppercase()).count();
    match line.get(length) {
        Some(b' ') => &line[..length],
        _ => &[],
    }
}

/// The value of `name` among pairs such as `a=1&b=2` or `a=1; b=2`. As in nginx, the first one
/// counts and letter case is ignored.
pub fn parameter<'a>(pairs: &'a [u8], separator: u8, name: &str) -> &'a [u8] {
    let value = |pair: &'a [u8]| {
        let (own, rest) = pair.trim_ascii_start().split_at_checked(name.len())?;
        (rest.strip_prefix(b"=")).filter(|_| own.eq_ignore_ascii_case(name.as_bytes()))
    };
    let mut pairs = pairs.split(|&c| c == separator);
    pairs.find_map(value).unwrap_or_default()
}

/// The target after any method, up to the first of `ends`.
#[inline]
fn target<const N: usize>(text: &[u8], cell: Range<usize>, ends: [u8; N]) -> &[u8] {
    let start = match method(&text[cell.clone()]).len() {
        0 => cell.start,
        length => cell.start + length + 1,
    };
    let end = find_within(text, start..cell.end, ends);
    // A load test may log a name such as `Home Page` in place of a URL.
    let is_name = || end < cell.end && text[end] == b' ' && !text[start..end].contains(&b'/');
    &text[start..if start == cell.start && is_name() {
        cell.end
    } else {
        end
    }]
}

/// The host of a URL, and what follows it. A bare path has no host.
#[inline]
fn split_host(target: &[u8]) -> (&[u8], &[u8]) {
    if target.first() != Some(&b'/')
        && let Some(colon) = memchr(b':', target)
        && let Some(rest) = target[colon..].strip_prefix(b"://")
    {
        return memchr(b'/', rest).map_or((rest, b"/"), |slash| rest.split_at(slash));
    }
    (&[], target)
}
