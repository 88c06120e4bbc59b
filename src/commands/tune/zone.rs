//! Tuning one zone or table within a whole gateway config.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::Vary;
use super::slot::Slot;
use crate::gateway::{Assumptions, Change, Gateway};
use crate::limiter::AlgorithmConfig;
use crate::output::folder::Staging;
use crate::output::section::Section;
use crate::scenario::{Plan, Policy};
use crate::sim::StageSpec;

pub const PATCH: &str = "limits.patch";

#[derive(Debug, Clone)]
pub struct Zone {
    pub config: PathBuf,
    pub assumptions: Assumptions,
    pub name: String,
}

/// A config that has been read, and the zone in it that candidates change.
#[derive(Clone)]
pub struct ZoneSlot {
    gateway: Gateway,
    /// The zone's index among the config's limits.
    place: usize,
    /// The keys that are varied.
    keys: Vec<String>,
    /// The zone as a limiter, without those keys.
    pub spec: String,
    /// What the user must know if the zone is in dry run.
    pub dry_run: Option<String>,
    policy: Policy,
}

impl Zone {
    pub fn read(&self, vary: &[Vary]) -> anyhow::Result<ZoneSlot> {
        let mut gateway = Gateway::read(&self.config, &self.assumptions)?;
        let (place, settings) = gateway.tunable(&self.name)?;
        let dry_run = gateway.enforce(place);
        let tunable: &[&str] = match settings {
            AlgorithmConfig::Nginx(_) => &["rate", "burst", "delay", "nodelay"],
            _ => &["limit", "window"],
        };
        let keys = vary.iter().map(|axis| axis.key.clone()).collect_vec();
        for key in &keys {
            ensure!(
                tunable.contains(&key.as_str()),
                "`{key}` cannot be tuned in this config: vary {}",
                tunable.join(", ")
            );
        }
        // `delay` and `nodelay` are two spellings of one setting.
        let is_kept = |word: &&str| {
            let name = word
                .split('=')
                .next()
                .unwrap_or_default()
                .trim_start_matches("no");
            keys.iter().all(|key| key.trim_start_matches("no") != name)
        };
        let spec = settings.to_string().split(' ').filter(is_kept).join(" ");
        let mut plan = Plan::new(String::new(), Vec::new());
        let names = Gateway::stage_names(std::slice::from_ref(&self.config));
        plan.compare(vec![gateway.clone().into_stage(&names[0])]);
        Ok(ZoneSlot {
            gateway,
            place,
            keys,
            spec,
            dry_run,
            policy: plan.policies.remove(0),
        })
    }
}

impl ZoneSlot {
    /// A copy whose policy has the plan's backend.
    pub fn within(&self, plan: &Plan) -> Self {
        let mut slot = self.clone();
        slot.policy.services.clone_from(&plan.services);
        slot
    }

    fn change<'a>(&'a self, limiter: &'a StageSpec) -> anyhow::Result<Change<'a>> {
        Ok(Change {
            values: limiter.algorithm().context("a zone is a rate limiter")?,
            keys: &self.keys,
        })
    }

    fn changed(&self, limiter: &StageSpec) -> anyhow::Result<Gateway> {
        Ok(self.gateway.changed(self.place, self.change(limiter)?))
    }

    /// Writes the patch for a candidate, and says what it changes. The section quotes no line,
    /// because a line may hold a secret.
    pub fn write_patch(&self, limiter: &StageSpec, staging: &Staging) -> anyhow::Result<Section> {
        let changed = self.changed(limiter)?;
        let patch = changed.patch();
        staging.write(PATCH, &patch)?;
        let mut lines = changed.changes();
        lines.insert(
            0,
            match lines.len() {
                0 => format!("The config already has these values, so {PATCH} is empty."),
                _ if patch.is_empty() => format!("Only placeholders change, so {PATCH} is empty."),
                _ => format!(
                    "{PATCH} has these changes. Apply it with `patch -p1` in the config's folder."
                ),
            },
        );
        lines.extend(self.gateway.side_effect(self.place, self.change(limiter)?));
        Ok(Section::new("The patch", lines, None))
    }
}

impl Slot for ZoneSlot {
    fn policy(&self, limiter: &StageSpec) -> anyhow::Result<Policy> {
        let layers = vec![vec![self.changed(limiter)?.into_stage(&self.policy.name)]];
        Ok(Policy {
            layers,
            ..self.policy.clone()
        })
    }
}
