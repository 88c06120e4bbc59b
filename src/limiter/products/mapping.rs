//! A product with valid settings, which runs as the algorithm that they map onto.

use std::fmt::Debug;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Declaration;
use super::settings::fields_of;
use crate::collections::Column;
use crate::config::{Invalid, SpecError, Table};
use crate::limiter::snippet::{Placement, Snippet};
use crate::limiter::worst_case::{Tactic, WorstCase};
use crate::limiter::{
    BatchVerdicts, Key, Limiter, LimiterConfig, MaxWait, Nominal, RunInfo, Verdict, Visitor,
};
use crate::units::{Cost, Nanos};

/// The settings of one product, under the product's own names.
pub trait ProductConfig: DeserializeOwned + JsonSchema + Clone {
    /// The product's name as its makers write it.
    const TITLE: &str;
    /// The algorithm that runs it. Where the settings choose one of several, this is an `Either`.
    type Algorithm: LimiterConfig + Debug + Clone;

    fn declaration() -> Declaration;

    /// Maps the settings onto an algorithm, and refuses those that the product itself would.
    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid>;

    /// The text of [`LimiterConfig::snippet`].
    fn snippet(&self, placement: &Placement) -> Result<String, String>;
}

/// Pairs of a word in an algorithm's reasons and the product's word for the same thing.
type Terms = &'static [(&'static str, &'static str)];

/// The algorithm that a product's settings stand for.
#[derive(Debug, Clone)]
pub struct Mapping<A> {
    pub algorithm: A,
    /// What every request is charged, if the product ignores its cost.
    pub fixed_cost: Option<Cost>,
    pub nominal: Option<Nominal>,
    pub terms: Terms,
}

impl<A: LimiterConfig> Mapping<A> {
    /// The mapping of a product that charges each request its cost.
    pub fn counting_cost(algorithm: A, terms: Terms) -> Self {
        Self {
            nominal: algorithm.nominal(),
            algorithm,
            fixed_cost: None,
            terms,
        }
    }

    /// The mapping of a product that charges each request 1. `terms` has the product's own words
    /// for the reasons of its verdicts.
    pub fn counting_requests(algorithm: A, terms: Terms) -> Self {
        Self {
            fixed_cost: Some(1),
            ..Self::counting_cost(algorithm, terms)
        }
    }
}

#[derive(Debug, Clone)]
pub struct Product<P: ProductConfig> {
    spec_keys: String,
    config: P,
    mapping: Mapping<P::Algorithm>,
}

impl<P: ProductConfig> Product<P> {
    /// Reads the settings of the product `name`, and refuses any key that nobody has read.
    pub fn read(name: &str, table: &mut Table) -> Result<Self, SpecError> {
        let declaration = P::declaration();
        let mut table = declaration.respell::<P>(name, table)?;
        let written = |key: &String| Some(format!(" {key}={}", table.text(key)?.replace(' ', "")));
        let spec_keys = fields_of::<P>().keys().filter_map(written).collect();
        let config: P = declaration.finish(&mut table)?;
        let mapping = config.mapping();
        Ok(Self {
            spec_keys,
            config,
            mapping: mapping.map_err(|invalid| table.error_for(invalid))?,
        })
    }
}

impl<P: ProductConfig> LimiterConfig for Product<P> {
    fn nominal(&self) -> Option<Nominal> {
        let counts_cost = self.mapping.fixed_cost.is_none();
        self.mapping.nominal.map(|nominal| Nominal {
            counts_cost,
            ..nominal
        })
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        self.mapping.algorithm.visit(run, visitor)
    }

    fn start(&self, run: RunInfo) -> Box<dyn Limiter> {
        Box::new(ProductLimiter {
            limiter: self.mapping.algorithm.start(run),
            fixed_cost: self.mapping.fixed_cost,
            terms: self.mapping.terms,
        })
    }

    fn spec_keys(&self) -> String {
        self.spec_keys.clone()
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        self.mapping.algorithm.longest_delay()
    }

    fn counts_rejected(&self) -> bool {
        self.mapping.algorithm.counts_rejected()
    }

    fn is_global(&self) -> bool {
        P::declaration().is_global
    }

    fn forgets_keys(&self) -> bool {
        self.mapping.algorithm.forgets_keys()
    }

    /// The algorithm's formula is for requests that are charged 1.
    fn worst_case(&self, extent: Nanos) -> WorstCase {
        match self.mapping.fixed_cost {
            None | Some(1) => self.mapping.algorithm.worst_case(extent),
            Some(_) => WorstCase::Unknown(Tactic::Greedy),
        }
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        let mut product = self.clone();
        product.mapping.algorithm = self.mapping.algorithm.with_unreachable_limit()?;
        Some(product)
    }

    fn snippet(&self, placement: &Placement) -> Result<Snippet, String> {
        let text = self.config.snippet(placement)?;
        Ok(Snippet::new(
            P::TITLE,
            text.lines().map(String::from).collect(),
        ))
    }

    fn stricter_when_higher(&self) -> &'static [&'static str] {
        P::declaration().stricter_when_higher
    }

    fn lenient_when_higher(&self) -> &'static [&'static str] {
        P::declaration().lenient_when_higher
    }

    fn forgets_after(&self) -> Nanos {
        self.mapping.algorithm.forgets_after()
    }
}

/// Wraps a running limiter, so that products share the compiled code of their algorithms.
struct ProductLimiter {
    limiter: Box<dyn Limiter>,
    fixed_cost: Option<Cost>,
    terms: Terms,
}

impl Limiter for ProductLimiter {
    fn decide(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        self.limiter
            .decide(now, key, self.fixed_cost.unwrap_or(cost))
    }

    fn check(&mut self, now: Nanos, key: Key, cost: Cost) -> Verdict {
        self.limiter
            .check(now, key, self.fixed_cost.unwrap_or(cost))
    }

    fn charge(&mut self, now: Nanos, key: Key, cost: Cost) {
        self.limiter
            .charge(now, key, self.fixed_cost.unwrap_or(cost));
    }

    fn retry_after(&self, now: Nanos, key: Key, cost: Cost) -> Option<Nanos> {
        self.limiter
            .retry_after(now, key, self.fixed_cost.unwrap_or(cost))
    }

    fn explain(&self, now: Nanos, key: Key, cost: Cost) -> String {
        let reason = self
            .limiter
            .explain(now, key, self.fixed_cost.unwrap_or(cost));
        (self.terms.iter()).fold(reason, |reason, (general, own)| {
            reason.replace(general, own)
        })
    }

    fn fetch(&self, keys: &[Key]) {
        self.limiter.fetch(keys);
    }

    fn decide_all(
        &mut self,
        times: &[Nanos],
        keys: &Column<Key>,
        costs: &Column<Cost>,
        out: &mut BatchVerdicts,
    ) {
        let fixed = self.fixed_cost.map(Column::Same);
        self.limiter
            .decide_all(times, keys, fixed.as_ref().unwrap_or(costs), out);
    }
}
