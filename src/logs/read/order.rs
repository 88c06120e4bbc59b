//! Putting rows in time order without copying their columns. A log is nearly in order, so each row
//! moves only a little way.

use rayon::prelude::*;

use crate::collections::sorted_rows;
use crate::units::Nanos;

const MIN_CHUNK: usize = 4_096;

/// The order of the rows by time. Those with equal times keep their order.
pub struct Order {
    /// For each place, the row that belongs there.
    sources: Vec<u32>,
    /// The most places that any row moves towards the end.
    max_move: usize,
}

impl Order {
    /// `None` if the rows are in order already.
    pub fn by(times: &[Nanos]) -> Option<Self> {
        if times.is_sorted() {
            return None;
        }
        let sources = sorted_rows(times);
        let moves = (0u32..)
            .zip(&sources)
            .map(|(row, &source)| row.saturating_sub(source));
        let max_move = moves.max().unwrap_or(0) as usize;
        Some(Self { sources, max_move })
    }

    /// Gathers the rows a chunk at a time. A chunk is written back after the next is gathered,
    /// because that one may need the old values.
    pub fn apply<T: Copy>(&self, column: &mut [T]) {
        let (mut held, mut gathered, mut written) = (Vec::new(), Vec::new(), 0);
        for sources in self
            .sources
            .chunks(self.max_move.max(MIN_CHUNK))
            .chain([&[][..]])
        {
            gathered.clear();
            gathered.extend(sources.iter().map(|&source| column[source as usize]));
            column[written..written + held.len()].copy_from_slice(&held);
            written += held.len();
            std::mem::swap(&mut held, &mut gathered);
        }
    }

    /// Orders `times`, and has `others` apply the order to the other columns.
    pub fn apply_all(&self, times: &mut [Nanos], others: impl FnOnce() + Send) {
        // Where rows move far, sorting the times in place saves a copy of the widest column.
        let is_near = self.max_move < times.len() / 8;
        rayon::join(others, || {
            if is_near {
                self.apply(times);
            } else {
                times.par_sort_unstable();
            }
        });
    }
}
