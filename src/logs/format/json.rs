//! Finding the fields of a JSON Lines log. Nested ones have dotted names.

use std::collections::BTreeMap;

use anyhow::ensure;
use serde_json::Value;

use super::json_walk::{JsonSplitter, repaired};
use super::{Format, Records, Syntax, Writer};

/// Keeps a file that uses data as keys from having as many fields as lines.
const MAX_FIELDS: usize = 1_000;

#[derive(Debug)]
pub(in crate::logs) struct Json {
    /// The keys that lead to each field.
    paths: Vec<Vec<String>>,
}

fn find_fields(value: &Value, path: &mut Vec<String>, found: &mut BTreeMap<Vec<String>, usize>) {
    if let Value::Object(entries) = value {
        for (key, inner) in entries {
            path.push(key.clone());
            find_fields(inner, path, found);
            path.pop();
        }
    } else if !value.is_null() && found.len() < MAX_FIELDS && !found.contains_key(path) {
        found.insert(path.clone(), found.len());
    }
}

impl Json {
    pub(super) fn recognise(lines: Records<'_>) -> anyhow::Result<Format> {
        let mut found = BTreeMap::new();
        for line in lines.filter(|line| line.text.starts_with(b"{")) {
            match serde_json::from_str(&repaired(line.text)) {
                Ok(value) => find_fields(&value, &mut Vec::new(), &mut found),
                Err(error) => ensure!(
                    !error.to_string().starts_with("recursion limit"),
                    "line {} is nested deeper than the limit of 127 levels",
                    line.line + 1
                ),
            }
        }
        ensure!(
            !found.is_empty(),
            "it looks like JSON, but not like JSON Lines, which has a whole object on each line"
        );
        let has = |name: &str| found.keys().any(|path| path.join(".") == name);
        // A header can be missing from the first lines and still come later.
        let (title, writer, headers): (_, _, &[&str]) = if has("request.uri") && has("ts") {
            let headers = &[
                "request.headers.User-Agent",
                "request.headers.X-Forwarded-For",
            ];
            ("Caddy JSON log", Writer::Caddy, headers)
        } else if has("ClientAddr") || has("ClientHost") {
            let headers = &["request_User-Agent", "request_X-Forwarded-For"];
            ("Traefik JSON log", Writer::Other, headers)
        } else {
            ("JSON Lines log", Writer::Other, &[])
        };
        for header in headers {
            let next = found.len();
            let path = header.split('.').map(String::from).collect();
            found.entry(path).or_insert(next);
        }
        let mut paths: Vec<_> = found.into_iter().collect();
        paths.sort_by_key(|(_, order)| *order);
        let paths: Vec<_> = paths.into_iter().map(|(path, _)| path).collect();
        Ok(Format {
            title,
            writer,
            fields: paths.iter().map(|path| path.join(".")).collect(),
            syntax: Syntax::Json(Self { paths }),
        })
    }

    pub(super) fn splitter(&self, needed: &[usize]) -> JsonSplitter<'_> {
        JsonSplitter::new(needed.iter().map(|&field| (field, &self.paths[field][..])))
    }
}
