//! A config of either product.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::assumptions::Assumptions;
use super::inputs::InputNames;
use super::patch::Edit;
use super::prepared::Prepared;
use super::sources::{Position, Sources};
use super::{haproxy, nginx};
use crate::logs::TraceConfig;
use crate::request::Field;

/// The most zones or tables in a config. Each is a row of the results.
const MAX_LIMITS: usize = 1_000;

/// A config that has been read. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct Gateway {
    pub(super) product: Product,
    /// What [`Gateway::changed`] has done to the text.
    pub(super) edits: Vec<Edit>,
    /// Changed copies share it, since no change moves a request to another limit.
    pub(super) prepared: Arc<OnceLock<Box<Prepared>>>,
}

/// A config, and the values of its limits, which start as the config's own.
#[derive(Debug, Clone)]
pub(super) enum Product {
    Nginx(Arc<nginx::Config>, nginx::Limits),
    Haproxy(Arc<haproxy::Config>, haproxy::Limits),
}

impl Gateway {
    /// Reads a config with its includes, or standard input for `-`.
    pub fn read(path: &Path, assumptions: &Assumptions) -> anyhow::Result<Self> {
        let sources = Sources::open(path)?;
        let product = if haproxy::is_config(&sources) {
            let config = haproxy::read(sources, assumptions)?;
            let limits = config.limits.clone();
            Product::Haproxy(config.into(), limits)
        } else {
            let config = nginx::read(sources, assumptions)?;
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

    pub(super) fn parts(&self) -> (&Sources, &InputNames, &Assumptions) {
        match &self.product {
            Product::Nginx(config, _) => (&config.sources, &config.inputs, &config.assumptions),
            Product::Haproxy(config, _) => (&config.sources, &config.inputs, &config.assumptions),
        }
    }

    pub(super) fn sources(&self) -> &Sources {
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

    /// Whether the keys of a zone or table may hold a credential, whatever they look like.
    pub(super) fn key_may_be_secret(&self, limit: usize) -> bool {
        match &self.product {
            Product::Nginx(config, _) => config.key_may_be_secret(limit),
            Product::Haproxy(_, limits) => limits.key_may_be_secret(limit),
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

    /// A note for each `--var` and `--skip` that means nothing to any of the configs.
    pub fn unused_flags<'a>(gateways: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let unused = gateways.into_iter().map(|gateway| {
            let (sources, inputs, assumptions) = gateway.parts();
            let names: Vec<_> = inputs.all().map(|input| inputs.name(input)).collect();
            assumptions.unused(sources, &names)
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
        let (_, inputs, assumptions) = self.parts();
        inputs.fields(assumptions)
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
}
