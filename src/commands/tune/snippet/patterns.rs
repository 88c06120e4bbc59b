//! A limiter's patterns as networks, or as regular expressions that nginx and HAProxy read alike.

use std::fmt::Write;

use ipnet::IpNet;

use crate::limiter::snippet::{Input, Test};
use crate::request::{Pattern, PatternKind};

/// The groups that mean the same to limsim and to PCRE.
const PORTABLE_GROUPS: [&str; 4] = ["(?:", "(?i)", "(?i:", "(?s:"];

/// The test that a server makes for `patterns`. An error names the kind of pattern that a server
/// cannot be given.
pub fn test(input: Input, patterns: &[Pattern]) -> Result<Test, String> {
    if let Input::Address | Input::Subnet { .. } = input {
        let network = |pattern: &Pattern| match pattern.kind {
            PatternKind::Network(network) if splits_subnet(network, &input) => {
                Err(format!("a network that is only a part of {input}"))
            }
            PatternKind::Network(network) => Ok(network),
            _ => Err("a pattern that is not an address or a network".to_owned()),
        };
        return patterns
            .iter()
            .map(network)
            .collect::<Result<_, _>>()
            .map(Test::Within);
    }
    let ignores_case = matches!(input, Input::Method | Input::Host);
    let (mut regexes, mut matches_empty) = (Vec::new(), false);
    for pattern in patterns {
        let regex = match (pattern.regex(), &*pattern.text) {
            (Some(regex), _) => regex,
            (None, "" | "-") => "^$".into(),
            (None, text) if pattern.kind == PatternKind::Exact && !text.contains('#') => {
                format!("^{}$", regex::escape(text))
            }
            (None, _) => return Err(format!("a network or a hash, which is not {input}")),
        };
        let compiled = regex::bytes::RegexBuilder::new(&regex)
            .unicode(false)
            .build();
        matches_empty |= compiled.is_ok_and(|compiled| compiled.is_match(b""));
        let portable = portable(&regex).ok_or("a regular expression that PCRE reads otherwise")?;
        regexes.push(if ignores_case {
            format!("(?i){portable}")
        } else {
            portable
        });
    }
    Ok(Test::Matches {
        input,
        regexes,
        matches_empty,
    })
}

/// Whether `network` is smaller than the subnets of `input`. Otherwise a subnet lies within the
/// network whenever one of its addresses does.
fn splits_subnet(network: IpNet, input: &Input) -> bool {
    match (network, input) {
        (IpNet::V4(_), &Input::Subnet { v4, .. }) => network.prefix_len() > v4,
        (IpNet::V6(_), &Input::Subnet { v6, .. }) => network.prefix_len() > v6,
        _ => false,
    }
}

/// `regex` with its quotes, spaces and literal backslashes spelled in hex, so that it stays one
/// word of a config. There is none if it has syntax that PCRE reads otherwise.
fn portable(regex: &str) -> Option<String> {
    let (mut out, mut is_in_class) = (String::new(), false);
    let mut rest = regex.as_bytes();
    while let [first, after @ ..] = rest {
        let is_unusual_group = || {
            !PORTABLE_GROUPS
                .iter()
                .any(|it| rest.starts_with(it.as_bytes()))
        };
        let (byte, is_escaped) = match rest {
            [b'\\', next, ..] if next.is_ascii_alphanumeric() && !b"dDwWsSbBx".contains(next) => {
                return None;
            }
            [b'\\', b'<' | b'>', ..] => return None,
            [b'\\', next, ..] => (*next, true),
            [b'[', ..] | [b'&', b'&', ..] | [b'-', b'-', ..] | [b'~', b'~', ..] if is_in_class => {
                return None;
            }
            [b'(', b'?', ..] if !is_in_class && is_unusual_group() => return None,
            _ => (*first, false),
        };
        if !is_escaped && b"[]".contains(&byte) {
            is_in_class = byte == b'[';
        }
        if byte.is_ascii_graphic() && !b"\"'\\".contains(&byte) {
            out.extend(
                is_escaped
                    .then_some('\\')
                    .into_iter()
                    .chain([char::from(byte)]),
            );
        } else {
            write!(out, "\\x{byte:02x}").ok()?;
        }
        rest = &after[usize::from(is_escaped)..];
    }
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::portable;

    #[test]
    fn a_regex_stays_one_word_or_is_refused() {
        assert_eq!(
            portable(r#"^a\.b "é\\'\d[x-z]"#).unwrap(),
            r"^a\.b\x20\x22\xc3\xa9\x5c\x27\d[x-z]"
        );
        for regex in [
            "[a[b]]",
            "[a-z&&b]",
            r"\pL",
            r"\<a",
            "(?x)a b",
            "(?<host>a)",
        ] {
            assert_eq!(portable(regex), None, "{regex}");
        }
    }
}
