//! A `limit_req_zone`: the states of its keys, which it forgets as nginx does.

use std::hint::black_box;

use super::config::Config;
use super::level::{Nginx, State};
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
    order: Order,
    capacity: u32,
}

/// What a zone keeps to know which key to forget. The full order is slow to maintain, and is needed
/// only once a key can be forgotten before it has drained.
enum Order {
    Unneeded,
    /// While these are fewer than the zone holds, it has room for every key that has not drained.
    Lookups(Lookups),
    Full(RecentKeys),
}

/// The keys that were looked up in the current period and in the one before it.
struct Lookups {
    /// Any key drains within a period.
    period: Nanos,
    period_end: Nanos,
    keys: Vec<Key>,
    earlier: usize,
}

impl Lookups {
    #[inline]
    fn push(&mut self, now: Nanos, key: Key) {
        if now >= self.period_end {
            self.keys.drain(..self.earlier);
            (self.earlier, self.period_end) = (self.keys.len(), now.saturating_add(self.period));
        }
        self.keys.push(key);
    }

    #[cold]
    fn in_order(&self, keys: u32) -> RecentKeys {
        let mut recent = RecentKeys::new(keys);
        for &key in &self.keys {
            recent.remove(key);
            recent.push(key);
        }
        recent
    }
}

impl Zone {
    /// A zone for keys numbered below `keys`, with memory for `capacity` of them. `config` is its
    /// line with the largest burst.
    pub fn new(config: &Config, keys: u32, capacity: u32) -> Self {
        let order = if config.forgetting_matters() {
            Order::Full(RecentKeys::new(keys))
        } else if keys > capacity {
            Order::Lookups(Lookups {
                period: config.drain_time(),
                period_end: Nanos::ZERO,
                keys: Vec::new(),
                earlier: 0,
            })
        } else {
            Order::Unneeded
        };
        Self {
            nginx: config.algorithm(),
            states: vec![State::default(); keys as usize],
            order,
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

    /// Brings the state of a key that comes soon into the processor's cache.
    #[inline]
    pub fn fetch(&self, key: Key) {
        black_box(self.states[key as usize].0);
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
        match &mut self.order {
            Order::Unneeded => {}
            Order::Lookups(lookups) => {
                lookups.push(now, key);
                if lookups.keys.len() >= self.capacity as usize {
                    self.order = Order::Full(lookups.in_order(self.states.len() as u32));
                }
            }
            Order::Full(recent) => {
                if !recent.remove(key) {
                    let is_idle = |state| self.nginx.may_forget(state, now);
                    make_room(recent, &mut self.states, self.capacity, is_idle);
                }
                recent.push(key);
            }
        }
        &mut self.states[key as usize]
    }
}

/// Forgets a few idle keys. If the zone is still full, it forgets the oldest key and a few more
/// idle ones.
#[inline(never)]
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
    #[inline]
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

    #[inline(never)]
    fn fetch(&self, keys: &[Key]) {
        keys.iter().for_each(|&key| self.1.fetch(key));
        if let Order::Full(recent) = &self.1.order {
            recent.prefetch(keys);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::rng::Seed;

    #[test]
    fn a_zone_that_starts_without_the_full_order_gives_the_same_verdicts() {
        let config = Config {
            rate: "1/s".parse().unwrap(),
            burst: 1,
            nodelay: false,
            delay: 0,
        };
        for seed in 0..200 {
            let mut rng = Seed::new(seed).stream();
            let [mut lazy, mut full] =
                [(); 2].map(|()| (config.algorithm(), Zone::new(&config, 30, 12)));
            full.1.order = Order::Full(RecentKeys::new(30));
            let mut now = Nanos::ZERO;
            // The requests come ever faster, until the zone is too small for them.
            for longest_gap in (1..1_200).rev().step_by(3) {
                now += Nanos::from_millis(rng.random_range(0..longest_gap));
                let key = rng.random_range(0..30);
                assert_eq!(lazy.decide(now, key, 1), full.decide(now, key, 1));
            }
            assert!(matches!(lazy.1.order, Order::Full(_)));
        }
    }
}
