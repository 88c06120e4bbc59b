//! The calls that wait for a worker, and the disciplines that choose among them.

use std::collections::VecDeque;

use super::config::{Discipline, ServerConfig};
use crate::request::Class;
use crate::sim::AttemptId;
use crate::units::{Nanos, Period};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Waiting {
    pub id: AttemptId,
    pub since: Nanos,
}

pub(super) struct Queue {
    discipline: Discipline,
    /// The calls of each priority, oldest first. Without priorities there is one level.
    levels: Vec<VecDeque<Waiting>>,
    level_of_class: Vec<u32>,
    pub len: u64,
    capacity: u64,
    /// The last instant at which the queue was empty.
    last_empty: Nanos,
    interval: Nanos,
    codel: Codel,
}

impl Queue {
    pub fn new(config: &ServerConfig, class_names: &[String]) -> Self {
        let last_level = config.priority.len();
        let level_of = |class| {
            config
                .priority
                .iter()
                .position(|name| name == class)
                .unwrap_or(last_level) as u32
        };
        Self {
            discipline: config.discipline,
            levels: vec![VecDeque::new(); last_level + 1],
            level_of_class: class_names.iter().map(level_of).collect(),
            len: 0,
            capacity: config.queue.unwrap_or(u64::MAX),
            last_empty: Nanos::ZERO,
            interval: config.interval.map_or(Nanos::from_millis(100), Period::get),
            codel: Codel {
                target: config.target.map_or(Nanos::from_millis(5), Period::get),
                ..Codel::default()
            },
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds a call. A full queue returns the newest call of its least important class, which may
    /// be this one.
    pub fn push(&mut self, call: Waiting, class: Class) -> Option<Waiting> {
        if self.len == 0 {
            self.last_empty = call.since;
        }
        self.levels[self.level_of_class[class as usize] as usize].push_back(call);
        if self.len == self.capacity {
            return self.levels.iter_mut().rev().find_map(VecDeque::pop_back);
        }
        self.len += 1;
        None
    }

    /// Takes the call whose turn it is.
    #[inline]
    pub fn pop(&mut self, now: Nanos) -> Option<Waiting> {
        self.len = self.len.checked_sub(1)?;
        let takes_newest = match self.discipline {
            Discipline::Lifo => true,
            Discipline::AdaptiveLifo => now - self.last_empty > self.interval,
            _ => false,
        };
        let level = self.levels.iter_mut().find(|level| !level.is_empty())?;
        if takes_newest {
            level.pop_back()
        } else {
            level.pop_front()
        }
    }

    /// Takes out a call whose `max_wait` is over, and returns whether it was still waiting. All
    /// calls may wait equally long, so such a call is the oldest of its level.
    pub fn expire(&mut self, call: Waiting) -> bool {
        let mut levels = self.levels.iter_mut();
        let was_waiting =
            levels.any(|level| level.pop_front_if(|oldest| *oldest == call).is_some());
        self.len -= u64::from(was_waiting);
        was_waiting
    }

    /// Whether a call that would begin now, after this `wait`, is dropped instead.
    #[inline]
    pub fn sheds(&mut self, now: Nanos, wait: Nanos) -> bool {
        self.discipline == Discipline::Codel && self.codel.drops(now, wait, self.interval)
    }
}

/// Controlled delay, as in Facebook's folly library: a queue is overloaded if even its shortest
/// wait in the last interval was above the target.
#[derive(Default)]
struct Codel {
    target: Nanos,
    interval_end: Nanos,
    /// The shortest wait in this interval. `None` before the first call.
    shortest_wait: Option<Nanos>,
    is_overloaded: bool,
}

impl Codel {
    fn drops(&mut self, now: Nanos, wait: Nanos, interval: Nanos) -> bool {
        let Some(shortest) = self.shortest_wait.replace(wait) else {
            return false;
        };
        if now > self.interval_end {
            self.is_overloaded = shortest > self.target;
            self.interval_end = now + interval;
            return false;
        }
        self.shortest_wait = Some(shortest.min(wait));
        self.is_overloaded && wait > self.target.saturating_mul(2)
    }
}
