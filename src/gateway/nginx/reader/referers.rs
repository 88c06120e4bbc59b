//! Reads `valid_referers`.

use super::Reader;
use crate::gateway::nginx::hosts::HostNames;
use crate::gateway::nginx::referers::Referers;
use crate::gateway::nginx::syntax::Directive;
use crate::gateway::regex::{Regex, RegexList};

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
