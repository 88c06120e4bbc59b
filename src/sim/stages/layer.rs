//! A running layer: one part, or several rate limiters that act together.

use itertools::Itertools;

use super::gate::{Gate, Machine};
use super::{Action, Call, Context, FlightId, Outcome, StageSpec};
use crate::collections::Column;
use crate::limiter::{Key, Sifted, Verdict};
use crate::request::{Batch, Request};
use crate::traffic::{Catalog, Keying};
use crate::units::{Cost, Nanos};

pub struct Layer<'a> {
    gates: Vec<Gate<'a>>,
    has_replicas: bool,
    catalog: &'a Catalog,
    keys: Column<Key>,
    costs: Column<Cost>,
}

impl<'a> Layer<'a> {
    /// If there are several `parts`, all are rate limiters.
    pub fn start(parts: &'a [StageSpec], site: Context<'a>) -> Self {
        Self {
            gates: parts.iter().map(|part| Gate::start(part, site)).collect(),
            has_replicas: parts.iter().any(|part| part.replication.replicas() > 1),
            catalog: &site.traffic.catalog,
            keys: Column::default(),
            costs: Column::default(),
        }
    }

    /// Decides on a call.
    #[inline(always)]
    pub fn meet(&mut self, call: &Call) -> Action {
        self.route(call);
        self.decide(call)
    }

    /// The same, with the reason in the layer's own terms.
    pub fn meet_and_explain(&mut self, call: &Call) -> (Action, String) {
        self.route(call);
        let reason = self.explain(call);
        (self.decide(call), reason)
    }

    #[inline(always)]
    fn route(&mut self, call: &Call) {
        if self.has_replicas {
            self.gates.iter_mut().for_each(|gate| gate.route(call));
        }
    }

    #[inline(always)]
    fn decide(&mut self, call: &Call) -> Action {
        match &mut self.gates[..] {
            [gate] => gate.meet(call, self.catalog),
            _ => self.meet_zones(call).into(),
        }
    }

    fn explain(&self, call: &Call) -> String {
        let named =
            |gate: &Gate<'_>| format!("{}: {}", gate.name, gate.explain(call, self.catalog));
        match &self.gates[..] {
            [gate] => gate.explain(call, self.catalog),
            gates => gates.iter().map(named).join("; "),
        }
    }

    /// As nginx treats the zones of one location: the first that rejects ends it and the others
    /// are not charged; otherwise all are, and the longest delay applies.
    #[inline(never)]
    fn meet_zones(&mut self, call: &Call) -> Verdict {
        let (now, cost) = (call.now(), call.cost);
        let mut longest = Nanos::ZERO;
        for (zone, key) in self.gates.iter_mut().filter_map(|gate| gate.zone(call)) {
            match zone.check(now, key, cost) {
                Verdict::Admit(wait) => longest = longest.max(wait),
                rejection => {
                    zone.settle(now, key, cost, rejection);
                    return rejection;
                }
            }
        }
        let admission = Verdict::Admit(longest);
        for (zone, key) in self.gates.iter_mut().filter_map(|gate| gate.zone(call)) {
            zone.settle(now, key, cost, admission);
        }
        admission
    }

    /// [`Self::meet`] for a batch of first attempts, at a layer whose devices are all plain.
    pub fn sift(&mut self, batch: &Batch, out: &mut Sifted) {
        self.costs.look_up(&self.catalog.costs, &batch.kinds);
        if let [
            Gate {
                scope,
                keying,
                machine: Machine::Limit(replicas),
                ..
            },
        ] = &mut self.gates[..]
            && let Some(limiter) = replicas.only().filter(|_| scope.is_everything())
        {
            return limiter.decide_all(
                &batch.times,
                keying.keys(batch, &mut self.keys),
                &self.costs,
                out,
            );
        }
        out.fill(batch.len(), |row| {
            let call = Call {
                request: batch.get(row),
                attempt: 0,
                cost: self.costs.get(row),
                flight: 0,
            };
            match self.meet(&call) {
                Action::Pass(wait) => Verdict::Admit(wait),
                Action::Reject(refusal) => Verdict::Reject(refusal),
                action => unreachable!("a plain layer answered {action:?}"),
            }
        });
    }

    /// After a rejection: how long until the same request would pass, if the layer can tell.
    pub fn retry_after(&self, call: &Call) -> Option<Nanos> {
        (self.gates.iter()).try_fold(Nanos::ZERO, |longest, gate| {
            Some(longest.max(gate.retry_after(call)?))
        })
    }

    pub fn keying(&self) -> &Keying {
        &self.gates[0].keying
    }

    /// Whether it needs to hear how the calls that it let through end.
    pub fn listens(&self) -> bool {
        matches!(
            self.gates[0].machine,
            Machine::Concurrency(_) | Machine::Breaker(_)
        )
    }

    /// Hears `now` that a flight will succeed at `end`. Returns false if it must be told then.
    #[inline(always)]
    pub fn foretell(&mut self, flight: FlightId, now: Nanos, end: Nanos) -> bool {
        match &mut self.gates[0].machine {
            Machine::Breaker(breaker) => breaker.foretell(flight, now, end),
            _ => !self.listens(),
        }
    }

    /// The caller has stopped waiting for a flight, whose work goes on.
    #[inline(always)]
    pub fn abandon(&mut self, flight: FlightId, now: Nanos, outcome: Outcome) {
        if let Machine::Breaker(breaker) = &mut self.gates[0].machine {
            breaker.learn(flight, now, outcome);
        }
    }

    /// A flight has ended. Returns a parked one that may now go on.
    #[inline(always)]
    pub fn leave(&mut self, flight: FlightId, now: Nanos, outcome: Outcome) -> Option<FlightId> {
        self.abandon(flight, now, outcome);
        match &mut self.gates[0].machine {
            Machine::Concurrency(slots) => slots.leave(flight),
            _ => None,
        }
    }

    /// Ends a flight's wait, and says whether it was still parked here.
    pub fn evict(&mut self, flight: FlightId, request: &Request, now: Nanos) -> bool {
        let gate = &mut self.gates[0];
        match (gate.key(request), &mut gate.machine) {
            (Some(key), Machine::Concurrency(slots)) => slots.evict(flight, key, now),
            _ => false,
        }
    }
}
