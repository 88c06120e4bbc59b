//! What `tune` asks of a config of either product.

use std::sync::Arc;

use itertools::Itertools;

use super::change::Change;
use super::config::{Gateway, Product};
use super::patch;
use crate::config::SpecError;
use crate::limiter::AlgorithmConfig;

impl Gateway {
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
