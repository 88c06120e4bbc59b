//! One rate limiter as a stage, or several that act together as nginx's zones do.

use itertools::Itertools;

use super::replicas::Replicas;
use crate::collections::Column;
use crate::limiter::{AlgorithmConfig, BatchVerdicts, Key, LimiterConfig, Verdict};
use crate::request::Batch;
use crate::sim::graph::{NOT_APPLICABLE, Selector};
use crate::sim::{Action, Call, Context, Setup, Stage, StageConfig, StageSpec};
use crate::units::{Cost, Nanos};

impl StageConfig for AlgorithmConfig {
    fn algorithm(&self) -> Option<&AlgorithmConfig> {
        Some(self)
    }

    fn can_delay(&self) -> bool {
        LimiterConfig::can_delay(&**self)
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
            selector,
            replicas,
            keys: Column::default(),
        })
    }
}

impl Stage for Zone<'_> {
    fn on_request(&mut self, call: &Call, _: &mut Context) -> Action {
        self.replicas.route(call);
        match self.selector.key(&call.request) {
            Some(key) => self.replicas.decide(call.now(), key, call.cost).into(),
            None => Action::Forward,
        }
    }

    fn on_batch(
        &mut self,
        batch: &Batch,
        costs: &Column<Cost>,
        verdicts: &mut BatchVerdicts,
    ) -> bool {
        let Selector { scope, keying } = &self.selector;
        let limiter = self.replicas.only().filter(|_| scope.is_everything());
        limiter
            .map(|limiter| {
                limiter.decide_all(
                    &batch.times,
                    keying.keys(batch, &mut self.keys),
                    costs,
                    verdicts,
                )
            })
            .is_some()
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        match self.selector.key(&call.request) {
            Some(key) => self.replicas.explain(call, key),
            None => NOT_APPLICABLE.into(),
        }
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        match self.selector.key(&call.request) {
            Some(key) => self.replicas.retry_after(call.now(), key, call.cost),
            None => Some(Nanos::ZERO),
        }
    }
}

/// Several rate limiters in one layer. The first that rejects an attempt ends it, and the others
/// are not charged. Otherwise all are charged, and the longest delay applies.
struct Zones<'a>(Vec<Zone<'a>>);

impl Zones<'_> {
    /// The limiters that apply to a call, each with the call's key.
    fn applying(&mut self, call: &Call) -> impl Iterator<Item = (&mut Replicas, Key)> {
        (self.0.iter_mut())
            .filter_map(|zone| Some((&mut zone.replicas, zone.selector.key(&call.request)?)))
    }
}

impl Stage for Zones<'_> {
    fn on_request(&mut self, call: &Call, _: &mut Context) -> Action {
        self.0.iter_mut().for_each(|zone| zone.replicas.route(call));
        let (now, cost) = (call.now(), call.cost);
        let mut longest = Nanos::ZERO;
        for (limiter, key) in self.applying(call) {
            match limiter.check(now, key, cost) {
                Verdict::Admit(wait) => longest = longest.max(wait),
                rejection => {
                    limiter.charge(now, key, cost, rejection);
                    return rejection.into();
                }
            }
        }
        let admission = Verdict::Admit(longest);
        for (limiter, key) in self.applying(call) {
            limiter.charge(now, key, cost, admission);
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
