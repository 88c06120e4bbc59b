//! Routes and their limits in plain words.

mod flow;

use itertools::Itertools;

use super::Config;
use super::blocks::{BlockKind, find_location};
use super::ids::BlockId;
use super::limits::{Allowance, LimitKind, Limits, Line};
use super::servers::Server;
use super::variables::{Definition, Template};
use crate::gateway::findings::{Counted, RouteLimits};
use crate::gateway::sources::Position;
use crate::units::{Period, counted, grouped};

impl Config {
    /// The location or server that an `if` or a `limit_except` is in, or else the block itself.
    pub fn location_of(&self, block: BlockId) -> BlockId {
        match self.blocks[block].kind {
            BlockKind::If | BlockKind::LimitExcept => self.location_of(self.blocks[block].parent),
            _ => block,
        }
    }

    pub fn server_of(&self, block: BlockId) -> BlockId {
        match self.blocks[block].kind {
            BlockKind::Http | BlockKind::Server => block,
            _ => self.server_of(self.blocks[block].parent),
        }
    }

    pub fn server(&self, block: BlockId) -> &Server {
        let servers = &self.servers.list;
        &servers[servers.partition_point(|server| server.block <= block) - 1]
    }

    pub fn route(&self, block: BlockId) -> (String, Position) {
        (self.route_name(block), self.blocks[block].at)
    }

    /// A block as the config writes it, such as `~ \.php$` or `www.example.com`.
    pub fn label(&self, id: BlockId) -> String {
        let block = &self.blocks[id];
        match &block.kind {
            BlockKind::Http => "http".into(),
            BlockKind::Server => self.server(id).name().unwrap_or("(any host)").into(),
            BlockKind::Exact(path) => format!("= {path}"),
            BlockKind::Prefix {
                path,
                beats_regexes: true,
            } => format!("^~ {path}"),
            BlockKind::Prefix { path, .. } | BlockKind::Named(path) => path.clone(),
            BlockKind::Regex(place) => self.blocks[block.parent]
                .locations
                .regexes
                .regexes
                .get(*place)
                .to_string(),
            BlockKind::If | BlockKind::LimitExcept => self.label(block.parent),
        }
    }

    /// The label of each block. A server without a name has none.
    pub fn block_names(&self) -> Vec<String> {
        let is_named = |&id: &BlockId| {
            self.blocks[id].kind != BlockKind::Server || self.server(id).name().is_some()
        };
        let named = (0..self.blocks.len()).filter(is_named);
        named.map(|id| self.label(id)).collect()
    }

    /// A location with its server's name, if there are several servers.
    pub fn route_name(&self, id: BlockId) -> String {
        let (server, location) = (self.server_of(id), self.location_of(id));
        let own = if location != server {
            self.label(location)
        } else if self.blocks[server].locations.is_empty() {
            "(every path)".into()
        } else {
            "(other paths)".into()
        };
        if self.servers.list.len() == 1 {
            own
        } else {
            format!("{} {own}", self.label(server))
        }
    }

    pub fn describe_key(&self, key: &Template) -> String {
        let word = |variable: usize| match self.definitions[variable] {
            Definition::Address => "client address".into(),
            Definition::ServerName => "server".into(),
            Definition::Host => "host".into(),
            Definition::Uri => "path".into(),
            Definition::RequestUri => "URL".into(),
            _ => format!("${}", self.variables[variable]),
        };
        match key.variables().map(word).join(" and ") {
            words if words.is_empty() => "in all".into(),
            words => format!("per {words}"),
        }
    }

    /// Such as "10 a second per client address; a burst of 20 more passes at once".
    pub fn describe_line(&self, limits: &Limits, line: &Line) -> String {
        let zone = &limits.zones[line.zone];
        let key = if zone.is_defined {
            self.describe_key(&zone.key)
        } else {
            "per key".into()
        };
        let config = match &line.allowance {
            Allowance::Connections(count) => {
                return format!("{} at a time {key}", counted((*count).into(), "request"));
            }
            Allowance::Requests(config) => config,
        };
        let unit = if config.rate.period() == Period::MINUTE {
            "minute"
        } else {
            "second"
        };
        let burst = grouped(config.burst);
        let excess = match config.undelayed() {
            _ if config.burst == 0 => "with no burst".into(),
            0 => format!("plus a burst of {burst} that waits"),
            undelayed if undelayed == config.burst => format!("plus a burst of {burst} at once"),
            undelayed => format!(
                "plus a burst of {burst} that waits after {}",
                grouped(undelayed)
            ),
        };
        if !zone.is_defined {
            return format!("the zone's rate, {excess}");
        }
        format!("{} a {unit} {key}, {excess}", config.rate.count())
    }

    fn own_limits(&self, block: BlockId, kind: LimitKind, remark: &str) -> Vec<(String, Counted)> {
        let level = self.blocks[block].level(kind);
        let words = |line: &Line| {
            let dry_run = if level.is_dry_run { " (dry run)" } else { "" };
            let name = &self.limits.zones[line.zone].name;
            let words = self.describe_line(&self.limits, line);
            (
                format!("{name}: {words}{dry_run}{remark}"),
                Counted::Route(block),
            )
        };
        self.limits.lines_of(level).iter().map(words).collect()
    }

    fn limits_in(&self, id: BlockId) -> Vec<(String, Counted)> {
        if let Some(answer) = self.always_returns(id) {
            return vec![(
                format!("none: it answers {} first", answer.status),
                Counted::Route(id),
            )];
        }
        let (rewrite, try_files) = (self.always_leaves(id), self.blocks[id].try_files.as_ref());
        let (next, remark) = match rewrite.map(|rewrite| self.location_for(id, &rewrite.path)) {
            Some(None) => {
                return vec![("those of where it is rewritten to".into(), Counted::Nowhere)];
            }
            Some(next) => (next, " (after its rewrite)"),
            None => (
                try_files.and_then(|try_files| self.destination(id, &try_files.fallback)),
                " (if there is no such file)",
            ),
        };
        let mut limits = Vec::new();
        for kind in LimitKind::ALL {
            let own = self.own_limits(id, kind, "");
            if rewrite.is_none() && !own.is_empty() {
                limits.extend(own);
            } else if let Some(next) = next.filter(|&next| self.always_returns(next).is_none()) {
                limits.extend(self.own_limits(next, kind, remark));
            }
        }
        if limits.is_empty() {
            limits.push(("none".into(), Counted::Route(next.unwrap_or(id))));
        }
        limits
    }

    /// Whether a block is a location, or a server that keeps some requests from all its locations.
    pub fn is_route(&self, id: BlockId) -> bool {
        let block = &self.blocks[id];
        let is_answered = self.always_returns(self.server_of(id)).is_some();
        match block.kind {
            BlockKind::Http | BlockKind::If | BlockKind::LimitExcept => false,
            BlockKind::Server => is_answered || !block.locations.covers_every_path(),
            _ => !is_answered,
        }
    }

    /// The scripts that may change a verdict.
    pub fn scripts(&self) -> Vec<Position> {
        let blocks = self.blocks.iter();
        blocks
            .flat_map(|block| block.settings.scripts)
            .flatten()
            .collect()
    }

    fn route_limits(&self, id: BlockId) -> RouteLimits {
        RouteLimits {
            route: self.route_name(id),
            place: id,
            at: self.blocks[id].at,
            limits: self.limits_in(id),
        }
    }

    pub fn routes(&self) -> Vec<RouteLimits> {
        let routes = (0..self.blocks.len()).filter(|&id| self.is_route(id));
        routes.map(|id| self.route_limits(id)).collect()
    }

    /// The route here for the path of a location in another config.
    pub fn taker_of(&self, other: &Self, location: BlockId) -> Option<RouteLimits> {
        let (BlockKind::Exact(path) | BlockKind::Prefix { path, .. }) =
            &other.blocks[location].kind
        else {
            return None;
        };
        let servers = self.servers.list.iter().filter(|server| {
            server.name() == other.server(location).name()
                && self.always_returns(server.block).is_none()
        });
        let server = servers.exactly_one().ok()?.block;
        let taker = find_location(&self.blocks, server, path.as_bytes())
            .ok()?
            .block();
        Some(RouteLimits {
            route: self.label(taker),
            ..self.route_limits(taker)
        })
    }
}
