//! An adaptive limit or a breaker's state over time.

use super::{RunSettings, Timeline};
use crate::units::Nanos;

/// The state of a layer for one key at one replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LayerState {
    /// The requests that may be in flight.
    Limit(u32),
    Closed,
    HalfOpen,
    Open,
}

/// The states of all keys and replicas that have seen a request.
#[derive(Debug, Clone, Copy, Default)]
pub struct StateCounts {
    limits: i64,
    limit_sum: i64,
    closed: i64,
    half_open: i64,
    open: i64,
}

impl StateCounts {
    fn add(&mut self, state: LayerState, count: i64) {
        match state {
            LayerState::Limit(limit) => {
                self.limits += count;
                self.limit_sum += count * i64::from(limit);
            }
            LayerState::Closed => self.closed += count,
            LayerState::HalfOpen => self.half_open += count,
            LayerState::Open => self.open += count,
        }
    }

    /// The mean of the limits, if the layer has any.
    pub fn limit(&self) -> Option<f64> {
        (self.limits > 0).then(|| self.limit_sum as f64 / self.limits as f64)
    }

    /// The state of the breaker that passes the least, if the layer has any.
    pub fn breaker(&self) -> Option<&'static str> {
        let states = [
            (self.open, "open"),
            (self.half_open, "half-open"),
            (self.closed, "closed"),
        ];
        states
            .into_iter()
            .find(|state| state.0 > 0)
            .map(|state| state.1)
    }
}

/// One step of time.
#[derive(Debug, Clone, Copy, Default)]
pub struct StateRow {
    pub at_end: StateCounts,
    /// The share of the time that a breaker was open, as the mean over keys and replicas.
    pub open: f64,
    pub half_open: f64,
}

/// The states of one layer, from time 0 to the run's duration.
#[derive(Debug, Clone)]
pub struct StateSeries {
    step: Nanos,
    duration: Nanos,
    /// The time up to which `rows` are filled in.
    now: Nanos,
    counts: StateCounts,
    rows: Vec<StateRow>,
}

impl StateSeries {
    pub fn new(settings: &RunSettings) -> Self {
        Self {
            step: Timeline::steps(settings.duration(), settings.bin).1,
            duration: settings.duration(),
            now: Nanos::ZERO,
            counts: StateCounts::default(),
            rows: Vec::new(),
        }
    }

    /// Records a change for one key. `from` is `None` at the key's first request.
    pub fn record(&mut self, now: Nanos, from: Option<LayerState>, to: LayerState) {
        self.advance(now);
        from.inspect(|&from| self.counts.add(from, -1));
        self.counts.add(to, 1);
    }

    /// The finished series, unless the layer has recorded nothing.
    pub(super) fn finish(mut self) -> Option<Self> {
        (self.is_breaker() || self.counts.limit().is_some()).then(|| {
            self.advance(self.duration);
            self
        })
    }

    /// Lets the present states last until `time`.
    fn advance(&mut self, time: Nanos) {
        let (counts, time) = (self.counts, time.min(self.duration));
        let breakers = (counts.closed + counts.half_open + counts.open).max(1) as f64;
        while self.now < time {
            let index = self.now.0 / self.step.0;
            let start = self.step.saturating_mul(index);
            let end = (start + self.step).min(self.duration);
            let weight = (end.min(time) - self.now).0 as f64 / (end - start).0 as f64 / breakers;
            self.rows.resize(index as usize + 1, StateRow::default());
            let row = &mut self.rows[index as usize];
            row.at_end = counts;
            row.open += counts.open as f64 * weight;
            row.half_open += counts.half_open as f64 * weight;
            self.now = end.min(time);
        }
    }

    /// The step that begins at `start`, unless the traffic has ended by then. Both are times of the
    /// timeline's rows.
    pub fn row(&self, start: Nanos, step: Nanos) -> Option<StateRow> {
        let rest = self.rows.get((start.0 / self.step.0) as usize..)?;
        let rows = &rest[..rest.len().min((step.0 / self.step.0) as usize)];
        let mean =
            |share: fn(&StateRow) -> f64| rows.iter().map(share).sum::<f64>() / rows.len() as f64;
        Some(StateRow {
            at_end: rows.last()?.at_end,
            open: mean(|row| row.open),
            half_open: mean(|row| row.half_open),
        })
    }

    pub fn is_breaker(&self) -> bool {
        self.counts.breaker().is_some()
    }
}
