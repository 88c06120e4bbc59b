//! Keeps the secrets and clients that a user typed as patterns out of results.

use super::Traffic;
use crate::privacy::short_hash;
use crate::request::{ClientId, FieldTest};

impl Traffic {
    /// Whether any trace was read with `anonymize`, so that results must name no client.
    pub fn is_anonymous(&self) -> bool {
        self.traces().any(|trace| trace.is_anonymous)
    }

    /// How results show a key that a gateway config has built for a request of `client`.
    pub fn shown_key(&self, key: &[u8], client: ClientId, may_be_secret: bool) -> String {
        if *self.clients.raw(client) == *key {
            return self.client_name(client).into();
        }
        let trace = self.source_of(client).trace();
        if let Some(hash) = trace.and_then(|trace| trace.anonymized(key)) {
            return hash;
        }
        if may_be_secret {
            return short_hash(b"", key);
        }
        let text = String::from_utf8_lossy(key);
        trace.map_or_else(|| text.to_string(), |trace| trace.describe(&text))
    }

    /// `text`, in which `tests` were written, with each value that output hides replaced by its
    /// hash. The text keeps its effect, because a pattern also matches the hash of a value.
    pub fn hide_patterns(&self, text: &str, tests: impl Iterator<Item = FieldTest>) -> String {
        let replace =
            |text: String, (typed, shown): (String, String)| replace_values(&text, &typed, &shown);
        self.hidden_patterns(tests)
            .into_iter()
            .fold(text.into(), replace)
    }

    /// The patterns that output must not show, each with what it shows instead.
    pub fn hidden_patterns(&self, tests: impl Iterator<Item = FieldTest>) -> Vec<(String, String)> {
        let mut hidden = Vec::new();
        for test in tests {
            let matches = self.matches(&test);
            let (values, are_hidden) = (&matches.values, matches.values.are_hidden());
            for (pattern, first) in test.patterns.iter().zip(&matches.first_matches) {
                let typed = &pattern.text;
                let is_source = self.sources.iter().any(|source| source.name == *typed);
                let shown = match (pattern.is_literal(), *first) {
                    _ if is_source || ["", "-", "*"].contains(&typed.as_str()) => continue,
                    (true, Some(id)) if values.is_hidden(id) => values.shown(id).into(),
                    (true, None) if are_hidden => short_hash(b"", typed.as_bytes()),
                    (false, _) if are_hidden && self.is_anonymous() => "YOUR_PATTERN".into(),
                    _ => continue,
                };
                hidden.push((typed.clone(), shown));
            }
        }
        hidden
    }
}

/// Replaces `old` where it is a whole value or a whole item of a list.
fn replace_values(text: &str, old: &str, new: &str) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(old) {
        let (before, after) = (&text[..start], &text[start + old.len()..]);
        let starts_value = before.trim_end().ends_with(['=', ',', '[', '"', '\'']);
        let ends_value = after
            .chars()
            .next()
            .is_none_or(|c| ",]}\"'".contains(c) || c.is_whitespace());
        if starts_value && ends_value {
            out += &text[copied..start];
            out += new;
            copied = start + old.len();
        }
    }
    out + &text[copied..]
}
