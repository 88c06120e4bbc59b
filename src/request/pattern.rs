//! The patterns that a field's value is tested against.

use std::net::IpAddr;
use std::str::FromStr;

use foldhash::HashMap;
use ipnet::IpNet;
use itertools::Itertools;
use regex::bytes::{RegexSet, RegexSetBuilder};

use super::{Dictionary, Values};
use crate::units::UnitError;

/// The most memory for one compiled regular expression, which also bounds its time for a byte.
const MAX_REGEX_BYTES: usize = 256 << 10;

/// One pattern, as the user wrote it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub text: String,
    pub kind: PatternKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PatternKind {
    Exact,
    /// Plain text in `paths` or `except_paths`.
    Prefix,
    /// Matches a whole value that is not empty. Each `*` stands for any text.
    Glob,
    /// A network, or a single address in any of its spellings.
    Network(IpNet),
    /// `~` and a regular expression, or `~*` and one that ignores letter case, as in nginx.
    Regex,
}

impl Pattern {
    /// The same pattern, but plain text becomes a prefix.
    pub(super) fn into_prefix(mut self) -> Self {
        if self.kind == PatternKind::Exact {
            self.kind = PatternKind::Prefix;
        }
        self
    }

    /// Tests one value. It compiles the pattern, so use [`super::Matches`] for many.
    pub fn matches(&self, value: &str) -> bool {
        let mut is_found = false;
        let set = PatternSet::new(std::slice::from_ref(self), false);
        set.find(&*Values::of(&[value]).dictionary, 0, |_| is_found = true);
        is_found
    }

    /// Whether it names one value.
    pub fn is_literal(&self) -> bool {
        match self.kind {
            PatternKind::Network(network) => network.prefix_len() == network.max_prefix_len(),
            kind => kind == PatternKind::Exact,
        }
    }

    /// A prefix, glob or regex as a regular expression.
    pub fn regex(&self) -> Option<String> {
        let text = self.text.as_str();
        Some(match self.kind {
            PatternKind::Exact | PatternKind::Network(_) => return None,
            PatternKind::Prefix => format!("^{}", regex::escape(text)),
            PatternKind::Glob if text.trim_matches('*').is_empty() => "(?s:.)".into(),
            PatternKind::Glob => {
                // An open end needs no anchor, which lets the search skip most of a value.
                let start = if text.starts_with('*') { "" } else { "^" };
                let end = if text.ends_with('*') { "" } else { "$" };
                let mut pieces = text.trim_matches('*').split('*').map(regex::escape);
                format!("{start}{}{end}", pieces.join("(?s:.*)"))
            }
            PatternKind::Regex => match text.strip_prefix("~*") {
                Some(regex) => format!("(?i){regex}"),
                None => text[1..].into(),
            },
        })
    }
}

impl FromStr for Pattern {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let starts_as_network = (text.split_once('/')).is_some_and(|(start, rest)| {
            start.parse::<IpAddr>().is_ok() && !rest.contains(char::is_alphabetic)
        });
        let kind = match network(text) {
            Some(network) => PatternKind::Network(network),
            None if text.starts_with('~') => PatternKind::Regex,
            None if text.contains('*') => PatternKind::Glob,
            None if starts_as_network => {
                let cause = "is not a network: its length is up to 32, or 128 for IPv6";
                return Err(UnitError(format!("`{text}` {cause}")));
            }
            None => PatternKind::Exact,
        };
        let pattern = Self {
            text: text.into(),
            kind,
        };
        if let Some(regex) = pattern.regex() {
            let compiled = regex_set([regex]).size_limit(MAX_REGEX_BYTES).build();
            compiled.map_err(|error| {
                // The error's last line is its cause. The others repeat the pattern.
                let error = error.to_string();
                let cause = error.rsplit("error: ").next().unwrap_or_default();
                UnitError(format!("not a usable regular expression: {cause}"))
            })?;
        }
        Ok(pattern)
    }
}

crate::spelled_as_text!(
    Pattern,
    "Exact text, a glob with *, a network such as 10.0.0.0/8, or ~ and a regular expression."
);

/// Values are matched as bytes, as a server matches them.
fn regex_set(regexes: impl IntoIterator<Item = String>) -> RegexSetBuilder {
    let mut builder = RegexSetBuilder::new(regexes);
    builder.unicode(false);
    builder
}

/// The network that `text` spells. An address is a network of one.
fn network(text: &str) -> Option<IpNet> {
    match text.parse::<IpAddr>() {
        Ok(address) => Some(address.to_canonical().into()),
        Err(_) => text.parse::<IpNet>().ok().map(|network| network.trunc()),
    }
}

/// A list of patterns, compiled so that a long list takes about as long to test as a short one.
/// Each table gives the places in the list of the patterns that match.
#[derive(Default)]
pub(super) struct PatternSet {
    exact: HashMap<Vec<u8>, Vec<usize>>,
    /// Whether an exact pattern may be a hash that the user copied from the output.
    has_hashes: bool,
    networks: HashMap<IpNet, Vec<usize>>,
    prefix_lengths: Vec<u8>,
    regexes: RegexSet,
    regex_places: Vec<usize>,
    ignores_case: bool,
}

impl PatternSet {
    pub fn new(patterns: &[Pattern], ignores_case: bool) -> Self {
        let mut set = Self {
            ignores_case,
            ..Self::default()
        };
        for (place, Pattern { text, kind }) in patterns.iter().enumerate() {
            let places = match kind {
                PatternKind::Exact => {
                    set.has_hashes |= text.contains('#');
                    // Logs and results write `-` for a missing value.
                    let mut text = Vec::from(if text == "-" { "" } else { text });
                    if ignores_case {
                        text.make_ascii_lowercase();
                    }
                    set.exact.entry(text).or_default()
                }
                PatternKind::Network(network) => set.networks.entry(*network).or_default(),
                _ => &mut set.regex_places,
            };
            places.push(place);
        }
        set.prefix_lengths = (set.networks.keys().map(IpNet::prefix_len).unique()).collect();
        set.regexes = regex_set(patterns.iter().filter_map(Pattern::regex))
            .case_insensitive(ignores_case)
            .size_limit(usize::MAX)
            .build()
            .expect("each pattern compiled alone");
        set
    }

    /// Calls `found` with the place of each pattern that matches the value `id`.
    pub fn find(&self, dictionary: &dyn Dictionary, id: u32, mut found: impl FnMut(usize)) {
        let mut value = dictionary.raw(id);
        if self.ignores_case {
            value.to_mut().make_ascii_lowercase();
        }
        let mut report = |places: Option<&Vec<usize>>| {
            places.into_iter().flatten().for_each(|&place| found(place));
        };
        report(self.exact.get(&*value));
        if self.has_hashes {
            report(self.exact.get(dictionary.shown(id).as_bytes()));
        }
        if !self.networks.is_empty()
            && let Some(own) = str::from_utf8(&value).ok().and_then(network)
        {
            let wider = self
                .prefix_lengths
                .iter()
                .filter(|&&length| length <= own.prefix_len());
            for network in wider.filter_map(|&length| IpNet::new(own.addr(), length).ok()) {
                report(self.networks.get(&network.trunc()));
            }
        }
        if !self.regexes.is_empty() && self.regexes.is_match(&value) {
            match self.regex_places[..] {
                [only] => found(only),
                _ => (self.regexes.matches(&value).iter())
                    .for_each(|index| found(self.regex_places[index])),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, value: &str) -> bool {
        pattern.parse::<Pattern>().unwrap().matches(value)
    }

    #[test]
    fn each_kind_matches_what_it_says_and_no_more() {
        for (pattern, matching, others) in [
            ("free", &["free"][..], &["Free", "freed", ""][..]),
            ("-", &[""], &["a"]),
            ("*", &["a", "\n"], &[""]),
            ("*.jpg", &["/a/b.jpg", ".jpg"], &["/a.jpg.php", "/ajpg"]),
            ("/é/*/x*", &["/é/1/2/x", "/é//xy"], &["/é/x", "a/é/1/x"]),
            (
                "10.0.0.0/8",
                &["10.1.2.3", "::ffff:10.0.0.1", "10.1.0.0/24"],
                &["11.0.0.0", "10.0.0.0/7", "ten"],
            ),
            ("10.9.9.9/8", &["10.0.0.1"], &["a00::1"]),
            ("2001:DB8:0::1", &["2001:db8::1"], &["2001:db8::2"]),
            (r"~^/v\d+/", &["/v12/a"], &["/V1/", "/a/v1/"]),
            ("~*bot", &["A BOT."], &["b-o-t"]),
        ] {
            for value in matching {
                assert!(matches(pattern, value), "{pattern} {value}");
            }
            for value in others {
                assert!(!matches(pattern, value), "{pattern} {value}");
            }
        }
    }

    #[test]
    fn a_regex_that_makes_other_engines_backtrack_finishes() {
        assert!(!matches("~^(a+)+$", &("a".repeat(10_000) + "!")));
    }

    #[test]
    fn refusals_name_their_cause() {
        for (text, cause) in [
            ("~(a", "unclosed group"),
            ("~(?!a)", "look-around"),
            ("~(a{1000}){1000}", "size limit"),
            ("10.0.0.0/33", "up to 32"),
        ] {
            let error = text.parse::<Pattern>().unwrap_err();
            assert!(error.0.contains(cause), "{text}: {error}");
        }
    }
}
