//! Finding the credentials in a text, by what stands before them or by how they look.

use std::ops::Range;

use memchr::{memchr2_iter, memmem};

use super::names::{is_listed, is_secret_name};
use super::tokens::{self, runs};

const SCHEMES: &str = "bearer basic token digest negotiate ntlm oauth apikey api-key jwt dpop \
    hawk hmac ssws sharedkey aws4-hmac-sha256";
/// Parameters that hold a secret in a URL, though the same words are harmless elsewhere.
const URL_PARAMETERS: &str = "key code pass pw ticket";

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    // Most cells of a large table are a plain word or an IPv4 address, and need no search.
    let is_word = text.len() < 20 && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-'));
    if is_word || text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) {
        return Vec::new();
    }
    let mut spans: Vec<_> = tokens::find(text).collect();
    spans.extend(named_values(text));
    spans.extend(url_logins(text));
    spans.extend(authorizations(text));
    spans
}

/// Whether a whole value is that of an `Authorization` header, such as `Bearer abc`.
pub fn is_authorization(value: &str) -> bool {
    value.split_once(' ').is_some_and(|(scheme, rest)| {
        // `Basic Plan` and `Token Bucket` are ordinary names.
        let is_word = rest.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
        is_listed(scheme, SCHEMES) && (!is_word || scheme.eq_ignore_ascii_case("bearer"))
    })
}

/// The word after `Bearer` or `Basic`, unless it reads as prose.
fn authorizations(text: &str) -> impl Iterator<Item = Range<usize>> {
    let words = runs(text, |byte| byte.is_ascii_alphabetic());
    words.filter_map(|word| {
        let scheme = &text[word.clone()];
        let is_scheme = text[word.end..].starts_with(' ') && is_listed(scheme, "bearer basic");
        let value = value_at(text, is_scheme.then_some(word.end + 1)?, " ,;)");
        let secret = text[value.clone()].trim_end_matches(['.', ':']);
        let is_prose = is_listed(secret, "token tokens") || secret.len() < 6;
        let is_secret = !is_prose && is_authorization(&format!("{scheme} {secret}"));
        (is_secret && is_literal(secret)).then_some(value)
    })
}

/// The `user:password` in `https://user:password@host`.
fn url_logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b':', text.as_bytes()).filter_map(|colon| {
        let start = text[colon..].starts_with("://").then_some(colon + 3)?;
        let authority = value_at(text, start, " /?");
        let login = start..start + memmem::rfind(text[authority].as_bytes(), b"@")?;
        is_literal(&text[login.clone()]).then_some(login)
    })
}

/// The values in `password=x`, `password = "x"`, `"password": "x"` and `X-Api-Key: x`.
fn named_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut searched = 0;
    memchr2_iter(b'=', b':', text.as_bytes()).filter_map(move |sign| {
        let before = text[..(sign >= searched).then_some(sign)?].trim_end_matches(' ');
        let unquoted = before.trim_end_matches(['"', '\\']);
        let lead =
            unquoted.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
        let name = &unquoted[lead.len()..];
        let is_header = is_listed(name, "authorization proxy-authorization cookie set-cookie")
            || name.starts_with(['x', 'X']) && name[1..].starts_with('-');
        // In prose, a colon follows many names that have no value, such as a policy's.
        let ends = match text.as_bytes()[sign] {
            b'=' => " \t&;,)]}/",
            _ if unquoted.len() < before.len() => ",}",
            _ if is_header => "",
            _ => return None,
        };
        let is_in_url = lead.ends_with(['?', '&']);
        let is_secret = is_secret_name(name) || (is_in_url && is_listed(name, URL_PARAMETERS));
        if !is_secret {
            return None;
        }
        let rest = text[sign + 1..].trim_start_matches([' ', '\\']);
        let start = text.len() - rest.len();
        let value = match rest.as_bytes().first()? {
            b'[' => start + 1..start + rest.find([']', '\n']).unwrap_or(rest.len()),
            b'"' | b'\'' => value_at(text, start + 1, ""),
            // A slash ends a parameter of a path, but is part of a value in a query string.
            _ if !lead.ends_with(';') => value_at(text, start, ends.trim_end_matches('/')),
            _ => value_at(text, start, ends),
        };
        searched = value.end;
        is_literal(&text[value.clone()]).then_some(value)
    })
}

/// The text from `start` up to a quote, the end of the line or one of `ends`.
fn value_at(text: &str, start: usize, ends: &str) -> Range<usize> {
    let is_end = |c: char| "\"'`\r\n".contains(c) || ends.contains(c);
    start
        ..text[start..]
            .find(is_end)
            .map_or(text.len(), |at| start + at)
}

/// Whether a value is written out, rather than a variable, a pattern, a placeholder or a hash.
fn is_literal(value: &str) -> bool {
    let is_hash = value.starts_with('#') && value.len() <= "#0123456789ab.".len();
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        (name.bytes()).all(|byte| byte.is_ascii_lowercase() || b"_{}".contains(&byte))
    });
    value.bytes().filter(u8::is_ascii_alphanumeric).count() >= 3
        && !is_hash
        && !is_variable
        && !is_listed(value, "value name true false null none")
}

/// The query strings in `text`, and its parameters such as `;jsessionid=1F`.
pub(super) fn find_queries(text: &str) -> Vec<Range<usize>> {
    let (mut searched, slash) = (0, text.find('/'));
    let query_at = |start: usize| {
        if start < searched {
            return None;
        }
        let is_query = text[start..].starts_with('?');
        let ends = if is_query { " )" } else { " );/?" };
        let part = text[start + 1..].split(|c| ends.contains(c)).next()?;
        searched = start + 1 + part.len();
        let is_secret = match part.split_once('=') {
            Some((name, _)) => is_query || is_secret_name(name),
            None => is_query && !part.is_empty() && slash.is_some_and(|at| at < start),
        };
        is_secret.then_some(start..searched)
    };
    let marks = memchr2_iter(b'?', b';', text.as_bytes());
    marks.filter_map(query_at).collect()
}
