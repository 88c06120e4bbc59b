//! A rate limiter that runs as several replicas, each with the full limit.

use itertools::Itertools;

use crate::limiter::{AlgorithmConfig, Key, Limiter, RunInfo, Verdict};
use crate::rng::Seed;
use crate::sim::balancer::Balancer;
use crate::sim::{Call, Replication};
use crate::units::{Cost, Nanos};

/// The admissions that replicas have not yet reported to each other.
struct Unsynced {
    interval: Nanos,
    next_sync: Nanos,
    /// The replica, key and cost of each admission.
    admissions: Vec<(usize, Key, Cost)>,
}

pub struct Replicas {
    limiters: Vec<Box<dyn Limiter>>,
    balancer: Balancer,
    unsynced: Option<Unsynced>,
    counts_rejected: bool,
}

impl Replicas {
    pub fn new(
        algorithm: &AlgorithmConfig,
        run: RunInfo,
        replication: &Replication,
        seed: Seed,
    ) -> Self {
        // Replicas that share one count behave as one replica.
        let count = if replication.sync == Some(Nanos::ZERO) {
            1
        } else {
            replication.replicas()
        };
        let unsynced = |interval| Unsynced {
            interval,
            next_sync: interval,
            admissions: Vec::new(),
        };
        Self {
            limiters: (0..count).map(|_| algorithm.start(run)).collect(),
            balancer: Balancer::new(replication.balance.unwrap_or_default(), count.into(), seed),
            unsynced: replication.sync.filter(|_| count > 1).map(unsynced),
            counts_rejected: algorithm.counts_rejected(),
        }
    }

    /// The limiter, if there is just one.
    pub fn only(&mut self) -> Option<&mut Box<dyn Limiter>> {
        self.limiters.iter_mut().exactly_one().ok()
    }

    /// Picks the replica that decides on this call.
    #[inline]
    pub fn route(&mut self, call: &Call) {
        if self.limiters.len() > 1 {
            self.balancer.last = self.replica_for(call);
        }
    }

    /// The replica that a call would go to, after any sync that is due.
    fn replica_for(&mut self, call: &Call) -> usize {
        self.sync(call.now());
        self.balancer.choose(call)
    }

    fn sync(&mut self, now: Nanos) {
        let Some(unsynced) = self
            .unsynced
            .as_mut()
            .filter(|unsynced| unsynced.next_sync <= now)
        else {
            return;
        };
        // The charge is dated just before the sync, so that a new window does not pay for the old.
        let charged_at = unsynced.next_sync - Nanos(1);
        for (admitted_by, key, cost) in unsynced.admissions.drain(..) {
            for (replica, limiter) in self.limiters.iter_mut().enumerate() {
                if replica != admitted_by {
                    limiter.charge(charged_at, key, cost);
                }
            }
        }
        unsynced.next_sync = Nanos((now.0 + 1).next_multiple_of(unsynced.interval.0));
    }

    #[inline]
    fn note_for_sync(&mut self, key: Key, cost: Cost, verdict: Verdict) {
        if let Some(unsynced) = &mut self.unsynced
            && verdict.is_admit()
        {
            unsynced.admissions.push((self.balancer.last, key, cost));
        }
    }

    #[inline]
    pub fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        let verdict = self.limiters[self.balancer.last].decide(now, key, cost);
        self.note_for_sync(key, cost, verdict);
        verdict
    }

    /// Like [`Self::decide`], but faster. The caller knows that there is only one replica.
    #[inline]
    pub fn decide_alone(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        self.limiters[0].decide(now, key, cost)
    }

    pub fn check(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        self.limiters[self.balancer.last].check(now, key, cost)
    }

    /// Counts an attempt that was checked, if its `verdict` is one that the algorithm counts.
    pub fn charge(&mut self, now: Nanos, key: Key, cost: Cost, verdict: Verdict) {
        if verdict.is_admit() || self.counts_rejected {
            self.limiters[self.balancer.last].charge(now, key, cost);
        }
        self.note_for_sync(key, cost, verdict);
    }

    pub fn retry_after(&self, now: Nanos, key: Key, cost: Cost) -> Option<Nanos> {
        self.limiters[self.balancer.last].retry_after(now, key, cost)
    }

    /// The reason for the verdict on a call that has not yet been routed.
    pub fn explain(&mut self, call: &Call, key: Key) -> String {
        let replica = self.replica_for(call);
        let reason = self.limiters[replica].explain(call.now(), key, call.cost);
        match self.limiters.len() {
            1 => reason,
            _ => format!("replica {}: {reason}", replica + 1),
        }
    }
}
