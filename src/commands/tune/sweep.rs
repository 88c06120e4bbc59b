//! The evaluations of all candidates, and the pick among them.

use anyhow::ensure;
use itertools::Itertools;

use super::evaluator::{Evaluation, Evaluator};
use super::grid::{Candidate, Grid};
use crate::output::table::{Cell, Table};
use crate::traffic::MAX_REQUESTS;
use crate::units::grouped;

/// The most rows of the table that is printed.
const MOST_SHOWN: usize = 5;

pub struct Sweep<'a> {
    pub grid: &'a Grid,
    pub evaluator: &'a Evaluator<'a>,
    /// For each of the grid's candidates.
    pub(super) evaluations: Vec<Evaluation>,
    /// The winner, or else the nearest miss.
    pick: Candidate,
}

impl<'a> Sweep<'a> {
    /// Tries every candidate. `progress` is told the share that is done.
    pub fn run(
        grid: &'a Grid,
        evaluator: &'a Evaluator<'a>,
        progress: &dyn Fn(f64),
    ) -> anyhow::Result<Self> {
        let requests = evaluator.requests(evaluator.scenario.settings.duration());
        ensure!(
            requests * grid.candidates.len() as f64 <= MAX_REQUESTS as f64,
            "{} candidates times {} requests is over the limit of {} decisions in a sweep",
            grouped(grid.candidates.len() as u64),
            grouped(requests as u64),
            grouped(MAX_REQUESTS)
        );
        ensure!(
            !grid.can_delay || evaluator.goal.covers_delay(&evaluator.scenario),
            "this limiter can delay requests, and no requirement covers delay, so the slowest \
             candidate would win however long it keeps people waiting. A bound on the median, \
             the mean or many of the clients leaves the longest waits open. Add one such as \
             --require 'p99_ms<=250' or --require 'immediate_rate>=0.999', or stop the limiter \
             delaying (`nodelay` in nginx)"
        );
        let mut sweep = Self {
            grid,
            evaluator,
            evaluations: Vec::new(),
            pick: grid.candidates[0],
        };
        for chunk in grid.candidates.chunks(evaluator.chunk_len()) {
            sweep
                .evaluations
                .extend(evaluator.evaluate(grid.limiters(chunk))?);
            ensure!(
                *evaluator.cell(&sweep.evaluations[0], "offered") != Cell::Count(0),
                "the limiter applies to no request, so there is nothing to tune it on"
            );
            progress(sweep.evaluations.len() as f64 / grid.candidates.len() as f64);
        }
        sweep.pick = sweep.best_of(&grid.candidates);
        Ok(sweep)
    }

    /// The winner on the traffic of another evaluator, found with as few runs as that takes.
    pub(super) fn winner_on(
        &self,
        evaluator: &Evaluator<'_>,
    ) -> anyhow::Result<Option<(Candidate, Evaluation)>> {
        let (grid, goal) = (self.grid, evaluator.goal);
        let mut best_first = grid.candidates.clone();
        best_first.sort_by_cached_key(|&candidate| grid.leniency(candidate));
        if goal.objective.is_some() {
            let mut ranked = Vec::new();
            for chunk in best_first.chunks(evaluator.chunk_len()) {
                let runs = evaluator
                    .measure(&grid.limiters(chunk), None)?
                    .into_iter()
                    .zip(chunk);
                let passed = runs.filter(|(run, _)| goal.shortfall(&run.values) == 0.0);
                ranked.extend(passed.map(|(run, &candidate)| (goal.rank(&run.values), candidate)));
            }
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            best_first = ranked.into_iter().map(|(_, candidate)| candidate).collect();
        }
        for chunk in best_first.chunks(evaluator.chunk_len().div_ceil(2)) {
            let mut pairs = chunk
                .iter()
                .copied()
                .zip(evaluator.evaluate(grid.limiters(chunk))?);
            if let Some(winner) = pairs.find(|(_, evaluation)| evaluation.meets()) {
                return Ok(Some(winner));
            }
        }
        Ok(None)
    }

    /// Lower is better. Candidates that qualify come first, then those that miss only with the
    /// spread `none`. Among equal misses, the one that rejects the fewest is the nearest.
    fn score(&self, candidate: Candidate) -> Option<(bool, bool, f64, f64)> {
        let evaluation = self.evaluation_of(candidate)?;
        let Evaluation {
            measured,
            spread_none,
            shortfall,
        } = evaluation;
        let tie_break = if evaluation.meets() {
            self.evaluator.goal.rank(&measured.values)
        } else {
            self.evaluator
                .cell(evaluation, "rejected")
                .number()
                .unwrap_or_default()
        };
        let misses_outright = !evaluation.meets() && spread_none.is_none();
        Some((measured.is_overrun, misses_outright, *shortfall, tie_break))
    }

    /// Whether `candidate` serves the goal better than `other`, and does not only win a tie.
    pub(super) fn is_better(&self, candidate: Candidate, other: Candidate) -> bool {
        let (own, others) = (self.score(candidate), self.score(other));
        let wants_strictest = self.has_winner() && self.evaluator.goal.objective.is_none();
        own < others || (own == others && wants_strictest)
    }

    /// Ties go to the strictest.
    fn best_of(&self, candidates: &[Candidate]) -> Candidate {
        let order = |candidate| (self.score(candidate), self.grid.leniency(candidate));
        let best = (candidates.iter().copied())
            .min_by(|&a, &b| order(a).partial_cmp(&order(b)).expect("no figure is NaN"));
        best.expect("there is a candidate")
    }

    /// The winner, or else the nearest miss.
    pub fn pick(&self) -> (Candidate, &Evaluation) {
        (
            self.pick,
            self.evaluation_of(self.pick)
                .expect("the pick was evaluated"),
        )
    }

    pub fn has_winner(&self) -> bool {
        self.pick().1.meets()
    }

    /// There is none for a combination of values that the limiter does not take.
    pub(super) fn evaluation_of(&self, candidate: Candidate) -> Option<&Evaluation> {
        self.evaluations
            .get(self.grid.candidates.binary_search(&candidate).ok()?)
    }

    /// A table of the varied keys, the `columns` that `cells` gives, `meets` and `recommended`.
    fn tabulate(
        &self,
        candidates: &[Candidate],
        columns: Vec<String>,
        cells: impl Fn(Candidate, &Evaluation) -> Vec<Cell>,
    ) -> Table {
        let keys = self.grid.axes.iter().map(|axis| axis.key.clone());
        let mut table = Table::new(
            keys.chain(columns)
                .chain(["meets".into(), "recommended".into()]),
        );
        for &candidate in candidates {
            let evaluation = self
                .evaluation_of(candidate)
                .expect("candidates are evaluated");
            let values = self.grid.values(candidate).map(|(_, value)| value.cell());
            let flags = [
                evaluation.meets(),
                evaluation.meets() && candidate == self.pick,
            ];
            table.push(
                values
                    .chain(cells(candidate, evaluation))
                    .chain(flags.map(Cell::Flag)),
            );
        }
        table
    }

    /// `sweep.csv`.
    pub fn table(&self) -> Table {
        let columns = self.evaluator.columns.clone();
        self.tabulate(&self.grid.candidates, columns, |candidate, evaluation| {
            let mut cells = evaluation.measured.summary.clone();
            cells[0] = self.grid.label(candidate).into();
            cells
        })
    }

    /// `requirements.csv`: the goal's metrics, and the required ones with the spread `none`.
    pub fn requirements(&self) -> Table {
        let goal = self.evaluator.goal;
        let metrics = goal.distinct_metrics().collect_vec();
        let mut rechecked = metrics.clone();
        rechecked
            .retain(|(at, _)| self.evaluator.checks_spread_none() && *at < goal.requirements.len());
        let columns = (metrics.iter().map(|(_, name)| name.to_string())).chain(
            rechecked
                .iter()
                .map(|(_, name)| format!("{name}_spread_none")),
        );
        self.tabulate(&self.grid.candidates, columns.collect(), |_, evaluation| {
            let spread_none = evaluation.spread_none.as_ref();
            let again = rechecked
                .iter()
                .map(|&(at, _)| spread_none.map(|it| it.values[at].clone()).into());
            let first = metrics
                .iter()
                .map(|&(at, _)| evaluation.measured.values[at].clone());
            first.chain(again).collect()
        })
    }

    /// The best candidate for each value of the first varied key around the pick's.
    pub fn shortlist(&self) -> Table {
        let first_key = |candidate: &Candidate| self.grid.places(*candidate)[0];
        let groups = self
            .grid
            .candidates
            .chunk_by(|a, b| first_key(a) == first_key(b));
        let best = groups.map(|group| self.best_of(group)).collect_vec();
        let centre = best.partition_point(|&candidate| candidate < self.pick);
        let metrics = self.evaluator.goal.distinct_metrics().collect_vec();
        let keys = self.grid.axes.iter().map(|axis| &*axis.key);
        let mut table = Table::new(
            keys.chain(metrics.iter().map(|it| &*it.1))
                .chain(["verdict"]),
        );
        for &candidate in around(&best, centre, MOST_SHOWN) {
            let evaluation = self
                .evaluation_of(candidate)
                .expect("candidates are evaluated");
            let verdict = match evaluation {
                it if it.meets() && candidate == self.pick => "recommended",
                it if it.meets() => "qualifies",
                it if it.spread_none.is_some() => "misses with spread none",
                _ => "misses",
            };
            let values = self.grid.values(candidate).map(|(_, value)| value.cell());
            let figures = metrics
                .iter()
                .map(|&(at, _)| evaluation.measured.values[at].clone());
            table.push(values.chain(figures).chain([verdict.into()]));
        }
        table
    }
}

/// At most `most` of `all`, with the one at `centre` as near to their middle as it can be.
pub(super) fn around<T>(all: &[T], centre: usize, most: usize) -> &[T] {
    let len = most.min(all.len());
    let start = centre.saturating_sub(most / 2).min(all.len() - len);
    &all[start..][..len]
}
