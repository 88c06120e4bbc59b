//! Telling the requests in a log from the other lines that have the same format.

use crate::logs::formats::Predicate;
use crate::logs::syntax::{Row, Schema};
use crate::logs::values::address;

/// A [`Predicate`] with its columns found in one file.
#[derive(Debug, Clone, Copy)]
pub struct BoundPredicate {
    columns: [Option<usize>; 3],
    holds: fn([&[u8]; 3]) -> bool,
}

impl BoundPredicate {
    pub fn new(predicate: Predicate, mut find: impl FnMut(&str) -> Option<usize>) -> Self {
        let mut names = predicate.columns.split(' ');
        Self {
            columns: std::array::from_fn(|_| find(names.next()?)),
            holds: predicate.holds,
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.columns.into_iter().flatten()
    }

    #[inline]
    pub fn holds(&self, row: Row) -> bool {
        (self.holds)(self.columns.map(|column| row.get(column)))
    }
}

/// Finds the requests in a JSON log of no known format, where the program's own messages can have
/// an address or a path too.
#[derive(Debug, Clone)]
pub struct FieldCount {
    /// The columns that can have a request's client, its path and its status.
    pub fields: [Vec<usize>; 3],
    /// The column with the text of a message.
    pub message: Option<usize>,
    /// Whether a line that has a message needs two of the three fields to be a request.
    pub needs_two: bool,
}

impl FieldCount {
    /// Lines with one field must be this many times as frequent as lines with more, for one field
    /// to be all that requests have.
    const SPARSE_RATIO: usize = 10;

    /// Sets `needs_two` by the lines of `head`. Returns whether any of them has two fields.
    pub fn calibrate(&mut self, schema: &Schema, head: &[u8]) -> bool {
        let mut splitter = schema.splitter(&self.columns());
        let count = |line: &[u8]| splitter.split(line).ok().map(|row| self.count(row));
        let counts = schema
            .records(head)
            .map(|record| record.text)
            .filter_map(count);
        // The lines above the first sure request are start-up messages.
        let counts: Vec<usize> = counts.skip_while(|&count| count < 2).collect();
        let fuller = counts.iter().filter(|&&count| count >= 2).count();
        let single = counts.iter().filter(|&&count| count == 1).count();
        self.needs_two = fuller > 0 && fuller * Self::SPARSE_RATIO >= single;
        fuller > 0
    }

    fn columns(&self) -> Vec<usize> {
        (self.fields.concat().into_iter().chain(self.message)).collect()
    }

    /// How many of the three fields a line has, or 0 if it has neither a client nor a path.
    #[inline]
    fn count(&self, row: Row) -> usize {
        let has_value = |&column: &usize| {
            let value = row.cell(column);
            !value.is_empty() && !address::is_listening(value)
        };
        let [client, path, status] = (self.fields.each_ref()).map(|own| own.iter().any(has_value));
        usize::from(client) + usize::from(path) + usize::from(status && (client || path))
    }
}

#[derive(Debug, Clone)]
pub enum RequestFilter {
    All,
    Predicate(BoundPredicate),
    FieldCount(FieldCount),
}

impl RequestFilter {
    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::All => Vec::new(),
            Self::Predicate(predicate) => predicate.columns().collect(),
            Self::FieldCount(filter) => filter.columns(),
        }
    }

    #[inline]
    pub fn accepts(&self, row: Row) -> bool {
        match self {
            Self::All => true,
            Self::Predicate(predicate) => predicate.holds(row),
            Self::FieldCount(filter) => match filter.count(row) {
                0 => false,
                1 => !filter.needs_two || row.get(filter.message).is_empty(),
                _ => true,
            },
        }
    }
}
