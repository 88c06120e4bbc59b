//! A `limit_req_zone`: the states of its keys, which it forgets as nginx does.

use std::hint::black_box;

use super::{Config, Nginx, State};
use crate::limiter::recent_keys::RecentKeys;
use crate::limiter::{Algorithm, Key, Limiter, Verdict};
use crate::units::{Cost, Nanos};

/// How many idle keys nginx tries to forget before it adds one.
const FORGOTTEN_PER_NEW_KEY: usize = 2;

/// The states of a zone's keys. Several `limit_req` lines can share a zone, so each method takes
/// the line that asks.
pub struct Zone {
    /// Only its rate is used, to tell which keys have drained.
    nginx: Nginx,
    states: Vec<State>,
    recent: RecentKeys,
    capacity: u32,
}

impl Zone {
    /// A zone for keys numbered below `keys`, with memory for `capacity` of them.
    pub fn new(config: &Config, keys: u32, capacity: u32) -> Self {
        Self {
            nginx: config.algorithm(),
            states: vec![State::default(); keys as usize],
            recent: RecentKeys::new(keys),
            capacity,
        }
    }

    #[inline]
    pub fn check(&mut self, line: &Nginx, now: Nanos, key: Key) -> Verdict {
        line.check(self.look_up(now, key), now, 1)
    }

    #[inline]
    pub fn charge(&mut self, line: &Nginx, now: Nanos, key: Key) {
        line.charge(self.look_up(now, key), now, 1);
    }

    pub fn retry_after(&self, line: &Nginx, now: Nanos, key: Key) -> Option<Nanos> {
        line.retry_after(&self.states[key as usize], now, 1)
    }

    pub fn explain(&self, line: &Nginx, now: Nanos, key: Key) -> String {
        line.explain(&self.states[key as usize], now, 1)
    }

    /// Makes `key` the most recently used, adding it if it is new.
    #[inline]
    fn look_up(&mut self, now: Nanos, key: Key) -> &mut State {
        if !self.recent.remove(key) {
            self.make_room(now);
        }
        self.recent.push(key);
        &mut self.states[key as usize]
    }

    fn make_room(&mut self, now: Nanos) {
        self.forget_idle_keys(now);
        if self.recent.len() >= self.capacity
            && let Some(oldest) = self.recent.oldest()
        {
            self.forget(oldest);
            self.forget_idle_keys(now);
        }
    }

    fn forget_idle_keys(&mut self, now: Nanos) {
        for _ in 0..FORGOTTEN_PER_NEW_KEY {
            match self.recent.oldest() {
                Some(key) if self.nginx.may_forget(self.states[key as usize], now) => {
                    self.forget(key)
                }
                _ => return,
            }
        }
    }

    fn forget(&mut self, key: Key) {
        self.recent.remove(key);
        self.states[key as usize] = State::default();
    }
}

/// A zone and its one `limit_req` line.
impl Limiter for (Nginx, Zone) {
    #[inline(always)]
    fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        self.0.decide(self.1.look_up(now, key), now, cost)
    }

    fn check(&mut self, now: Nanos, key: Key, _: Cost) -> Verdict {
        self.1.check(&self.0, now, key)
    }

    fn charge(&mut self, now: Nanos, key: Key, _: Cost) {
        self.1.charge(&self.0, now, key);
    }

    fn retry_after(&self, now: Nanos, key: Key, _: Cost) -> Option<Nanos> {
        self.1.retry_after(&self.0, now, key)
    }

    fn explain(&self, now: Nanos, key: Key, _: Cost) -> String {
        self.1.explain(&self.0, now, key)
    }

    #[inline(never)]
    fn fetch(&self, keys: &[Key]) {
        for &key in keys {
            black_box(self.1.states[key as usize]);
        }
        self.1.recent.prefetch(keys);
    }
}
