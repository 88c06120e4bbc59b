//! The values of a zone or a table that `tune` can change.

use crate::limiter::AlgorithmConfig;

/// New values for some of the keys of the `nginx` or `haproxy` limiter.
#[derive(Debug, Clone, Copy)]
pub struct Change<'a> {
    pub values: &'a AlgorithmConfig,
    /// The keys to take from `values`. Each line keeps its own for the others.
    pub keys: &'a [String],
}

impl Change<'_> {
    pub fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|own| own == key)
    }
}
