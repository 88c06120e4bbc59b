//! Taking secrets and addresses out of a text that is shown, such as a path or a user agent.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr2_iter;
use percent_encoding::percent_decode_str;

use super::privacy;

const ADDRESS: &str = "(address)";

/// `text` with each of `spans`, which start in order, replaced. Overlapping ones become one.
fn replaced<'a>(
    text: &'a str,
    spans: impl Iterator<Item = Range<usize>>,
    stand_in: impl Fn(&str) -> String,
) -> Cow<'a, str> {
    let (mut out, mut done) = (String::new(), 0);
    for span in spans {
        if span.start >= done {
            out += &text[done..span.start];
            out += &stand_in(&text[span.clone()]);
        }
        done = done.max(span.end);
    }
    match done {
        0 => text.into(),
        _ => (out + &text[done..]).into(),
    }
}

/// The query strings in `text`, and its parameters such as `;jsessionid=1F`.
fn secrets(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut done, slash) = (0, text.find('/'));
    memchr2_iter(b'?', b';', text.as_bytes()).filter_map(move |start| {
        if start < done {
            return None;
        }
        let is_query = text[start..].starts_with('?');
        let ends = if is_query { " )" } else { " );/?" };
        let part = text[start + 1..].split(|c| ends.contains(c)).next()?;
        done = start + 1 + part.len();
        let is_secret = match part.split_once('=') {
            Some((name, _)) => is_query || privacy::is_secret(name),
            None => is_query && !part.is_empty() && slash.is_some_and(|at| at < start),
        };
        is_secret.then_some(start..done)
    })
}

/// A path or a user agent without query strings and session parameters.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    replaced(text, secrets(text), |_| String::new())
}

/// The same for a key, which must stay distinct from those that differ only in a secret.
pub(super) fn with_secrets_hashed(text: &str) -> Cow<'_, str> {
    replaced(text, secrets(text), |secret| {
        privacy::short_hash(b"", secret.as_bytes())
    })
}

/// The longest stretches of `text` whose bytes all `belong`.
fn runs(text: &str, belong: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for run in text.as_bytes().split(|&byte| !belong(byte)) {
        runs.extend((!run.is_empty()).then_some(start..start + run.len()));
        start += run.len() + 1;
    }
    runs
}

/// Four numbers up to 255 with dots, or with dashes as in a host name.
fn v4_addresses(text: &str) -> Vec<Range<usize>> {
    let numbers = runs(text, |byte| byte.is_ascii_digit());
    let address = |four: &[Range<usize>; 4]| {
        let span = four[0].start..four[3].end;
        let is_joined_by = |mark| (four.windows(2)).all(|n| &text[n[0].end..n[1].start] == mark);
        let are_octets = four.iter().all(|n| text[n.clone()].parse::<u8>().is_ok());
        // As in `Chrome/120.0.0.0`. No host has such an address.
        let is_version = text[..span.start].ends_with('/') && text[..span.end].ends_with(".0.0.0");
        ((is_joined_by(".") || is_joined_by("-")) && are_octets && !is_version).then_some(span)
    };
    numbers.array_windows().filter_map(address).collect()
}

fn v6_addresses(text: &str) -> Vec<Range<usize>> {
    let mut runs = runs(text, |byte| byte.is_ascii_hexdigit() || byte == b':');
    runs.retain(|run| {
        let run = &text[run.clone()];
        (run.contains("::") || run.matches(':').count() >= 7)
            && run.contains(|c: char| c.is_ascii_digit())
    });
    runs
}

/// A text with `(address)` for everything that is shaped like one, even if percent-encoded.
pub fn without_addresses(text: &str) -> String {
    let masked = |text: &str| {
        let text = replaced(text, v4_addresses(text).into_iter(), |_| ADDRESS.into());
        replaced(&text, v6_addresses(&text).into_iter(), |_| ADDRESS.into()).into_owned()
    };
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    match masked(&decoded) {
        same if same == decoded => masked(text),
        changed => changed,
    }
}
