//! The evaluations of all candidates, and the best among them.

use std::collections::BTreeMap;

use anyhow::ensure;
use itertools::{Itertools, chain};

use super::evaluation::Evaluation;
use super::evaluator::Evaluator;
use super::grid::{Candidate, Grid};
use crate::output::table::{Cell, Table};
use crate::traffic::MAX_REQUESTS;
use crate::units::grouped;

/// The most rows of the table that is printed.
const MOST_SHOWN: usize = 5;
/// The width for keys and metrics in the printed table: a line of 100 characters, less the longest
/// verdict. Metrics that do not fit are left out.
const FIGURES_WIDTH: usize = 77;

pub struct Sweep<'a> {
    pub grid: &'a Grid,
    pub evaluator: &'a Evaluator<'a>,
    pub evaluations: BTreeMap<Candidate, Evaluation>,
    /// The best candidate that meets the goal or, if none does, the one that comes nearest.
    pub best: Candidate,
}

impl<'a> Sweep<'a> {
    /// Tries every candidate. `progress` is told the share that is done.
    pub fn run(
        evaluator: &'a Evaluator<'a>,
        progress: &(dyn Fn(f64) + Sync),
    ) -> anyhow::Result<Self> {
        let Evaluator { grid, scenario, .. } = evaluator;
        let requests = scenario.traffic.expected(scenario.settings.duration());
        ensure!(
            requests * grid.candidates.len() as f64 <= MAX_REQUESTS as f64,
            "{} candidates times {} requests is over the limit of {} decisions in a sweep",
            grouped(grid.candidates.len() as u64),
            grouped(requests as u64),
            grouped(MAX_REQUESTS)
        );
        let evaluations = evaluator.evaluate(&grid.candidates, progress)?;
        let mut sweep = Self {
            grid,
            evaluator,
            evaluations: grid.candidates.iter().cloned().zip(evaluations).collect(),
            best: Candidate::new(),
        };
        sweep.best = sweep.best_of(&grid.candidates).clone();
        Ok(sweep)
    }

    pub fn best_evaluation(&self) -> &Evaluation {
        &self.evaluations[&self.best]
    }

    pub fn has_winner(&self) -> bool {
        self.best_evaluation().meets()
    }

    /// A key that sorts the best candidate first. Those that meet the goal come first. Next are
    /// those that miss it only with `--spread none`, which sends all requests of a logged second at
    /// once. Of two that miss by as much, the one that rejects fewer comes first. A candidate whose
    /// run did not finish comes last.
    pub fn score(&self, evaluation: &Evaluation) -> (bool, bool, f64, f64) {
        let Evaluation {
            measured,
            spread_none,
            shortfall,
        } = evaluation;
        let tie_break = if evaluation.meets() {
            self.evaluator.goal.rank(&measured.values)
        } else {
            measured.rejected.unwrap_or_default() as f64
        };
        let misses_with_usual_spread = !evaluation.meets() && spread_none.is_none();
        (
            measured.rejected.is_none(),
            misses_with_usual_spread,
            *shortfall,
            tie_break,
        )
    }

    /// The candidate with the best score. Ties go to the strictest.
    fn best_of<'c>(&self, candidates: &'c [Candidate]) -> &'c Candidate {
        let order = |own| (self.score(&self.evaluations[own]), self.grid.leniency(own));
        let compare = |a, b| order(a).partial_cmp(&order(b)).expect("no figure is NaN");
        (candidates.iter().min_by(|a, b| compare(*a, *b))).expect("there is a candidate")
    }

    /// A table of the varied keys, and then the `columns` that `cells` gives.
    fn tabulate<'c>(
        &self,
        candidates: impl IntoIterator<Item = &'c Candidate>,
        columns: impl Iterator<Item = String>,
        cells: impl Fn(&Candidate, &Evaluation) -> Vec<Cell>,
    ) -> Table {
        let keys = self.grid.axes.iter().map(|axis| axis.key.clone());
        let mut table = Table::new(keys.chain(columns));
        for candidate in candidates {
            let values = self.grid.values(candidate).map(|(_, value)| value.cell());
            table.push(values.chain(cells(candidate, &self.evaluations[candidate])));
        }
        table
    }

    /// Like [`Self::tabulate`] for all candidates, with the further columns `meets` and
    /// `recommended`.
    fn tabulate_all(
        &self,
        columns: impl Iterator<Item = String>,
        cells: impl Fn(&Candidate, &Evaluation) -> Vec<Cell>,
    ) -> Table {
        let columns = columns.chain(["meets".into(), "recommended".into()]);
        self.tabulate(&self.grid.candidates, columns, |candidate, it| {
            let flags = [it.meets(), it.meets() && *candidate == self.best];
            chain(cells(candidate, it), flags.map(Cell::Flag)).collect()
        })
    }

    /// The table of `sweep.csv`.
    pub fn table(&self) -> Table {
        let metrics = self.evaluator.scenario.metrics();
        let columns = chain(["policy".into()], metrics.iter().map(ToString::to_string));
        self.tabulate_all(columns, |candidate, it| {
            let label = self.grid.label(candidate).into();
            chain([label], it.measured.summary.clone()).collect()
        })
    }

    /// `requirements.csv`: the goal's metrics, and the required ones again with `--spread none`.
    pub fn requirements(&self) -> Table {
        let goal = self.evaluator.goal;
        let is_rechecked = |at| self.evaluator.checks_spread_none() && at < goal.requirements.len();
        let rechecked = || goal.distinct_metrics().filter(|(at, _)| is_rechecked(*at));
        let names = goal.distinct_metrics().map(|(_, name)| name);
        let columns = names.chain(rechecked().map(|(_, name)| name + "_spread_none"));
        self.tabulate_all(columns, |_, it| {
            let again = |(at, _): (usize, _)| Some(it.spread_none.as_ref()?.values[at].clone());
            chain(self.goal_values(it), rechecked().map(again).map_into()).collect()
        })
    }

    fn goal_values(&self, evaluation: &Evaluation) -> impl Iterator<Item = Cell> {
        let metrics = self.evaluator.goal.distinct_metrics();
        metrics.map(|(at, _)| evaluation.measured.values[at].clone())
    }

    /// The printed table. It takes a few values of the first varied key, around that of the best
    /// candidate, and shows the best candidate for each.
    pub fn shortlist(&self) -> Table {
        let groups = self.grid.candidates.chunk_by(|a, b| a[0] == b[0]);
        let group_bests = groups.map(|group| self.best_of(group)).collect_vec();
        let shown = around(
            &group_bests,
            group_bests.partition_point(|own| **own < self.best),
            MOST_SHOWN,
        );
        let mut width = self
            .grid
            .axes
            .iter()
            .map(|axis| axis.key.len().max(6) + 2)
            .sum::<usize>();
        let names = self.evaluator.goal.distinct_metrics().map(|(_, name)| name);
        let names = names
            .take_while(|name| {
                width += name.len().max(9) + 2;
                width <= FIGURES_WIDTH
            })
            .collect_vec();
        self.tabulate(
            shown.iter().copied(),
            chain(names.clone(), ["verdict".into()]),
            |candidate, it| {
                let verdict = match it {
                    it if it.meets() && *candidate == self.best => "recommended",
                    it if it.meets() => "qualifies",
                    it if it.spread_none.is_some() => "misses with spread none",
                    _ => "misses",
                };
                self.goal_values(it)
                    .take(names.len())
                    .chain([verdict.into()])
                    .collect()
            },
        )
    }
}

/// At most `most` of `all`, with the one at `centre` as near to their middle as it can be.
pub(super) fn around<T>(all: &[T], centre: usize, most: usize) -> &[T] {
    let len = most.min(all.len());
    let start = centre.saturating_sub(most / 2).min(all.len() - len);
    &all[start..][..len]
}
