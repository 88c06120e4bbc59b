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
    /// `None` if forgetting cannot change a verdict.
    recent: Option<RecentKeys>,
    capacity: u32,
}

impl Zone {
    /// A zone for keys numbered below `keys`, with memory for `capacity` of them. `config` is its
    /// line with the largest burst.
    pub fn new(config: &Config, keys: u32, capacity: u32) -> Self {
        Self {
            nginx: config.algorithm(),
            states: vec![State::default(); keys as usize],
            recent: (keys > capacity || config.forgetting_matters()).then(|| RecentKeys::new(keys)),
            capacity,
        }
    }

    #[inline]
    pub fn check(&mut self, line: &Nginx, now: Nanos, key: Key) -> Verdict {
        line.check(self.look_up(now, key), now, 1)
    }

    /// Call it after [`Self::check`], which looks the key up.
    #[inline]
    pub fn charge(&mut self, line: &Nginx, now: Nanos, key: Key) {
        line.charge(&mut self.states[key as usize], now, 1);
    }

    /// Brings the states of the keys that come next into the processor's cache.
    #[inline(never)]
    pub fn fetch(&self, keys: &[Key]) {
        for &key in keys {
            black_box(self.states[key as usize]);
        }
        self.recent.iter().for_each(|recent| recent.prefetch(keys));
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
        if let Some(recent) = &mut self.recent {
            if !recent.remove(key) {
                make_room(recent, &mut self.states, self.capacity, |state| {
                    self.nginx.may_forget(state, now)
                });
            }
            recent.push(key);
        }
        &mut self.states[key as usize]
    }
}

/// Forgets a few idle keys. If the zone is still full, it forgets the oldest key and a few more
/// idle ones.
fn make_room(
    recent: &mut RecentKeys,
    states: &mut [State],
    capacity: u32,
    is_idle: impl Fn(State) -> bool,
) {
    let mut forget_oldest = |recent: &mut RecentKeys, is_forced: bool| {
        let key = (recent.oldest()).filter(|&key| is_forced || is_idle(states[key as usize]))?;
        recent.remove(key);
        states[key as usize] = State::default();
        Some(())
    };
    _ = (0..FORGOTTEN_PER_NEW_KEY).try_for_each(|_| forget_oldest(recent, false));
    if recent.len() >= capacity {
        _ = (0..=FORGOTTEN_PER_NEW_KEY).try_for_each(|count| forget_oldest(recent, count == 0));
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
        self.0.charge(self.1.look_up(now, key), now, 1);
    }

    fn retry_after(&self, now: Nanos, key: Key, _: Cost) -> Option<Nanos> {
        self.1.retry_after(&self.0, now, key)
    }

    fn explain(&self, now: Nanos, key: Key, _: Cost) -> String {
        self.1.explain(&self.0, now, key)
    }

    fn fetch(&self, keys: &[Key]) {
        self.1.fetch(keys);
    }
}
