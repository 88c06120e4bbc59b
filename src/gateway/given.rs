//! What the user supplies where neither the config nor the log can say.

use std::collections::BTreeMap;
use std::path::Path;

use regex::bytes::RegexSet;

use super::sources::{Position, Sources};
use crate::request::Pattern;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Given {
    /// Values of variables, headers, environment variables and a template's placeholders.
    pub vars: BTreeMap<String, String>,
    /// Directives to leave out, each as `file:line`.
    pub skip: Vec<String>,
    /// The paths that exist as files, for `try_files` and `index`.
    pub files: Vec<Pattern>,
}

impl Given {
    /// Names are matched as nginx matches them, without regard to case.
    pub(super) fn var(&self, name: &str) -> Option<&str> {
        let is_it = |given: &str| given.trim_start_matches('$').eq_ignore_ascii_case(name);
        let found = self.vars.iter().find(|(given, _)| is_it(given));
        found.map(|(_, value)| value.as_str())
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

    pub(super) fn skips(&self, sources: &Sources, at: Position) -> bool {
        let mut places = self.skip.iter().filter_map(|place| place.rsplit_once(':'));
        places.any(|(file, line)| {
            line.parse() == Ok(at.line) && sources.file(at.file).path.ends_with(Path::new(file))
        })
    }
}
