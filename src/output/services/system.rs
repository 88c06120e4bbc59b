//! A policy's services with their results, and the incidents that each had. An incident is a span
//! of time in which many calls are in trouble: they fail, are degraded or abandoned, or are slow.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use crate::metrics::{CallTotals, Harm, LayerEvent, LayerResults, PolicyResults};
use crate::sim::{BACKEND, Fault, Limit, Path, Policy, ServiceCall, ServiceId};
use crate::units::Nanos;

/// An incident has more than one troubled call in this many, by at least [`MIN_TROUBLED`].
pub(super) const TROUBLED_ONE_IN: u64 = 20;
const MIN_TROUBLED: u64 = 5;
/// An incident ends after about this many calls without trouble.
const CALM_CALLS: u64 = 100;
/// Without a latency target, a call is slow past a second and this multiple of a request's work.
const SLOW: f64 = 10.0;

/// A policy's services, and what they did in a run.
#[derive(Clone, Copy)]
pub struct System<'a> {
    pub policy: &'a Policy,
    pub results: &'a PolicyResults,
    faults: &'a [Fault],
    /// The nanoseconds past which a call is slow.
    slow: f64,
}

impl<'a> System<'a> {
    /// `None` if the services were not measured one by one.
    pub fn new(
        policy: &'a Policy,
        results: &'a PolicyResults,
        faults: &'a [Fault],
    ) -> Option<Self> {
        let services = &results.services;
        let work: u128 = services.iter().map(|service| service.worked).sum();
        let usual = work as f64 / services.first()?.succeeded.max(1) as f64;
        let slow = match results.settings.target.latency {
            Some(target) => target.get().0 as f64,
            None => (SLOW * usual).max(Nanos::SECOND.0 as f64),
        };
        Some(Self {
            policy,
            results,
            faults,
            slow,
        })
    }

    pub fn name(&self, id: ServiceId) -> &'a str {
        &self.policy.services[id].name
    }

    /// The faults that hit a service.
    pub fn faults(&self, id: ServiceId) -> impl Iterator<Item = &'a Fault> + use<'a> {
        let name = self.name(id);
        self.faults.iter().filter(move |it| it.service == name)
    }

    /// Each call to a service, with its caller.
    pub fn calls_to(&self, id: ServiceId) -> impl Iterator<Item = (ServiceId, &'a ServiceCall)> {
        let callers = self.policy.services.iter().enumerate();
        let calls = callers.flat_map(|(from, own)| own.calls.iter().map(move |call| (from, call)));
        calls.filter(move |(_, call)| call.to == id)
    }

    /// The limiters on some paths, with their results.
    pub(super) fn limiters(
        &self,
        is_wanted: impl Fn(Path) -> bool,
    ) -> impl Iterator<Item = (Limit<'a>, &'a LayerResults)> {
        let limits = self.policy.limits().into_iter().zip(&self.results.layers);
        limits.filter(move |(limit, _)| is_wanted(limit.path))
    }

    /// The limiters on some paths that rejected any call within `span`, with how many, from the most.
    pub fn rejections(
        &self,
        span: &Range<Nanos>,
        is_wanted: impl Fn(Path) -> bool,
    ) -> Vec<(Limit<'a>, u64)> {
        (self.limiters(is_wanted))
            .map(|(limit, layer)| (limit, layer.count_within(LayerEvent::Rejected, span)))
            .filter(|(_, count)| *count > 0)
            .sorted_by_key(|(_, count)| Reverse(*count))
            .collect()
    }

    /// Counts the calls of a service that ended with a given [`Harm`]. Each hedge leaves one copy
    /// abandoned, which no user notices, so that copy does not count.
    pub(super) fn harm_counter(&self, id: ServiceId) -> impl Fn(&CallTotals, Harm) -> u64 + use<> {
        let users = (id == BACKEND).then_some(&self.policy.client);
        let mut clients = self.calls_to(id).map(|(_, call)| &call.client).chain(users);
        let is_hedged = clients.any(|client| client.hedges() > 0);
        move |totals, harm| match harm {
            Harm::Abandoned if is_hedged => totals.harmed(harm).saturating_sub(totals.retries),
            _ => totals.harmed(harm),
        }
    }

    /// The measured part of the run, with the calls that came after its duration.
    pub fn whole_run(&self) -> Range<Nanos> {
        self.results.settings.measured.start..Nanos::NEVER
    }

    /// The span in which the harmed and slow calls of a service most exceed what is tolerated.
    pub fn worst_incident(&self, id: ServiceId) -> Option<Range<Nanos>> {
        let (series, harmed) = (&self.results.services[id].series, self.harm_counter(id));
        let (mut worst, mut most) = (None, MIN_TROUBLED * (TROUBLED_ONE_IN - 1) - 1);
        // `excess` rises with each troubled call and falls with each other one, and `peak` is its
        // highest value since `start`.
        let (mut start, mut excess, mut peak) = (Nanos::ZERO, 0, 0);
        for (at, step) in series.within(&self.whole_run()) {
            let troubled = if step.per_call(step.time) > self.slow {
                step.calls
            } else {
                Harm::ALL.iter().map(|&harm| harmed(step, harm)).sum()
            };
            if excess == 0 || peak - excess > CALM_CALLS {
                (start, excess, peak) = (at, 0, 0);
            }
            excess = (excess + troubled * TROUBLED_ONE_IN).saturating_sub(step.calls);
            peak = peak.max(excess);
            if excess > most {
                (worst, most) = (Some(start..at + series.step), excess);
            }
        }
        worst
    }
}
