//! One rate limiter as a stage, or several that act together as nginx's zones do.

use itertools::Itertools;

use super::replicas::Replicas;
use crate::collections::Column;
use crate::limiter::{
    AlgorithmConfig, BatchVerdicts, FETCHED_TOGETHER, Key, LimiterConfig, Verdict,
};
use crate::request::Batch;
use crate::sim::selector::{Selected, Selector};
use crate::sim::{Action, Call, Context, KeyUse, Setup, Stage, StageConfig, StageSpec};
use crate::units::{Cost, Nanos};

impl StageConfig for AlgorithmConfig {
    fn algorithm(&self) -> Option<&AlgorithmConfig> {
        Some(self)
    }

    fn can_delay(&self) -> bool {
        LimiterConfig::can_delay(&**self)
    }

    fn key_use(&self) -> KeyUse {
        if self.is_global() {
            KeyUse::OnlyIfGiven
        } else {
            KeyUse::Default
        }
    }

    fn is_batchable(&self) -> bool {
        true
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        let zones = setup
            .specs
            .iter()
            .filter_map(|spec| Zone::start(spec, setup));
        match zones.exactly_one() {
            Ok(zone) => Box::new(zone),
            Err(zones) => Box::new(Zones(zones.collect())),
        }
    }
}

/// One rate limiter, with the requests that it applies to.
struct Zone<'a> {
    name: &'a str,
    selector: Selector,
    replicas: Replicas,
    /// Whether it is one limiter that every call meets at its own cost, which has a shorter path.
    is_simple: bool,
    /// Holds the keys of a batch.
    keys: Column<Key>,
}

impl<'a> Zone<'a> {
    fn start(spec: &'a StageSpec, setup: &Setup<'a>) -> Option<Self> {
        let selector = Selector::new(spec, setup.traffic);
        let run = setup.run_info(selector.keying.range(setup.traffic));
        let replicas = Replicas::new(
            spec.algorithm()?,
            run,
            &spec.replication,
            setup.seed.named(&spec.name),
        );
        Some(Self {
            name: &spec.name,
            is_simple: selector.takes_all()
                && selector.counts_cost
                && spec.replication.replicas() == 1,
            selector,
            replicas,
            keys: Column::default(),
        })
    }

    #[inline(never)]
    fn decide(&mut self, call: &Call) -> Action {
        self.replicas.route(call);
        match self.selector.select(call) {
            Selected::Skipped => Action::Forward,
            Selected::Banned(_) => Action::REJECT,
            Selected::Counted(key, cost) => {
                let verdict = self.replicas.decide(call.now(), key, cost);
                self.selector
                    .ban_if_rejected(key, call.now(), verdict.into())
            }
        }
    }
}

impl Stage for Zone<'_> {
    fn on_request(&mut self, call: &Call, _: &mut Context) -> Action {
        if self.is_simple {
            let key = self
                .selector
                .keying
                .key(call.request.client, call.request.entry);
            return self
                .replicas
                .decide_alone(call.now(), key, call.cost)
                .into();
        }
        self.decide(call)
    }

    fn on_batch(
        &mut self,
        batch: &Batch,
        costs: &Column<Cost>,
        verdicts: &mut BatchVerdicts,
    ) -> bool {
        let Some(limiter) = self.replicas.only().filter(|_| !self.selector.has_ban()) else {
            return false;
        };
        let keys = self.selector.keying.keys(batch, &mut self.keys);
        let costs = if self.selector.counts_cost {
            costs
        } else {
            &Column::Same(1)
        };
        let scope = &self.selector.scope;
        if scope.is_everything() {
            limiter.decide_all(&batch.times, keys, costs, verdicts);
            return true;
        }
        verdicts.fill(batch.len(), |row| {
            if let (0, Column::Each(keys)) = (row % FETCHED_TOGETHER, keys) {
                limiter.fetch(&keys[row..keys.len().min(row + FETCHED_TOGETHER)]);
            }
            if scope.covers(batch.clients.get(row), batch.entries.get(row)) {
                limiter.decide(batch.times[row], keys.get(row), costs.get(row))
            } else {
                Verdict::AT_ONCE
            }
        });
        true
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        match self.selector.select(call) {
            Selected::Counted(key, cost) => self.replicas.explain(&Call { cost, ..*call }, key),
            other => other.explain(call.now()),
        }
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        self.selector.retry_after(call, |key, cost| {
            self.replicas.retry_after(call.now(), key, cost)
        })
    }
}

/// Several rate limiters in one layer. The first that rejects an attempt ends it, and the others
/// are not charged. Otherwise all are charged, and the longest delay applies.
struct Zones<'a>(Vec<Zone<'a>>);

impl Stage for Zones<'_> {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        self.0.iter_mut().for_each(|zone| zone.replicas.route(call));
        let (now, mut longest) = (call.now(), Nanos::ZERO);
        for (index, zone) in self.0.iter_mut().enumerate() {
            let rejection = match zone.selector.select(call) {
                Selected::Skipped => continue,
                Selected::Banned(_) => Action::REJECT,
                Selected::Counted(key, cost) => match zone.replicas.check(now, key, cost) {
                    Verdict::Admit(wait) => {
                        if wait >= longest {
                            longest = wait;
                            context.attribute_to(index);
                        }
                        continue;
                    }
                    verdict => {
                        zone.replicas.charge(now, key, cost, verdict);
                        zone.selector.ban_if_rejected(key, now, verdict.into())
                    }
                },
            };
            context.attribute_to(index);
            return rejection;
        }
        let admission = Verdict::Admit(longest);
        for zone in &mut self.0 {
            if let Selected::Counted(key, cost) = zone.selector.select(call) {
                zone.replicas.charge(now, key, cost, admission);
            }
        }
        admission.into()
    }

    fn explain(&mut self, call: &Call, context: &Context) -> String {
        let named = |zone: &mut Zone<'_>| [zone.name, &zone.explain(call, context)].join(": ");
        self.0.iter_mut().map(named).join("; ")
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        (self.0.iter()).try_fold(Nanos::ZERO, |longest, zone| {
            Some(longest.max(zone.retry_after(call)?))
        })
    }
}
