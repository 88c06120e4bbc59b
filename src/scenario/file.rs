//! A scenario file, read into a plan.

use std::path::Path;

use anyhow::Context;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::expect::Expectation;
use super::gateway::read_config;
use super::overrides;
use super::plan::Plan;
use super::policy::{Layers, check_distinct, read_layers, read_stages};
use super::services::ServiceTables;
use crate::config::{Invalid, Override, SpecError, Table, read_text, unique_names};
use crate::metrics::PeakSpan;
use crate::sim::{ClientConfig, Fault, Policy, StageSpec};
use crate::traffic::Source;
use crate::units::{Nanos, Period, grouped};

/// The most tables of each kind.
const MAX_TABLES: usize = 1_000;
const MAX_PEAK_SPANS: usize = 32;

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct Settings {
    /// Arrivals lie before this. Optional if all traffic ends by itself.
    duration: Option<Period>,
    /// Picks the random draws: 1 by default.
    seed: Option<u64>,
    /// Each gives a column of the summary: 1s and 1m by default.
    peak_spans: Option<Vec<PeakSpan>>,
    /// Earlier requests warm the system up and are left out of the summary.
    #[serde(default)]
    measure_from: Nanos,
    /// The timeline's step: by default a round one that gives at most 1,000 rows.
    bin: Option<Period>,
}

fn tables(root: &mut Table, key: &'static str) -> Result<Vec<Table>, SpecError> {
    let tables = root.tables(key)?;
    match tables.get(MAX_TABLES) {
        Some(table) => Err(table.place().error(format!(
            "a scenario can have at most {} `[[{key}]]` tables",
            grouped(MAX_TABLES as u64)
        ))),
        None => Ok(tables),
    }
}

impl Plan {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self::parse(path, Self::read_text(path)?)?)
    }

    pub fn read_text(path: &Path) -> anyhow::Result<String> {
        read_text(path).with_context(|| format!("cannot read the scenario {}", path.display()))
    }

    /// Reads `text` as if it were the file at `path`.
    pub fn parse(path: &Path, text: String) -> Result<Self, SpecError> {
        Self::parse_with(path, text, &[])
    }

    /// Like [`Self::parse`], with `changes` to the file's keys.
    pub fn parse_with(path: &Path, text: String, changes: &[Override]) -> Result<Self, SpecError> {
        let mut root = Table::from_toml(&path.display().to_string(), &text)?;
        let shadowed = changes
            .iter()
            .filter_map(|change| overrides::shadowed(&root, change));
        let shadowed = shadowed.collect();
        overrides::apply(&mut root, changes)?;
        let name = root.name()?;
        let mut sources = tables(&mut root, "traffic")?;
        let limiters = tables(&mut root, "limiter")?;
        let policies = tables(&mut root, "policy")?;
        let services = ServiceTables::new(root.table("backend")?, root.tables("dependency")?)?;
        let client = root.table("client")?;
        let mut faults = tables(&mut root, "fault")?;
        let mut target = root.table("sla")?;
        let mut expectations = tables(&mut root, "expect")?;
        let settings: Settings = root.finish()?;
        if sources.is_empty() {
            return Err(root
                .place()
                .error("a scenario needs a `[[traffic]]` table")
                .with_help("`limsim init` writes an example to start from"));
        }

        let base = path.parent().unwrap_or(Path::new(""));
        let stem = || {
            path.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let sources = sources
            .iter_mut()
            .map(|table| Source::read(table, base))
            .try_collect()?;
        let mut plan = Self::new(name.unwrap_or_else(stem), sources);
        (plan.base, plan.shadowed) = (base.into(), shadowed);
        plan.apply(settings)
            .map_err(|invalid| root.error_for(invalid))?;
        let stages = read_stages(limiters, None)?;
        plan.services = services.clone().read(&stages)?;
        plan.client = read_client(client.clone())?;
        if policies.is_empty() {
            // A limiter that belongs to a service or a call is not an alternative of its own.
            plan.compare(Vec::new());
            let is_free = |stage: &&StageSpec| plan.stages().all(|used| used.name != stage.name);
            plan.compare(stages.iter().filter(is_free).cloned().collect());
        } else {
            plan.policies = read_policies(policies, &stages, &services, client.as_ref(), base)?;
            let names = stages.into_iter().map(|stage| stage.name);
            plan.unused = names
                .filter(|name| plan.stages().all(|stage| stage.name != *name))
                .collect();
        }
        plan.faults = faults
            .iter_mut()
            .map(|table| Fault::read(table, &plan.policies))
            .try_collect()?;
        plan.target = target
            .as_mut()
            .map(Table::finish)
            .transpose()?
            .unwrap_or_default();
        plan.expectations = expectations
            .iter_mut()
            .map(|table| Expectation::read(table, &plan.policies))
            .try_collect()?;
        plan.describe_logs();
        plan.file = Some((text, root));
        Ok(plan)
    }

    fn apply(&mut self, settings: Settings) -> Result<(), Invalid> {
        self.duration = settings.duration;
        self.seed = settings.seed.unwrap_or(self.seed);
        self.measure_from = settings.measure_from;
        self.bin = settings.bin;
        if let Some(spans) = settings.peak_spans {
            self.peak_spans = spans;
        }
        Invalid::unless(
            self.peak_spans.len() <= MAX_PEAK_SPANS,
            "peak_spans",
            format!("there can be at most {MAX_PEAK_SPANS}"),
        )?;
        match self
            .peak_spans
            .iter()
            .map(|span| &span.label)
            .duplicates()
            .next()
        {
            Some(label) => Err(Invalid::new(
                "peak_spans",
                format!("`{label}` is listed twice"),
            )),
            None => Ok(()),
        }
    }
}

fn read_client(table: Option<Table>) -> Result<ClientConfig, SpecError> {
    table.map_or(Ok(ClientConfig::default()), |mut table| {
        ClientConfig::read(&mut table)
    })
}

/// Reads the `[[policy]]` tables. Each may override the `services` and the `client`, key by key.
fn read_policies(
    mut tables: Vec<Table>,
    stages: &[StageSpec],
    services: &ServiceTables,
    client: Option<&Table>,
    base: &Path,
) -> Result<Vec<Policy>, SpecError> {
    let mut policies = Vec::new();
    for table in &mut tables {
        let name = table.name()?;
        let services = services.overridden_by(table)?.read(stages)?;
        let own_client = table.table("client")?.map(|own| own.over(client));
        let client = read_client(own_client.or(client.cloned()))?;
        let config = read_config(table, base)?;
        table.finish::<Layers>()?;
        let mut policy = Policy {
            name: String::new(),
            layers: config
                .into_iter()
                .chain(read_layers(table, stages)?)
                .collect(),
            client,
            services,
        };
        policy.name = match name {
            Some(name) => name,
            None if policy.layers.is_empty() => "none".into(),
            None => policy.layer_names().join("+"),
        };
        policies.push(policy);
    }
    let written = policies.iter().zip(&tables);
    let names = unique_names(written.map(|(policy, table)| {
        (
            table.contains("name").then_some(&*policy.name),
            &*policy.name,
        )
    }));
    policies
        .iter_mut()
        .zip(names)
        .for_each(|(policy, name)| policy.name = name);
    check_distinct(
        "policy",
        policies.iter().map(|policy| &*policy.name).zip(&tables),
    )?;
    Ok(policies)
}
