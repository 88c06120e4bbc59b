//! `valid_referers`, which sets `$invalid_referer`.

use super::hosts::HostNames;
use super::reader::Reader;
use super::syntax::Directive;
use crate::gateway::http::lowercase;
use crate::gateway::inputs::Input;
use crate::gateway::regex::{Regex, RegexList};
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::{MemoId, RequestId, Value, Values};

#[derive(Debug)]
pub struct Referers {
    header: Input,
    allows_none: bool,
    allows_blocked: bool,
    hosts: HostNames,
    /// What must follow each of `hosts`.
    paths: Vec<String>,
    host_regexes: RegexList,
    regexes: RegexList,
    at: Position,
    memo: MemoId,
}

impl Referers {
    /// The value of `$invalid_referer`.
    pub fn value(&self, request: RequestId, values: &mut Values<'_>) -> Known<Value> {
        let header = values.input(self.header, request, self.at)?;
        let valid = values.choose(self.memo, header, |text| {
            Ok(self.allows(text)?.then_some(0))
        })?;
        Ok(valid.map_or_else(|| values.intern(b"1"), |_| Value::EMPTY))
    }

    fn allows(&self, referer: &[u8]) -> Known<bool> {
        if referer.is_empty() {
            return Ok(self.allows_none);
        }
        let lower = lowercase(referer);
        let scheme = ["http://", "https://"]
            .into_iter()
            .find(|own| lower.starts_with(own.as_bytes()));
        // nginx takes anything shorter than `http://i.ru` for blocked.
        let Some(start) = scheme.map(str::len).filter(|_| referer.len() >= 11) else {
            return Ok(self.allows_blocked);
        };
        let rest = &referer[start..];
        let host = &lower[start..][..memchr::memchr2(b'/', b':', rest).unwrap_or(rest.len())];
        if let Some(place) = self.hosts.find(host) {
            let path = &rest[memchr::memchr(b'/', rest).unwrap_or(rest.len())..];
            return Ok(path.starts_with(self.paths[place].as_bytes()));
        }
        Ok(self.host_regexes.first_match(host)?.is_some()
            || self.regexes.first_match(rest)?.is_some())
    }
}

impl Reader<'_> {
    /// All `valid_referers` of a block together, if it has any.
    pub fn referers(&mut self, directives: &[Directive]) -> anyhow::Result<Option<Referers>> {
        let lines = || directives.iter().filter(|own| own.name == "valid_referers");
        let Some(first) = lines().next() else {
            return Ok(None);
        };
        let mut all = Referers {
            header: self.inputs.header("Referer"),
            allows_none: false,
            allows_blocked: false,
            hosts: HostNames::default(),
            paths: vec![String::new()],
            host_regexes: RegexList::default(),
            regexes: RegexList::default(),
            at: first.at,
            memo: self.constants.memo(),
        };
        for (word, at) in lines().flat_map(|line| line.args.iter().map(|word| (word, line.at))) {
            match self.literal(&word.text, at)? {
                "none" => all.allows_none = true,
                "blocked" => all.allows_blocked = true,
                "server_names" => {
                    for name in &self.server_names {
                        match name.strip_prefix('~') {
                            Some(pattern) => all.host_regexes.push(Regex::new(pattern, true, at)),
                            None => all.hosts.insert(name, 0),
                        }
                    }
                }
                text if let Some(pattern) = text.strip_prefix('~') => {
                    all.regexes.push(Regex::new(pattern, true, at));
                }
                text => {
                    let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
                    all.hosts.insert(host, all.paths.len());
                    all.paths.push(path.into());
                }
            }
        }
        Ok(Some(all))
    }
}
