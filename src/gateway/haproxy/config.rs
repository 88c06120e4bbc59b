//! An HAProxy config that has been read.

use std::collections::HashMap;

use itertools::Itertools;

use super::conditions::{Acl, Comparison};
use super::rules::Rule;
use super::tables::{Table, TableUse};
use crate::gateway::assumptions::Assumptions;
use crate::gateway::findings::Fingerprint;
use crate::gateway::inputs::InputNames;
use crate::gateway::sources::{Position, Sources};
use crate::gateway::values::{Constants, MemoId};

#[derive(Debug)]
pub struct Config {
    pub sources: Sources,
    pub assumptions: Assumptions,
    pub inputs: InputNames,
    pub limits: Limits,
    pub constants: Constants,
    pub memos: MemoId,
    pub acls: Vec<Acl>,
    /// For each variable, the reading of a table that its value can come from.
    pub counted_variables: Vec<Option<TableUse>>,
    pub global_rules: Vec<Rule>,
    /// One for each line, of which [`Config::fingerprints`] picks and completes those that matter.
    pub fingerprints: Vec<Fingerprint>,
    pub proxies: Vec<Proxy>,
    pub frontends: Vec<usize>,
    pub backend_places: HashMap<Vec<u8>, usize>,
    /// Whether the end of a request changes anything that a rule reads.
    pub awaits_responses: bool,
}

/// All that `tune` can change.
#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub tables: Vec<Table>,
    /// The numbers of each ACL that compares numbers.
    pub comparisons: Vec<Vec<Comparison>>,
}

/// A `frontend`, a `backend`, or a `listen`, which is both.
#[derive(Debug, Default)]
pub struct Proxy {
    pub name: String,
    pub at: Position,
    pub is_frontend: bool,
    pub is_backend: bool,
    /// In the order in which they run.
    pub rules: Vec<Rule>,
    pub default_backend: Option<String>,
    /// The place of `default_backend`.
    pub fallback: Option<usize>,
    /// The backends that it can choose, unless it works out their names from the request.
    pub backends: Option<Vec<usize>>,
    pub has_servers: bool,
    /// Whether it or one of its backends uses a table.
    pub has_limits: bool,
    /// Each port, if it is a plain number, and whether it takes TLS.
    pub binds: Vec<(Option<u16>, bool)>,
    pub captures: Vec<Capture>,
    /// The lines that limit requests without a table.
    pub limits_without_table: Vec<Position>,
    pub log_format: Option<String>,
}

/// A value that HAProxy captures for its log.
#[derive(Debug)]
pub struct Capture {
    /// The header that it is, or else a name that no header has.
    pub name: String,
    pub length: Option<usize>,
    pub at: Position,
}

/// The memos of steps that every config has.
pub enum Step {
    Frontend,
    Backend,
}

pub const MEMOS: usize = Step::Backend as usize + 1;

impl Proxy {
    pub fn label(&self) -> String {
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

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.proxies.iter().flat_map(|proxy| &proxy.rules)
    }

    pub fn backend_named(&self, name: &[u8]) -> Option<usize> {
        self.backend_places.get(name).copied()
    }

    /// The frontend for requests that name none. One for statistics or redirects does not count.
    pub fn only_frontend(&self) -> Result<usize, Position> {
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
