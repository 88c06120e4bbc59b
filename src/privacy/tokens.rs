//! Finds the keys and tokens that can be recognised by their characters alone.

use std::ops::Range;

use super::names::is_listed;

/// The shortest token that is recognised, and then only by what stands before it.
const MIN_LABELLED_LENGTH: usize = 8;
/// Shorter random text is too easily confused with a model number or a pod's name.
const MIN_RANDOM_LENGTH: usize = 16;
/// How the keys of well-known services start.
const PREFIXES: &str = "sk_live_ sk_test_ rk_live_ rk_test_ pk_live_ pk_test_ sk-proj- sk-ant- \
    whsec_ tok_ ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- xoxb- xoxp- xoxa- xapp- shpat_ AKIA \
    ASIA AIza";
/// Words that announce a token, as in `/reset/f00dfeed1` or `key-f00dfeed1`.
const LABELS: &str = "sk pk rk tok token tokens key keys apikey secret password pat hf npm reset \
    session sessions invite verify confirm activate unsubscribe";
/// Bundlers put a hash of the content in the names of these public files.
const BUNDLE_EXTENSIONS: &str = "js mjs css chunk bundle min woff woff2";

pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_in_token = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let candidates = runs(text, is_in_token).filter(|run| run.len() >= MIN_LABELLED_LENGTH);
    let tokens = candidates.filter(|run| {
        let extension = text[run.end..].strip_prefix('.').map(first_word);
        !extension.is_some_and(|extension| is_listed(extension, BUNDLE_EXTENSIONS))
            && is_token(&text[run.clone()], &text[..run.start])
    });
    // A JSON Web Token has dots in it, and Base64 has `+`, `/` and `=`.
    let is_in_jwt = move |byte: u8| is_in_token(byte) || byte == b'.';
    let is_in_base64 = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let jwts = runs(text, is_in_jwt).filter(|run| text[run.clone()].starts_with("eyJ"));
    let base64 = runs(text, is_in_base64).filter_map(|run| {
        let padding = text[run.end..].bytes().take_while(|&byte| byte == b'=');
        let span = run.start..run.end + padding.count();
        let is_in_path = text[..run.start].ends_with(['.', '-', '_', '%'])
            || (text[run.start..].starts_with('/') && span == run);
        (!is_in_path && is_base64(&text[span.clone()])).then_some(span)
    });
    tokens.chain(jwts).chain(base64)
}

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric()
}

fn first_word(text: &str) -> &str {
    text.split(is_separator).next().unwrap_or_default()
}

fn is_token(run: &str, before: &str) -> bool {
    let has_prefix = |prefix: &str| {
        let rest = run.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.len() >= MIN_LABELLED_LENGTH)
            && (prefix.ends_with(['_', '-']) || first_word(run).len() >= 20)
    };
    let parent = before.strip_suffix('/');
    let parent = parent.and_then(|path| path.rsplit(is_separator).next());
    let words = parent.into_iter().chain(run.split(is_separator));
    let mut after_label = words.skip_while(|word| !is_listed(word, LABELS)).skip(1);
    let is_long = run.len() >= MIN_RANDOM_LENGTH;
    (is_long && (has_uuid(run) || is_random(run) || is_base64(run)))
        || (run.len() >= 12 && PREFIXES.split(' ').any(has_prefix))
        || after_label.any(could_be_random)
}

fn has_uuid(run: &str) -> bool {
    run.as_bytes().array_windows::<36>().any(|window| {
        let fits = |(at, byte): (usize, &u8)| match at {
            8 | 13 | 18 | 23 => *byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        };
        window.iter().enumerate().all(fits)
    })
}

/// Whether `text` is random Base64. Its `+` and `/` can split it into words that are too short for
/// [`is_random`].
fn is_base64(text: &str) -> bool {
    let count = |kind: fn(&u8) -> bool| text.bytes().filter(kind).count();
    text.len() >= 20
        && count(u8::is_ascii_punctuation) * 7 <= text.len()
        && count(u8::is_ascii_uppercase) * 5 >= text.len()
        && count(u8::is_ascii_lowercase) * 5 >= text.len()
        && is_random(&text.replace(is_separator, ""))
}

/// The numbers and syllables that a word is joined from: `get`, `User` and `2` in `getUser2`.
fn parts(word: &str) -> impl Iterator<Item = &[u8]> {
    word.as_bytes().chunk_by(|a, b| {
        a.is_ascii_digit() == b.is_ascii_digit()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    })
}

fn is_pronounceable(part: &[u8]) -> bool {
    let capitals = part.iter().filter(|c| c.is_ascii_uppercase()).count();
    part.len() > 1 && capitals < 2 && part.iter().any(|c| b"aeiouyAEIOUY".contains(c))
}

fn has_digits_and_letters(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit()) && word.contains(|c: char| c.is_ascii_alphabetic())
}

/// A weaker test than [`is_random`], for a word that follows one of the [`LABELS`].
fn could_be_random(word: &str) -> bool {
    let is_mixed = has_digits_and_letters(word);
    word.len() >= 20
        || (is_mixed && word.len() >= 12)
        || (is_mixed && word.len() >= MIN_LABELLED_LENGTH && parts(word).count() >= 3)
}

/// Random text changes between digits, capitals and small letters far more often than names do.
fn is_random(run: &str) -> bool {
    let (mut length, mut odd_parts) = (0, 0);
    for word in run.split(is_separator).filter(|word| word.len() >= 6) {
        let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let enough = if is_hex { MIN_RANDOM_LENGTH } else { 32 };
        if word.len() >= enough && has_digits_and_letters(word) {
            return true;
        }
        if parts(word).count() >= 3 {
            length += word.len();
            odd_parts += parts(word).filter(|part| !is_pronounceable(part)).count();
        }
    }
    length >= MIN_RANDOM_LENGTH && odd_parts * 5 >= length
}

/// The longest stretches of `text` whose bytes all `belong`.
pub(super) fn runs(text: &str, belong: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    let pieces = text.as_bytes().split(move |&byte| !belong(byte));
    pieces.filter_map(move |run| {
        let start = next;
        next += run.len() + 1;
        (!run.is_empty()).then_some(start..start + run.len())
    })
}
