//! Where a candidate goes: the policy that it is simulated in.

use anyhow::ensure;
use itertools::Itertools;

use crate::config::{SpecError, Table};
use crate::request::Scope;
use crate::scenario::{Plan, Policy};
use crate::sim::StageSpec;
use crate::traffic::Traffic;

/// The place of the limiter that is being tuned. All else is the same for every candidate.
pub trait Slot: Sync {
    /// The policy with `limiter` in this place.
    fn policy(&self, limiter: &StageSpec) -> anyhow::Result<Policy>;

    /// The requests that `limiter` applies to in this place.
    fn scope(&self, limiter: &StageSpec, traffic: &Traffic) -> Scope {
        limiter.scope(traffic)
    }
}

/// A place among the layers of a policy.
pub struct LayerSlot {
    policy: Policy,
    /// The layer, and the index in it, of the limiter that is replaced. Without one, the candidate
    /// goes in front.
    replaced: Option<(usize, usize)>,
}

impl LayerSlot {
    /// Finds the place of the limiter called `limiter` in the policy called `policy`. Without a
    /// policy, the candidate is the only layer.
    pub fn find(plan: &Plan, policy: Option<&str>, limiter: &str) -> anyhow::Result<Self> {
        let policy = match policy {
            Some(name) => {
                let names = plan.policies.iter().map(|own| &own.name).collect_vec();
                let named = plan.policies.iter().find(|own| own.name == name);
                named
                    .ok_or_else(|| SpecError::unknown("policy", name, &names))?
                    .clone()
            }
            None => {
                ensure!(
                    !plan.services.is_empty()
                        || plan.policies.iter().all(|own| own.services.is_empty()),
                    "only the scenario's policies have a backend: name the one to tune with --policy"
                );
                let mut unlimited = plan.clone();
                unlimited.compare(Vec::new());
                Policy {
                    name: limiter.into(),
                    ..unlimited.policies.remove(0)
                }
            }
        };
        let replaced = policy
            .layers
            .iter()
            .enumerate()
            .find_map(|(layer, stages)| {
                Some((layer, stages.iter().position(|own| own.name == limiter)?))
            });
        Ok(Self { policy, replaced })
    }

    /// The settings of the limiter that is replaced.
    pub fn settings(&self) -> Option<&Table> {
        let (layer, index) = self.replaced?;
        Some(&self.policy.layers[layer][index].table)
    }
}

impl Slot for LayerSlot {
    fn policy(&self, limiter: &StageSpec) -> anyhow::Result<Policy> {
        let mut policy = self.policy.clone();
        let Some((layer, index)) = self.replaced else {
            policy.layers.insert(0, vec![limiter.clone()]);
            return Ok(policy);
        };
        ensure!(
            policy.layers[layer].len() == 1 || limiter.algorithm().is_some(),
            "only rate limiters can share a layer, and `{}` is not one",
            limiter.name
        );
        policy.layers[layer][index] = limiter.clone();
        Ok(policy)
    }
}
