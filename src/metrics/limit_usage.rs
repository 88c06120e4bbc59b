//! A policy's releases as its own limit counts them: in its window, in its unit, for one key.

use super::peak::Peaks;
use super::{Burst, RunningTotal};
use crate::collections::Column;
use crate::limiter::{Key, Nominal};
use crate::request::{Batch, Keying, Scope};
use crate::units::{Cost, Nanos, Period};

/// The window, unit and key in which a policy's releases are compared with its limit.
#[derive(Debug, Clone)]
pub struct LimitTerms {
    /// The limit. It is `None` for a policy without a single limit, whose other terms are copied
    /// from a policy that has one.
    pub limit: Option<Nominal>,
    pub window: Period,
    /// Whether requests are weighed by a cost that is not always 1.
    pub in_cost: bool,
    pub keying: Keying,
    /// The key whose requests are counted, and its name. `None` if the limit is global.
    pub key: Option<(Key, String)>,
    pub scope: Scope,
}

impl LimitTerms {
    /// Whether the terms cover every request.
    pub fn is_everything(&self) -> bool {
        self.key.is_none() && self.scope.is_everything()
    }

    /// The rows of `batch` that the terms cover.
    fn rows(&self, batch: &Batch, keys: &mut Column<Key>) -> Vec<u32> {
        const CHUNK: usize = 32;
        let followed = self.key.as_ref().map_or(0, |key| key.0);
        let mut rows: Vec<u32> = match self.keying.keys(batch, keys) {
            Column::Same(key) if *key == followed => (0..batch.len() as u32).collect(),
            Column::Same(_) => Vec::new(),
            // The key is rare, and asking whether a chunk of rows has it at all is vectorised.
            Column::Each(keys) => (0..)
                .step_by(CHUNK)
                .zip(keys.chunks(CHUNK))
                .filter(|(_, run)| run.contains(&followed))
                .flat_map(|(first, run)| (first..).zip(run))
                .filter_map(|(row, &key)| (key == followed).then_some(row))
                .collect(),
        };
        if !self.scope.is_everything() {
            rows.retain(|&row| {
                self.scope.covers(
                    batch.clients.get(row as usize),
                    batch.entries.get(row as usize),
                )
            });
        }
        rows
    }
}

/// Scratch space for the part of a batch that a limit counts.
#[derive(Debug, Default)]
struct Counted {
    picked: Batch,
    keys: Column<Key>,
    costs: Column<Cost>,
}

impl Counted {
    /// The time and the weight of each request of `batch` that falls under `terms`.
    fn of<'a>(
        &'a mut self,
        terms: &LimitTerms,
        mut batch: &'a Batch,
        costs: &Column<Cost>,
    ) -> (&'a [Nanos], &'a Column<Cost>) {
        if !terms.is_everything() {
            batch = self.picked.view(batch, &terms.rows(batch, &mut self.keys));
        }
        if !terms.in_cost {
            return (&batch.times, &Column::Same(1));
        }
        self.costs.look_up(costs, &batch.entries);
        (&batch.times, &self.costs)
    }
}

/// The offered and the released requests over time, counted in the terms of a policy's limit.
#[derive(Debug)]
pub struct LimitUsage {
    pub terms: LimitTerms,
    pub offered: RunningTotal,
    pub released: RunningTotal,
    /// `None` if the terms cover all requests, whose peaks the recorder has anyway.
    peaks: Option<Peaks>,
    counted: Counted,
}

impl LimitUsage {
    /// The most releases held for this peak. It is small because the user did not ask for the peak.
    const CAPACITY: usize = 4_000_000;

    pub(super) fn new(terms: LimitTerms, costs: &Column<Cost>, all: &mut Peaks) -> Self {
        let mut peaks = (!terms.is_everything()).then(|| Peaks::new(costs));
        peaks
            .as_mut()
            .unwrap_or(all)
            .track(terms.window, terms.in_cost, Self::CAPACITY);
        Self {
            offered: RunningTotal::new(terms.window.get()),
            released: RunningTotal::new(terms.window.get()),
            terms,
            peaks,
            counted: Counted::default(),
        }
    }

    /// `costs` has the cost of each entry.
    pub(super) fn record_offered(&mut self, batch: &Batch, costs: &Column<Cost>) {
        let (times, costs) = self.counted.of(&self.terms, batch, costs);
        self.offered.extend(times, costs);
    }

    pub(super) fn record_released(&mut self, batch: &Batch, costs: &Column<Cost>) {
        let (times, costs) = self.counted.of(&self.terms, batch, costs);
        self.released.extend(times, costs);
        if let Some(peaks) = &mut self.peaks {
            peaks.record(times, costs);
        }
    }

    pub(super) fn peak(&self, all: &Peaks) -> Option<Burst> {
        self.peaks
            .as_ref()
            .unwrap_or(all)
            .get(self.terms.window, self.terms.in_cost)
    }

    pub(super) fn prune(&mut self, focus: Nanos, now: Nanos) {
        self.offered.prune(focus, now);
        self.released.prune(focus, now);
    }
}
