//! The regular expressions of a config. They are compiled at their first use, because a blocklist
//! has thousands and a log matches few of them.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use fancy_regex::{BytesMode, Expr, RegexBuilder};
use itertools::Itertools;

use super::sources::Position;
use super::unknown::{Cause, Known};

const MAX_BACKTRACKING: usize = 1_000_000;

#[derive(Debug)]
pub struct Regex {
    pub pattern: String,
    pub at: Position,
    ignores_case: bool,
    compiled: OnceLock<Option<fancy_regex::Regex>>,
}

impl Regex {
    pub fn new(pattern: &str, ignores_case: bool, at: Position) -> Self {
        Self {
            pattern: pattern.into(),
            at,
            ignores_case,
            compiled: OnceLock::new(),
        }
    }

    fn compiled(&self) -> Known<&fancy_regex::Regex> {
        let compile = || {
            RegexBuilder::new(&from_pcre(&self.pattern))
                .bytes_mode(BytesMode::Ascii)
                .case_insensitive(self.ignores_case)
                .backtrack_limit(MAX_BACKTRACKING)
                .build()
                .ok()
        };
        (self.compiled.get_or_init(compile).as_ref()).ok_or(Cause::InvalidRegex.at(self.at))
    }

    pub fn is_match(&self, text: &[u8]) -> Known<bool> {
        (self.compiled()?.is_match(text)).map_err(|_| Cause::SlowRegex.at(self.at))
    }

    /// Where a group matched, in a text that is known to match.
    pub fn group(&self, text: &[u8], number: usize) -> Option<Range<usize>> {
        let captures = self.compiled().ok()?.captures(text).ok()??;
        Some(captures.get(number)?.range())
    }

    /// The name and number of each named group.
    pub fn named_groups(&self) -> Vec<(String, usize)> {
        let may_have = ["(?<", "(?P<", "(?'"].map(|start| self.pattern.contains(start));
        let tree = may_have
            .contains(&true)
            .then(|| Expr::parse_tree(&from_pcre(&self.pattern)).ok());
        let groups = tree
            .flatten()
            .into_iter()
            .flat_map(|tree| tree.named_groups);
        groups
            .filter_map(|(name, numbers)| Some((name, *numbers.first()?)))
            .sorted()
            .collect()
    }

    /// Texts of which every match holds at least one, in some letter case.
    pub fn required_texts(&self) -> Option<Vec<String>> {
        required_texts(&Expr::parse_tree(&from_pcre(&self.pattern)).ok()?.expr)
    }
}

/// As nginx writes it in a location.
impl fmt::Display for Regex {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "~{} {}",
            if self.ignores_case { "*" } else { "" },
            self.pattern
        )
    }
}

/// Respells what PCRE takes literally and Rust's syntax does not: escaped punctuation, `\Q..\E`,
/// and brackets or set operators within a class. PCRE's `$` also matches before a final line break.
fn from_pcre(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    let mut class_start = None;
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match (first, rest.chars().next(), class_start) {
            ('\\', Some('Q'), _) => {
                let (quoted, after) = rest[1..].split_once("\\E").unwrap_or((&rest[1..], ""));
                out.push_str(&fancy_regex::escape(quoted));
                rest = after;
            }
            ('\\', Some(next), _) => {
                if !"<>'`".contains(next) && next.is_ascii() {
                    out.push('\\');
                }
                out.push(next);
                rest = &rest[next.len_utf8()..];
                // After a shorthand such as `\w`, a hyphen cannot start a range.
                if class_start.is_some() && "dwsDWS".contains(next) && rest.starts_with('-') {
                    out.push_str("\\-");
                    rest = &rest[1..];
                }
            }
            ('$', _, None) => out.push_str(r"(?:\n?$)"),
            ('[', next, None) => {
                out.push('[');
                class_start = Some(out.len() + usize::from(next == Some('^')));
            }
            ('[', Some(':'), Some(_)) if rest.contains(":]") => {
                let (name, after) = rest.split_at(rest.find(":]").unwrap_or_default() + 2);
                out.extend(["[", name]);
                rest = after;
            }
            (']', _, Some(start)) if out.len() > start => {
                out.push(']');
                class_start = None;
            }
            ('[' | ']' | '&' | '~', _, Some(_)) => out.extend(['\\', first]),
            _ => out.push(first),
        }
    }
    out
}

fn required_texts(expr: &Expr) -> Option<Vec<String>> {
    match expr {
        Expr::Literal { val, .. } => Some(vec![val.clone()]),
        Expr::Group(child) => required_texts(child),
        Expr::Repeat { child, lo, .. } if *lo > 0 => required_texts(child),
        Expr::Alt(branches) => {
            let each: Option<Vec<_>> = branches.iter().map(required_texts).collect();
            Some(each?.concat())
        }
        Expr::Concat(parts) => {
            let literal = |part: &Expr| match part {
                Expr::Literal { val, .. } => Some(val.clone()),
                _ => None,
            };
            let is_literal = |part: &Expr| matches!(part, Expr::Literal { .. });
            let runs = parts.chunk_by(|a, b| is_literal(a) && is_literal(b));
            let choices = runs.filter_map(|run| match run {
                [only] => required_texts(only),
                _ => Some(vec![run.iter().filter_map(literal).collect()]),
            });
            choices.max_by_key(|texts| texts.iter().map(String::len).min())
        }
        _ => None,
    }
}

/// Regular expressions in order, of which the first that matches wins.
#[derive(Debug, Default)]
pub struct RegexList {
    regexes: Vec<Regex>,
    filter: OnceLock<Filter>,
}

/// Finds in one pass the few expressions that can match a text.
#[derive(Debug)]
struct Filter {
    required: Option<AhoCorasick>,
    /// The expression that each required text belongs to.
    owners: Vec<usize>,
    /// The expressions that require no text.
    always: Vec<usize>,
}

impl RegexList {
    pub fn push(&mut self, regex: Regex) {
        self.regexes.push(regex);
    }

    pub fn get(&self, index: usize) -> &Regex {
        &self.regexes[index]
    }

    pub fn first_match(&self, text: &[u8]) -> Known<Option<usize>> {
        if self.regexes.is_empty() {
            return Ok(None);
        }
        let filter = self.filter.get_or_init(|| self.build_filter());
        let mut candidates = filter.always.clone();
        if let Some(required) = &filter.required {
            let found = required.find_overlapping_iter(text);
            candidates.extend(found.map(|found| filter.owners[found.pattern().as_usize()]));
        }
        candidates.sort_unstable();
        candidates.dedup();
        for index in candidates {
            if self.regexes[index].is_match(text)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn build_filter(&self) -> Filter {
        let (mut texts, mut owners, mut always) = (Vec::new(), Vec::new(), Vec::new());
        for (index, regex) in self.regexes.iter().enumerate() {
            match regex.required_texts() {
                Some(required) => {
                    owners.extend(required.iter().map(|_| index));
                    texts.extend(required);
                }
                None => always.push(index),
            }
        }
        let mut builder = AhoCorasick::builder();
        let required = builder.ascii_case_insensitive(true).build(texts).ok();
        if required.is_none() {
            always = (0..self.regexes.len()).collect();
        }
        Filter {
            required,
            owners,
            always,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pcre_spellings_match_as_in_pcre_also_behind_the_filter() {
        for (pattern, matching, other) in [
            (r"^/(?!admin)[\w-.]+$", "/a-b.c", "/admin"),
            (r"Jakarta\ Commons", "a Jakarta Commons", "JakartaCommons"),
            (r"\<script\>", "<script>", "script"),
            (r"^[][a&&b]+$", "[a&]", "c"),
            (r"^[[:digit:]_]+$", "1_2", "a"),
            (r"\Qa.b\E$", "a.b", "axb"),
            (r"(?<=/)v\d++(?P<rest>.*)", "/v12x", "v12"),
            (r"\.(png|jpe?g)$", "/a.jpg", "/a.jpgx"),
            (r"(?i)bot|^$", "", "b"),
            (r"a{b}", "a{b}", "ab"),
            (r"\.pl$", "/a.pl\n", "/a.pl\n\n"),
            (r"(x)?yz", "yz", "xy"),
        ] {
            let mut list = RegexList::default();
            list.push(Regex::new(pattern, false, Position::default()));
            let found = [matching, other].map(|text| list.first_match(text.as_bytes()));
            assert_eq!(found, [Ok(Some(0)), Ok(None)], "{pattern}");
        }
    }

    #[test]
    fn backtracking_is_bounded() {
        let regex = Regex::new(r"^(a|aa)+\1(?=b)$", false, Position::default());
        let cause = regex.is_match(&[b'a'; 80]).map_err(|unknown| unknown.cause);
        assert_eq!(cause, Err(Cause::SlowRegex));
    }
}
