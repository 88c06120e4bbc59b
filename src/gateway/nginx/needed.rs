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

/// The most that a key's level can be after its latest request.
#[derive(Clone, Copy, Default)]
struct Bound {
    /// The second of that request, counted from 1, or 0 before the first request.
    second: u32,
    level: u32,
}

struct Zone<'a> {
    /// Its `limit_req` lines in all versions. The other kind of zone has none.
    lines: Vec<&'a nginx::Config>,
    /// The lowest level that any of them drains in a second, and that any lets pass at once.
    drain_rate: u64,
    undelayed: u64,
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
        let lowest = |of: fn(&nginx::Config) -> u64| lines.iter().map(|line| of(line)).min();
        Self {
            drain_rate: lowest(nginx::Config::drain_rate).unwrap_or(0),
            undelayed: (lowest(nginx::Config::undelayed).unwrap_or(0) * REQUEST)
                .min(u64::from(u32::MAX) - 1),
            bounds: vec![Bound::default(); keys as usize],
            is_needed: vec![lines.is_empty(); keys as usize],
            lines,
        }
    }

    #[inline]
    fn add(&mut self, key: usize, second: u32) {
        let bound = &mut self.bounds[key];
        // Requests in neighbouring seconds can come at the same instant.
        let pause = (second - bound.second).saturating_sub(1);
        let raised = u64::from(bound.level) + REQUEST * u64::from(bound.second > 0);
        let level = raised.saturating_sub(self.drain_rate.saturating_mul(pause.into()));
        *bound = Bound {
            second,
            level: level.try_into().unwrap_or(u32::MAX),
        };
        if level > self.undelayed {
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
            let second = (time.0 / Nanos::SECOND.0) as u32 + 1;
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
