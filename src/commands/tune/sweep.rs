//! The trials of all candidates, and the pick among them.

use anyhow::ensure;
use itertools::Itertools;

use super::grid::{Candidate, Grid};
use super::trial::{Rig, Trial};
use crate::output::table::{Cell, Table};
use crate::traffic::MAX_REQUESTS;
use crate::units::grouped;

/// The values of the first varied key that are worth a person's glance.
const MOST_SHOWN: usize = 8;

pub struct Sweep<'a> {
    pub grid: &'a Grid,
    pub rig: &'a Rig<'a>,
    /// For each of the grid's candidates.
    pub(super) trials: Vec<Trial>,
    /// The index of the winner, or else of the nearest miss.
    pick: usize,
}

impl<'a> Sweep<'a> {
    /// Tries every candidate. `progress` is told the share that is done.
    pub fn run(grid: &'a Grid, rig: &'a Rig<'a>, progress: &dyn Fn(f64)) -> anyhow::Result<Self> {
        let requests = rig.requests(rig.scenario.settings.duration());
        ensure!(
            requests * grid.candidates.len() as f64 <= MAX_REQUESTS as f64,
            "{} candidates times {} requests is over the limit of {} decisions in a sweep",
            grouped(grid.candidates.len() as u64),
            grouped(requests as u64),
            grouped(MAX_REQUESTS)
        );
        ensure!(
            !grid.can_delay || rig.goal.covers_delay(&rig.scenario),
            "this limiter can delay requests, and no requirement covers delay, so the slowest \
             candidate would win however long it keeps people waiting. A bound on the median, \
             the mean or many of the clients leaves the longest waits open. Add one such as \
             --require 'p99_ms<=250' or --require 'immediate_rate>=0.999', or stop the limiter \
             delaying (`nodelay` in nginx)"
        );
        let mut sweep = Self {
            grid,
            rig,
            trials: Vec::new(),
            pick: 0,
        };
        for chunk in grid.candidates.chunks(rig.chunk_len()) {
            sweep.trials.extend(rig.judge(grid.stages(chunk))?);
            progress(sweep.trials.len() as f64 / grid.candidates.len() as f64);
        }
        sweep.pick = sweep.best_of(0..sweep.trials.len());
        Ok(sweep)
    }

    /// The winner on another `rig`, found with no more runs than that takes.
    pub(super) fn winner_on(&self, rig: &Rig<'_>) -> anyhow::Result<Option<(Candidate, Trial)>> {
        let (grid, goal) = (self.grid, rig.goal);
        let mut best_first = grid.candidates.clone();
        if goal.objective.is_some() {
            let mut ranked = Vec::new();
            for chunk in grid.candidates.chunks(rig.chunk_len()) {
                let runs = rig
                    .measure(&grid.stages(chunk), None)?
                    .into_iter()
                    .zip(chunk);
                let hopeful = runs.filter(|(run, _)| goal.shortfall(&run.values) == 0.0);
                ranked.extend(hopeful.map(|(run, &candidate)| (goal.rank(&run.values), candidate)));
            }
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            best_first = ranked.into_iter().map(|(_, candidate)| candidate).collect();
        }
        for chunk in best_first.chunks(rig.chunk_len().div_ceil(2)) {
            let mut trials = chunk.iter().copied().zip(rig.judge(grid.stages(chunk))?);
            if let Some(winner) = trials.find(|(_, trial)| trial.meets()) {
                return Ok(Some(winner));
            }
        }
        Ok(None)
    }

    /// Those that qualify come first, then those that miss only with the spread `none`. Ties go to
    /// the strictest.
    fn best_of(&self, indices: impl IntoIterator<Item = usize>) -> usize {
        let order = |&index: &usize| {
            let Trial {
                figures,
                clumped,
                shortfall,
            } = &self.trials[index];
            let misses_outright = *shortfall > 0.0 && clumped.is_none();
            (
                figures.ran_away,
                misses_outright,
                *shortfall,
                self.rig.goal.rank(&figures.values),
            )
        };
        let best = indices
            .into_iter()
            .min_by(|a, b| order(a).partial_cmp(&order(b)).expect("no figure is NaN"));
        best.expect("there is a candidate")
    }

    /// The winner, or else the nearest miss.
    pub fn pick(&self) -> (Candidate, &Trial) {
        (self.grid.candidates[self.pick], &self.trials[self.pick])
    }

    pub fn has_winner(&self) -> bool {
        self.trials[self.pick].meets()
    }

    pub(super) fn trial_of(&self, candidate: Candidate) -> Option<&Trial> {
        self.trials
            .get(self.grid.candidates.binary_search(&candidate).ok()?)
    }

    /// The varied keys, the `columns` that `cells` gives, `meets` and `recommended`.
    fn tabulate(
        &self,
        indices: impl IntoIterator<Item = usize>,
        columns: impl IntoIterator<Item = String>,
        cells: impl Fn(Candidate, &Trial) -> Vec<Cell>,
    ) -> Table {
        let keys = self.grid.axes.iter().map(|axis| axis.key.clone());
        let mut table = Table::new(
            keys.chain(columns)
                .chain(["meets".into(), "recommended".into()]),
        );
        for index in indices {
            let (candidate, trial) = (self.grid.candidates[index], &self.trials[index]);
            let values = self.grid.values(candidate).map(|(_, value)| value.cell());
            let flags = [trial.meets(), trial.meets() && index == self.pick].map(Cell::Flag);
            table.push(values.chain(cells(candidate, trial)).chain(flags));
        }
        table
    }

    /// `sweep.csv`.
    pub fn table(&self) -> Table {
        self.tabulate(
            0..self.trials.len(),
            self.rig.columns.clone(),
            |candidate, trial| {
                let name = self.grid.label(candidate).into();
                [name]
                    .into_iter()
                    .chain(trial.figures.summary[1..].iter().cloned())
                    .collect()
            },
        )
    }

    /// The goal's metrics and, where it was tried, the required ones with the spread `none`.
    fn goal_table(&self, indices: impl IntoIterator<Item = usize>, clumped_suffix: &str) -> Table {
        let goal = self.rig.goal;
        let distinct = || goal.distinct_metrics();
        let checks_clumps = self.rig.checks_clumps();
        let clumped =
            || distinct().filter(|(at, _)| checks_clumps && *at < goal.requirements.len());
        let columns = (distinct().map(|(_, name)| name.to_owned()))
            .chain(clumped().map(|(_, name)| format!("{name}{clumped_suffix}")));
        self.tabulate(indices, columns, |_, trial| {
            let value = |at: usize| trial.clumped.as_ref().map(|own| own.values[at].clone());
            (distinct().map(|(at, _)| trial.figures.values[at].clone()))
                .chain(clumped().map(|(at, _)| value(at).into()))
                .collect()
        })
    }

    /// `requirements.csv`: why each candidate qualifies or not.
    pub fn requirements(&self) -> Table {
        self.goal_table(0..self.trials.len(), "_spread_none")
    }

    /// The best candidate for each value of the first varied key around the pick's.
    pub fn shortlist(&self) -> Table {
        let first_key = |&index: &usize| self.grid.places(self.grid.candidates[index])[0];
        let groups = (0..self.trials.len()).chunk_by(first_key);
        let best = groups
            .into_iter()
            .map(|(_, group)| self.best_of(group))
            .collect_vec();
        let centre = best.partition_point(|&index| index < self.pick);
        let shown = around(&best, centre, MOST_SHOWN);
        self.goal_table(shown.iter().copied(), " (spread none)")
    }
}

/// At most `most` of `all`, with the one at `centre` as near to their middle as it can be.
pub(super) fn around<T>(all: &[T], centre: usize, most: usize) -> &[T] {
    let len = most.min(all.len());
    let start = centre.saturating_sub(most / 2).min(all.len() - len);
    &all[start..][..len]
}
