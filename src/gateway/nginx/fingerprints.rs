//! The directives, other than limits, that decide which limit a request meets and with which key.

use itertools::Itertools;

use super::Config;
use super::blocks::{BlockId, BlockKind};
use super::keys::{Keys, Reach};
use super::reader::Reader;
use super::syntax::Directive;
use crate::gateway::findings::{Fingerprint, hash};

const ROUTING: [&str; 17] = [
    "listen",
    "server_name",
    "set_real_ip_from",
    "real_ip_header",
    "real_ip_recursive",
    "merge_slashes",
    "set",
    "if",
    "rewrite",
    "return",
    "break",
    "valid_referers",
    "internal",
    "auth_request",
    "try_files",
    "error_page",
    "index",
];

impl Reader<'_> {
    /// Keeps those among the directives of a block. [`Config::fingerprints`] completes them.
    pub fn add_fingerprints(&mut self, block: BlockId, directives: &[Directive]) {
        for directive in directives {
            let (name, mut words) = (directive.name.as_str(), directive.texts());
            let last = words.last().copied().unwrap_or_default();
            let name = match name {
                "map" | "geo" | "split_clients" => {
                    words.extend(directive.children().iter().flat_map(Directive::words));
                    format!("{name} {}", last.to_ascii_lowercase())
                }
                "limit_req_zone" | "limit_conn_zone" => {
                    words.retain(|word| !word.starts_with("rate="));
                    name.into()
                }
                "location" if words.first().is_some_and(|word| word.starts_with('~')) => {
                    "regex locations".into()
                }
                _ if ROUTING.contains(&name) || name.contains("_by_lua") => name.into(),
                _ => continue,
            };
            let fingerprint = Fingerprint {
                name,
                within: None,
                limits: Vec::new(),
                at: directive.at,
                hash: hash(words),
            };
            self.fingerprints.push((block, fingerprint));
        }
    }
}

impl Config {
    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        let keys = Keys::of(self);
        let consulted = self.limits.zones.iter().flat_map(|zone| {
            let variables = keys.variables(&zone.key, Reach::Consulted).into_iter();
            variables.map(|variable| (variable, zone.name.clone()))
        });
        let zones = consulted.into_group_map();
        let complete = |(block, own): &(BlockId, Fingerprint)| {
            let (block, mut own) = (self.location_of(*block), own.clone());
            own.within = match self.blocks[block].kind {
                BlockKind::Http => None,
                BlockKind::Server => self.server(block).name().map(String::from),
                _ => Some(self.route_name(block)),
            };
            if let Some((_, variable)) = own.name.split_once('$') {
                // A variable that nothing reads changes nothing.
                let variable = self.variables.get_index_of(variable)?;
                own.limits = zones.get(&variable).cloned().unwrap_or_default();
            }
            Some(own)
        };
        self.fingerprints.iter().filter_map(complete).collect()
    }
}
