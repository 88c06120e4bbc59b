//! `sweep.csv`, `capacity.csv`, and the short table for people.

use itertools::{Itertools, chain};

use super::curve::{Curve, Point};
use super::job;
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

    /// A curve's name, such as `shedding` or `shedding (workers=8)`. The only policy needs none.
    pub fn label(&self, curve: &Curve<'_>) -> String {
        let keys = self.keys().into_iter().zip(curve.values);
        let values = keys.map(|(key, value)| format!("{key}={value}")).join(", ");
        if values.is_empty() {
            curve.policy.into()
        } else if self.curves.iter().all(|other| other.policy == curve.policy) {
            values
        } else {
            format!("{} ({values})", curve.policy)
        }
    }

    /// The point that stands for a curve: its knee, or the best run of a batch job.
    pub fn marked<'c>(&self, curve: &'c Curve<'_>) -> Option<&'c Point> {
        if self.is_batch_job {
            return Some(job::best(curve.points.iter().map(|point| ((), point)))?.1);
        }
        curve.knee()
    }

    /// A curve's capacity. A batch job may need more clients to meet the requirements, not fewer, so
    /// it has its best run that meets them instead.
    fn capacity_of<'c>(&self, curve: &'c Curve<'_>) -> Option<&'c Point> {
        if self.is_batch_job {
            return self.marked(curve).filter(|point| point.meets);
        }
        curve.capacity()
    }

    /// Whether the requirements can be met.
    pub fn can_meet(&self) -> bool {
        self.curves
            .iter()
            .any(|curve| self.capacity_of(curve).is_some())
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

    /// Whether a metric is the share of good requests, as the availability is without a latency target.
    pub fn is_good_rate(&self, metric: &Metric) -> bool {
        *metric == metric::AVAILABILITY
            && self
                .points()
                .all(|(_, point)| self.number(point, metric) == point.good_rate)
    }

    /// A figure as people read it.
    fn value(&self, point: &Point, metric: &Metric) -> Cell {
        let cell: fn(f64) -> Cell = match metric.unit {
            Unit::Share => Cell::Share,
            Unit::Count => |count| Cell::Count(count as u64),
            _ => Cell::Real,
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
            vec![load_cell(self.capacity_of(curve))]
        })
    }

    pub fn overview(&self) -> Table {
        if self.is_batch_job || self.load_count() == 1 {
            return self.single_runs();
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

    /// A row for each curve with the figures of one run: the only one, or the best of a batch job.
    fn single_runs(&self) -> Table {
        let usual = if self.is_batch_job {
            [metric::GOOD_RATE, metric::FINISH_S, metric::JOB_REJECTIONS]
        } else {
            [metric::GOODPUT, metric::GOOD_RATE, metric::P99_MS]
        };
        let mut metrics = Vec::from(usual);
        for Requirement { metric, .. } in self.requirements {
            let is_shown = metrics.contains(metric) || self.is_good_rate(metric);
            if !is_shown {
                metrics.push(metric.clone());
            }
        }
        let load = (self.load_count() > 1).then_some("best_load");
        let meets = self.has_requirements().then_some("meets");
        let columns = chain!(
            load.map(String::from),
            metrics.iter().map(Metric::to_string),
            meets.map(String::from)
        );
        self.by_curve(self.keys(), columns.collect(), |curve| {
            let point = self.marked(curve).unwrap_or(curve.last());
            chain!(
                load.map(|_| load_cell(Some(point))),
                metrics.iter().map(|metric| self.value(point, metric)),
                meets.map(|_| Cell::Flag(point.meets))
            )
            .collect()
        })
    }
}
