//! What must not reach a result that gets shared.

use std::ops::Range;

use memchr::memchr;
use sha2::{Digest, Sha256};

use super::scan::find_within;

/// These give a secret away anywhere in a name.
const SECRET_STEMS: &str = "authorization authkey bearer cookie token apikey accesskey appkey \
    licensekey subscriptionkey secret passw session sessid credential signature jwt xauth \
    querystring";
/// These do so only as whole words: `auth_header`, but not `author`.
const SECRET_WORDS: &str = "auth authentication oauth arg args query params qs sid sig pwd otp";
/// Keys that sort things, and open nothing.
const PLAIN_KEYS: &str = "cache limit limiter ratelimit rate partition shard routing bucket";
const AUTH_SCHEMES: &str = "bearer basic token digest negotiate ntlm oauth apikey api-key \
    jwt dpop hawk hmac ssws sharedkey aws4-hmac-sha256";

/// A name without letter case or punctuation, so that `Client IP` is `client_ip`.
pub(super) fn folded(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// The words of `http_x_key`, `X-Functions-Key` or `authHeader`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether a field of this name holds secrets.
pub(super) fn is_secret(name: &str) -> bool {
    let is_among = |word: &String, list: &str| list.split(' ').any(|listed| listed == word);
    // Tokens in the plural are a language model's.
    let (words, name) = (words(name), folded(name).replace("tokens", ""));
    SECRET_STEMS.split(' ').any(|stem| name.contains(stem))
        || words.iter().any(|word| is_among(word, SECRET_WORDS))
        || matches!(&words[..], [.., kind, last] if last == "key" && !is_among(kind, PLAIN_KEYS))
}

/// Whether a value is an HTTP credential, whatever its field is called.
pub(super) fn is_credential(value: &[u8]) -> bool {
    memchr(b' ', value).is_some_and(|end| {
        let mut schemes = AUTH_SCHEMES.as_bytes().split(|&c| c == b' ');
        schemes.any(|scheme| scheme.eq_ignore_ascii_case(&value[..end]))
    })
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

/// A salt that takes all of `texts` to know, in any order.
pub(super) fn salt_from<'a>(texts: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let leading = |text| {
        Sha256::digest(text)
            .first_chunk()
            .map_or(0, |&bytes| u128::from_be_bytes(bytes))
    };
    texts
        .map(leading)
        .fold(0, u128::wrapping_add)
        .to_be_bytes()
        .into()
}

/// The same twelve hexadecimal digits for the same text and salt, on every system.
pub(super) fn short_hash(salt: &[u8], text: &[u8]) -> String {
    let digest = Sha256::new()
        .chain_update(salt)
        .chain_update(text)
        .finalize();
    let leading = digest[..6].iter();
    let number = leading.fold(0u64, |number, &byte| number << 8 | u64::from(byte));
    format!("#{number:012x}")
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
