//! What `check` asks of a config of either product.

use std::collections::HashSet;

use itertools::Itertools;

use super::config::{Gateway, Product};
use super::findings::{Mistake, RouteLimits};
use super::nginx;
use super::sources::Position;

/// The start of a comment that names the mistakes which a line makes on purpose.
pub const ALLOW: &str = "# limsim: allow ";

impl Gateway {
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
}
