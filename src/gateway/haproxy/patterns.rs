//! The patterns of an ACL or a map, and the ways to match them.

use foldhash::HashMap;

use crate::gateway::http::lowercase;
use crate::gateway::lookup::{AddressRange, Networks, Prefixes};
use crate::gateway::regex::{Regex, RegexList};
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Feature, Known};

/// A way to match, by its name after `-m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Found,
    Bool,
    Int,
    Len,
    Ip,
    Str,
    Beg,
    End,
    Sub,
    Dir,
    Dom,
    Reg,
    /// The fetch's type is not known, so its patterns decide.
    Unstated,
}

impl Method {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "found" => Self::Found,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "len" => Self::Len,
            "ip" => Self::Ip,
            "str" => Self::Str,
            "beg" => Self::Beg,
            "end" => Self::End,
            "sub" => Self::Sub,
            "dir" => Self::Dir,
            "dom" => Self::Dom,
            "reg" => Self::Reg,
            _ => return None,
        })
    }
}

#[derive(Debug)]
pub struct Patterns {
    index: Index,
    ignores_case: bool,
    /// How many bytes at the start of a text decide whether it matches.
    pub reach: usize,
}

#[derive(Debug)]
enum Index {
    Exact(HashMap<Vec<u8>, usize>),
    Prefixes(Prefixes),
    Networks(Networks),
    Regexes(RegexList),
}

impl Patterns {
    pub fn new(method: Method, ignores_case: bool, patterns: &[(&str, Position)]) -> Known<Self> {
        let folded = patterns.iter().enumerate().map(|(place, (text, _))| {
            let text = if ignores_case {
                text.to_ascii_lowercase()
            } else {
                (*text).into()
            };
            (text.into_bytes(), place)
        });
        let regexes = |spell: &dyn Fn(&str) -> String| {
            let mut list = RegexList::default();
            (patterns.iter())
                .for_each(|&(text, at)| list.push(Regex::new(&spell(text), ignores_case, at)));
            Index::Regexes(list)
        };
        let between = |separators: &'static str| {
            regexes(&|text| {
                let word = fancy_regex::escape(text.trim_matches(|c| separators.contains(c)));
                format!("(?:^|[{separators}]){word}(?:$|[{separators}])")
            })
        };
        let index = match method {
            Method::Beg => Index::Prefixes(folded.collect()),
            Method::End => regexes(&|text| format!("{}$", fancy_regex::escape(text))),
            Method::Sub => regexes(&|text| fancy_regex::escape(text).into()),
            Method::Dir => between("/?"),
            Method::Dom => between("/?.:"),
            Method::Reg => regexes(&str::to_owned),
            Method::Ip => {
                // HAProxy would look a host name up.
                let network = |&(text, at): &(&str, _)| {
                    AddressRange::parse(text).ok_or(Feature::HostName.at(at))
                };
                let networks = patterns
                    .iter()
                    .enumerate()
                    .map(|(place, pattern)| Ok((network(pattern)?, place)));
                Index::Networks(networks.collect::<Known<_>>()?)
            }
            _ => Index::Exact(folded.rev().collect()),
        };
        let longest = patterns.iter().map(|(text, _)| text.len()).max();
        Ok(Self {
            reach: match index {
                Index::Exact(_) => longest.map_or(0, |length| length + 1),
                Index::Prefixes(_) => longest.unwrap_or_default(),
                _ => usize::MAX,
            },
            index,
            ignores_case,
        })
    }

    /// The place of the pattern that matches: the longest prefix or network, or else the first.
    pub fn find(&self, text: &[u8]) -> Known<Option<usize>> {
        let folded = || {
            if self.ignores_case {
                lowercase(text)
            } else {
                text.into()
            }
        };
        Ok(match &self.index {
            Index::Exact(texts) => texts.get(&*folded()).copied(),
            Index::Prefixes(prefixes) => prefixes.find(&folded()),
            Index::Networks(networks) => networks.find_text(text),
            Index::Regexes(regexes) => regexes.first_match(text)?,
        })
    }
}
