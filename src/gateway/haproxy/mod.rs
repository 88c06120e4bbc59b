//! HAProxy's stick tables, and the rules that fill and test them.
//!
//! Unlike nginx, HAProxy lets a count decide which rules run next, so its rules are evaluated as
//! the requests arrive. Each request is taken to have a connection of its own.

mod analysis;
mod captures;
mod check;
mod conditions;
mod decide;
mod entries;
mod expressions;
mod fingerprints;
mod patterns;
mod reader;
mod request;
mod rules;
mod run;
mod syntax;
mod tables;
mod tuning;
mod unmodelled;

use std::collections::HashMap;

use itertools::Itertools;

use self::analysis::TableUse;
use self::captures::Capture;
use self::conditions::{Acl, Comparison};
pub use self::decide::Decider;
pub use self::reader::{is_config, read};
use self::rules::Rule;
pub use self::run::Haproxy;
use self::tables::Table;
use super::findings::Fingerprint;
use super::given::Given;
use super::inputs::InputNames;
use super::sources::{Position, Sources};
use super::values::{Constants, MemoId};

#[derive(Debug)]
pub struct Config {
    pub sources: Sources,
    pub given: Given,
    pub inputs: InputNames,
    pub limits: Limits,
    constants: Constants,
    memos: MemoId,
    acls: Vec<Acl>,
    /// For each variable, the reading of a table that its value can come from.
    counted_variables: Vec<Option<TableUse>>,
    global_rules: Vec<Rule>,
    /// One for each line, of which [`Config::fingerprints`] picks and completes those that matter.
    fingerprints: Vec<Fingerprint>,
    proxies: Vec<Proxy>,
    frontends: Vec<usize>,
    backend_places: HashMap<Vec<u8>, usize>,
    /// Whether the end of a request changes anything that a rule reads.
    pub awaits_responses: bool,
}

/// All that `tune` can change.
#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub tables: Vec<Table>,
    /// The numbers of each ACL that compares numbers.
    comparisons: Vec<Vec<Comparison>>,
}

/// A `frontend`, a `backend`, or a `listen`, which is both.
#[derive(Debug, Default)]
struct Proxy {
    name: String,
    at: Position,
    is_frontend: bool,
    is_backend: bool,
    /// In the order in which they run.
    rules: Vec<Rule>,
    default_backend: Option<String>,
    /// The place of `default_backend`.
    fallback: Option<usize>,
    /// The backends that it can choose, unless it works out their names from the request.
    backends: Option<Vec<usize>>,
    has_servers: bool,
    /// Whether it or one of its backends uses a table.
    has_limits: bool,
    /// Each port, if it is a plain number, and whether it takes TLS.
    binds: Vec<(Option<u16>, bool)>,
    captures: Vec<Capture>,
    /// The lines that limit requests without a table.
    limits_without_table: Vec<Position>,
    log_format: Option<String>,
}

impl Proxy {
    fn label(&self) -> String {
        let section = match (self.is_frontend, self.is_backend) {
            (true, true) => "listen",
            (true, false) => "frontend",
            (false, _) => "backend",
        };
        format!("{section} {}", self.name)
    }
}

impl Config {
    pub fn route(&self, proxy: usize) -> (String, Position) {
        (self.proxies[proxy].label(), self.proxies[proxy].at)
    }

    pub fn section_names(&self) -> Vec<String> {
        self.proxies
            .iter()
            .map(|proxy| proxy.name.clone())
            .collect()
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.proxies.iter().flat_map(|proxy| &proxy.rules)
    }

    fn backend_named(&self, name: &[u8]) -> Option<usize> {
        self.backend_places.get(name).copied()
    }

    /// The frontend for requests that name none. One for statistics or redirects does not count.
    fn only_frontend(&self) -> Result<usize, Position> {
        let serves = |&place: &usize| {
            let proxy = &self.proxies[place];
            proxy.has_limits
                || proxy.has_servers
                || proxy
                    .backends
                    .as_ref()
                    .is_none_or(|backends| !backends.is_empty())
        };
        let serving = self.frontends.iter().copied().max_set_by_key(serves);
        match serving[..] {
            [only] => Ok(only),
            [] => Err(Position {
                file: Sources::MAIN,
                line: 1,
            }),
            [_, second, ..] => Err(self.proxies[second].at),
        }
    }

    /// The `log-format`s of the frontends.
    pub fn log_formats(&self) -> Vec<String> {
        let formats = self
            .frontends
            .iter()
            .filter_map(|&place| self.proxies[place].log_format.clone());
        formats.unique().collect()
    }
}
