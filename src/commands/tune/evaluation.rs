//! Measures many candidates in the quickest way that is exact, and checks them against the goal.

use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;

use super::evaluator::{Evaluator, Measurement};
use super::grid::Candidate;
use super::subset::WholeLog;
use super::{Goal, shortcut};
use crate::gateway::Gateway;
use crate::logs::Spread;

/// The candidates for each core that share one pass over the traffic.
const PER_THREAD: usize = 8;
/// In a run with more requests than this, a core takes one candidate at a time. That keeps the
/// candidate's state in the cache, and bounds the backlogs that are in memory together.
const LONG_RUN: f64 = 1e6;
/// The clients that the candidates of one pass may keep state for, in all.
const CLIENTS_AT_ONCE: usize = 8_000_000;

/// How a candidate did against the goal.
#[derive(Debug, Clone)]
pub struct Evaluation {
    pub measured: Measurement,
    /// The figures with each second's requests at once. They are measured only on whole-second
    /// stamps, and only for a candidate that meets the goal otherwise.
    pub spread_none: Option<Measurement>,
    /// How far it misses the requirements, or 0 if it meets them.
    pub shortfall: f64,
}

impl Evaluation {
    /// Whether the candidate meets every requirement.
    pub fn meets(&self) -> bool {
        self.shortfall == 0.0
    }
}

impl Evaluator<'_> {
    /// Evaluates each candidate. `progress` is told the share that is done.
    pub fn evaluate(
        &self,
        candidates: &[Candidate],
        progress: &(dyn Fn(f64) + Sync),
    ) -> anyhow::Result<Vec<Evaluation>> {
        let passes = if self.checks_spread_none() { 2.0 } else { 1.0 };
        let measured = self.measure(candidates, None, &|done| progress(done / passes))?;
        let is_rechecked =
            |it: &Measurement| self.checks_spread_none() && self.goal.shortfall(&it.values) == 0.0;
        let passed = measured.iter().positions(is_rechecked);
        let passed = passed.map(|index| candidates[index].clone()).collect_vec();
        let requirements = Goal {
            objective: None,
            ..self.goal.clone()
        };
        let goal_only = Evaluator {
            goal: &requirements,
            ..self.within(self.scenario.settings.measured.clone())
        };
        let again = goal_only.measure(&passed, Some(Spread::None), &|done| {
            progress(done.midpoint(1.0))
        })?;
        let mut again = again.into_iter();
        let evaluation = |measured: Measurement| {
            let spread_none = is_rechecked(&measured).then(|| again.next()).flatten();
            let shortfall = self
                .goal
                .shortfall(&spread_none.as_ref().unwrap_or(&measured).values);
            Evaluation {
                measured,
                spread_none,
                shortfall,
            }
        };
        Ok(measured.into_iter().map(evaluation).collect())
    }

    /// Simulates as many candidates at once as keep every core busy and fit in memory.
    pub fn measure(
        &self,
        candidates: &[Candidate],
        spread: Option<Spread>,
        progress: &(dyn Fn(f64) + Sync),
    ) -> anyhow::Result<Vec<Measurement>> {
        let (traffic, threads) = (&self.scenario.traffic, rayon::current_num_threads());
        let is_long = traffic.expected(self.scenario.settings.duration()) > LONG_RUN;
        let most = threads * if is_long { 1 } else { PER_THREAD };
        let at_once = (CLIENTS_AT_ONCE / traffic.clients().max(1) as usize).clamp(threads, most);
        let finished = AtomicUsize::new(0);
        let done = |more| {
            let all = finished.fetch_add(more, Ordering::Relaxed) + more;
            progress(all as f64 / candidates.len() as f64);
        };
        let mut measured = shortcut::measure(self, candidates, spread, &done)?;
        let rest = candidates.iter().filter(|own| !measured.contains_key(*own));
        let rest = rest.cloned().collect_vec();
        let needed = self.needed_by_config(&rest, spread)?;
        let subset = (needed.as_ref()).map(|(whole, rows)| whole.subset(rows.clone()));
        for chunk in rest.chunks(at_once) {
            let limiters = chunk.iter().map(|own| self.grid.limiter(own)).collect_vec();
            measured.extend(chunk.iter().cloned().zip(self.measure_together(
                &limiters,
                spread,
                subset.as_ref(),
            )?));
            done(chunk.len());
        }
        Ok(candidates
            .iter()
            .filter_map(|own| measured.remove(own))
            .collect())
    }

    /// If the candidates are versions of a gateway config: the log, and the rows that they need.
    fn needed_by_config(
        &self,
        candidates: &[Candidate],
        spread: Option<Spread>,
    ) -> anyhow::Result<Option<(WholeLog, Vec<u32>)>> {
        if candidates.len() < shortcut::MIN_GROUP
            || self.scope.is_some()
            || !WholeLog::suits(&self.scenario)
        {
            return Ok(None);
        }
        let policies = candidates
            .iter()
            .map(|own| self.slot.policy(&self.grid.limiter(own)));
        let policies: Vec<_> = policies.try_collect()?;
        let versions = policies
            .iter()
            .map(|policy| Gateway::of(policy.only_stage()?));
        let Some(versions) = versions.collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let mut unlimited = self.scenario_with(&[self.grid.first()], None)?;
        let Some(needed) = Gateway::needed_entries(&versions, &unlimited.traffic) else {
            return Ok(None);
        };
        unlimited.plan.policies[0].layers.clear();
        let whole = WholeLog::new(&unlimited, None, spread)?;
        let rows = (0..).zip(whole.requests.iter());
        let rows = rows.filter_map(|(row, request)| needed[request.entry as usize].then_some(row));
        let rows = rows.collect();
        Ok(Some((whole, rows)))
    }
}
