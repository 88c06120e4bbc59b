//! Reads the entries of `map`, `geo` and `split_clients` blocks.

use std::collections::HashMap;

use super::Reader;
use crate::gateway::lookup::AddressRange;
use crate::gateway::nginx::hosts::HostNames;
use crate::gateway::nginx::real_ip::Proxies;
use crate::gateway::nginx::syntax::{Directive, missing_include};
use crate::gateway::nginx::variables::{Choices, Geo, Map, Split};
use crate::gateway::values::Value;

/// The number of hashes in a share such as `0.5%` or `*`.
fn hashes_in(share: &str) -> Option<u64> {
    if share == "*" {
        return Some(1 << 32);
    }
    let percent: f64 = share.strip_suffix('%')?.parse().ok()?;
    let is_valid = percent > 0.0 && percent <= 100.0;
    is_valid.then(|| (percent * 100.0).round() as u64 * u64::from(u32::MAX) / 10_000)
}

impl<'a> Reader<'a> {
    pub fn map(&mut self, block: &'a Directive) -> anyhow::Result<Map> {
        let mut map = Map {
            source: self.template(self.argument(block, 0)?, block.at)?,
            names: HostNames::default(),
            regexes: Choices::default(),
            results: Vec::new(),
            default: None,
            has_hostnames: false,
            is_volatile: false,
            memo: self.constants.memo(),
        };
        let mut places = HashMap::new();
        for entry in block.children() {
            let (key, at) = (entry.name.as_str(), entry.at);
            match (key, &entry.texts()[..]) {
                ("include", [path]) => return Err(missing_include(self.sources, path, at)),
                ("hostnames", []) => map.has_hostnames = true,
                ("volatile", []) => map.is_volatile = true,
                ("default", [result]) => map.default = Some(self.template(result, at)?),
                (_, [result]) => {
                    let place = *places.entry(*result).or_insert(map.results.len());
                    if place == map.results.len() {
                        map.results.push(self.template(result, at)?);
                    }
                    let name = key.strip_prefix('\\').unwrap_or(key);
                    if let Some(pattern) = key.strip_prefix('~') {
                        let caseless = pattern.strip_prefix('*');
                        let regex = self.regex(caseless.unwrap_or(pattern), caseless.is_some(), at);
                        map.regexes.push(regex, place);
                    } else if map.has_hostnames {
                        map.names.insert(self.literal(name, at)?, place);
                    } else {
                        map.names.insert_exact(self.literal(name, at)?, place);
                    }
                }
                _ => return Err(self.sources.error(at, "an entry of a `map` has two words")),
            }
        }
        Ok(map)
    }

    pub fn geo(&mut self, block: &Directive) -> anyhow::Result<Geo> {
        let (mut default, mut is_recursive) = (Value::EMPTY, false);
        let (mut networks, mut trusted) = (HashMap::<AddressRange, usize>::new(), Vec::new());
        let mut literal_variables = Vec::new();
        for entry in block.children() {
            let at = entry.at;
            match (entry.name.as_str(), &entry.texts()[..]) {
                ("include", [path]) => return Err(missing_include(self.sources, path, at)),
                ("ranges", []) => {}
                ("proxy_recursive", []) => is_recursive = true,
                ("proxy", [network]) => trusted.push((self.network(network, at)?, 0)),
                ("delete", [network]) => _ = networks.remove(&self.network(network, at)?),
                (key, [result]) => {
                    let value = self.constants.value(result);
                    literal_variables.extend(result.starts_with('$').then_some(at));
                    if key == "default" {
                        default = value;
                    } else {
                        networks.insert(self.network(key, at)?, value.0 as usize);
                    }
                }
                _ => return Err(self.sources.error(at, "an entry of a `geo` has two words")),
            }
        }
        let source = (block.args.len() > 1).then(|| self.template(&block.args[0].text, block.at));
        Ok(Geo {
            source: source.transpose()?,
            proxies: (!trusted.is_empty()).then(|| Proxies {
                trusted: trusted.into_iter().collect(),
                header: self.inputs.header("X-Forwarded-For"),
                is_recursive,
                at: block.at,
                memos: self.constants.memos(2),
            }),
            networks: networks.into_iter().collect(),
            default,
            literal_variables,
            memo: self.constants.memo(),
        })
    }

    /// It is `None` if the source has a variable that the config defines. Such a variable may hold
    /// `$binary_remote_addr`, which limsim keeps as text, and so would give another hash.
    pub fn split(&mut self, block: &Directive) -> anyhow::Result<Option<Split>> {
        let name = self.argument(block, 1)?.trim_start_matches('$');
        let source = self.template(&block.args[0].text, block.at)?;
        let is_defined =
            |id| self.assigned.contains(&id) || self.defining.contains_key(&self.variables[id]);
        if source.variables().any(is_defined) {
            return Ok(None);
        }
        let (mut shares, mut bound) = (Vec::new(), 0);
        for entry in block.children() {
            bound += self.value(&entry.name, entry.at, "a share such as 5% or *", hashes_in)?;
            let result = self.argument(entry, 0)?;
            shares.push((bound, self.constants.value(result)));
        }
        Ok(Some(Split {
            source,
            logged: self.inputs.named(&name.to_ascii_lowercase()),
            shares,
        }))
    }
}
