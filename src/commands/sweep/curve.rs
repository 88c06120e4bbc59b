//! One policy's figures at each load, and what follows from them.

use crate::metrics::BatchJob;
use crate::output::table::Cell;
use crate::traffic::Load;
use crate::units::Nanos;

/// One policy at one load.
pub struct Point {
    pub load: Load,
    /// The value of each column of the summary.
    pub summary: Vec<Cell>,
    /// The value of each requirement's metric.
    pub required: Vec<Option<f64>>,
    /// The offered requests a second. It is `None` with a closed loop, where it depends on the
    /// policy.
    pub offered: Option<f64>,
    /// The good requests a second, which are those that succeeded within any latency target.
    pub goodput: Option<f64>,
    /// The share of requests that were good.
    pub good_rate: Option<f64>,
    pub p99_ms: Option<f64>,
    /// The results of the batch job, if there is one.
    pub job: Option<BatchJob>,
    /// The busy share of the workers of its busiest service.
    pub utilization: f64,
    /// How many calls its services got, if they were measured one by one.
    pub calls: u64,
    /// The service that was overloaded or failed first, or the limiter behind the backend that rejected calls.
    pub bottleneck: Option<String>,
    /// The duration of the longer run that checked this load, if the policy collapsed in it.
    pub collapses_within: Option<Nanos>,
    /// Whether its backlog grows without end.
    pub runs_away: bool,
    /// Whether it meets every requirement.
    pub meets: bool,
}

impl Point {
    /// A point whose backlog grew too large to simulate, which leaves every figure empty.
    pub fn overrun(load: Load, columns: usize) -> Self {
        Self {
            load,
            summary: vec![Cell::Empty; columns],
            offered: None,
            required: Vec::new(),
            goodput: None,
            good_rate: None,
            p99_ms: None,
            job: None,
            utilization: 1.0,
            calls: 0,
            bottleneck: None,
            collapses_within: None,
            runs_away: true,
            meets: false,
        }
    }

    pub fn goodput_or_zero(&self) -> f64 {
        self.goodput.unwrap_or_default()
    }
}

/// One policy at every load.
pub struct Curve<'a> {
    pub policy: &'a str,
    /// The value of each varied key.
    pub values: &'a [String],
    /// A point for each load, from the lowest.
    pub points: Vec<Point>,
}

impl Curve<'_> {
    pub fn last(&self) -> &Point {
        self.points.last().expect("a sweep has a load")
    }

    /// The highest load up to which every load meets the requirements.
    pub fn capacity(&self) -> Option<&Point> {
        self.points.iter().take_while(|point| point.meets).last()
    }

    /// The load past which less than half of any added traffic becomes goodput, unless that is the
    /// highest load. Slopes between neighbouring loads are noisy, so it is found as the point that
    /// lies furthest above a line from the origin with half the best slope.
    pub fn knee(&self) -> Option<&Point> {
        let slopes = self
            .points
            .iter()
            .map(|point| point.goodput_or_zero() / point.load.get());
        let half_slope = slopes.fold(0.0, f64::max) / 2.0;
        let height = |point: &&Point| point.goodput_or_zero() - half_slope * point.load.get();
        let knee = self
            .points
            .iter()
            .max_by(|a, b| height(a).total_cmp(&height(b)));
        knee.filter(|knee| knee.load < self.last().load)
    }
}
