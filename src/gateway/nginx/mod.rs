//! nginx's `limit_req` and `limit_conn`, and all that decides which of them a request meets.
//!
//! Where a request goes depends only on the request. So `routes` finds every request's limits and
//! keys once, and a run only does the limiters' arithmetic.

mod blocks;
mod cache;
mod check;
mod describe;
mod explain;
mod fingerprints;
mod hosts;
mod instructions;
mod keys;
mod limits;
mod needed;
mod phases;
mod reader;
mod real_ip;
mod referers;
mod request;
mod router;
mod routes;
mod run;
mod servers;
mod settings;
mod stand_ins;
mod syntax;
mod tuning;
mod uri;
mod variables;
mod zones;

use indexmap::IndexSet;
use itertools::Itertools;

use self::blocks::{Block, BlockId};
pub use self::check::mistakes;
pub use self::limits::Limits;
pub use self::reader::read;
pub use self::routes::Routes;
pub use self::run::Nginx;
use self::servers::Servers;
use self::variables::Definition;
use super::findings::Fingerprint;
use super::given::Given;
use super::inputs::InputNames;
use super::sources::{Position, Sources};
use super::values::{Constants, MemoId};
use crate::logs::Network;

#[derive(Debug)]
pub struct Config {
    pub sources: Sources,
    pub given: Given,
    pub inputs: InputNames,
    pub limits: Limits,
    /// Each `log_format` directive, with those that an `access_log` names first.
    pub log_formats: Vec<(String, Position)>,
    /// The paths that exist as files, if the user named any.
    files: Option<regex::bytes::RegexSet>,
    constants: Constants,
    memos: MemoId,
    variables: IndexSet<String>,
    definitions: Vec<Definition>,
    /// The `http` block comes first.
    blocks: Vec<Block>,
    /// Each with its block, and otherwise incomplete.
    fingerprints: Vec<(BlockId, Fingerprint)>,
    servers: Servers,
    /// By kind of limit: whether any line has it.
    has_limits: [bool; 2],
    /// Whether it has no `http` block, like a file of `conf.d`.
    is_fragment: bool,
    has_servers: bool,
    /// The includes of a glob in a folder such as `conf.d` that does not exist.
    missing_folders: Vec<(Position, String)>,
}

impl Config {
    /// The proxies whose `X-Forwarded-For` is believed, so that reports can name the real clients.
    pub fn forwarding_proxies(&self) -> Vec<Network> {
        let servers = self
            .servers
            .list
            .iter()
            .map(|server| &self.blocks[server.block].settings.real_ip);
        let forwarding = servers.filter(|real_ip| {
            (real_ip.proxies.as_ref())
                .is_some_and(|proxies| self.inputs.name(proxies.header) == "http_x_forwarded_for")
        });
        let ranges = forwarding
            .flat_map(|real_ip| real_ip.trusted.iter())
            .unique();
        ranges
            .flat_map(|range| range.networks())
            .map(Network)
            .collect()
    }

    pub fn limits_connections(&self) -> bool {
        self.has_limits[limits::LimitKind::Connections as usize]
    }

    pub fn notes(&self) -> Vec<String> {
        let note = |(at, glob): &(Position, String)| {
            format!(
                "{}: the folder of {glob} is not here, so it was taken to be empty",
                self.sources.short_name(*at)
            )
        };
        let is_unused = self.limits.lines.is_empty() && !self.limits.zones.is_empty();
        let unused = "no limit in this file uses its zones. If other files do, pass the whole config or the output of `nginx -T`";
        let notes = self.missing_folders.iter().map(note);
        notes
            .chain((is_unused && (self.is_fragment || !self.has_servers)).then(|| unused.into()))
            .collect()
    }

    /// Whether a request's path can affect its limits.
    fn reads_paths(&self) -> bool {
        let is_of_target = |definition: &Definition| {
            matches!(
                definition,
                Definition::Uri
                    | Definition::Args
                    | Definition::RequestUri
                    | Definition::Argument(..)
            )
        };
        let tests_path = |block: &Block| {
            !block.instructions.is_empty()
                || block.locations.blocks().count() > block.locations.covers_every_path().into()
        };
        self.definitions.iter().any(is_of_target) || self.blocks.iter().any(tests_path)
    }
}
