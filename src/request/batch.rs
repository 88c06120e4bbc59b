//! Requests in columns: the unit in which they are generated, limited and counted.

use crate::collections::Column;
use crate::collections::{Timed, sorted_rows};
use crate::units::Nanos;

/// A client, as a dense index across all sources.
pub type ClientId = u32;

/// An entry of the [`super::RequestTable`], which says what a request costs and asks for. A trace
/// has an entry for each of its requests, and a synthetic source one for each of its paths.
pub type EntryId = u32;

/// A request, and the time at which some part of the system sees it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Request {
    pub at: Nanos,
    /// The time since it first arrived.
    pub age: Nanos,
    /// Its position in the order of arrival, from 0.
    pub number: u64,
    pub client: ClientId,
    pub entry: EntryId,
}

impl Request {
    #[inline]
    pub fn arrival(self) -> Nanos {
        self.at - self.age
    }

    /// A copy of the request as it is at the instant `at`.
    #[inline]
    pub fn seen_at(self, at: Nanos) -> Self {
        let age = at - self.arrival();
        Self { at, age, ..self }
    }
}

impl Timed for Request {
    #[inline]
    fn due(&self) -> Nanos {
        self.at
    }
}

/// The fields of [`Request`], a column each.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    pub times: Vec<Nanos>,
    pub ages: Column<Nanos>,
    /// The numbers are all zero in a run where nothing uses them.
    pub numbers: Column<u64>,
    pub clients: Column<ClientId>,
    pub entries: Column<EntryId>,
    /// Whether `times` may be out of order.
    pub shuffled: bool,
}

impl Batch {
    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Request {
        Request {
            at: self.times[row],
            age: self.ages.get(row),
            number: self.numbers.get(row),
            client: self.clients.get(row),
            entry: self.entries.get(row),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Request> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Replaces the content with `requests`, and empties that list.
    pub fn take(&mut self, requests: &mut Vec<Request>) -> &Self {
        self.numbers.gather(requests, |request| request.number);
        self.copy_unnumbered(requests);
        requests.clear();
        self
    }

    /// Replaces the content with `requests` without their numbers, for a batch that is only counted.
    pub fn copy_unnumbered(&mut self, requests: &[Request]) -> &Self {
        self.times.clear();
        self.times.extend(requests.iter().map(|request| request.at));
        self.shuffled = !self.times.is_sorted();
        self.ages.gather(requests, |request| request.age);
        self.clients.gather(requests, |request| request.client);
        self.entries.gather(requests, |request| request.entry);
        self
    }

    /// Replaces the content with the listed `rows` of `source`. If they are not in ascending order,
    /// the caller must set `shuffled`.
    pub fn pick(&mut self, source: &Self, rows: &[u32]) {
        let times = source.times.as_slice();
        self.times.clear();
        self.times
            .extend(rows.iter().map(|&row| times[row as usize]));
        self.ages.pick(&source.ages, rows);
        self.numbers.pick(&source.numbers, rows);
        self.clients.pick(&source.clients, rows);
        self.entries.pick(&source.entries, rows);
        self.shuffled = source.shuffled;
    }

    /// The listed `rows` of `source`. They are copied into this batch unless they are all its rows.
    pub fn view<'a>(&'a mut self, source: &'a Self, rows: &[u32]) -> &'a Self {
        if rows.len() == source.len() {
            return source;
        }
        self.pick(source, rows);
        self
    }

    /// The rows of `source` in stable time order, copied into this batch if they must move.
    pub fn sorted<'a>(&'a mut self, source: &'a Self) -> &'a Self {
        if !source.shuffled {
            return source;
        }
        self.pick(source, &sorted_rows(&source.times));
        self.shuffled = false;
        self
    }

    /// The rows of `source` that first arrived at or after `start`, copied as by [`Self::view`].
    pub fn arrived_from<'a>(&'a mut self, start: Nanos, source: &'a Self) -> &'a Self {
        let is_late_enough =
            |row: &u32| source.times[*row as usize] - source.ages.get(*row as usize) >= start;
        let rows = 0..source.len() as u32;
        let is_first_earliest = !source.shuffled && matches!(source.ages, Column::Same(_));
        let rows_to_check = if is_first_earliest { 1 } else { source.len() };
        if start == Nanos::ZERO
            || rows
                .clone()
                .take(rows_to_check)
                .all(|row| is_late_enough(&row))
        {
            return source;
        }
        self.view(source, &rows.filter(is_late_enough).collect::<Vec<_>>())
    }
}

impl FromIterator<Request> for Batch {
    fn from_iter<I: IntoIterator<Item = Request>>(requests: I) -> Self {
        let mut batch = Self::default();
        batch.take(&mut requests.into_iter().collect());
        batch
    }
}
