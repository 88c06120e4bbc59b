//! Runs candidates as the policies of one scenario, and holds them to a goal.

use std::ops::Range;

use anyhow::ensure;
use itertools::Itertools;

use super::Goal;
use crate::commands::replay::has_whole_seconds;
use crate::config::SpecError;
use crate::logs::Spread;
use crate::output::figures::Summary;
use crate::output::table::Cell;
use crate::scenario::{Plan, Policy, Scenario};
use crate::sim::StageSpec;
use crate::sim::{Options, Overrun};
use crate::traffic::{Catalog, Supply};
use crate::units::Nanos;

/// The candidates for each core that share one pass over the traffic.
const PER_THREAD: usize = 8;
/// Past this many requests a core takes one candidate at a time, which keeps its state in the
/// cache and bounds the backlogs that are held together.
const LONG_RUN: f64 = 1e6;
/// The clients that the candidates of one pass may keep state for, in all.
const CLIENTS_AT_ONCE: usize = 8_000_000;

/// Where the candidate stands in a plan's only policy.
#[derive(Debug, Clone, Copy, Default)]
pub struct Slot {
    layer: usize,
    zone: usize,
}

impl Slot {
    /// Leaves `plan` with one policy: `stage` alone, or the named one with `stage` in place of its
    /// namesake or else in front.
    pub fn make(plan: &mut Plan, policy: Option<&str>, stage: StageSpec) -> anyhow::Result<Self> {
        plan.expectations.clear();
        let Some(name) = policy else {
            ensure!(
                plan.backend.is_some() || plan.policies.iter().all(|own| own.backend.is_none()),
                "only the scenario's policies have a backend: name the one to tune with --policy"
            );
            plan.compare(vec![stage]);
            return Ok(Self::default());
        };
        let names = plan
            .policies
            .iter()
            .map(|policy| policy.name.clone())
            .collect_vec();
        plan.policies.retain(|policy| policy.name == name);
        let layers = &mut (plan.policies.first_mut())
            .ok_or_else(|| SpecError::unknown("policy", name, &names))?
            .layers;
        let namesake = layers.iter().enumerate().find_map(|(layer, zones)| {
            let zone = zones.iter().position(|own| own.name == stage.name)?;
            Some(Self { layer, zone })
        });
        match namesake {
            Some(slot) => layers[slot.layer][slot.zone] = stage,
            None => layers.insert(0, vec![stage]),
        }
        Ok(namesake.unwrap_or_default())
    }
}

/// What one run of a candidate gave.
#[derive(Debug, Clone)]
pub struct Figures {
    /// Its row of `summary.csv`.
    pub summary: Vec<Cell>,
    /// For each of [`Goal::metrics`]. All are empty if it ran away.
    pub values: Vec<Cell>,
    /// Whether its backlog or its work outgrew the simulation.
    pub ran_away: bool,
}

#[derive(Debug, Clone)]
pub struct Trial {
    pub figures: Figures,
    /// With each second's requests at once. Tried on whole-second stamps, if all else is met.
    pub clumped: Option<Figures>,
    /// 0 if it qualifies.
    pub shortfall: f64,
}

impl Trial {
    pub fn meets(&self) -> bool {
        self.shortfall == 0.0
    }
}

/// A scenario with a place for a candidate.
#[derive(Clone)]
pub struct Rig<'a> {
    pub scenario: Scenario,
    pub goal: &'a Goal,
    slot: Slot,
    /// The columns of the summary.
    pub columns: Vec<String>,
}

impl<'a> Rig<'a> {
    pub fn new(scenario: Scenario, slot: Slot, goal: &'a Goal) -> anyhow::Result<Self> {
        let blank = Summary::blank(&scenario);
        let lacks_agents = scenario.traffic.traces().any(|trace| trace.bots.is_none());
        for (class, _) in goal.metrics().filter_map(|metric| metric.split_once('.')) {
            ensure!(
                !(lacks_agents && [Catalog::PEOPLE, Catalog::BOTS].contains(&class))
                    || scenario
                        .traffic
                        .catalog
                        .class_names
                        .iter()
                        .any(|own| own == class),
                "there is no class `{class}`, because the log has no user agents to tell people \
                 from bots by. Leave out `{class}.` to mean all requests"
            );
        }
        goal.find(&blank)?;
        Ok(Self {
            scenario,
            goal,
            slot,
            columns: blank.policies.columns,
        })
    }

    /// For runs of which only the goal's metrics are read, which measure the requests of `span`.
    pub fn within(&self, span: Range<Nanos>) -> Self {
        let mut rig = self.clone();
        rig.scenario.settings.measured = span;
        if !self
            .goal
            .metrics()
            .any(|metric| metric.starts_with("peak_"))
        {
            rig.scenario.settings.peak_spans.clear();
        }
        rig
    }

    /// A trial's figure in this column of the summary.
    pub fn figure<'t>(&self, trial: &'t Trial, column: &str) -> Option<&'t Cell> {
        let index = self.columns.iter().position(|own| own == column)?;
        trial.figures.summary.get(index)
    }

    /// About how many requests arrive before `end`.
    pub fn requests(&self, end: Nanos) -> f64 {
        self.scenario
            .traffic
            .feeds
            .iter()
            .map(|feed| feed.expected(end))
            .sum()
    }

    /// How many candidates to try at once: enough for every core, and few enough for memory.
    pub fn chunk_len(&self) -> usize {
        let threads = rayon::current_num_threads();
        let is_long = self.requests(self.scenario.settings.duration()) > LONG_RUN;
        let most = threads * if is_long { 1 } else { PER_THREAD };
        (CLIENTS_AT_ONCE / self.scenario.traffic.clients().max(1) as usize).clamp(threads, most)
    }

    /// Whether candidates must also qualify with the spread `none`.
    pub fn checks_clumps(&self) -> bool {
        let is_spread = |supply: &Supply| matches!(supply, Supply::Recorded { spread, .. } if *spread != Spread::None);
        has_whole_seconds(&self.scenario)
            && self
                .scenario
                .traffic
                .feeds
                .iter()
                .any(|feed| is_spread(&feed.supply))
    }

    /// The scenario with a policy for each part.
    pub fn with(&self, stages: &[StageSpec]) -> anyhow::Result<Scenario> {
        let mut plan = self.scenario.plan.clone();
        let policy = |stage: &StageSpec| {
            let mut policy: Policy = plan.policies[0].clone();
            let zones = &mut policy.layers[self.slot.layer];
            ensure!(
                zones.len() == 1 || stage.algorithm().is_some(),
                "only rate limiters can share a layer, and `{}` is not one",
                stage.name
            );
            let replaced = std::mem::replace(&mut zones[self.slot.zone], stage.clone());
            if policy.name == replaced.name {
                policy.name.clone_from(&stage.name);
            }
            Ok(policy)
        };
        plan.policies = stages.iter().map(policy).try_collect()?;
        let mut scenario = plan.over(self.scenario.traffic.clone())?;
        scenario.settings.clone_from(&self.scenario.settings);
        Ok(scenario)
    }

    /// Runs the parts side by side. One that runs away does not stop the others.
    pub fn measure(
        &self,
        stages: &[StageSpec],
        spread: Option<Spread>,
    ) -> anyhow::Result<Vec<Figures>> {
        if stages.is_empty() {
            return Ok(Vec::new());
        }
        let scenario = self.with(stages)?;
        let options = Options {
            spread,
            ..Options::default()
        };
        let summary = match scenario.run(options) {
            Ok(results) => Summary::new(&scenario, &results),
            Err(error) if !error.is::<Overrun>() => return Err(error),
            Err(_) if stages.len() > 1 => {
                let alone = stages.chunks(1).map(|stage| self.measure(stage, spread));
                return alone.flatten_ok().collect();
            }
            Err(_) => {
                return Ok(vec![Figures {
                    summary: vec![Cell::Empty; self.columns.len()],
                    values: self.goal.metrics().map(|_| Cell::Empty).collect(),
                    ran_away: true,
                }]);
            }
        };
        let metrics = self.goal.find(&summary)?;
        let figures = |(policy, row): (usize, &Vec<Cell>)| Figures {
            summary: row.clone(),
            values: metrics
                .iter()
                .map(|metric| metric.of(&summary, policy).clone())
                .collect(),
            ran_away: false,
        };
        Ok(summary
            .policies
            .rows
            .iter()
            .enumerate()
            .map(figures)
            .collect())
    }

    /// A trial for each part.
    pub fn judge(&self, stages: Vec<StageSpec>) -> anyhow::Result<Vec<Trial>> {
        let trial = |figures: Figures| Trial {
            shortfall: self.goal.shortfall(&figures.values),
            figures,
            clumped: None,
        };
        let mut trials = self
            .measure(&stages, None)?
            .into_iter()
            .map(trial)
            .collect_vec();
        if self.checks_clumps() {
            let pairs = trials.iter_mut().zip(stages);
            let (hopeful, stages): (Vec<_>, Vec<_>) =
                pairs.filter(|(trial, _)| trial.meets()).unzip();
            let bare = self.within(self.scenario.settings.measured.clone());
            for (trial, figures) in hopeful
                .into_iter()
                .zip(bare.measure(&stages, Some(Spread::None))?)
            {
                trial.shortfall = self.goal.shortfall(&figures.values);
                trial.clumped = Some(figures);
            }
        }
        Ok(trials)
    }
}
