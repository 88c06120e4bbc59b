//! Reads limiters, and puts them together as policies.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::plan::Plan;
use crate::config::{Invalid, SpecError, Table, unique_names};
use crate::request::KeyBy;
use crate::sim::{MAX_LAYERS, Policy, StageSpec};

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct Layers {
    /// Limiter names, nearest the user first. A list of names is one layer of several zones.
    #[serde(default)]
    layers: Vec<Vec<String>>,
}

/// The stages that the `layers` of a policy, service or call name.
pub(super) fn read_layers(
    table: &mut Table,
    stages: &[StageSpec],
) -> Result<Vec<Vec<StageSpec>>, SpecError> {
    let Layers { layers } = table.take()?;
    let names: Vec<&str> = stages.iter().map(|stage| stage.name.as_str()).collect();
    let find = |name: &String| {
        let stage = stages.iter().find(|stage| stage.name == *name);
        stage.cloned().ok_or_else(|| {
            SpecError::unknown("limiter", name, &names).or_at(table.place_of_item("layers", name))
        })
    };
    let layers: Vec<Vec<StageSpec>> = layers
        .iter()
        .map(|layer| layer.iter().map(find).collect())
        .try_collect()?;
    check_layers(&layers).map_err(|invalid| table.error_for(invalid))?;
    Ok(layers)
}

fn check_layers(layers: &[Vec<StageSpec>]) -> Result<(), Invalid> {
    let refuse = |cause: String| Err(Invalid::new("layers", cause));
    if layers.len() > MAX_LAYERS {
        return refuse(format!("a policy can have at most {MAX_LAYERS}"));
    }
    if let Some(name) = layers
        .iter()
        .flatten()
        .map(|stage| &stage.name)
        .duplicates()
        .next()
    {
        return refuse(format!("`{name}` is listed twice"));
    }
    let zones = layers.iter().filter(|layer| layer.len() > 1).flatten();
    if let Some(stage) = zones.into_iter().find(|stage| stage.algorithm().is_none()) {
        return refuse(format!(
            "only rate limiters can share a layer, and `{}` is not one",
            stage.name
        ));
    }
    Invalid::unless(
        layers.iter().all(|layer| !layer.is_empty()),
        "layers",
        "a layer cannot be an empty list",
    )
}

/// Refuses a name that an earlier one differs from only in letter case, as file names can.
pub(super) fn check_distinct<'a>(
    what: &str,
    named: impl Iterator<Item = (&'a str, &'a Table)>,
) -> Result<(), SpecError> {
    match named.duplicates_by(|(name, _)| name.to_lowercase()).next() {
        Some((name, table)) => Err(table.error_for(Invalid::new(
            "name",
            format!(
                "another {what} is called `{name}`; names must differ in more than letter case"
            ),
        ))),
        None => Ok(()),
    }
}

/// Reads limiter tables, and makes their default names unique.
pub(super) fn read_stages(
    tables: Vec<Table>,
    default_key: Option<&KeyBy>,
) -> Result<Vec<StageSpec>, SpecError> {
    let mut stages: Vec<StageSpec> = tables
        .into_iter()
        .map(|table| StageSpec::read(table, default_key))
        .try_collect()?;
    let names = unique_names(
        stages
            .iter()
            .map(|stage| (stage.is_named().then_some(&*stage.name), &*stage.name)),
    );
    stages
        .iter_mut()
        .zip(names)
        .for_each(|(stage, name)| stage.name = name);
    check_distinct(
        "limiter",
        stages.iter().map(|stage| (&*stage.name, &stage.table)),
    )?;
    Ok(stages)
}

impl Plan {
    /// Reads the SPECs of `-l` flags. `default_key` is for those that name no key.
    pub fn read_specs(
        specs: &[String],
        default_key: Option<&KeyBy>,
    ) -> Result<Vec<StageSpec>, SpecError> {
        let tables = specs.iter().map(|spec| Table::from_spec("algorithm", spec));
        read_stages(tables.try_collect()?, default_key)
    }

    fn policy(&self, name: String, layers: Vec<Vec<StageSpec>>) -> Policy {
        Policy {
            name,
            layers,
            client: self.client,
            services: self.services.clone(),
        }
    }

    /// Makes each stage a policy of its own. Without any, the one policy has no layers.
    pub fn compare(&mut self, stages: Vec<StageSpec>) {
        self.policies = stages
            .into_iter()
            .map(|stage| self.policy(stage.name.clone(), vec![vec![stage]]))
            .collect();
        if self.policies.is_empty() {
            self.policies.push(self.policy("none".into(), Vec::new()));
        }
    }

    /// Makes policies of `stages`, as a command's flags ask.
    pub fn arrange(&mut self, stages: Vec<StageSpec>, layering: Layering) -> Result<(), Invalid> {
        let name = stages.iter().map(|stage| &stage.name).join("+");
        let layers = match layering {
            Layering::Compare => {
                self.compare(stages);
                return Ok(());
            }
            Layering::Stack => stages.into_iter().map(|stage| vec![stage]).collect(),
            Layering::Together => vec![stages],
        };
        check_layers(&layers)?;
        self.policies = vec![self.policy(name, layers)];
        Ok(())
    }
}

/// How the limiters of a command relate to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layering {
    /// Each is a policy of its own.
    Compare,
    /// Each is a layer of one policy.
    Stack,
    /// All are one layer.
    Together,
}
