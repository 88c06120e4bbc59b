//! The entries of a stick table during a run.

use std::hint::black_box;

use super::tables::{Counter, Event, Store, Table, TableId};
use crate::gateway::values::{Memo, Value};
use crate::limiter::haproxy::RateCounter;
use crate::units::Nanos;

/// An entry of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub table: TableId,
    pub key: Value,
    place: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct Cell {
    total: i64,
    rate: RateCounter,
}

#[derive(Debug, Clone, Copy, Default)]
struct Lifetime {
    expires_ms: u64,
    /// The requests that track the entry, which keep it from expiring.
    users: u32,
}

/// The entries of one table.
pub struct Entries<'a> {
    id: TableId,
    table: &'a Table,
    places: Memo,
    lifetimes: Vec<Lifetime>,
    /// For each entry, a cell for each store.
    cells: Vec<Cell>,
}

fn millis(time: Nanos) -> u64 {
    time.0 / Nanos::MILLISECOND.0
}

impl<'a> Entries<'a> {
    pub fn new(id: TableId, table: &'a Table) -> Self {
        Self {
            id,
            table,
            places: Memo::default(),
            lifetimes: Vec::new(),
            cells: Vec::new(),
        }
    }

    /// The entry for a key, unless it has none or has expired.
    pub fn find(&self, key: Value, now: Nanos) -> Option<Entry> {
        let place = self.places.get(key)? as usize;
        let Lifetime { expires_ms, users } = self.lifetimes[place];
        (users > 0 || millis(now) < expires_ms).then_some(Entry {
            table: self.id,
            key,
            place,
        })
    }

    /// Brings the entries of these keys into the processor's cache.
    pub fn fetch(&self, keys: &[Value]) {
        let places: Vec<u32> = keys
            .iter()
            .filter_map(|&key| self.places.get(key))
            .collect();
        for place in places.into_iter().map(|place| place as usize) {
            let first_cell = self.cells.get(place * self.table.stores.len());
            black_box((self.lifetimes[place].users, first_cell.copied()));
        }
    }

    pub fn find_or_add(&mut self, key: Value, now: Nanos) -> Entry {
        if let Some(entry) = self.find(key, now) {
            return entry;
        }
        let width = self.table.stores.len();
        let place = self
            .places
            .get(key)
            .map_or(self.lifetimes.len(), |place| place as usize);
        if place == self.lifetimes.len() {
            self.places.insert(key, place as u32);
            self.lifetimes.push(Lifetime::default());
            self.cells.resize((place + 1) * width, Cell::default());
        }
        self.cells[place * width..][..width].fill(Cell::default());
        let entry = Entry {
            table: self.id,
            key,
            place,
        };
        self.renew(entry, now);
        entry
    }

    fn renew(&mut self, entry: Entry, now: Nanos) {
        let expire = self.table.expire.as_ref();
        self.lifetimes[entry.place].expires_ms =
            expire.map_or(u64::MAX, |(expire, _)| millis(now) + millis(*expire));
    }

    pub fn track(&mut self, entry: Entry, now: Nanos) {
        self.lifetimes[entry.place].users += 1;
        self.change(entry, Counter::OpenConnections, now, |open| open + 1);
        self.count(entry, Event::Connection, now);
        self.renew(entry, now);
    }

    pub fn release(&mut self, entry: Entry, now: Nanos) {
        self.lifetimes[entry.place].users -= 1;
        self.change(entry, Counter::OpenConnections, now, |open| open - 1);
    }

    fn cell(&self, entry: Entry, counter: Counter) -> Option<(usize, &'a Store)> {
        let stores = &self.table.stores;
        let store = stores.iter().position(|store| store.counter == counter)?;
        Some((entry.place * stores.len() + store, &stores[store]))
    }

    /// Changes a total, if the table stores it. Any change renews the entry.
    pub fn change(
        &mut self,
        entry: Entry,
        counter: Counter,
        now: Nanos,
        change: impl FnOnce(i64) -> i64,
    ) {
        if let Some((cell, _)) = self.cell(entry, counter) {
            self.cells[cell].total = change(self.cells[cell].total);
            self.renew(entry, now);
        }
    }

    pub fn count(&mut self, entry: Entry, event: Event, now: Nanos) {
        self.change(entry, Counter::Total(event), now, |total| {
            total.saturating_add(1)
        });
        if let Some((cell, store)) = self.cell(entry, Counter::Rate(event)) {
            self.cells[cell].rate.add(store.period_ms(), now);
            self.renew(entry, now);
        }
    }

    /// `None` if the table does not store it.
    pub fn read(&self, entry: Entry, counter: Counter, now: Nanos) -> Option<i64> {
        let (cell, store) = self.cell(entry, counter)?;
        Some(match counter {
            Counter::Rate(_) => self.cells[cell].rate.read(store.period_ms(), now) as i64,
            _ => self.cells[cell].total,
        })
    }
}
