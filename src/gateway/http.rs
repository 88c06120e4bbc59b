//! The parts of a request's target and headers that both products read.

use std::borrow::Cow;

use memchr::memchr;

/// The host of a target such as `https://host/path`, as HTTP/2 logs it, and what follows the host.
pub fn split_authority(target: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let is_absolute = target.first().is_some_and(u8::is_ascii_alphabetic);
    let scheme_end = is_absolute.then(|| memchr::memmem::find(target, b"://"));
    let Some(rest) = scheme_end.flatten().map(|end| &target[end + 3..]) else {
        return (None, target);
    };
    let (host, rest) = rest.split_at(memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len()));
    (Some(host), if rest.is_empty() { b"/" } else { rest })
}

/// The text before the first `?`, and the text after it.
pub fn split_query(target: &[u8]) -> (&[u8], Option<&[u8]>) {
    match memchr(b'?', target) {
        Some(mark) => (&target[..mark], Some(&target[mark + 1..])),
        None => (target, None),
    }
}

/// The values of the `name=value` pairs in a list, in order, for the names that `is_wanted` picks.
pub fn pairs<'a>(
    list: &'a [u8],
    separators: &'a [u8],
    is_wanted: impl Fn(&[u8]) -> bool,
) -> impl Iterator<Item = &'a [u8]> {
    let pairs = list.split(|byte| separators.contains(byte));
    pairs.filter_map(move |pair| {
        let (name, value) = pair.split_at(memchr(b'=', pair)?);
        is_wanted(name.trim_ascii()).then(|| value[1..].trim_ascii_start())
    })
}

/// A Host header in lower case, without its port or a final dot.
pub fn host_name(header: &[u8]) -> Cow<'_, [u8]> {
    let end = match header.first() {
        Some(b'[') => memchr(b']', header).map(|bracket| bracket + 1),
        _ => memchr(b':', header),
    };
    let name = &header[..end.unwrap_or(header.len())];
    lowercase(name.strip_suffix(b".").unwrap_or(name))
}

pub fn lowercase(text: &[u8]) -> Cow<'_, [u8]> {
    if text.iter().any(u8::is_ascii_uppercase) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}
