//! Placing requests within the second that their stamp names.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::config::Spread;
use crate::collections::Column;
use crate::units::Nanos;

const SECOND: u64 = Nanos::SECOND.0;

/// An offset into the second and a row, in one number that sorts by both.
#[inline]
fn sort_key(offset: u64, row: usize) -> u64 {
    offset << 32 | row as u64
}

/// One client's requests in the current second.
#[derive(Debug, Clone, Copy, Default)]
struct Progress {
    placed: u32,
    total: u32,
}

/// Rows in order of arrival, placed one second at a time.
pub(super) struct Arrivals<'a> {
    times: &'a [Nanos],
    clients: &'a Column<u32>,
    spread: Spread,
    random: Xoshiro256PlusPlus,
    /// The first row that has not been placed.
    next_row: usize,
    second: Nanos,
    /// The [`sort_key`] of each row in the current second, in order.
    places: Vec<u64>,
    next_place: usize,
    /// The progress of each client. It is empty unless the spread is even.
    progress: Vec<Progress>,
}

impl<'a> Arrivals<'a> {
    pub fn new(
        times: &'a [Nanos],
        clients: &'a Column<u32>,
        client_count: usize,
        spread: Spread,
        seed: u64,
    ) -> Self {
        let counted = if spread == Spread::Even {
            client_count.max(1)
        } else {
            0
        };
        Self {
            times,
            clients,
            spread,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            next_row: 0,
            second: Nanos::ZERO,
            places: Vec::new(),
            next_place: 0,
            progress: vec![Progress::default(); counted],
        }
    }

    fn place_next_second(&mut self) -> Option<()> {
        let first = self.next_row;
        let second = Nanos(self.times.get(first)?.0 / SECOND * SECOND);
        let whole = self.times[first..].iter().take_while(|&&t| t == second);
        let end = first + whole.count();
        self.places.clear();
        match self.spread {
            Spread::Even => self.place_evenly(first..end),
            _ => self.place_randomly(first..end),
        }
        // Rows from a file with finer stamps keep their own times.
        let exact = self.times[end..].iter().map(|time| time.0 - second.0);
        let exact = exact.take_while(|&offset| offset < SECOND).zip(end..);
        self.places
            .extend(exact.map(|(offset, row)| sort_key(offset, row)));
        if first + self.places.len() > end {
            self.places.sort_unstable();
        }
        self.next_row += self.places.len();
        (self.second, self.next_place) = (second, 0);
        Some(())
    }

    /// Gives the rows random offsets that are already in order. The running sums of n + 1
    /// exponential gaps, scaled to a second, are n sorted uniform offsets. `places` holds the bits
    /// of the sums until they are scaled.
    fn place_randomly(&mut self, rows: std::ops::Range<usize>) {
        let mut sum = 0.0;
        let mut next_sum = || {
            sum += self.random.sample::<f64, _>(Exp1);
            sum
        };
        self.places
            .extend(rows.clone().map(|_| next_sum().to_bits()));
        let scale = SECOND as f64 / next_sum();
        for (place, row) in self.places.iter_mut().zip(rows) {
            let offset = (f64::from_bits(*place) * scale) as u32;
            *place = sort_key(u64::from(offset).min(SECOND - 1), row);
        }
    }

    /// Spaces each client's requests evenly over the second, from its start.
    fn place_evenly(&mut self, rows: std::ops::Range<usize>) {
        for row in rows.clone() {
            self.progress[self.clients.get(row) as usize].total += 1;
        }
        // Each client's first request is at 0 and so already in order. The others fill the back.
        self.places.resize(rows.len(), 0);
        let (mut front, mut back) = (0, rows.len());
        for row in rows {
            let progress = &mut self.progress[self.clients.get(row) as usize];
            if progress.placed == 0 {
                self.places[front] = sort_key(0, row);
                front += 1;
            } else {
                let offset = (u64::from(progress.placed) * SECOND).div_ceil(progress.total.into());
                back -= 1;
                self.places[back] = sort_key(offset, row);
            }
            progress.placed += 1;
            if progress.placed == progress.total {
                *progress = Progress::default();
            }
        }
        self.places[back..].sort_unstable();
    }
}

impl Iterator for Arrivals<'_> {
    type Item = (Nanos, u32);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.spread == Spread::None {
            let time = *self.times.get(self.next_row)?;
            self.next_row += 1;
            return Some((time, self.next_row as u32 - 1));
        }
        if self.next_place == self.places.len() {
            self.place_next_second()?;
        }
        let place = self.places[self.next_place];
        self.next_place += 1;
        Some((self.second + Nanos(place >> 32), place as u32))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.times.len() - self.next_row + self.places.len() - self.next_place;
        (left, Some(left))
    }
}
