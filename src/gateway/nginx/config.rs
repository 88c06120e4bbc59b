//! An nginx config that has been read.

use indexmap::IndexSet;
use itertools::Itertools;

use super::blocks::Block;
use super::ids::BlockId;
use super::limits::{LimitKind, Limits, no_zone};
use super::servers::Servers;
use super::variables::Definition;
use crate::gateway::assumptions::Assumptions;
use crate::gateway::findings::Fingerprint;
use crate::gateway::inputs::InputNames;
use crate::gateway::sources::{Position, Sources};
use crate::gateway::values::{Constants, MemoId};
use crate::logs::Network;

#[derive(Debug)]
pub struct Config {
    pub sources: Sources,
    pub assumptions: Assumptions,
    pub inputs: InputNames,
    pub limits: Limits,
    /// Each `log_format` directive, with those that an `access_log` names first.
    pub log_formats: Vec<(String, Position)>,
    /// The paths that exist as files, if the user named any.
    pub files: Option<regex::bytes::RegexSet>,
    pub constants: Constants,
    pub memos: MemoId,
    pub variables: IndexSet<String>,
    pub definitions: Vec<Definition>,
    /// The `http` block comes first.
    pub blocks: Vec<Block>,
    /// Each with its block, and otherwise incomplete.
    pub fingerprints: Vec<(BlockId, Fingerprint)>,
    pub servers: Servers,
    /// By kind of limit: whether any line has it.
    pub has_limits: [bool; 2],
    /// Whether it has no `http` block, like a file of `conf.d`.
    pub is_fragment: bool,
    pub has_servers: bool,
    /// The includes of a glob in a folder such as `conf.d` that does not exist.
    pub missing_folders: Vec<(Position, String)>,
}

/// The memos of steps that every config has.
#[derive(Debug, Clone, Copy)]
pub enum Step {
    Uri,
    UnmergedUri,
    Query,
    RequestUri,
    Host,
    Listeners,
    IsZero,
    EndsWithSlash,
    FileExists,
    FolderExists,
}

pub const MEMOS: usize = Step::FolderExists as usize + 1;

impl Config {
    /// Each zone that another file must define, and its first use.
    pub fn undefined_zones(&self) -> Vec<(&str, Position)> {
        let zones = self.limits.zones.iter().filter(|zone| !zone.is_defined);
        zones.map(|zone| (zone.name.as_str(), zone.at)).collect()
    }

    pub fn ensure_zones(&self) -> anyhow::Result<()> {
        match self.limits.zones.iter().find(|zone| !zone.is_defined) {
            Some(zone) => Err((self.sources).error(zone.at, no_zone(zone.kind(), &zone.name))),
            None => Ok(()),
        }
    }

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
        self.has_limits[LimitKind::Connections as usize]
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
    pub fn reads_paths(&self) -> bool {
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
