//! Rate limiters with replicas, and a layer of several. A limiter keeps a list of all that it was
//! charged, and works each verdict out from that list.

use super::draws::Draws;
use super::system::{Algorithm, Balance, Request, Time, Zone};

/// Later than any limiter in these tests stays full.
const FAR: Time = 1 << 44;

#[derive(Clone, Copy)]
struct Charge {
    at: Time,
    key: usize,
    cost: u64,
}

/// The wait of a request that is admitted, given the earlier `charges` of its key.
fn wait(algorithm: Algorithm, charges: &[Charge], now: Time, cost: u64) -> Option<Time> {
    // When a bucket would have made up for all the charges.
    let settled_at = |interval: Time| {
        let after =
            |settled: Time, charge: &Charge| settled.max(charge.at) + charge.cost * interval;
        charges.iter().fold(0, after).max(now)
    };
    match algorithm {
        Algorithm::FixedWindow { limit, window, .. } => {
            let current = (charges.iter()).filter(|charge| charge.at / window == now / window);
            (current.map(|charge| charge.cost).sum::<u64>() + cost <= limit).then_some(0)
        }
        Algorithm::TokenBucket {
            interval,
            burst,
            max_wait,
        } => {
            let full_in = settled_at(interval) - now + cost * interval;
            let wait = full_in.saturating_sub(burst * interval);
            (cost <= burst && wait <= max_wait).then_some(wait)
        }
        Algorithm::LeakyBucket { interval, queue } => {
            Some(settled_at(interval) - now).filter(|&wait| wait <= queue * interval)
        }
    }
}

struct Replicas<'a> {
    config: &'a Zone,
    /// For each replica.
    charges: Vec<Vec<Charge>>,
    /// What was admitted since the last sync, and by which replica.
    unsynced: Vec<(usize, Charge)>,
    attempts_seen: u32,
    /// The replica that has the present attempt.
    chosen: usize,
}

impl Replicas<'_> {
    fn choose(&mut self, draws: Draws) {
        let Zone { name, replicas, .. } = self.config;
        self.chosen = match self.config.balance {
            _ if self.config.sync == Some(0) => 0,
            Balance::RoundRobin => self.attempts_seen % replicas,
            Balance::Random => draws.random_replica(name, *replicas),
            Balance::Sticky => draws.sticky_replica(name, *replicas),
            Balance::TwoChoices => panic!("only a service knows the load of its replicas"),
        } as usize;
        self.attempts_seen += 1;
    }

    /// Does the syncs that were due by `now`, each in the last nanosecond of its period.
    fn sync(&mut self, now: Time) {
        let Some(period) = self.config.sync.filter(|&period| period > 0) else {
            return;
        };
        let is_due = |(_, charge): &mut (usize, Charge)| charge.at / period < now / period;
        for (from, charge) in self.unsynced.extract_if(.., is_due) {
            let at = (charge.at / period + 1) * period - 1;
            for (to, charges) in self.charges.iter_mut().enumerate() {
                if to != from {
                    charges.push(Charge { at, ..charge });
                }
            }
        }
    }

    fn wait(&self, request: &Request, now: Time) -> Option<Time> {
        let Some(key) = self.config.scope.key(request) else {
            return Some(0);
        };
        let mut charges = self.charges[self.chosen].clone();
        charges.retain(|charge| charge.key == key);
        wait(self.config.algorithm, &charges, now, request.cost)
    }

    fn charge(&mut self, request: &Request, at: Time) -> Option<Charge> {
        let (key, cost) = (self.config.scope.key(request)?, request.cost);
        let charge = Charge { at, key, cost };
        self.charges[self.chosen].push(charge);
        Some(charge)
    }

    /// Searches for the first instant at which the request would pass.
    fn retry_after(&self, request: &Request, now: Time) -> Option<Time> {
        let passes_after = |pause| self.wait(request, now + pause).is_some();
        let (mut low, mut high) = (0, 1);
        while !passes_after(high) {
            high = Some(high * 16).filter(|&high| high <= FAR)?;
        }
        while low < high {
            let middle = low.midpoint(high);
            if passes_after(middle) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Some(low)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rejection {
    pub retry_after: Option<Time>,
    pub never_fits: bool,
}

pub struct Zones<'a>(Vec<Replicas<'a>>);

impl<'a> Zones<'a> {
    pub fn new(zones: &'a [Zone]) -> Self {
        let start = |config: &'a Zone| Replicas {
            config,
            charges: vec![Vec::new(); config.replicas as usize],
            unsynced: Vec::new(),
            attempts_seen: 0,
            chosen: 0,
        };
        Self(zones.iter().map(start).collect())
    }

    /// The wait of an attempt that is admitted.
    pub fn decide(&mut self, draws: Draws, now: Time) -> Result<Time, Rejection> {
        let request = &draws.request;
        for zone in &mut self.0 {
            zone.sync(now);
            zone.choose(draws);
        }
        let waits: Vec<_> = self.0.iter().map(|zone| zone.wait(request, now)).collect();
        if let Some(first) = waits.iter().position(Option::is_none) {
            return Err(self.reject(first, request, now));
        }
        for zone in &mut self.0 {
            if let Some(charge) = zone.charge(request, now) {
                zone.unsynced.push((zone.chosen, charge));
            }
        }
        Ok(waits.into_iter().flatten().max().unwrap())
    }

    fn reject(&mut self, zone: usize, request: &Request, now: Time) -> Rejection {
        if let Algorithm::FixedWindow {
            count_rejected: true,
            ..
        } = self.0[zone].config.algorithm
        {
            self.0[zone].charge(request, now);
        }
        let pauses: Vec<_> = (self.0.iter())
            .map(|zone| zone.retry_after(request, now))
            .collect();
        Rejection {
            never_fits: pauses[zone].is_none(),
            retry_after: (pauses.into_iter()).try_fold(0, |most, pause| Some(pause?.max(most))),
        }
    }
}
