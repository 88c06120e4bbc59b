//! A policy's releases as its own limit counts them: in its window, in its unit, for one key.

use super::peak::Peaks;
use super::{Burst, Trail};
use crate::collections::Column;
use crate::limiter::{Key, Nominal};
use crate::request::Batch;
use crate::traffic::{Keying, Scope};
use crate::units::{Cost, Nanos, Period};

/// What a policy's releases are measured in.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The policy's own limit. One without a single limit borrows the rest from another policy.
    pub limit: Option<Nominal>,
    pub window: Period,
    /// Whether requests are weighed by a cost that is not always 1.
    pub in_cost: bool,
    pub keying: Keying,
    /// The one key that is followed, and its name, unless the limit is global.
    pub key: Option<(Key, String)>,
    pub scope: Scope,
}

impl Subject {
    /// Whether it takes in every request.
    pub fn is_everything(&self) -> bool {
        self.key.is_none() && self.scope.is_everything()
    }

    fn rows(&self, batch: &Batch, keys: &mut Column<Key>) -> Vec<u32> {
        const RUN: usize = 32;
        let watched = self.key.as_ref().map_or(0, |key| key.0);
        let mut rows: Vec<u32> = match self.keying.keys(batch, keys) {
            Column::Same(key) if *key == watched => (0..batch.len() as u32).collect(),
            Column::Same(_) => Vec::new(),
            // The key is rare, and asking whether a run of rows has it at all is vectorised.
            Column::Each(keys) => (0..)
                .step_by(RUN)
                .zip(keys.chunks(RUN))
                .filter(|(_, run)| run.contains(&watched))
                .flat_map(|(first, run)| (first..).zip(run))
                .filter_map(|(row, &key)| (key == watched).then_some(row))
                .collect(),
        };
        if !self.scope.is_everything() {
            rows.retain(|&row| {
                self.scope.covers(
                    batch.clients.get(row as usize),
                    batch.kinds.get(row as usize),
                )
            });
        }
        rows
    }
}

#[derive(Debug)]
pub struct LimitUsage {
    pub subject: Subject,
    pub offered: Trail,
    pub released: Trail,
    /// Unless the subject is everything, whose peaks the tally has anyway.
    peaks: Option<Peaks>,
    picked: Batch,
    keys: Column<Key>,
    costs: Column<Cost>,
}

impl LimitUsage {
    /// Nobody asked for this peak, so it is given up before it takes much memory.
    const ROOM: usize = 4_000_000;

    pub(super) fn new(subject: Subject, costs: &Column<Cost>, all: &mut Peaks) -> Self {
        let mut peaks = (!subject.is_everything()).then(|| Peaks::new(costs));
        peaks
            .as_mut()
            .unwrap_or(all)
            .want(subject.window, subject.in_cost, Self::ROOM);
        Self {
            offered: Trail::new(subject.window.get()),
            released: Trail::new(subject.window.get()),
            subject,
            peaks,
            picked: Batch::default(),
            keys: Column::default(),
            costs: Column::Same(1),
        }
    }

    /// `costs` is by kind.
    pub(super) fn note<'a>(
        &'a mut self,
        mut batch: &'a Batch,
        costs: &Column<Cost>,
        is_release: bool,
    ) {
        if !self.subject.is_everything() {
            self.picked
                .pick(batch, &self.subject.rows(batch, &mut self.keys));
            batch = &self.picked;
        }
        if self.subject.in_cost {
            self.costs.look_up(costs, &batch.kinds);
        }
        let trail = if is_release {
            &mut self.released
        } else {
            &mut self.offered
        };
        trail.extend(&batch.times, &self.costs);
        if let Some(peaks) = self.peaks.as_mut().filter(|_| is_release) {
            peaks.note(&batch.times, &self.costs);
        }
    }

    pub(super) fn peak(&self, all: &Peaks) -> Option<Burst> {
        self.peaks
            .as_ref()
            .unwrap_or(all)
            .get(self.subject.window, self.subject.in_cost)
    }

    pub fn prune(&mut self, focus: Nanos, now: Nanos) {
        self.offered.prune(focus, now);
        self.released.prune(focus, now);
    }
}
