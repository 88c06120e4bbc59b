//! `sweep.csv`, `capacity.csv`, and the short table for people.

use itertools::{Itertools, chain};

use super::curve::{Curve, Point};
use crate::metrics::{Metric, Requirement, Unit, metric};
use crate::output::table::{Cell, Table};

/// What a sweep found.
pub struct Findings<'a> {
    pub curves: Vec<Curve<'a>>,
    /// The paths of the varied keys.
    pub paths: Vec<String>,
    /// The columns of each point's summary.
    pub metrics: Vec<Metric>,
    pub requirements: &'a [Requirement],
    /// Whether the traffic is a job that ends when its work is done.
    pub is_batch_job: bool,
}

fn value_cells(curve: &Curve<'_>) -> impl Iterator<Item = Cell> {
    let cell = |value: &String| {
        value
            .parse()
            .map_or_else(|_| value.as_str().into(), Cell::Exact)
    };
    curve.values.iter().map(cell)
}

fn load_cell(point: Option<&Point>) -> Cell {
    point.map(|point| Cell::Exact(point.load.exact())).into()
}

impl Findings<'_> {
    pub fn load_count(&self) -> usize {
        self.curves[0].points.len()
    }

    /// Each point with its curve.
    pub fn points(&self) -> impl Iterator<Item = (&Curve<'_>, &Point)> {
        (self.curves.iter()).flat_map(|curve| curve.points.iter().map(move |point| (curve, point)))
    }

    pub fn has_requirements(&self) -> bool {
        !self.requirements.is_empty()
    }

    /// The varied keys for people: the last part of each path, if that tells them apart.
    pub fn keys(&self) -> Vec<String> {
        let last_parts = self
            .paths
            .iter()
            .map(|path| path.rsplit('.').next().unwrap_or(path));
        if last_parts.clone().all_unique() {
            last_parts.map(String::from).collect()
        } else {
            self.paths.clone()
        }
    }

    pub fn number(&self, point: &Point, metric: &Metric) -> Option<f64> {
        match self.metrics.iter().position(|own| own == metric) {
            Some(column) => point.summary[column].number(),
            None => {
                let index = self
                    .requirements
                    .iter()
                    .position(|own| own.metric == *metric)?;
                *point.required.get(index)?
            }
        }
    }

    /// A figure as people read it.
    fn value(&self, point: &Point, metric: &Metric) -> Cell {
        let cell = if metric.unit == Unit::Share {
            Cell::Share
        } else {
            Cell::Real
        };
        self.number(point, metric).map(cell).into()
    }

    /// The table of `sweep.csv`.
    pub fn sweep(&self) -> Table {
        let metrics = self.metrics.iter().map(Metric::to_string);
        let checks = self
            .has_requirements()
            .then_some(["meets", "collapses_within_s"]);
        let mut table = Table::new(chain!(
            ["load".into()],
            self.paths.clone(),
            ["policy".into()],
            metrics,
            ["runs_away".into()],
            checks.into_iter().flatten().map(String::from)
        ));
        for (index, curve) in (0..self.load_count()).cartesian_product(&self.curves) {
            let point = &curve.points[index];
            let collapse = point
                .collapses_within
                .map(|time| Cell::Real(time.as_secs_f64()));
            let checks = checks.map(|_| [Cell::Flag(point.meets), collapse.into()]);
            table.push(chain!(
                [load_cell(Some(point))],
                value_cells(curve),
                [curve.policy.into()],
                point.summary.clone(),
                [Cell::Flag(point.runs_away)],
                checks.into_iter().flatten(),
            ));
        }
        table
    }

    /// A row for each curve: its values under the headings `keys`, its policy, and more `cells`.
    fn by_curve(
        &self,
        keys: Vec<String>,
        columns: Vec<String>,
        cells: impl Fn(&Curve<'_>) -> Vec<Cell>,
    ) -> Table {
        let mut table = Table::new(chain!(keys, ["policy".into()], columns));
        for curve in &self.curves {
            table.push(chain!(
                value_cells(curve),
                [curve.policy.into()],
                cells(curve)
            ));
        }
        table
    }

    /// The table of `capacity.csv`.
    pub fn capacity(&self) -> Table {
        self.by_curve(self.paths.clone(), vec!["load".into()], |curve| {
            vec![load_cell(curve.capacity())]
        })
    }

    pub fn overview(&self) -> Table {
        if self.load_count() == 1 {
            return self.at_only_load();
        }
        let highest = format!("goodput_at_{}", self.curves[0].last().load);
        let capacity = self.has_requirements().then_some("capacity");
        let columns = chain!(capacity, ["knee", "knee_goodput", "knee_p99_ms", &highest]);
        self.by_curve(self.keys(), columns.map(String::from).collect(), |curve| {
            let at_knee = |metric| curve.knee().map(|knee| self.value(knee, metric)).into();
            let cells = [
                load_cell(curve.knee()),
                at_knee(&metric::GOODPUT),
                at_knee(&metric::P99_MS),
                self.value(curve.last(), &metric::GOODPUT),
            ];
            chain!(capacity.map(|_| load_cell(curve.capacity())), cells).collect()
        })
    }

    fn at_only_load(&self) -> Table {
        let mut metrics = vec![metric::GOODPUT, metric::GOOD_RATE, metric::P99_MS];
        metrics.extend(self.is_batch_job.then_some(metric::FINISH_S));
        let meets = self.has_requirements().then(|| "meets".to_owned());
        let columns = chain!(metrics.iter().map(Metric::to_string), meets.clone());
        self.by_curve(self.keys(), columns.collect(), |curve| {
            let figures = metrics
                .iter()
                .map(|metric| self.value(curve.last(), metric));
            chain!(
                figures,
                meets.as_ref().map(|_| Cell::Flag(curve.last().meets))
            )
            .collect()
        })
    }
}
