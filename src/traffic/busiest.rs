//! Finds the key that offers the most within one window. Findings and charts follow that key.

use super::loaded::{LoadedSource, Requests};
use super::recorded::Recording;
use super::synthetic::Generator;
use crate::request::{ClientId, EntryId, FieldValues, KeyBy, RequestTable, Scope, Selection};
use crate::units::{Nanos, Period};

/// Only this many clients of a synthetic source are examined, because its first clients send the
/// most.
const SAMPLED_CLIENTS: usize = 1_000;

/// How to measure the load of each key.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LoadQuery {
    pub by: KeyBy,
    pub selection: Selection,
    pub window: Period,
    pub in_cost: bool,
    pub duration: Nanos,
}

/// The client and entry of a request that has the key.
pub(super) type Example = (ClientId, EntryId);

pub(super) fn find(
    sources: &[LoadedSource],
    table: &RequestTable,
    query: &LoadQuery,
    keys: &FieldValues,
    scope: &Scope,
) -> Option<Example> {
    let mut loads = vec![0.0; keys.len() as usize];
    let (mut highest, mut busiest) = (0.0, None);
    let mut add = |client, entry, requests: f64| {
        if !scope.covers(client, entry) {
            return;
        }
        let cost = if query.in_cost {
            table.costs.get(entry as usize)
        } else {
            1
        };
        let load = &mut loads[keys.id(client, entry) as usize];
        *load += requests * f64::from(cost);
        if *load > highest {
            (highest, busiest) = (*load, Some((client, entry)));
        }
    };
    for source in sources {
        match &source.requests {
            Requests::Recorded(recording) => slide_window(source, recording, query, &mut add),
            Requests::Synthetic(generator) => estimate(source, generator, query, &mut add),
        }
    }
    busiest
}

/// Adds each request as it enters the window, and subtracts it as it leaves.
fn slide_window(
    source: &LoadedSource,
    recording: &Recording,
    query: &LoadQuery,
    add: &mut impl FnMut(ClientId, EntryId, f64),
) {
    // Two whole-second stamps that are a window apart can hide a shorter gap.
    let window = query.window.get() + Nanos(recording.trace.whole_seconds.into());
    let times = &recording.trace.times[..recording.rows_before(query.duration)];
    let clients = recording.clients().ids;
    let client = |row| source.clients.start + clients.get(row);
    let entry = |row| source.entries.start + row as EntryId;
    let mut oldest = 0;
    for (row, &time) in times.iter().enumerate() {
        while time - times[oldest] >= window {
            add(client(oldest), entry(oldest), -1.0);
            oldest += 1;
        }
        add(client(row), entry(row), 1.0);
    }
}

/// Adds each client's expected share of the source's busiest window.
fn estimate(
    source: &LoadedSource,
    Generator {
        shape, settings, ..
    }: &Generator,
    query: &LoadQuery,
    add: &mut impl FnMut(ClientId, EntryId, f64),
) {
    let peak = shape.peak(settings.active(query.duration), query.window.get());
    let weight = |rank: usize| libm::pow(rank as f64, -settings.zipf.unwrap_or(0.0));
    let clients = source.clients.len();
    let sampled = clients.min(SAMPLED_CLIENTS);
    let rest = (clients - sampled) as f64 * weight(clients.midpoint(sampled));
    let total = ((1..=sampled).map(weight).sum::<f64>() + rest) * source.entries.len() as f64;
    for (client, rank) in source.clients.clone().zip(1..=sampled) {
        for entry in source.entries.clone() {
            add(client, entry, peak * weight(rank) / total);
        }
    }
}
