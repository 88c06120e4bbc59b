//! Joining batches into the columns of a trace.

use anyhow::ensure;

use super::batch::{Batch, FieldBatch};
use super::interner::{Fingerprint, Interner};
use super::order::Order;
use crate::collections::Column;
use crate::logs::dictionary::Texts;
use crate::logs::values::bots::declares_a_bot;
use crate::units::{Cost, Nanos, grouped};

/// Rows are numbered in 32 bits.
const MAX_ROWS: usize = 4_000_000_000;
/// A field that only describes clients gets this much memory, and half a byte a request. Past
/// that, a new value is replaced by a summary, such as `/product/*`.
const DESCRIPTION_BYTES: usize = 3 << 20;
/// Past this much more, a new summary is replaced by [`OTHERS`].
const SUMMARY_BYTES: usize = 256 << 10;
const OTHERS: &[u8] = b"(others)";
const OTHER_BOT: &[u8] = b"(other bot)";

/// How many of a field's different values are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    All,
    /// The later of very many are kept as their first segment.
    SomePaths,
    /// The later of very many are kept as being a bot or not, unless they are a client's first.
    SomeUserAgents,
}

#[derive(Debug)]
pub struct FieldColumn {
    keep: Keep,
    interner: Interner,
    ids: Column<u32>,
    /// The ids of the current batch.
    batch_ids: Vec<u32>,
}

impl FieldColumn {
    /// Finds the ids of `batch`. `new_clients` are the rows in which a client first appears.
    fn intern(&mut self, batch: &FieldBatch, budget: usize, new_clients: &[usize]) {
        let Self {
            keep,
            interner,
            batch_ids,
            ..
        } = self;
        interner.prefetch(&batch.fingerprints);
        let mut summary = Vec::new();
        let mut add = |interner: &mut Interner, row: usize, fingerprint| {
            let text = batch.texts.get(row);
            let is_kept = *keep == Keep::All
                || interner.bytes() < budget
                || (*keep == Keep::SomeUserAgents && new_clients.binary_search(&row).is_ok());
            if is_kept {
                return interner.add(fingerprint, text);
            }
            summarize(text, *keep, &mut summary);
            let has_room = interner.bytes() < budget + SUMMARY_BYTES || summary == OTHER_BOT;
            let known = interner.find(Fingerprint::of(&summary));
            known.unwrap_or_else(|| interner.intern(if has_room { &summary } else { OTHERS }))
        };
        let id = |(row, &fingerprint)| {
            (interner.find(fingerprint)).unwrap_or_else(|| add(interner, row, fingerprint))
        };
        batch_ids.clear();
        batch_ids.extend(batch.fingerprints.iter().enumerate().map(id));
    }

    /// The id in each row, and the text of each id.
    pub fn finish(self) -> (Column<u32>, Texts) {
        (self.ids, self.interner.into_texts())
    }
}

fn summarize(text: &[u8], keep: Keep, summary: &mut Vec<u8>) {
    summary.clear();
    match (keep, text.iter().skip(1).position(|&c| c == b'/')) {
        (Keep::SomePaths, Some(slash)) => summary.extend(text[..slash + 2].iter().chain(b"*")),
        (Keep::SomeUserAgents, _) if declares_a_bot(text) => summary.extend(OTHER_BOT),
        _ => summary.extend(OTHERS),
    }
}

#[derive(Debug, Default)]
pub struct Collector {
    pub times: Vec<Nanos>,
    pub costs: Column<Cost>,
    pub refused: Column<bool>,
    /// The first is the client.
    pub fields: Vec<FieldColumn>,
}

impl Collector {
    pub fn new(fields: &[Keep]) -> Self {
        let column = |&keep| FieldColumn {
            keep,
            interner: Interner::default(),
            ids: Column::default(),
            batch_ids: Vec::new(),
        };
        Self {
            fields: fields.iter().map(column).collect(),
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
        let mut new_clients = Vec::new();
        for (index, (column, texts)) in self.fields.iter_mut().zip(&batch.fields).enumerate() {
            let known = column.interner.len() as u32;
            column.intern(texts, DESCRIPTION_BYTES + len / 2, &new_clients);
            if index == 0 && column.interner.len() as u32 > known {
                new_clients = first_rows(&column.batch_ids, known);
            }
            append(&mut column.ids, len, &column.batch_ids);
        }
        Ok(())
    }

    pub fn sort(&mut self) {
        let Some(order) = Order::by(&self.times) else {
            return;
        };
        let ids = self.fields.iter_mut().map(|field| &mut field.ids);
        let numbers = ids.chain([&mut self.costs]).filter_map(varying);
        let refused = varying(&mut self.refused);
        order.apply_all(&mut self.times, || {
            numbers.for_each(|column| order.apply(column));
            refused.into_iter().for_each(|column| order.apply(column));
        });
    }
}

/// Appends to a column of `len` rows, which stays [`Column::Same`] for as long as it can.
fn append<T: Copy + PartialEq>(column: &mut Column<T>, len: usize, values: &[T]) {
    match column {
        Column::Same(same) => {
            let Some(&first) = values.first() else { return };
            let so_far = if len == 0 { first } else { *same };
            *column = if values.iter().all(|&value| value == so_far) {
                Column::Same(so_far)
            } else {
                Column::Each([&vec![so_far; len], values].concat())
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

/// The rows in which an id first appears. Ids are given out in that order, from `next_id` on.
fn first_rows(ids: &[u32], mut next_id: u32) -> Vec<usize> {
    let is_first = |&row: &usize| {
        let is_new = ids[row] == next_id;
        next_id += u32::from(is_new);
        is_new
    };
    (0..ids.len()).filter(is_first).collect()
}
