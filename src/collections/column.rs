//! A column of values that costs nothing while every row holds the same one.

use std::sync::Arc;

/// One value per row. The number of rows is known to the owner, not to the column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Column<T> {
    Same(T),
    Each(Vec<T>),
}

impl<T: Default> Default for Column<T> {
    fn default() -> Self {
        Self::Same(T::default())
    }
}

impl<T: Copy> Column<T> {
    #[inline]
    pub fn get(&self, row: usize) -> T {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values[row],
        }
    }

    /// Empties the column for one value per row, keeping its allocation.
    pub fn refill(&mut self) -> &mut Vec<T> {
        if let Self::Same(_) = self {
            *self = Self::Each(Vec::new());
        }
        let Self::Each(values) = self else {
            unreachable!("it was set above")
        };
        values.clear();
        values
    }

    /// The values of the rows, or nothing if they are all the same.
    pub(crate) fn stored_mut(&mut self) -> &mut [T] {
        match self {
            Self::Same(_) => &mut [],
            Self::Each(values) => values,
        }
    }

    pub fn map<U>(&self, mut change: impl FnMut(T) -> U) -> Column<U> {
        match self {
            Self::Same(value) => Column::Same(change(*value)),
            Self::Each(values) => Column::Each(values.iter().map(|&value| change(value)).collect()),
        }
    }

    /// Replaces the content with the listed `rows` of `source`.
    pub fn pick(&mut self, source: &Self, rows: &[u32]) {
        match source {
            Self::Same(value) => *self = Self::Same(*value),
            Self::Each(values) => self
                .refill()
                .extend(rows.iter().map(|&row| values[row as usize])),
        }
    }

    /// Replaces the content with the value in `table` for each of `rows`.
    pub fn look_up(&mut self, table: &Self, rows: &Column<u32>) {
        match rows {
            Column::Same(row) => *self = Self::Same(table.get(*row as usize)),
            Column::Each(rows) => self.pick(table, rows),
        }
    }

    /// Counts the values of the first `len` rows, by calling `count` with a value and a number of
    /// rows. If all rows are the same, that takes one call.
    #[inline]
    pub fn count_values(&self, len: usize, mut count: impl FnMut(T, u64)) {
        match self {
            Self::Same(_) if len == 0 => {}
            Self::Same(value) => count(*value, len as u64),
            Self::Each(values) => values[..len].iter().for_each(|&value| count(value, 1)),
        }
    }
}

impl<T: Copy + PartialEq> Column<T> {
    /// Replaces the content with the `field` of each of `rows`.
    #[inline]
    pub fn gather<R>(&mut self, rows: &[R], field: impl Fn(&R) -> T) {
        match rows.first().map(&field) {
            Some(first) if rows.iter().all(|row| field(row) == first) => *self = Self::Same(first),
            _ => self.refill().extend(rows.iter().map(field)),
        }
    }

    /// Joins columns of the given lengths end to end. A single column is shared, not copied.
    pub fn joined(mut parts: Vec<(Arc<Self>, usize)>) -> Arc<Self> {
        if parts.len() == 1 {
            return parts.swap_remove(0).0;
        }
        let values = parts
            .iter()
            .flat_map(|(part, len)| (0..*len).map(|row| part.get(row)));
        Arc::new(values.collect::<Vec<_>>().into())
    }
}

impl<T: Copy + PartialEq> From<Vec<T>> for Column<T> {
    fn from(values: Vec<T>) -> Self {
        match values.first() {
            Some(first) if values.iter().all(|value| value == first) => Self::Same(*first),
            _ => Self::Each(values),
        }
    }
}
