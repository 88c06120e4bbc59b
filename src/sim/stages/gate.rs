//! One part, running: whether it applies to a request, by which key, and what it answers.

use super::behaviour::Judge;
use super::breaker::Breaker;
use super::challenge::Challenge;
use super::concurrency::Concurrency;
use super::relay::Fallback;
use super::replicas::Replicas;
use super::{Action, Call, Device, StageSpec};
use crate::limiter::{Key, Setting};
use crate::request::Request;
use crate::rng::Seed;
use crate::traffic::{Catalog, Keying, Scope, Traffic};
use crate::units::Nanos;

/// What a layer must know about the run that it starts in.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub traffic: &'a Traffic,
    pub seed: Seed,
    /// No request reaches the layer later.
    pub horizon: Nanos,
}

#[repr(u8)]
pub(super) enum Machine {
    Limit(Replicas),
    Concurrency(Concurrency),
    Breaker(Breaker),
    Fallback(Fallback, Seed),
    Hop(Nanos),
    /// A crawler gets `sentence`.
    Judge {
        judge: Judge,
        declared: bool,
        sentence: Action,
    },
    Challenge(Challenge),
}

pub(super) struct Gate<'a> {
    pub name: &'a str,
    pub scope: Scope,
    pub keying: Keying,
    pub machine: Machine,
}

impl<'a> Gate<'a> {
    pub fn start(part: &'a StageSpec, site: Context<'_>) -> Self {
        let Context {
            traffic,
            seed,
            horizon,
        } = site;
        let keying = traffic.keying(&part.key);
        let setting = Setting {
            keys: keying.range(traffic),
            origin: traffic.origin.unwrap_or_default(),
            horizon,
        };
        let keys = setting.keys.count() as usize;
        let judge = |config, sentence| Machine::Judge {
            judge: Judge::new(config, keys),
            declared: config.declared,
            sentence,
        };
        let machine = match &part.device {
            Device::Limit(rule) => {
                let place = &part.replication;
                let (balance, seed) = (place.balance.unwrap_or_default(), seed.named(&part.name));
                Machine::Limit(Replicas::new(
                    rule,
                    setting,
                    place.replicas(),
                    balance,
                    place.sync,
                    seed,
                ))
            }
            Device::Concurrency(config) => {
                Machine::Concurrency(Concurrency::new(config, keys, &traffic.catalog.class_names))
            }
            Device::Breaker(config) => Machine::Breaker(Breaker::new(config, keys)),
            Device::Fallback(config) => Machine::Fallback(config.clone(), seed.named("cache")),
            Device::Hop(hop) => Machine::Hop(hop.time.get()),
            Device::Behaviour(config) => judge(config, Action::REFUSED),
            Device::Diversion(config) => judge(config, Action::Divert),
            Device::Challenge(config) => Machine::Challenge(Challenge::new(
                config,
                setting,
                traffic.clients(),
                seed.named("challenge"),
            )),
        };
        Self {
            name: &part.name,
            scope: part.scope(traffic),
            keying,
            machine,
        }
    }

    /// The request's key, unless the gate does not apply to it.
    #[inline(always)]
    pub fn key(&self, request: &Request) -> Option<Key> {
        let Request { client, kind, .. } = *request;
        self.scope
            .covers(client, kind)
            .then(|| self.keying.key(client, kind))
    }

    #[inline(always)]
    pub fn meet(&mut self, call: &Call, catalog: &Catalog) -> Action {
        let Some(key) = self.key(&call.request) else {
            return Action::AT_ONCE;
        };
        // The commonest machine is kept apart, so that its path stays short.
        match &mut self.machine {
            Machine::Limit(replicas) => replicas.decide(call.now(), key, call.cost).into(),
            _ => self.meet_as(key, call, catalog),
        }
    }

    #[inline(never)]
    pub fn route(&mut self, call: &Call) {
        if let Machine::Limit(replicas) = &mut self.machine {
            replicas.route(&call.request, call.attempt);
        }
    }

    #[inline(never)]
    fn meet_as(&mut self, key: Key, call: &Call, catalog: &Catalog) -> Action {
        let (now, kind) = (call.now(), call.request.kind as usize);
        match &mut self.machine {
            Machine::Limit(replicas) => replicas.decide(now, key, call.cost).into(),
            Machine::Concurrency(slots) => {
                slots.meet(call.flight, key, catalog.classes.get(kind), now)
            }
            Machine::Breaker(breaker) => breaker.meet(call.flight, key, now),
            Machine::Fallback(fallback, seed) => fallback.meet(call, *seed),
            Machine::Hop(time) => Action::Work(*time),
            Machine::Judge {
                judge,
                declared,
                sentence,
            } => {
                let is_crawler =
                    (*declared && catalog.declared_bots.get(kind)) || judge.is_crawler(key, now);
                if is_crawler {
                    *sentence
                } else {
                    Action::AT_ONCE
                }
            }
            Machine::Challenge(challenge) => challenge.meet(call, key, catalog.bots.get(kind)),
        }
    }

    pub fn explain(&self, call: &Call, catalog: &Catalog) -> String {
        let Some(key) = self.key(&call.request) else {
            return "does not apply to this request".into();
        };
        let (now, kind) = (call.now(), call.request.kind as usize);
        match &self.machine {
            Machine::Limit(replicas) => replicas.explain(now, key, call.cost),
            Machine::Concurrency(slots) => slots.explain(key, catalog.classes.get(kind)),
            Machine::Breaker(breaker) => breaker.explain(key, now),
            Machine::Fallback(fallback, seed) => fallback.explain(call, *seed).into(),
            Machine::Hop(time) => format!("works for {time}"),
            Machine::Judge { declared: true, .. } if catalog.declared_bots.get(kind) => {
                "its user agent declares a bot".into()
            }
            Machine::Judge { judge, .. } => judge.explain(key, now),
            Machine::Challenge(challenge) => challenge.explain(call, key),
        }
    }

    pub fn retry_after(&self, call: &Call) -> Option<Nanos> {
        let Some(key) = self.key(&call.request) else {
            return Some(Nanos::ZERO);
        };
        match &self.machine {
            Machine::Limit(replicas) => replicas.retry_after(call.now(), key, call.cost),
            Machine::Breaker(breaker) => breaker.retry_after(key, call.now()),
            Machine::Judge { judge, .. } => judge.retry_after(key, call.now()),
            Machine::Challenge(challenge) => challenge.retry_after(call.now(), key),
            Machine::Concurrency(_) | Machine::Fallback(..) | Machine::Hop(_) => None,
        }
    }

    /// The rate limiter and the key, if there is one that applies.
    pub fn zone(&mut self, call: &Call) -> Option<(&mut Replicas, Key)> {
        match (self.key(&call.request), &mut self.machine) {
            (Some(key), Machine::Limit(replicas)) => Some((replicas, key)),
            _ => None,
        }
    }
}
