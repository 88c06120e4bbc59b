//! Putting rows in time order. A log is nearly in order, which a comparison sort of the whole
//! would gain little from, and too large to copy.

use rayon::prelude::*;

use crate::collections::sorted_rows;
use crate::units::Nanos;

const MIN_STRETCH: usize = 4_096;

/// The rows by time. Those with equal times keep their order.
pub(super) struct Order {
    sources: Vec<u32>,
    /// The most places that any row moves towards the end.
    reach: usize,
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
        let reach = moves.max().unwrap_or(0) as usize;
        Some(Self { sources, reach })
    }

    /// Gathers a stretch at a time, and writes each back once no later one needs its old values.
    pub fn apply<T: Copy>(&self, column: &mut [T]) {
        let (mut held, mut gathered, mut written) = (Vec::new(), Vec::new(), 0);
        for sources in self
            .sources
            .chunks(self.reach.max(MIN_STRETCH))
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
        let is_near = self.reach < times.len() / 8;
        rayon::join(others, || match is_near {
            true => self.apply(times),
            false => times.par_sort_unstable(),
        });
    }
}
