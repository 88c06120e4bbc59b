//! Keeping credentials and personal data out of results, which are made to be shared.
//!
//! A credential is replaced by its hash, so that different ones stay different and whoever has
//! one can still find it in the results.

mod addresses;
mod credentials;
mod names;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

pub use credentials::is_authorization;
pub use names::is_secret_name;

/// `text` with a hash in place of everything that looks like a credential.
///
/// ```
/// use limsim::privacy::hide_credentials;
///
/// assert_eq!(hide_credentials("/login?password=swordfish"), "/login?password=#b9f195c5cc7e");
/// assert_eq!(hide_credentials("/orders/17"), "/orders/17");
/// ```
pub fn hide_credentials(text: &str) -> Cow<'_, str> {
    replace_decoded(text, credentials::find, hash_of)
}

/// `text` with an asterisk for each byte of a credential, for when positions in it must not move.
pub fn blank_credentials(text: &str) -> Cow<'_, str> {
    replace(text, credentials::find(text), |secret| {
        "*".repeat(secret.len())
    })
}

/// `text` with a hash in place of each query string and each parameter such as `;jsessionid=1F`.
pub fn hide_queries(text: &str) -> Cow<'_, str> {
    replace_decoded(text, credentials::find_queries, hash_of)
}

/// `text` without its query strings and parameters such as `;jsessionid=1F`.
pub fn remove_queries(text: &str) -> Cow<'_, str> {
    replace_decoded(text, credentials::find_queries, |_| String::new())
}

/// `text` with `(address)` in place of each network or mail address.
pub fn hide_addresses(text: &str) -> Cow<'_, str> {
    replace_decoded(text, addresses::find, |_| "(address)".into())
}

/// `#` and the first twelve hexadecimal digits of the SHA-256 of `salt` and `text`.
pub fn short_hash(salt: &[u8], text: &[u8]) -> String {
    let digest = Sha256::new().chain_update(salt).chain_update(text);
    let leading = digest.finalize().into_iter().take(6);
    let number = leading.fold(0u64, |number, byte| number << 8 | u64::from(byte));
    format!("#{number:012x}")
}

/// A salt that cannot be worked out without knowing all of `texts`. Their order does not matter.
pub fn salt_from<'a>(texts: impl Iterator<Item = &'a [u8]>) -> [u8; 16] {
    let leading = |text| {
        let bytes = Sha256::digest(text).first_chunk().copied();
        bytes.map_or(0, u128::from_be_bytes)
    };
    texts.map(leading).fold(0, u128::wrapping_add).to_be_bytes()
}

fn hash_of(secret: &str) -> String {
    short_hash(b"", secret.as_bytes())
}

/// Like [`replace`], but also looks under percent-encoding, which is undone only if it covers
/// something that `find` finds.
fn replace_decoded(
    text: &str,
    find: fn(&str) -> Vec<Range<usize>>,
    replacement: fn(&str) -> String,
) -> Cow<'_, str> {
    let plain = replace(text, find(text), replacement);
    if !plain.contains('%') {
        return plain;
    }
    // A URL inside a query string is encoded twice.
    let once = percent_decode_str(&plain).decode_utf8_lossy();
    let twice = percent_decode_str(&once).decode_utf8_lossy();
    match replace(&twice, find(&twice), replacement) {
        Cow::Owned(hidden) => hidden.into(),
        Cow::Borrowed(_) => plain,
    }
}

/// Replaces each of `spans` in `text`. Spans that overlap are replaced as one.
fn replace(
    text: &str,
    mut spans: Vec<Range<usize>>,
    replacement: fn(&str) -> String,
) -> Cow<'_, str> {
    if spans.is_empty() {
        return text.into();
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    let (mut out, mut copied) = (String::new(), 0);
    for span in spans {
        out += &text[copied..span.start];
        copied = span.end;
        out += &replacement(&text[span]);
    }
    (out + &text[copied..]).into()
}
