//! nginx and HAProxy configs: reading them, running them as a stage, checking and patching them.
//!
//! A config is never guessed at. Where a verdict depends on something that cannot be evaluated, the
//! error names the line, and what to put in [`Given`].

mod change;
mod findings;
mod given;
mod haproxy;
mod http;
mod inputs;
mod lookup;
mod nginx;
mod patch;
mod regex;
mod rows;
mod running;
mod sources;
mod stage;
mod unknown;
mod usage;
mod values;
mod word;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

pub use self::change::Change;
pub use self::findings::{Mistake, MistakeKind, RouteLimits};
pub use self::given::Given;
use self::inputs::InputNames;
use self::patch::Edit;
pub use self::running::Step;
pub use self::sources::Position;
use self::sources::Sources;
pub use self::usage::{Counts, Usage};
use crate::config::SpecError;
use crate::limiter::AlgorithmConfig;

use crate::logs::TraceConfig;
use crate::privacy::{hide_credentials, short_hash};
use crate::request::Field;

/// The most zones or tables in a config. Each is a row of the results.
const MAX_LIMITS: usize = 1_000;

/// The start of a comment that names the mistakes which a line makes on purpose.
pub const ALLOW: &str = "# limsim: allow ";

/// A config that has been read. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct Gateway {
    product: Product,
    /// What [`Gateway::changed`] has done to the text.
    edits: Vec<Edit>,
    /// Changed copies share it, since no change moves a request to another limit.
    prepared: Arc<OnceLock<Box<stage::Prepared>>>,
}

/// A config, and the values of its limits, which start as the config's own.
#[derive(Debug, Clone)]
enum Product {
    Nginx(Arc<nginx::Config>, nginx::Limits),
    Haproxy(Arc<haproxy::Config>, haproxy::Limits),
}

impl Gateway {
    /// Reads a config with its includes, or standard input for `-`.
    pub fn read(path: &Path, given: &Given) -> anyhow::Result<Self> {
        let sources = Sources::open(path)?;
        let product = if haproxy::is_config(&sources) {
            let config = haproxy::read(sources, given)?;
            let limits = config.limits.clone();
            Product::Haproxy(config.into(), limits)
        } else {
            let config = nginx::read(sources, given)?;
            let limits = config.limits.clone();
            Product::Nginx(config.into(), limits)
        };
        let gateway = Self {
            product,
            edits: Vec::new(),
            prepared: Arc::default(),
        };
        if let Some(&(_, at)) = gateway.limits().get(MAX_LIMITS) {
            let message = format!(
                "the config is over the limit of 1,000 {}s",
                gateway.terms()[0]
            );
            return Err(gateway.sources().error(at, message));
        }
        Ok(gateway)
    }

    fn parts(&self) -> (&Sources, &InputNames, &Given) {
        match &self.product {
            Product::Nginx(config, _) => (&config.sources, &config.inputs, &config.given),
            Product::Haproxy(config, _) => (&config.sources, &config.inputs, &config.given),
        }
    }

    fn sources(&self) -> &Sources {
        self.parts().0
    }

    /// The files on disk that it was read from.
    pub fn files(&self) -> Vec<PathBuf> {
        self.sources().on_disk()
    }

    /// The name of a position's file, as the user would open it.
    pub fn file_name(&self, at: Position) -> String {
        self.sources().file_name(at.file)
    }

    /// `file:line`, without the config's folder.
    pub fn place(&self, at: Position) -> String {
        self.sources().short_name(at)
    }

    /// The product's word for a limit, and for a route.
    pub fn terms(&self) -> [&'static str; 2] {
        match self.product {
            Product::Nginx(..) => ["zone", "location"],
            Product::Haproxy(..) => ["table", "section"],
        }
    }

    /// What makes the product take a client's address from a proxy's header.
    pub fn forwarding_directive(&self) -> &'static str {
        match self.product {
            Product::Nginx(..) => "set_real_ip_from",
            Product::Haproxy(..) => "http-request set-src",
        }
    }

    /// Whether a limit counts the requests that are in progress.
    pub fn limits_connections(&self) -> bool {
        match &self.product {
            Product::Nginx(config, _) => config.limits_connections(),
            Product::Haproxy(config, _) => config.open_connections_read().is_some(),
        }
    }

    /// Each zone or table, in the order of [`Usage::limits`].
    pub fn limits(&self) -> Vec<(&str, Position)> {
        match &self.product {
            Product::Nginx(_, limits) => limits
                .zones
                .iter()
                .map(|zone| (zone.name.as_str(), zone.at))
                .collect(),
            Product::Haproxy(_, limits) => limits
                .tables
                .iter()
                .map(|table| (table.name.as_str(), table.at))
                .collect(),
        }
    }

    /// The route at a place in [`Usage::routes`].
    pub fn route(&self, place: usize) -> (String, Position) {
        match &self.product {
            Product::Nginx(config, _) => config.route(place),
            Product::Haproxy(config, _) => config.route(place),
        }
    }

    pub fn routes(&self) -> Vec<RouteLimits> {
        match &self.product {
            Product::Nginx(config, _) => config.routes(),
            Product::Haproxy(config, _) => config.routes(),
        }
    }

    /// In the order of the files and their lines, each once, without those that a comment allows.
    pub fn mistakes(&self) -> Vec<Mistake> {
        let found = match &self.product {
            Product::Nginx(config, _) => nginx::mistakes(config),
            Product::Haproxy(config, _) => config.mistakes(),
        };
        let comments = self.sources().comments(ALLOW);
        let allowed: HashSet<(Position, &str)> = (comments.iter())
            .flat_map(|(at, names)| names.split([' ', ',', '\t', '\r']).map(|name| (*at, name)))
            .collect();
        let place = |mistake: &Mistake| (mistake.at, mistake.kind);
        found
            .into_iter()
            .filter(|mistake| !allowed.contains(&(mistake.at, mistake.kind.name())))
            .unique_by(place)
            .sorted_by_key(place)
            .collect()
    }

    /// Its mistakes, as those that `old` has too and those that it adds.
    pub fn mistakes_since(&self, old: &Self) -> (Vec<Mistake>, Vec<Mistake>) {
        let (own_names, old_names) = (self.names(), old.names());
        // A name that only one config has may be a renaming, so it stands for any such name.
        let identity = |mistake: &Mistake| {
            let is_shared = |name: &&String| own_names.contains(*name) && old_names.contains(*name);
            let shared = |name| Some(name).filter(is_shared).cloned();
            (
                mistake.kind,
                mistake.subject.iter().map(shared).collect_vec(),
            )
        };
        let mut known = old.mistakes().iter().map(identity).counts();
        self.mistakes().into_iter().partition(|mistake| {
            let left = known.get_mut(&identity(mistake)).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_some()
        })
    }

    /// All names that can be in the subject of a mistake.
    fn names(&self) -> HashSet<String> {
        let routes = match &self.product {
            Product::Nginx(config, _) => config.block_names(),
            Product::Haproxy(config, _) => config.section_names(),
        };
        let limits = self.limits().into_iter().map(|(name, _)| name.into());
        limits.chain(routes).collect()
    }

    /// What [`Self::mistakes`] and [`Self::routes`] cannot take into account, as notes.
    pub fn unchecked(&self) -> Vec<String> {
        let (scripts, zones) = match &self.product {
            Product::Nginx(config, _) => (config.scripts(), config.undefined_zones()),
            Product::Haproxy(config, _) => (config.scripts(), Vec::new()),
        };
        let script = |at| {
            let place = self.place(at);
            format!(
                "{place}: this line may limit or redirect requests in a way that is not checked"
            )
        };
        let zone = |(name, at)| {
            let place = self.place(at);
            format!(
                "{place}: the zone {name} is not defined here, so its key and rate are not checked"
            )
        };
        let scripts = scripts.into_iter().unique().map(script);
        scripts.chain(zones.into_iter().map(zone)).collect()
    }

    /// A note for each `--var` and `--skip` that means nothing to any of the configs.
    pub fn unused_flags<'a>(gateways: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let unused = gateways.into_iter().map(|gateway| {
            let (sources, inputs, given) = gateway.parts();
            given.unused(sources, inputs)
        });
        let common = unused.reduce(|mut common, own| {
            common.retain(|note| own.contains(note));
            common
        });
        common.unwrap_or_default()
    }

    /// What a user should know about how the config was read.
    pub fn notes(&self) -> Vec<String> {
        match &self.product {
            Product::Nginx(config, _) => config.notes(),
            Product::Haproxy(config, _) => config.notes(),
        }
    }

    /// The fields to read from logs, if they have them.
    pub fn fields(&self) -> Vec<Field> {
        let (_, inputs, given) = self.parts();
        inputs.fields(given)
    }

    /// Tells a log's reader what the config says about the log, where the user has not.
    pub fn describe_log(&self, log: &mut TraceConfig) {
        let names_no_client =
            log.client.is_none() && log.key_column.is_none() && log.trusted_proxy.is_empty();
        match &self.product {
            Product::Nginx(config, _) => {
                log.candidate_formats
                    .extend(config.log_formats.iter().map(|(text, _)| text.clone()));
                if names_no_client {
                    log.trusted_proxy = config.forwarding_proxies();
                }
            }
            Product::Haproxy(config, _) => {
                log.candidate_formats.extend(config.log_formats());
                if log.captures.is_empty() {
                    log.captures = config.captures();
                }
            }
        }
    }

    /// The place of a zone or table, and its values as those of a limiter.
    pub fn tunable(&self, name: &str) -> anyhow::Result<(usize, AlgorithmConfig)> {
        let names = self
            .limits()
            .into_iter()
            .map(|(name, _)| name)
            .collect_vec();
        let place = names.iter().position(|own| *own == name);
        let place = place.ok_or_else(|| SpecError::unknown(self.terms()[0], name, &names))?;
        let settings = match &self.product {
            Product::Nginx(_, limits) => limits.settings(place)?,
            Product::Haproxy(config, limits) => config.settings(limits, place)?,
        };
        Ok((place, settings))
    }

    /// Ends the dry run of a zone that is enforced nowhere, since any values would then reject
    /// nothing. Returns what to say about a dry run. The config must not have been cloned.
    pub fn enforce(&mut self, limit: usize) -> Option<String> {
        let Product::Nginx(config, _) = &mut self.product else {
            return None;
        };
        (Arc::get_mut(config).expect("the config has one owner")).enforce(limit)
    }

    /// A warning if a change does more than its values suggest.
    pub fn side_effect(&self, limit: usize, change: Change<'_>) -> Option<String> {
        match &self.product {
            Product::Nginx(config, _) => config.side_effect(limit, change),
            Product::Haproxy(config, _) => config.side_effect(limit, change),
        }
    }

    /// The same config with other values in one zone or table.
    pub fn changed(&self, limit: usize, change: Change<'_>) -> Self {
        let mut changed = self.clone();
        changed.edits = match &mut changed.product {
            Product::Nginx(_, limits) => limits.change(limit, change),
            Product::Haproxy(config, limits) => config.change(limits, limit, change),
        };
        changed
    }

    /// Each change in words, with its line.
    pub fn changes(&self) -> Vec<String> {
        let described = self.edits.iter().map(|edit| edit.described(self.sources()));
        described.unique().collect()
    }

    /// What turns the files into this config, for `patch -p1` in their folder.
    pub fn patch(&self) -> Vec<u8> {
        patch::unified_diff(self.sources(), &self.edits)
    }
}

/// A key as output shows it. `peer` is the request's address.
fn shown_key(key: &[u8], peer: &[u8], may_be_secret: bool) -> String {
    // A made-up client has a name in place of an address.
    if key == peer && lookup::address(peer).is_none() {
        return "the client's address".into();
    }
    if may_be_secret {
        return short_hash(b"", key);
    }
    hide_credentials(&String::from_utf8_lossy(key)).into_owned()
}
