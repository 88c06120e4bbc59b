//! Joining batches into the columns of a trace.

use std::sync::Arc;

use anyhow::ensure;

use super::batch::{Batch, LabelBatch};
use super::bots::declares_a_bot;
use super::interner::{Fingerprint, Interner};
use super::layout::{AGENT, CLIENT, PATH};
use super::names::Labels;
use super::order::Order;
use super::privacy::Disguise;
use crate::collections::Column;
use crate::units::{Cost, Nanos, grouped};

/// Rows are numbered in 32 bits.
const MAX_ROWS: usize = 4_000_000_000;
/// Paths and user agents only describe clients, so each gets this much memory and half a byte
/// a request. Past that, a new one is kept in outline.
const DESCRIPTION_BYTES: usize = 3 << 20;
const OUTLINE_BYTES: usize = 256 << 10;
const OTHERS: &[u8] = b"(others)";
const OTHER_BOT: &[u8] = b"(other bot)";

/// A column that stays [`Column::Same`] for as long as it can.
fn append<T: Copy + PartialEq>(column: &mut Column<T>, len: usize, values: &[T]) {
    match column {
        Column::Same(same) => {
            let Some(&first) = values.first() else { return };
            let so_far = if len == 0 { first } else { *same };
            *column = match values.iter().all(|&value| value == so_far) {
                true => Column::Same(so_far),
                false => Column::Each([&vec![so_far; len], values].concat()),
            };
        }
        Column::Each(all) => all.extend_from_slice(values),
    }
}

fn varying<T>(column: &mut Column<T>) -> Option<&mut [T]> {
    match column {
        Column::Same(_) => None,
        Column::Each(values) => Some(values),
    }
}

#[derive(Debug, Default)]
pub(super) struct LabelColumn {
    interner: Interner,
    ids: Column<u32>,
    /// The ids of the batch in hand.
    fresh: Vec<u32>,
}

impl LabelColumn {
    fn intern_all(&mut self, batch: &LabelBatch) {
        self.interner.fetch(&batch.prints);
        let rows = batch.prints.iter().enumerate();
        self.fresh.clear();
        self.fresh
            .extend(rows.map(|(row, &print)| self.interner.intern(print, || batch.texts.get(row))));
    }

    /// Once `budget` is spent, keeps only the new texts of the `privileged` rows whole.
    fn intern_within(
        &mut self,
        batch: &LabelBatch,
        budget: usize,
        privileged: &[usize],
        write_outline: fn(&[u8], &mut Vec<u8>),
    ) {
        self.fresh.clear();

        self.interner.fetch(&batch.prints);
        let mut outline = Vec::new();
        for (row, &print) in batch.prints.iter().enumerate() {
            let id = self.interner.find(print).unwrap_or_else(|| {
                let text = batch.texts.get(row);
                if self.interner.bytes() < budget || privileged.binary_search(&row).is_ok() {
                    return self.interner.intern(print, || text);
                }
                outline.clear();
                write_outline(text, &mut outline);
                let print = Fingerprint::of(&outline);
                self.interner.find(print).unwrap_or_else(|| {
                    if self.interner.bytes() >= budget + OUTLINE_BYTES && outline != OTHER_BOT {
                        return self.interner.intern(Fingerprint::of(OTHERS), || OTHERS);
                    }
                    self.interner.intern(print, || &outline)
                })
            });
            self.fresh.push(id);
        }
    }

    pub fn into_labels(self, disguise: Disguise) -> Labels {
        Labels {
            ids: Arc::new(self.ids),
            names: Arc::new(self.interner.into_names(disguise)),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Collector {
    pub times: Vec<Nanos>,
    pub costs: Column<Cost>,
    pub refused: Column<bool>,

    pub labels: Vec<LabelColumn>,
    exact_paths: bool,
}

impl Collector {
    pub fn new(exact_paths: bool) -> Self {
        Self {
            exact_paths,
            ..Self::default()
        }
    }

    pub fn append(&mut self, batch: &Batch) -> anyhow::Result<()> {
        let len = self.times.len();
        ensure!(
            len + batch.times.len() <= MAX_ROWS,
            "the trace is over the limit of {} requests",
            grouped(MAX_ROWS as u64)
        );
        self.times.extend_from_slice(&batch.times);
        append(&mut self.costs, len, &batch.costs);
        append(&mut self.refused, len, &batch.refused);

        self.labels
            .resize_with(batch.labels.len(), LabelColumn::default);
        let budget = DESCRIPTION_BYTES + len / 2;
        let (clients, others) = self.labels.split_at_mut(CLIENT + 1);
        let clients = &mut clients[CLIENT];
        let known_clients = clients.interner.len() as u32;
        clients.intern_all(&batch.labels[CLIENT]);
        let first_rows = first_rows(&clients.fresh, known_clients);
        for (index, column) in (CLIENT + 1..).zip(others) {
            let texts = &batch.labels[index];
            match index {
                PATH if !self.exact_paths => column.intern_within(texts, budget, &[], outline_path),
                AGENT => column.intern_within(texts, budget, &first_rows, outline_agent),
                _ => column.intern_all(texts),
            }
        }
        for column in &mut self.labels {
            append(&mut column.ids, len, &column.fresh);
        }
        Ok(())
    }

    pub fn sort(&mut self) {
        let Some(order) = Order::by(&self.times) else {
            return;
        };
        let ids = self.labels.iter_mut().map(|label| &mut label.ids);
        let numbers = ids.chain([&mut self.costs]).filter_map(varying);
        let refused = varying(&mut self.refused);
        order.apply_all(&mut self.times, || {
            numbers.for_each(|column| order.apply(column));
            refused.into_iter().for_each(|column| order.apply(column));
        });
    }
}

/// The first segment.
fn outline_path(path: &[u8], outline: &mut Vec<u8>) {
    match path.iter().skip(1).position(|&c| c == b'/') {
        Some(slash) => {
            outline.extend_from_slice(&path[..slash + 2]);
            outline.push(b'*');
        }
        None => outline.extend_from_slice(OTHERS),
    }
}

/// A name that declares a bot exactly if `agent` does.
fn outline_agent(agent: &[u8], outline: &mut Vec<u8>) {
    outline.extend_from_slice(if declares_a_bot(agent) {
        OTHER_BOT
    } else {
        OTHERS
    });
}

/// The rows where a client first appears. Ids are given out in that order, from `next_id` on.
fn first_rows(ids: &[u32], mut next_id: u32) -> Vec<usize> {
    let is_first = |&row: &usize| {
        let is_new = ids[row] == next_id;
        next_id += u32::from(is_new);
        is_new
    };
    (0..ids.len()).filter(is_first).collect()
}
