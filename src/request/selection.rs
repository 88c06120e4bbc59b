//! Which requests a limiter applies to, and what it counts them by.

use schemars::JsonSchema;
use serde::Deserialize;

use super::KeyBy;
use crate::config::Invalid;

/// The keys that every limiter has for choosing and grouping requests.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Selection {
    /// What it counts requests by.
    pub key: Option<KeyBy>,
    /// Apply only to paths with one of these prefixes.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Do not apply to paths with one of these prefixes.
    #[serde(default)]
    pub except_paths: Vec<String>,
    /// Do not apply to these clients, sources or address ranges.
    #[serde(default)]
    pub except_clients: Vec<String>,
}

impl Selection {
    pub fn filters_paths(&self) -> bool {
        !self.paths.is_empty() || !self.except_paths.is_empty()
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let is_excepted = |path: &&String| {
            self.except_paths
                .iter()
                .any(|except| path.starts_with(except))
        };
        match self.paths.iter().find(is_excepted) {
            Some(path) => Err(Invalid::new(
                "except_paths",
                format!("it takes away all of `{path}`, which `paths` lists"),
            )),
            None => Ok(()),
        }
    }
}
