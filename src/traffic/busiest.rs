//! The one key that stands for a keyed limiter in claims and charts: the one that offers the most
//! within one of its windows.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Feed, Keying, Scope, Supply, Synthetic, Traffic};
use crate::collections::locked;
use crate::limiter::Keys;
use crate::logs::Trace;
use crate::request::{ClientId, KeyBy, Kind};
use crate::units::{Nanos, Period};

/// How to tell which key is busiest.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Density {
    pub by: KeyBy,
    pub window: Period,
    pub in_cost: bool,
    pub duration: Nanos,
}

/// The client and kind of a request that has the key, unless there is no such request.
type Sample = Option<(ClientId, Kind)>;

/// Finding it takes a pass over a trace, and a sweep asks the same for many candidates.
pub(super) type Found = Mutex<HashMap<Density, Sample>>;

impl Traffic {
    pub fn busiest(&self, density: Density, scope: &Scope) -> Sample {
        let find = |density: &Density| {
            let keying = self.keying(&density.by);
            let Keys::Dense(count) = keying.range(self) else {
                return None;
            };
            let mut loads = Loads {
                traffic: self,
                density,
                keying,
                scope,
                by_key: vec![0.0; count as usize],
                most: (0.0, None),
            };
            for feed in &self.feeds {
                match &feed.supply {
                    Supply::Recorded { trace, .. } => loads.slide_over(trace, feed),
                    Supply::Synthetic { source, .. } => loads.estimate(source, feed),
                }
            }
            loads.most.1
        };
        if !scope.is_everything() {
            return find(&density);
        }
        let mut found = locked(&self.busiest);
        *found.entry(density).or_insert_with_key(find)
    }
}

struct Loads<'a> {
    traffic: &'a Traffic,
    density: &'a Density,
    keying: Keying,
    scope: &'a Scope,
    by_key: Vec<f64>,
    most: (f64, Sample),
}

impl Loads<'_> {
    #[inline(always)]
    fn add(&mut self, client: ClientId, kind: Kind, requests: f64) {
        if self.scope.covers(client, kind) {
            let cost = if self.density.in_cost {
                self.traffic.catalog.costs.get(kind as usize)
            } else {
                1
            };
            let load = &mut self.by_key[self.keying.key(client, kind) as usize];
            *load += requests * f64::from(cost);
            if *load > self.most.0 {
                self.most = (*load, Some((client, kind)));
            }
        }
    }

    fn slide_over(&mut self, trace: &Trace, feed: &Feed) {
        // Two whole-second stamps that are a window apart can hide a shorter gap.
        let blur = if trace.whole_seconds {
            Nanos(1)
        } else {
            Nanos::ZERO
        };
        let window = self.density.window.get() + blur;
        let times = &trace.times[..feed.expected(self.density.duration) as usize];
        let (first_client, clients) = (feed.clients.start, &*trace.clients.ids);
        let mut oldest = 0;
        for (row, &time) in times.iter().enumerate() {
            while time - times[oldest] >= window {
                self.add(
                    first_client + clients.get(oldest),
                    feed.kinds.start + oldest as Kind,
                    -1.0,
                );
                oldest += 1;
            }
            self.add(
                first_client + clients.get(row),
                feed.kinds.start + row as Kind,
                1.0,
            );
        }
    }

    /// The first clients of a source send the most, so a sample of them is enough.
    fn estimate(&mut self, source: &Synthetic, feed: &Feed) {
        let active = source.senders.active(self.density.duration);
        let densest = source.shape.densest(active, self.density.window.get());
        let weight = |rank: usize| libm::pow(rank as f64, -source.senders.zipf.unwrap_or(0.0));
        let clients = feed.clients.len();
        let sampled = clients.min(1_000);
        let rest = (clients - sampled) as f64 * weight(clients.midpoint(sampled));
        let total = ((1..=sampled).map(weight).sum::<f64>() + rest) * feed.kinds.len() as f64;
        for (client, rank) in feed.clients.clone().zip(1..=sampled) {
            feed.kinds
                .clone()
                .for_each(|kind| self.add(client, kind, densest * weight(rank) / total));
        }
    }
}
