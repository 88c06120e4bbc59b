//! Arrivals in time order, a batch at a time, and the merging of several sources.

use std::hint::select_unpredictable;

use rand::distr::{Distribution, Uniform};

use super::zipf::ZipfTable;
use crate::collections::Column;
use crate::request::{Batch, ClientId, EntryId};
use crate::rng::Prng;
use crate::units::Nanos;

pub trait Stream: Send {
    /// Replaces the times, clients and entries of `batch` with the next `len` arrivals, or as many
    /// as are left. How the arrivals are cut into batches does not change them.
    fn refill(&mut self, batch: &mut Batch, len: usize);
}

/// The clients of a synthetic source, and which of them sends next.
pub struct ClientPicker<'a> {
    pub first_client: ClientId,
    pub clients: u32,
    pub first_entry: EntryId,
    pub zipf: Option<&'a ZipfTable>,
    pub rng: Prng,
}

impl<'a> ClientPicker<'a> {
    /// Draws the clients of the next `count` requests, and adds them to `senders`.
    #[inline]
    pub fn draw(&mut self, count: usize, senders: &mut impl Extend<ClientId>) {
        let first = self.first_client;
        let mut rng = self.rng.clone();
        match &self.zipf {
            Some(zipf) => senders.extend((0..count).map(|_| first + zipf.draw(&mut rng))),
            None => {
                let any = Uniform::new(first, first + self.clients).expect("at least one client");
                senders.extend((0..count).map(|_| any.sample(&mut rng)));
            }
        }
        self.rng = rng;
    }

    /// Arrivals at these times, each from a client drawn at random.
    pub fn stream_at(self, times: impl Iterator<Item = Nanos> + Send + 'a) -> Box<dyn Stream + 'a> {
        Box::new(RandomClients {
            times,
            picker: self,
        })
    }
}

struct RandomClients<'a, I> {
    times: I,
    picker: ClientPicker<'a>,
}

impl<I: Iterator<Item = Nanos> + Send> Stream for RandomClients<'_, I> {
    fn refill(&mut self, batch: &mut Batch, len: usize) {
        batch.times.resize(len, Nanos::ZERO);
        let filled = fill(&mut batch.times, &mut self.times);
        batch.times.truncate(filled);
        batch.entries = Column::Same(self.picker.first_entry);
        match self.picker.clients {
            1 => batch.clients = Column::Same(self.picker.first_client),
            _ => self.picker.draw(filled, batch.clients.refill()),
        }
    }
}

/// Fills `slots` from `times`, and returns how many it filled. It is not inlined, so that the
/// compiler knows that the two do not overlap and keeps the iterator's state in registers.
#[inline(never)]
fn fill(slots: &mut [Nanos], times: &mut impl Iterator<Item = Nanos>) -> usize {
    let mut filled = 0;
    while filled < slots.len()
        && let Some(time) = times.next()
    {
        slots[filled] = time;
        filled += 1;
    }
    filled
}

/// A stream of requests that were drawn earlier.
pub fn stream_of(requests: &Batch) -> Box<dyn Stream + '_> {
    Box::new(Arrivals(
        requests.iter().map(|it| (it.at, it.client, it.entry)),
    ))
}

/// A stream of an iterator that gives each arrival's time, client and entry.
pub struct Arrivals<I>(pub I);

impl<I: Iterator<Item = (Nanos, ClientId, EntryId)> + Send> Stream for Arrivals<I> {
    fn refill(&mut self, batch: &mut Batch, len: usize) {
        let (times, clients, entries) = (
            &mut batch.times,
            batch.clients.refill(),
            batch.entries.refill(),
        );
        times.resize(len, Nanos::ZERO);
        clients.resize(len, 0);
        entries.resize(len, 0);
        let mut filled = 0;
        for (((time, client), entry), arrival) in times
            .iter_mut()
            .zip(&mut *clients)
            .zip(&mut *entries)
            .zip(&mut self.0)
        {
            (*time, *client, *entry) = arrival;
            filled += 1;
        }
        times.truncate(filled);
        clients.truncate(filled);
        entries.truncate(filled);
    }
}

/// One stream of all of `sources`. At one instant, an earlier source goes first.
pub fn merged<'a>(mut sources: Vec<Box<dyn Stream + 'a>>) -> Box<dyn Stream + 'a> {
    if sources.len() <= 1 {
        let nothing = || Box::new(Arrivals(std::iter::empty())) as _;
        return sources.pop().unwrap_or_else(nothing);
    }
    let later = sources.split_off(sources.len() / 2);
    let input = |sources| MergeInput {
        source: merged(sources),
        batch: Batch::default(),
        next: 0,
        ended: false,
    };
    Box::new(Merge([input(sources), input(later)]))
}

struct MergeInput<'a> {
    source: Box<dyn Stream + 'a>,
    batch: Batch,
    next: usize,
    ended: bool,
}

impl MergeInput<'_> {
    /// How many rows are buffered, after fetching more if there were none.
    fn available(&mut self, len: usize) -> usize {
        if self.next == self.batch.len() && !self.ended {
            self.source.refill(&mut self.batch, len);
            self.next = 0;
            self.ended = self.batch.len() < len;
        }
        self.batch.len() - self.next
    }

    #[inline(always)]
    fn row(&self, row: usize) -> (Nanos, ClientId, EntryId) {
        let batch = &self.batch;
        (
            batch.times[row],
            batch.clients.get(row),
            batch.entries.get(row),
        )
    }
}

struct Merge<'a>([MergeInput<'a>; 2]);

impl Stream for Merge<'_> {
    fn refill(&mut self, batch: &mut Batch, len: usize) {
        batch.times.clear();
        let (clients, entries) = (batch.clients.refill(), batch.entries.refill());
        let [first, second] = &mut self.0;
        // Halving at each level keeps the buffers of a thousand sources small.
        let fetch = (len / 2).max(64);
        while batch.times.len() < len {
            let room = len - batch.times.len();
            let mut emit = |(time, client, entry)| {
                batch.times.push(time);
                clients.push(client);
                entries.push(entry);
            };
            match (first.available(fetch), second.available(fetch)) {
                (0, 0) => break,
                (left, 0) | (0, left) => {
                    let only = if first.next < first.batch.len() {
                        &mut *first
                    } else {
                        &mut *second
                    };
                    let rows = only.next..only.next + left.min(room);
                    only.next = rows.end;
                    rows.for_each(|row| emit(only.row(row)));
                }
                _ => {
                    let (mut a, mut b) = (first.next, second.next);
                    let stop = a + b + room;
                    while a < first.batch.len() && b < second.batch.len() && a + b < stop {
                        let (from_first, from_second) = (first.row(a), second.row(b));
                        let second_leads = from_second.0 < from_first.0;
                        emit(select_unpredictable(second_leads, from_second, from_first));
                        a += usize::from(!second_leads);
                        b += usize::from(second_leads);
                    }
                    (first.next, second.next) = (a, b);
                }
            }
        }
    }
}
