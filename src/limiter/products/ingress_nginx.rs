//! The rate annotations of ingress-nginx, as the `limit_req` lines that its template writes.
//!
//! `limit_rps=10` becomes `rate=10r/s burst=50 nodelay`, so 51 requests pass at once.

use std::num::NonZeroU32;

use itertools::Either::{self, Left, Right};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, is_keyed_by_peer, rate};
use crate::config::Invalid;
use crate::limiter::all_of::AllOf;
use crate::limiter::config::unreachable_rate;
use crate::limiter::snippet::Placement;
use crate::limiter::store::WithStates;
use crate::limiter::{
    Key, Keys, Limiter, LimiterConfig, Nominal, RunInfo, Verdict, Visitor, nginx, none,
};
use crate::units::{Cost, Nanos, Period};

/// The rate-limit annotations of ingress-nginx for Kubernetes.
///
/// Each becomes an nginx limit_req with nodelay and a burst of five times the limit.
/// Each controller pod counts alone, which `replicas` simulates.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// Requests a second. 0 means no such limit.
    limit_rps: Option<u32>,
    /// Requests a minute. 0 means no such limit.
    limit_rpm: Option<u32>,
    /// The burst, as a multiple of the limit.
    limit_burst_multiplier: NonZeroU32,
}

impl Config {
    fn limits(&self) -> impl Iterator<Item = (&'static str, u32, Period)> {
        [
            ("limit_rps", self.limit_rps, Period::SECOND),
            ("limit_rpm", self.limit_rpm, Period::MINUTE),
        ]
        .into_iter()
        .filter_map(|(key, limit, period)| Some((key, limit.filter(|&limit| limit > 0)?, period)))
    }
}

impl ProductConfig for Config {
    const TITLE: &str = "ingress-nginx";
    type Algorithm = Either<Either<TwoZones, nginx::Config>, none::Config>;

    fn declaration() -> Declaration {
        Declaration {
            defaults: "limit_burst_multiplier=5",
            prefix: "nginx.ingress.kubernetes.io/",
            unmodelled: "limit-connections limit-rate limit-rate-after limit-whitelist limit-allowlist",
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let is_set = self.limit_rps.or(self.limit_rpm).is_some();
        Invalid::unless(
            is_set,
            "limit_rps",
            "ingress-nginx needs `limit_rps` or `limit_rpm`",
        )?;
        let mut lines = Vec::new();
        for (key, limit, period) in self.limits() {
            let line = nginx::Config {
                rate: rate(key, limit.into(), period)?,
                burst: u64::from(limit) * u64::from(self.limit_burst_multiplier.get()),
                nodelay: true,
                delay: 0,
            };
            line.validate()
                .map_err(|invalid| Invalid::new(key, format!("its burst {}", invalid.cause)))?;
            lines.push(line);
        }
        let algorithm = match lines.as_slice() {
            [per_second, per_minute] => {
                Left(Left(TwoZones([per_second.clone(), per_minute.clone()])))
            }
            [line] => Left(Right(line.clone())),
            _ => Right(none::Config {}),
        };
        Ok(Mapping::counting_requests(algorithm, &[]))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        if !is_keyed_by_peer(placement) {
            return Err("the annotations count only by the connection's address".into());
        }
        let limits = self.limits().map(|(key, limit, _)| (key, limit));
        let all = limits.chain([("limit_burst_multiplier", self.limit_burst_multiplier.get())]);
        let lines = all.map(|(key, value)| {
            format!(
                "\n  nginx.ingress.kubernetes.io/{}: '{value}'",
                key.replace('_', "-")
            )
        });
        Ok(format!("annotations:{}", lines.collect::<String>()))
    }
}

/// The lines for `limit_rps` and `limit_rpm`, in the order in which nginx asks them.
#[derive(Debug, Clone)]
pub struct TwoZones([nginx::Config; 2]);

impl LimiterConfig for TwoZones {
    fn nominal(&self) -> Option<Nominal> {
        self.0
            .iter()
            .min_by_key(|line| line.drain_rate())?
            .nominal()
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        let [per_second, per_minute] = self.0.each_ref().map(nginx::Config::algorithm);
        visitor.visit(AllOf([
            ("limit_rps", per_second),
            ("limit_rpm", per_minute),
        ]))
    }

    fn start(&self, run: RunInfo) -> Box<dyn Limiter> {
        match run.keys {
            Keys::Dense(count) if count > 1 && self.forgets_keys() => {
                Box::new(Zones(self.0.each_ref().map(|line| line.start(run))))
            }
            keys => self.visit(run, WithStates(keys)),
        }
    }

    fn forgets_keys(&self) -> bool {
        self.0.iter().any(LimiterConfig::forgets_keys)
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        let line = nginx::Config {
            rate: unreachable_rate()?,
            burst: nginx::MAX_BURST,
            ..self.0[0]
        };
        Some(Self([line.clone(), line]))
    }
}

/// The two zones as a limiter for many keys, in which each zone forgets keys in its own order.
struct Zones([Box<dyn Limiter>; 2]);

impl Limiter for Zones {
    fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        let [first, second] = &mut self.0;
        let mut verdict = first.check(now, key, cost);
        if verdict.is_admit() {
            verdict = second.decide(now, key, cost);
        }
        if verdict.is_admit() {
            first.charge(now, key, cost);
        }
        verdict
    }

    fn check(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        match self.0[0].check(now, key, cost) {
            Verdict::Admit(_) => self.0[1].check(now, key, cost),
            rejection => rejection,
        }
    }

    fn charge(&mut self, now: Nanos, key: Key, cost: Cost) {
        self.0
            .iter_mut()
            .for_each(|zone| zone.charge(now, key, cost));
    }

    fn retry_after(&self, now: Nanos, key: Key, cost: Cost) -> Option<Nanos> {
        let [first, second] = self
            .0
            .each_ref()
            .map(|zone| zone.retry_after(now, key, cost));
        Some(first?.max(second?))
    }

    fn explain(&self, now: Nanos, key: Key, cost: Cost) -> String {
        match self
            .0
            .each_ref()
            .map(|zone| zone.retry_after(now, key, cost) == Some(Nanos::ZERO))
        {
            [true, false] => format!("limit_rpm: {}", self.0[1].explain(now, key, cost)),
            _ => format!("limit_rps: {}", self.0[0].explain(now, key, cost)),
        }
    }

    fn fetch(&self, keys: &[Key]) {
        self.0.iter().for_each(|zone| zone.fetch(keys));
    }
}
