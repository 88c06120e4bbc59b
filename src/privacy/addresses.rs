//! Finding network and mail addresses in a text.

use std::ops::Range;

use super::tokens::runs;

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut spans = ipv4(text);
    spans.extend(ipv6(text));
    spans.extend(mail(text));
    spans
}

/// Four numbers up to 255, joined by dots or, as in a host name, by dashes.
fn ipv4(text: &str) -> Vec<Range<usize>> {
    let numbers: Vec<_> = runs(text, |byte| byte.is_ascii_digit()).collect();
    let address = |four: &[Range<usize>; 4]| {
        let span = four[0].start..four[3].end;
        let is_joined_by = |mark| (four.windows(2)).all(|n| &text[n[0].end..n[1].start] == mark);
        let are_octets = four.iter().all(|n| text[n.clone()].parse::<u8>().is_ok());
        // No host has an address like the version in `Chrome/120.0.0.0`.
        let is_version = text[..span.start].ends_with('/') && text[..span.end].ends_with(".0.0.0");
        ((is_joined_by(".") || is_joined_by("-")) && are_octets && !is_version).then_some(span)
    };
    numbers.array_windows().filter_map(address).collect()
}

fn ipv6(text: &str) -> impl Iterator<Item = Range<usize>> {
    runs(text, |byte| byte.is_ascii_hexdigit() || byte == b':').filter(|run| {
        let run = &text[run.clone()];
        (run.contains("::") || run.matches(':').count() >= 7)
            && run.contains(|c: char| c.is_ascii_digit())
    })
}

fn mail(text: &str) -> impl Iterator<Item = Range<usize>> {
    // With `%`, a partly encoded address such as `ann%2Bshop@example.com` is found whole.
    let belongs =
        |byte: u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"@.-_+%'".contains(&byte);
    runs(text, belongs).filter(|run| {
        let (user, domain) = text[run.clone()].rsplit_once('@').unwrap_or_default();
        // `logo@2x.png` is a picture, and `react@18.2.0` a package.
        let is_picture = matches!(domain.as_bytes(), [b'1'..=b'4', b'x', b'.', ..]);
        let mut suffixes = domain.split('.').skip(1);
        !user.is_empty() && !is_picture && suffixes.any(|s| s.starts_with(char::is_alphabetic))
    })
}
