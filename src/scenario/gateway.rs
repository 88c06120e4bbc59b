//! Gateway configs in a plan.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::plan::Plan;
use crate::config::{SpecError, Table};
use crate::gateway::{Assumptions, Gateway};
use crate::request::Pattern;
use crate::sim::StageSpec;
use crate::traffic::{Origin, Traffic};

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct ConfigKeys {
    /// An nginx or HAProxy config, which requests meet before the policy's `layers`.
    config: Option<PathBuf>,
    /// Values for the config's variables, headers and placeholders.
    #[serde(default)]
    vars: BTreeMap<String, String>,
    /// Lines of the config that cannot be evaluated and are left out, each as file:line or a word of it.
    #[serde(default)]
    skip: Vec<String>,
    /// The paths that exist as files, for the config's try_files.
    #[serde(default)]
    files: Vec<Pattern>,
}

/// The config of a `[[policy]]` as a layer, if it has one. Its path is relative to `base`.
pub(super) fn read_config(
    table: &mut Table,
    base: &Path,
) -> Result<Option<Vec<StageSpec>>, SpecError> {
    let ConfigKeys {
        config,
        vars,
        skip,
        files,
    } = table.take()?;
    let read = |path: PathBuf| {
        Gateway::read_stages(&[base.join(path)], &Assumptions { vars, skip, files })
    };
    let stages = config.map(read).transpose();
    stages.map_err(|error| table.place_of("config").error(format!("{error:#}")))
}

impl Plan {
    pub fn gateways(&self) -> impl Iterator<Item = &Gateway> {
        self.stages().filter_map(Gateway::of)
    }

    /// Gives each log's settings what the configs say about that log, such as its format.
    pub(super) fn describe_logs(&mut self) {
        let gateways = self
            .policies
            .iter()
            .flat_map(|policy| policy.stages())
            .filter_map(Gateway::of);
        for gateway in gateways {
            for source in &mut self.sources {
                if let Origin::Recorded(log) = &mut source.origin {
                    gateway.describe_log(log);
                }
            }
        }
    }

    /// Binds each config to the traffic, and returns their notes.
    pub(super) fn prepare_gateways(
        &self,
        traffic: &Arc<Traffic>,
    ) -> Result<Vec<String>, SpecError> {
        let mut notes = indexmap::IndexSet::new();
        for gateway in self.gateways() {
            let own = gateway.prepare(traffic);
            notes.extend(own.map_err(|error| SpecError::unplaced(format!("{error:#}")))?);
        }
        notes.extend(Gateway::unused_flags(self.gateways()));
        Ok(notes.into_iter().collect())
    }
}
