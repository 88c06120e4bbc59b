//! A rate limiter that runs as several replicas, each with the full limit.

use itertools::Itertools;
use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::{AlgorithmConfig, Key, Limiter, Setting, Verdict};
use crate::request::Request;
use crate::rng::Seed;
use crate::units::{Cost, Nanos, Period};

/// Which replica a request goes to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Balance {
    /// Each in turn, over all requests.
    #[default]
    RoundRobin,
    Random,
    /// Always the same one for a client, chosen by a hash of the client.
    Sticky,
}

/// What replicas have counted and not yet told each other.
struct Gossip {
    every: Period,
    due: Nanos,
    untold: Vec<(usize, Key, Cost)>,
}

pub struct Replicas {
    copies: Vec<Box<dyn Limiter>>,
    /// The one that the latest request went to.
    current: usize,
    balance: Balance,
    gossip: Option<Gossip>,
    counts_rejected: bool,
    seed: Seed,
}

impl Replicas {
    /// With a `sync` of zero they share one count, which is the same as having one replica.
    pub fn new(
        rule: &AlgorithmConfig,
        setting: Setting,
        count: u16,
        balance: Balance,
        sync: Option<Nanos>,
        seed: Seed,
    ) -> Self {
        let count = if sync == Some(Nanos::ZERO) { 1 } else { count };
        let every = sync.and_then(Period::new).filter(|_| count > 1);
        Self {
            copies: (0..count).map(|_| rule.start(setting)).collect(),
            current: usize::from(count) - 1,
            balance,
            gossip: every.map(|every| Gossip {
                every,
                due: every.get(),
                untold: Vec::new(),
            }),
            counts_rejected: rule.counts_rejected(),
            seed,
        }
    }

    /// The limiter, if there is just one.
    pub fn only(&mut self) -> Option<&mut Box<dyn Limiter>> {
        self.copies.iter_mut().exactly_one().ok()
    }

    /// Picks the replica that the other methods then use.
    #[inline]
    pub fn route(&mut self, request: &Request, attempt: u32) {
        if self.copies.len() > 1 {
            self.exchange(request.at);
            let count = self.copies.len() as u32;
            self.current = match self.balance {
                Balance::RoundRobin if self.current + 1 == self.copies.len() => 0,
                Balance::RoundRobin => self.current + 1,
                Balance::Random => self
                    .seed
                    .rng_for(request.number, attempt)
                    .random_range(0..count) as usize,
                Balance::Sticky => self
                    .seed
                    .rng_for(request.client.into(), 0)
                    .random_range(0..count) as usize,
            };
        }
    }

    fn exchange(&mut self, now: Nanos) {
        let Some(gossip) = self.gossip.as_mut().filter(|gossip| gossip.due <= now) else {
            return;
        };
        // Charged just before the exchange, so that a window is not billed for the one before it.
        let then = gossip.due - Nanos(1);
        for (from, key, cost) in gossip.untold.drain(..) {
            let others = self
                .copies
                .iter_mut()
                .enumerate()
                .filter(|(to, _)| *to != from);
            others.for_each(|(_, copy)| copy.charge(then, key, cost));
        }
        gossip.due = Nanos((now.0 + 1).next_multiple_of(gossip.every.get().0));
    }

    #[inline(always)]
    fn tell(&mut self, key: Key, cost: Cost, verdict: Verdict) {
        if let Some(gossip) = &mut self.gossip
            && verdict.is_admit()
        {
            gossip.untold.push((self.current, key, cost));
        }
    }

    #[inline(always)]
    pub fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        let verdict = self.copies[self.current].decide(now, key, cost);
        self.tell(key, cost, verdict);
        verdict
    }

    pub fn check(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        self.copies[self.current].check(now, key, cost)
    }

    /// Counts a request that was checked, as its `verdict` requires.
    pub fn settle(&mut self, now: Nanos, key: Key, cost: Cost, verdict: Verdict) {
        if verdict.is_admit() || self.counts_rejected {
            self.copies[self.current].charge(now, key, cost);
        }
        self.tell(key, cost, verdict);
    }

    pub fn retry_after(&self, now: Nanos, key: Key, cost: Cost) -> Option<Nanos> {
        self.copies[self.current].retry_after(now, key, cost)
    }

    pub fn explain(&self, now: Nanos, key: Key, cost: Cost) -> String {
        let reason = self.copies[self.current].explain(now, key, cost);
        match self.copies.len() {
            1 => reason,
            _ => format!("replica {}: {reason}", self.current + 1),
        }
    }
}
