//! What HAProxy knows about one request while its rules run.

use super::entries::Entry;
use super::tables::{Counter, TableId};
use crate::gateway::inputs::Input;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::{RequestId, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sample {
    Number(i64),
    Text(Value),
    /// An address, by its text.
    Address(Value),
}

/// A reading of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reading {
    pub table: TableId,
    pub key: Value,
    pub counter: Option<Counter>,
    pub value: i64,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub id: RequestId,
    pub frontend: usize,
    pub backend: Option<usize>,
    pub is_tls: Option<bool>,
    /// Each `track-sc` slot that is taken, its entry, and the rule that took it.
    pub tracked: Vec<(usize, Entry, Position)>,
    /// The tables that have counted it or been asked about it.
    pub tables: Vec<TableId>,
    /// Each variable's value, and the reading that it was worked out from.
    pub variables: Vec<(Known<Option<Sample>>, Option<Reading>)>,
    /// The inputs that rules have changed, the latest last.
    pub changed: Vec<(Input, Known<Value>)>,
    /// The last reading of a table that decided which rules or which backend the request reached.
    pub deciding_reading: Option<Reading>,
}

impl Request {
    pub fn note_table(&mut self, table: TableId) {
        if !self.tables.contains(&table) {
            self.tables.push(table);
        }
    }

    pub fn entry(&self, slot: usize) -> Option<Entry> {
        self.tracked
            .iter()
            .find(|(taken, ..)| *taken == slot)
            .map(|(_, entry, _)| *entry)
    }
}
