//! What a sweep runs: the loads, and a variant of the scenario for each combination of varied values.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use itertools::Itertools;

use crate::commands::tune::Vary;
use crate::commands::workflow::ensure_backend;
use crate::config::Override;
use crate::scenario::Plan;
use crate::traffic::{Load, Traffic};
use crate::units::grouped;

const MAX_VARIANTS: usize = 1_000;

/// The values of `--load`, from the lowest.
#[derive(Debug, Clone)]
pub struct Loads(pub Vec<Load>);

impl FromStr for Loads {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        // `2x` is a common way to write a load.
        let vary: Vary = format!("load={}", text.replace(['x', 'X'], "")).parse()?;
        let loads: Vec<Load> = vary
            .values
            .iter()
            .map(|value| value.text.parse())
            .try_collect()?;
        Ok(Self(loads.into_iter().sorted().dedup().collect()))
    }
}

/// One `--vary`: the path of a key, and its values.
#[derive(Debug, Clone)]
pub struct Varied {
    pub path: String,
    pub values: Vec<String>,
}

impl FromStr for Varied {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (path, values) = (text
            .split_once('=')
            .filter(|(path, _)| !path.trim().is_empty()))
        .context("expected KEY=VALUES, such as backend.workers=4,8")?;
        let (path, values) = (path.trim().to_owned(), values.trim());
        // Lists, tables and quoted text can hold commas, and are spelled as in a file.
        let values = if values.starts_with(['[', '{', '"', '\'']) {
            let list = format!("[{values}]");
            let parsed = toml::de::DeValue::parse(&list);
            let parsed =
                parsed.map_err(|error| anyhow::anyhow!("not valid TOML: {}", error.message()))?;
            let items = parsed.get_ref().as_array().into_iter().flatten();
            items
                .map(|item| list[item.span()].to_owned())
                .unique()
                .collect()
        } else {
            let vary: Vary = format!("{path}={values}").parse()?;
            vary.values.into_iter().map(|value| value.text).collect()
        };
        Ok(Self { path, values })
    }
}

/// The scenario with one value for each varied key.
pub struct Variant {
    pub values: Vec<String>,
    pub plan: Plan,
}

/// Reads the scenario once for each combination of values. The first key changes slowest.
pub fn variants(path: &Path, set: &[Override], varied: &[Varied]) -> anyhow::Result<Vec<Variant>> {
    let count = (varied.iter()).fold(1usize, |count, key| count.saturating_mul(key.values.len()));
    ensure!(
        count <= MAX_VARIANTS,
        "--vary gives {} combinations of values, and the limit is {}",
        grouped(count as u64),
        grouped(MAX_VARIANTS as u64)
    );
    let text = Plan::read_text(path)?;
    let variant = |values: Vec<String>| {
        let changes = varied.iter().zip(&values);
        let changes = changes.map(|(key, value)| Override::new("--vary", &key.path, value));
        let changes: Vec<_> = set.iter().cloned().map(Ok).chain(changes).try_collect()?;
        let mut plan = Plan::parse_with(path, text.clone(), &changes)?;
        ensure_backend(&plan)?;
        // Expectations are about the scenario as it is written.
        plan.expectations.clear();
        Ok(Variant { values, plan })
    };
    let combinations = varied.iter().map(|key| key.values.clone());
    combinations
        .multi_cartesian_product()
        .map(variant)
        .collect()
}

/// The traffic of each variant at a load of 1. Variants share it where they can, because a trace
/// takes time to read and memory to hold.
pub fn traffic(variants: &[Variant], varied: &[Varied]) -> anyhow::Result<Vec<Arc<Traffic>>> {
    let mut loaded = HashMap::new();
    let traffic = |Variant { values, plan }: &Variant| {
        let values = values.iter().zip(varied);
        let own = values.filter(|(_, key)| key.path.starts_with("traffic"));
        let key = (
            own.map(|(value, _)| value.clone()).collect_vec(),
            plan.fields(),
        );
        if !loaded.contains_key(&key) {
            let traffic = Traffic::load(&plan.sources, &plan.base, &key.1)?;
            loaded.insert(key.clone(), Arc::new(traffic));
        }
        Ok(loaded[&key].clone())
    };
    variants.iter().map(traffic).collect()
}
