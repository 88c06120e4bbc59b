//! Which service or limiter is behind a policy's trouble.
//!
//! The search starts from the backend's worst spell, so that trouble which no user felt takes no
//! blame. It then follows the failures, or else the time, down the calls.

use std::ops::Range;

use itertools::Itertools;

use super::system::{System, TROUBLED_ONE_IN};
use crate::metrics::{CallTotals, Harm};
use crate::sim::{BACKEND, Discipline, Effect, Fault, Limit, Path, ServiceCall, ServiceId};
use crate::units::Nanos;

/// A call is followed if it takes at least this share of the time that its caller waits for calls.
const NOTABLE_TIME: f64 = 0.25;
/// Workers are taken up if calls hold them for this share of the time.
const TAKEN_UP: f64 = 0.75;

/// What a system's worst trouble came from.
pub struct Diagnosis<'a> {
    /// The services from the backend down to the one that gave way, or to the limiter.
    pub path: Vec<ServiceId>,
    /// The limiter, if it turned calls away although no service gave way.
    pub limiter: Option<Limit<'a>>,
    /// The system while the trouble lasted.
    pub window: Window<'a>,
}

impl Diagnosis<'_> {
    /// The service that gave way first.
    pub fn gave_way(&self) -> Option<ServiceId> {
        self.path.last().copied().filter(|_| self.limiter.is_none())
    }

    /// When the trouble began. A fault that began at about that time gives it exactly.
    pub fn start(&self) -> Nanos {
        let Window { span, length, .. } = &self.window;
        let faults = self
            .gave_way()
            .into_iter()
            .flat_map(|id| self.window.faults(id));
        let distance = |time: &Nanos| time.0.abs_diff(span.start.0);
        let nearest = faults.map(|fault| fault.span.start).min_by_key(distance);
        (nearest.filter(|time| distance(time) <= length.0 / 5)).unwrap_or(span.start)
    }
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

    pub fn diagnose(self) -> Option<Diagnosis<'a>> {
        let window = self.during(self.worst_spell(BACKEND)?);
        let (mut path, limiter) = window.blame(BACKEND, window.main_harm(BACKEND))?;
        path.reverse();
        Some(Diagnosis {
            path,
            limiter,
            window,
        })
    }
}

/// What made a call fail.
pub enum Source<'a> {
    Callee(Harm),
    Limiter(Limit<'a>),
}

/// The services from the one to blame back to the backend, and the limiter if it is to blame.
type Blame<'a> = (Vec<ServiceId>, Option<Limit<'a>>);

/// A system within a span of time.
pub struct Window<'a> {
    pub system: System<'a>,
    pub totals: Vec<CallTotals>,
    span: Range<Nanos>,
    /// For how long the backend's calls arrived.
    length: Nanos,
}

impl<'a> Window<'a> {
    /// Which of these harms the calls of a service met most often, and how often.
    pub fn commonest(&self, id: ServiceId, harms: &[Harm]) -> Option<(Harm, u64)> {
        let harmed = self.system.harm_counter(id);
        let counts = (harms.iter()).map(|&harm| (harm, harmed(&self.totals[id], harm)));
        counts.max_by_key(|&(_, count)| count)
    }

    /// The commonest harm at a service, unless that is rare.
    fn main_harm(&self, id: ServiceId) -> Option<Harm> {
        let (harm, count) = self.commonest(id, &Harm::ALL)?;
        (count * TROUBLED_ONE_IN > self.totals[id].calls).then_some(harm)
    }

    /// The callee and the cause behind most of a service's errors or degraded answers. `None` for
    /// any other harm, and if its calls explain less than half.
    pub fn failed_call(&self, from: ServiceId, harm: Harm) -> Option<(ServiceId, Source<'a>)> {
        let mut sources = Vec::new();
        for (index, call) in self.system.policy.services[from].calls.iter().enumerate() {
            // A layer such as a fallback can turn a failure into a degraded answer.
            let failures_count = match harm {
                Harm::Error => !call.config.optional,
                Harm::Degraded => call.config.optional || !call.layers.is_empty(),
                _ => return None,
            };
            let harmed = self.system.harm_counter(call.to);
            let causes = Harm::ALL.into_iter().filter(|&cause| match cause {
                Harm::Degraded => harm == Harm::Degraded,
                _ => failures_count,
            });
            let count = |cause| harmed(&self.totals[call.to], cause);
            sources.extend(causes.map(|cause| (count(cause), call.to, Source::Callee(cause))));
            let is_own = |path| failures_count && path == Path::Call { from, index };
            let limiters = self.system.rejections(is_own).into_iter();
            sources.extend(limiters.map(|(limit, count)| (count, call.to, Source::Limiter(limit))));
        }
        let explained: u64 = sources.iter().map(|(count, ..)| count).sum();
        let (_, to, source) = sources.into_iter().max_by_key(|(count, ..)| *count)?;
        (explained * 2 > self.totals[from].harmed(harm)).then_some((to, source))
    }

    /// The limiter in front of a service that rejected most.
    pub fn limiter_at(&self, id: ServiceId) -> Option<Limit<'a>> {
        let limiters = self.system.rejections(|path| path == Path::Service(id));
        limiters.into_iter().next().map(|(limit, _)| limit)
    }

    /// The mean nanoseconds that each call of a service takes, by callee, from the longest.
    fn call_times(&self, id: ServiceId) -> Vec<(ServiceId, f64)> {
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

    /// The mean nanoseconds that a service's calls wait for a worker, and then for other services.
    fn waits(&self, id: ServiceId) -> (f64, f64) {
        let own = &self.totals[id];
        let rest = own.per_call(own.time - own.queued - own.worked);
        if self.system.policy.services[id].server.discipline != Discipline::Shared {
            return (own.per_call(own.queued), rest);
        }
        // Shared workers have no queue: the wait for them stretches the work.
        let for_calls = rest.min(self.call_times(id).iter().map(|(_, time)| time).sum());
        (rest - for_calls, for_calls)
    }

    /// Whether more of a service's time goes to its calls than to itself. A queue behind blocked
    /// workers is not its own.
    fn waits_for_calls(&self, id: ServiceId) -> bool {
        let (own, (for_worker, for_calls)) = (&self.totals[id], self.waits(id));
        let is_blocking = self.system.policy.services[id].server.is_blocking();
        for_calls > own.per_call(own.worked) + if is_blocking { 0.0 } else { for_worker }
    }

    /// Whether a service's workers were taken up by waiting for its calls.
    pub fn is_blocked(&self, id: ServiceId) -> bool {
        let (server, own) = (&self.system.policy.services[id].server, &self.totals[id]);
        let capacity = f64::from(server.total_workers().get()) * self.length.0 as f64;
        server.is_blocking()
            && self.waits_for_calls(id)
            && own.time - own.queued >= TAKEN_UP * capacity
    }

    /// The faults of a service that overlap the window.
    fn faults(&self, id: ServiceId) -> impl Iterator<Item = &'a Fault> {
        let overlaps = |it: &&Fault| it.span.start < self.span.end && it.span.end > self.span.start;
        self.system.faults(id).filter(overlaps)
    }

    /// Whether a service is slower than usual by itself: by a fault, or by the wait for its workers.
    fn is_strained(&self, id: ServiceId) -> bool {
        let own = &self.totals[id];
        let slows = |fault: &Fault| matches!(fault.effect, Effect::Slowdown(_) | Effect::Stall);
        self.faults(id).any(slows) || self.waits(id).0 > own.per_call(own.worked)
    }

    /// What is to blame for a `harm` at a service, or without one for its slowness.
    fn blame(&self, id: ServiceId, harm: Option<Harm>) -> Option<Blame<'a>> {
        let itself = || (Vec::new(), None);
        let slowness = || (self.slow_callee(id)).or_else(|| self.is_strained(id).then(itself));
        // A rate limiter rejects whatever happens behind it. Other limiters react to that.
        let through = |limit: Limit<'a>, behind: Option<Blame<'a>>| {
            let reacts = limit.stage.algorithm().is_none();
            (behind.filter(|_| reacts)).unwrap_or((Vec::new(), Some(limit)))
        };
        let (mut path, limiter) = match harm {
            None | Some(Harm::Abandoned) => slowness()?,
            Some(Harm::DroppedOnArrival | Harm::DroppedFromQueue) => slowness().unwrap_or_default(),
            Some(Harm::Rejected) => through(self.limiter_at(id)?, slowness()),
            Some(harm @ (Harm::Error | Harm::Degraded)) => match self.failed_call(id, harm) {
                Some((to, Source::Callee(cause))) => self.blame(to, Some(cause))?,
                Some((to, Source::Limiter(it))) => through(it, self.blame(to, self.main_harm(to))),
                None => itself(),
            },
        };
        path.push(id);
        Some((path, limiter))
    }

    fn slow_callee(&self, id: ServiceId) -> Option<Blame<'a>> {
        let (_, for_calls) = self.waits(id);
        let callees = self.call_times(id).into_iter();
        callees
            .filter(|&(_, time)| time >= NOTABLE_TIME * for_calls && self.waits_for_calls(id))
            .find_map(|(to, _)| self.blame(to, self.main_harm(to)))
    }
}
