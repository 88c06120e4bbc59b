//! How a system's calls failed, and where their time went, within a span of time.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::system::{System, TROUBLED_ONE_IN};
use crate::metrics::{CallTotals, Harm, LayerEvent};
use crate::sim::{BACKEND, Discipline, Effect, Fault, Limit, Path, ServiceCall, ServiceId};
use crate::units::Nanos;

/// Workers count as blocked if calls hold them for this share of the time.
const BLOCKED_SHARE: f64 = 0.75;
/// A slowdown is notable if it adds this share to the work of a service.
const NOTABLE_SLOWDOWN: f64 = 0.25;

/// A system within a span of time.
pub struct Window<'a> {
    pub system: System<'a>,
    /// The calls of each service.
    pub totals: Vec<CallTotals>,
    /// When the calls to the other services arrived. It outlasts the backend's own span by the
    /// mean time of a call to the backend.
    pub(super) span: Range<Nanos>,
    /// For how long the backend's calls arrived, from the start of `span`.
    pub(super) length: Nanos,
}

impl<'a> System<'a> {
    /// The calls that reached the backend within `span`, and those that they led to.
    pub fn during(self, span: Range<Nanos>) -> Window<'a> {
        let backend = self.results.services[BACKEND].series.total(&span);
        let lag = Nanos::nearest(backend.per_call(backend.time));
        let length = span.end - span.start;
        let span = span.start..span.end.saturating_add(lag);
        let behind = self.results.services[1..].iter();
        let behind = behind.map(|service| service.series.total(&span));
        Window {
            system: self,
            totals: std::iter::once(backend).chain(behind).collect(),
            length,
            span,
        }
    }
}

/// What made a call fail.
pub enum FailureCause<'a> {
    Callee(Harm),
    Limiter(Limit<'a>),
}

/// The mean nanoseconds that the calls of a service wait.
pub(super) struct Waits {
    pub for_worker: f64,
    pub for_calls: f64,
}

impl<'a> Window<'a> {
    /// Which of these `harms` the calls of a service ended with most often.
    pub fn commonest(&self, id: ServiceId, harms: &[Harm]) -> Option<Harm> {
        let harmed = self.system.harm_counter(id);
        (harms.iter().copied()).max_by_key(|&harm| harmed(&self.totals[id], harm))
    }

    /// The harms that are not rare at a service, from the commonest.
    pub(super) fn common_harms(&self, id: ServiceId) -> Vec<Harm> {
        let (own, harmed) = (&self.totals[id], self.system.harm_counter(id));
        (Harm::ALL.into_iter())
            .filter(|&harm| harmed(own, harm) * TROUBLED_ONE_IN > own.calls)
            .sorted_by_key(|&harm| Reverse(harmed(own, harm)))
            .collect()
    }

    /// Estimates how many calls of a service ended with each [`Harm`] and were not tried again.
    /// Each retry or hedge follows one failed call, which therefore does not count.
    fn final_harms(&self, id: ServiceId) -> [(Harm, u64); Harm::ALL.len()] {
        let (own, harmed) = (&self.totals[id], self.system.harm_counter(id));
        let failures = Harm::ALL.into_iter().filter(|&harm| harm != Harm::Degraded);
        let counted: u64 = failures.clone().map(|harm| harmed(own, harm)).sum();
        let all: u64 = failures.map(|harm| own.harmed(harm)).sum();
        let final_share = all.saturating_sub(own.retries) as f64 / counted.max(1) as f64;
        Harm::ALL.map(|harm| match harm {
            Harm::Degraded => (harm, harmed(own, harm)),
            _ => (harm, (harmed(own, harm) as f64 * final_share) as u64),
        })
    }

    /// The callee and the cause behind most of a service's errors or degraded answers. `None` for
    /// any other harm, and if its calls explain less than half.
    pub fn failed_call(
        &self,
        from: ServiceId,
        harm: Harm,
    ) -> Option<(ServiceId, FailureCause<'a>)> {
        let (service, mut sources) = (&self.system.policy.services[from], Vec::new());
        let mut explained = 0;
        for (index, call) in service.calls.iter().enumerate() {
            // A layer such as a fallback can turn a failure into a degraded answer.
            let can_cause_harm = match harm {
                Harm::Error => !call.config.optional,
                Harm::Degraded => call.config.optional || !call.layers.is_empty(),
                _ => return None,
            };
            let causes = self.final_harms(call.to).into_iter();
            let causes = causes.filter(|(cause, _)| match cause {
                Harm::Degraded => harm == Harm::Degraded,
                _ => can_cause_harm,
            });
            sources
                .extend(causes.map(|(cause, count)| (count, call.to, FailureCause::Callee(cause))));
            if can_cause_harm {
                let ends_caller = harm == Harm::Error && !service.server.parallel;
                let rejections =
                    self.final_rejections(from, index, if ends_caller { explained } else { 0 });
                sources.extend(
                    rejections.map(|(limit, count)| (count, call.to, FailureCause::Limiter(limit))),
                );
            }
            explained = sources.iter().map(|(count, ..)| count).sum();
        }
        let (_, to, source) = sources.into_iter().max_by_key(|(count, ..)| *count)?;
        (explained * 2 > self.totals[from].harmed(harm)).then_some((to, source))
    }

    /// Estimates, for each limiter on the call `index` of the service `from`, how many calls it
    /// rejected on their last attempt. `failed_earlier` is how many requests to `from` failed before
    /// they made this call.
    fn final_rejections(
        &self,
        from: ServiceId,
        index: usize,
        failed_earlier: u64,
    ) -> impl Iterator<Item = (Limit<'a>, u64)> {
        let (system, call) = (
            &self.system,
            &self.system.policy.services[from].calls[index],
        );
        let is_on_call = |path| path == Path::Call { from, index };
        let reached = system
            .limiters(is_on_call)
            .map(|(_, layer)| layer.count_within(LayerEvent::Reached, &self.span));
        let attempts = reached.max().unwrap_or_default() as f64;
        let rejections = system.rejections(&self.span, is_on_call);
        let rejected = rejections.iter().map(|(_, count)| count).sum::<u64>() as f64;

        let (caller, callee) = (
            system.results.services[from].series.total(&self.span),
            &self.totals[call.to],
        );
        let refusals = [
            Harm::Rejected,
            Harm::DroppedOnArrival,
            Harm::DroppedFromQueue,
        ];
        let refused: u64 = refusals.iter().map(|&harm| caller.harmed(harm)).sum();
        let share = call.config.share.map_or(1.0, |share| share.get());
        let first_tries = caller.calls.saturating_sub(refused + failed_earlier) as f64
            * share
            * f64::from(call.config.count());
        let unanswered = callee.calls - callee.good() - callee.harmed(Harm::Degraded);
        let failures = rejected + (attempts - rejected) * callee.per_call(unanswered as f64);
        // Each retry follows one failure, and a call fails only with the last of its attempts.
        let final_share = (1.0 - (attempts - first_tries) / failures)
            .min(call.client.sustained_attempts().recip());
        (rejections.into_iter())
            .map(move |(limit, count)| (limit, (count as f64 * final_share) as u64))
    }

    /// The limiter in front of a service that rejected most.
    pub fn limiter_at(&self, id: ServiceId) -> Option<Limit<'a>> {
        let limiters = self
            .system
            .rejections(&self.span, |path| path == Path::Service(id));
        limiters.into_iter().next().map(|(limit, _)| limit)
    }

    /// The mean nanoseconds that each call of a service takes, by callee, from the longest.
    pub(super) fn call_times(&self, id: ServiceId) -> Vec<(ServiceId, f64)> {
        let (service, own) = (&self.system.policy.services[id], &self.totals[id]);
        let time = |call: &ServiceCall| {
            let callee = &self.totals[call.to];
            let attempts = callee.calls as f64 / (callee.calls - callee.retries).max(1) as f64;
            let in_turn = if service.server.parallel {
                1
            } else {
                call.config.count()
            };
            let share = call.config.share.map_or(1.0, |share| share.get());
            let time = callee.per_call(callee.time) * attempts * f64::from(in_turn) * share;
            (call.to, time.min(own.per_call(callee.time)))
        };
        let times = service.calls.iter().map(time);
        times.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect()
    }

    /// The limiter that delays most of a service's calls to a callee, with that callee, if the callees
    /// and the network explain less than half of the time that the service waits for its calls.
    pub(super) fn delaying_limiter(&self, from: ServiceId) -> Option<(ServiceId, Limit<'a>)> {
        let calls = &self.system.policy.services[from].calls;
        let in_callees: f64 = self.call_times(from).iter().map(|(_, time)| time).sum();
        let in_network: f64 = (calls.iter())
            .map(|call| call.config.latency.0 as f64 * f64::from(call.config.count()))
            .sum();
        if 2.0 * (in_callees + in_network) >= self.waits(from).for_calls {
            return None;
        }
        let delays = calls.iter().enumerate().flat_map(|(index, call)| {
            let paths = [Path::Call { from, index }, Path::Service(call.to)];
            self.system
                .limiters(move |path| paths.contains(&path))
                .map(|(limit, layer)| {
                    (
                        layer.count_within(LayerEvent::Delayed, &self.span),
                        call.to,
                        limit,
                    )
                })
        });
        let delays = delays.filter(|&(count, to, _)| 2 * count > self.totals[to].calls);
        delays
            .max_by_key(|(count, ..)| *count)
            .map(|(_, to, limit)| (to, limit))
    }

    pub(super) fn waits(&self, id: ServiceId) -> Waits {
        let own = &self.totals[id];
        let rest = own.per_call(own.time - own.queued - own.worked);
        if self.system.policy.services[id].server.discipline != Discipline::Shared {
            return Waits {
                for_worker: own.per_call(own.queued),
                for_calls: rest,
            };
        }
        // Shared workers have no queue: the wait for them stretches the work.
        let for_calls = rest.min(self.call_times(id).iter().map(|(_, time)| time).sum());
        Waits {
            for_worker: rest - for_calls,
            for_calls,
        }
    }

    /// Whether a service spends more time waiting for its calls than working and queueing. If its
    /// workers block on its calls, those calls cause the queue, so the queue is not counted.
    pub(super) fn waits_for_calls(&self, id: ServiceId) -> bool {
        let (own, waits) = (&self.totals[id], self.waits(id));
        let is_blocking = self.system.policy.services[id].server.is_blocking();
        let own_queue = if is_blocking { 0.0 } else { waits.for_worker };
        waits.for_calls > own.per_call(own.worked) + own_queue
    }

    /// Whether a service ran out of workers because they waited for its calls: they were held for
    /// most of the time, or its calls queued for longer than they held one.
    pub fn is_blocked(&self, id: ServiceId) -> bool {
        let (server, own) = (&self.system.policy.services[id].server, &self.totals[id]);
        let capacity = f64::from(server.total_workers().get()) * self.length.0 as f64;
        let held = own.time - own.queued;
        server.is_blocking()
            && self.waits_for_calls(id)
            && (held >= BLOCKED_SHARE * capacity || own.queued > held)
    }

    /// The faults of a service that fail or slow enough of its calls to explain the trouble.
    pub(super) fn faults(&self, id: ServiceId) -> impl Iterator<Item = &'a Fault> {
        let replicas = f64::from(self.system.policy.services[id].server.replicas());
        let is_notable = |share: f64| share * TROUBLED_ONE_IN as f64 > 1.0;
        self.system.faults(id).filter(move |fault| {
            let time = self.share_of_time(id, fault);
            let calls = time / fault.replica.map_or(1.0, |_| replicas);
            match fault.effect {
                Effect::Errors(ratio) => is_notable(calls * ratio.get()),
                Effect::Outage => is_notable(calls),
                Effect::Slowdown(factor) => calls * (factor - 1.0) >= NOTABLE_SLOWDOWN,
                // Even one stalled replica can hold all the workers of a caller.
                Effect::Stall => is_notable(time),
            }
        })
    }

    /// The share of the window that a fault covers. One that was there at the start counts in full,
    /// because an open breaker or a retry storm can long outlast its cause.
    fn share_of_time(&self, id: ServiceId, fault: &Fault) -> f64 {
        let Range { start, end } = self.span;
        let overlap = (fault.span.end.min(end)).saturating_sub(fault.span.start.max(start));
        let first_step_end = start + self.system.results.services[id].series.step;
        if overlap > Nanos::ZERO && fault.span.start < first_step_end {
            return 1.0;
        }
        overlap.0 as f64 / (end - start).0 as f64
    }

    pub(super) fn is_slowed_by_fault(&self, id: ServiceId) -> bool {
        (self.faults(id)).any(|fault| matches!(fault.effect, Effect::Slowdown(_) | Effect::Stall))
    }

    /// Whether a fault slows a service, or its calls wait longer for a worker than they are worked on.
    pub(super) fn is_slow_by_itself(&self, id: ServiceId) -> bool {
        let own = &self.totals[id];
        self.is_slowed_by_fault(id) || self.waits(id).for_worker > own.per_call(own.worked)
    }
}
