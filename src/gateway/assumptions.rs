//! What the user supplies where neither the config nor the log can say.

use std::collections::BTreeMap;
use std::path::Path;

use regex::bytes::RegexSet;

use super::placeholders::placeholders;
use super::sources::{Position, Sources};
use crate::request::Pattern;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Assumptions {
    /// Values of variables, headers, environment variables and a template's placeholders.
    pub vars: BTreeMap<String, String>,
    /// What to leave out because it cannot be evaluated, each as `file:line` or a word of the line.
    pub skip: Vec<String>,
    /// The paths that exist as files, for `try_files` and `index`.
    pub files: Vec<Pattern>,
}

impl Assumptions {
    /// Names are matched as nginx matches them, without regard to case.
    pub fn var(&self, name: &str) -> Option<&str> {
        let is_it = |own: &str| own.trim_start_matches('$').eq_ignore_ascii_case(name);
        let found = self.vars.iter().find(|(own, _)| is_it(own));
        found.map(|(_, value)| value.as_str())
    }

    /// Puts in the values that the user gave for placeholders.
    pub(super) fn fill_placeholders(&self, text: &mut String) {
        if self.vars.is_empty() {
            return;
        }
        let known = placeholders(text).filter_map(|(place, name)| Some((place, self.var(name)?)));
        for (place, value) in known.collect::<Vec<_>>().into_iter().rev() {
            text.replace_range(place, value);
        }
    }

    /// Matches the paths of `files`, if there are any.
    pub(super) fn file_matcher(&self) -> anyhow::Result<Option<RegexSet>> {
        let exact = |file: &Pattern| format!("^{}$", regex::escape(&file.text));
        let patterns = self
            .files
            .iter()
            .map(|file| file.regex().unwrap_or_else(|| exact(file)));
        Ok((!self.files.is_empty())
            .then(|| RegexSet::new(patterns))
            .transpose()?)
    }

    /// A note for each value that means nothing to a config, such as a misspelt one. `inputs` names
    /// the values that the config can read from a request.
    pub(super) fn unused(&self, sources: &Sources, inputs: &[&str]) -> Vec<String> {
        let is_known = |name: &str| {
            inputs.iter().any(|input| input.eq_ignore_ascii_case(name)) || sources.mentions(name)
        };
        let vars = (self.vars.keys())
            .filter(|name| !is_known(name.trim_start_matches('$')))
            .map(|name| format!("--var {name} has no effect: the config reads no such value"));
        let is_used = |entry: &String| sources.skipped.values().any(|used| used.contains(entry));
        let skips = self
            .skip
            .iter()
            .filter(|entry| !is_used(entry))
            .map(|entry| {
                format!("--skip {entry} has no effect: it names nothing that cannot be evaluated")
            });
        vars.chain(skips).collect()
    }

    /// Whether the user leaves out the line with these words. Ask only about a line that cannot be
    /// evaluated: lines move, and a stale `file:line` must never remove a limit.
    pub(super) fn skips(&self, sources: &mut Sources, at: Position, words: &[&str]) -> bool {
        let is_place = |entry: &str| {
            entry.rsplit_once(':').is_some_and(|(file, line)| {
                line.parse() == Ok(at.line) && sources.file(at.file).path.ends_with(Path::new(file))
            })
        };
        let entries = self.skip.iter();
        let entries: Vec<String> = entries
            .filter(|entry| words.contains(&entry.as_str()) || is_place(entry))
            .cloned()
            .collect();
        let is_skipped = !entries.is_empty();
        if is_skipped {
            sources.skipped.entry(at).or_default().extend(entries);
        }
        is_skipped
    }
}
