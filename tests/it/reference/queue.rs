//! The calls that wait for a replica's workers, under each discipline.

use super::system::{Discipline, Service, Time};

#[derive(Default)]
pub struct Queue {
    /// Attempts with their sources, the oldest first.
    waiting: Vec<(usize, usize)>,
    last_empty: Time,
    /// For CoDel: the waits seen in this interval, its end, and the verdict on the one before.
    waits: Vec<Time>,
    interval_end: Time,
    is_overloaded: bool,
}

impl Queue {
    /// Adds an attempt, and returns the one that a full queue then turns away.
    pub fn push(
        &mut self,
        service: &Service,
        id: usize,
        source: usize,
        now: Time,
    ) -> Option<usize> {
        if self.waiting.is_empty() {
            self.last_empty = now;
        }
        self.waiting.push((id, source));
        if self.waiting.len() <= service.queue? {
            return None;
        }
        let rank = |place: &usize| match service.discipline {
            Discipline::Priority(sources) => {
                let mut sources = sources.into_iter();
                let source = self.waiting[*place].1;
                sources
                    .position(|named| named == source)
                    .unwrap_or(usize::MAX)
            }
            _ => 0,
        };
        let least_important = (0..self.waiting.len()).max_by_key(rank)?;
        Some(self.waiting.remove(least_important).0)
    }

    pub fn pop(&mut self, service: &Service, now: Time) -> Option<usize> {
        let newest = self.waiting.len().checked_sub(1)?;
        let place = match service.discipline {
            Discipline::Lifo => newest,
            Discipline::AdaptiveLifo { interval } if now - self.last_empty > interval => newest,
            Discipline::Priority(sources) => {
                let first_of = |source| self.waiting.iter().position(|call| call.1 == source);
                sources.into_iter().find_map(first_of).unwrap_or(0)
            }
            _ => 0,
        };
        Some(self.waiting.remove(place).0)
    }

    /// Takes an attempt out, and says whether it was there.
    pub fn withdraw(&mut self, id: usize) -> bool {
        self.waiting.extract_if(.., |call| call.0 == id).count() > 0
    }

    /// Whether a call that would begin after this `wait` is dropped instead.
    pub fn sheds(&mut self, service: &Service, now: Time, wait: Time) -> bool {
        let Discipline::Codel { target, interval } = service.discipline else {
            return false;
        };
        if !self.waits.is_empty() && now > self.interval_end {
            self.is_overloaded = self.waits.iter().all(|&wait| wait > target);
            (self.waits, self.interval_end) = (vec![wait], now + interval);
            return false;
        }
        self.waits.push(wait);
        self.is_overloaded && wait > 2 * target
    }
}
