//! Finds the lines of a log that can be delayed or rejected, or can change another's verdict.
//!
//! Most keys never come near a limit. Their level has an upper bound that needs only the whole
//! second of each request, so it holds however the requests are spread within their seconds.

use itertools::{Itertools, izip};

use super::Config;
use super::limits::{Allowance, Limits};
use super::routes::{NO_KEY, Routes};
use crate::limiter::nginx::{self, REQUEST};
use crate::units::Nanos;

/// The most that a key's level can be, wherever in their seconds its requests fall.
#[derive(Clone, Copy, Default)]
struct Bound {
    /// The second of the key's latest request.
    second: u32,
    /// For one more request in that second, which may come before anything has drained.
    next: u32,
    /// At the end of that second, when only what was there at its start has surely drained.
    at_end: u32,
}

impl Bound {
    /// Counts a request, and returns the highest level that it can have.
    #[inline]
    fn add(&mut self, second: u32, drain_rate: u32) -> u32 {
        if second > self.second {
            let drained = drain_rate.saturating_mul(second - self.second - 1);
            self.next = self.at_end.saturating_sub(drained);
            (self.second, self.at_end) = (second, self.next.saturating_sub(drain_rate));
        }
        let level = self.next;
        self.next = level.saturating_add(REQUEST as u32);
        // At each request, nginx rounds down what has drained.
        self.at_end = self.at_end.saturating_add(REQUEST as u32 + 1);
        level
    }
}

struct Zone<'a> {
    /// Its `limit_req` lines in all versions. The other kind of zone has none.
    lines: Vec<&'a nginx::Config>,
    /// The lowest level that any of them drains in a second, and that any lets pass at once.
    drain_rate: u32,
    undelayed: u32,
    /// By key.
    bounds: Vec<Bound>,
    is_needed: Vec<bool>,
}

impl<'a> Zone<'a> {
    fn new(versions: &[&'a Limits], place: usize, keys: u32) -> Self {
        let all = versions.iter().flat_map(|limits| &limits.lines);
        let lines = all.filter_map(|line| match &line.allowance {
            Allowance::Requests(settings) if line.zone == place => Some(settings),
            _ => None,
        });
        let lines = lines.collect_vec();
        // The cap makes a key needed long before its bound saturates.
        let lowest = |of: fn(&nginx::Config) -> u64| {
            let lowest = lines.iter().map(|line| of(line)).min();
            lowest.unwrap_or(0).min(i32::MAX as u64) as u32
        };
        Self {
            drain_rate: lowest(nginx::Config::drain_rate),
            undelayed: lowest(|line| line.undelayed() * REQUEST),
            bounds: vec![Bound::default(); keys as usize],
            is_needed: vec![lines.is_empty(); keys as usize],
            lines,
        }
    }

    #[inline]
    fn add(&mut self, key: usize, second: u32) {
        if self.bounds[key].add(second, self.drain_rate) > self.undelayed {
            self.is_needed[key] = true;
        }
    }

    /// Whether other keys' requests can make it forget a key that has not drained.
    fn forgets_early(&self, capacity: usize, times: &[Nanos]) -> bool {
        let longest = self.lines.iter().map(|line| line.drain_time()).max();
        let span = longest.unwrap_or_default().saturating_add(Nanos::SECOND);
        let mut pairs = times.iter().zip(times.iter().skip(capacity - 1));
        self.lines.iter().any(|line| line.forgetting_matters())
            || (self.bounds.len() > capacity && pairs.any(|(&first, &last)| last - first <= span))
    }
}

impl Config {
    /// `times` are those of the rows, and `versions` are values for the config's limits.
    pub fn needed_rows(&self, versions: &[&Limits], routes: &Routes, times: &[Nanos]) -> Vec<bool> {
        let zones = routes.keys.iter().enumerate();
        let zones = zones.map(|(place, keys)| Zone::new(versions, place, keys.len()));
        let mut zones = zones.collect_vec();
        let zones_of = |route| self.lines_of(route).map(|line| line.zone).collect_vec();
        let by_route = routes.routes.iter().map(zones_of).collect_vec();
        let keys_of = |row| {
            let (route, keys) = routes.of(row);
            by_route[route].iter().zip(keys)
        };
        for (row, time) in times.iter().enumerate() {
            let second = (time.0 / Nanos::SECOND.0) as u32;
            keys_of(row).for_each(|(&zone, &key)| zones[zone].add(key as usize, second));
        }
        for (zone, own, keys) in izip!(&mut zones, &self.limits.zones, &routes.keys) {
            zone.is_needed[NO_KEY as usize] = false;
            let capacity = || own.capacity(self.key_bytes(&own.key, keys)) as usize;
            if zone.is_needed.contains(&true) && zone.forgets_early(capacity(), times) {
                zone.is_needed[NO_KEY as usize + 1..].fill(true);
            }
        }
        let is_needed = |(&zone, &key): (&usize, &u32)| zones[zone].is_needed[key as usize];
        (0..times.len())
            .map(|row| keys_of(row).any(is_needed))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::limiter::Algorithm;
    use crate::rng::Seed;

    #[test]
    fn no_level_is_above_its_bound() {
        for seed in 0..300 {
            let mut rng = Seed::new(seed).stream();
            let config = nginx::Config {
                rate: format!("{}/m", rng.random_range(1..900)).parse().unwrap(),
                burst: 1_000,
                nodelay: true,
                delay: 0,
            };
            let (limiter, drain_rate) = (config.algorithm(), config.drain_rate());
            let (mut state, mut bound, mut millis) = (Default::default(), Bound::default(), 0);
            for _ in 0..300 {
                millis += rng.random_range(0..6_000_000 / drain_rate) >> rng.random_range(0..5);
                limiter.charge(&mut state, Nanos::from_millis(millis), 1);
                let highest = bound.add((millis / 1000) as u32, drain_rate as u32);
                assert!(state.1 <= highest.into(), "seed {seed}");
            }
        }
    }

    #[test]
    fn steady_requests_below_the_rate_keep_a_low_bound() {
        let mut bound = Bound::default();
        let levels = (0..1_000).map(|request| bound.add(request / 4, 10_000));
        assert_eq!(levels.max(), Some(7_004));
    }
}
