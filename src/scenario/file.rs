//! A scenario file, read into a plan.

use std::path::Path;

use anyhow::Context;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::policy::{check_distinct, read_layers, read_stages};
use super::{Expectation, Plan, Policy};
use crate::config::{Invalid, SpecError, Table, read_text, unique_names};
use crate::metrics::PeakSpan;
use crate::sim::{BackendConfig, ClientConfig, Fault, StageSpec};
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
        let text = read_text(path)
            .with_context(|| format!("cannot read the scenario {}", path.display()))?;
        Ok(Self::parse(path, text)?)
    }

    /// Reads `text` as if it were the file at `path`.
    pub fn parse(path: &Path, text: String) -> Result<Self, SpecError> {
        let mut root = Table::from_toml(&path.display().to_string(), &text)?;
        let name = root.name()?;
        let mut sources = tables(&mut root, "traffic")?;
        let limiters = tables(&mut root, "limiter")?;
        let policies = tables(&mut root, "policy")?;
        let shared = Shared {
            backend: root.table("backend")?,
            client: root.table("client")?,
        };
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
        plan.base = base.into();
        plan.apply(settings)
            .map_err(|invalid| root.error_for(invalid))?;
        (plan.backend, plan.client) = shared.read(None, None)?;
        let stages = read_stages(limiters, None)?;
        if policies.is_empty() {
            plan.compare(stages);
        } else {
            plan.policies = read_policies(policies, &stages, &shared)?;
            let unused = stages
                .into_iter()
                .map(|stage| stage.name)
                .filter(|name| plan.stages().all(|stage| stage.name != *name));
            plan.unused = unused.collect();
        }
        let has_workers = plan.policies.iter().all(|policy| policy.backend.is_some());
        plan.faults = faults
            .iter_mut()
            .map(|table| Fault::read(table, has_workers))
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

/// The tables that a policy may override, key by key.
struct Shared {
    backend: Option<Table>,
    client: Option<Table>,
}

impl Shared {
    fn read(
        &self,
        backend: Option<Table>,
        client: Option<Table>,
    ) -> Result<(Option<BackendConfig>, ClientConfig), SpecError> {
        let merged = |own: Option<Table>, shared: &Option<Table>| {
            own.map(|own| own.over(shared.as_ref()))
                .or_else(|| shared.clone())
        };
        Ok((
            merged(backend, &self.backend)
                .as_mut()
                .map(BackendConfig::read)
                .transpose()?,
            merged(client, &self.client)
                .as_mut()
                .map(ClientConfig::read)
                .transpose()?
                .unwrap_or_default(),
        ))
    }
}

fn read_policies(
    mut tables: Vec<Table>,
    stages: &[StageSpec],
    shared: &Shared,
) -> Result<Vec<Policy>, SpecError> {
    let mut policies = Vec::new();
    for table in &mut tables {
        let name = table.name()?;
        let (backend, client) = shared.read(table.table("backend")?, table.table("client")?)?;
        let mut policy = Policy {
            name: String::new(),
            layers: read_layers(table, stages)?,
            client,
            backend,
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
