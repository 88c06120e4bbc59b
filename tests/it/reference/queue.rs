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
    /// Adds an attempt, unless the queue is full.
    pub fn push(&mut self, service: &Service, id: usize, source: usize, now: Time) -> bool {
        if Some(self.waiting.len()) == service.queue {
            return false;
        }
        if self.waiting.is_empty() {
            self.last_empty = now;
        }
        self.waiting.push((id, source));
        true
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
