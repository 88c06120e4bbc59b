//! Which service or limiter is behind a policy's trouble.
//!
//! The search starts from the backend's worst incident, so that trouble which no user noticed is not
//! blamed. It then follows the failures, or else the time, down the calls.

use super::system::System;
use super::window::{FailureCause, Window};
use crate::metrics::{Harm, LayerEvent};
use crate::sim::{BACKEND, Limit, ServiceId};
use crate::units::Nanos;

/// A call is followed if it takes at least this share of the time that its caller waits for calls.
const NOTABLE_TIME: f64 = 0.25;
/// The same for a call that a fault slows. Even a small delay can overload a busy caller.
const NOTABLE_TIME_WITH_FAULT: f64 = 0.05;

/// What a system's worst trouble came from.
pub struct Diagnosis<'a> {
    /// The services from the backend down to the one that gave way, or to the limiter.
    pub path: Vec<ServiceId>,
    /// The limiter, with what it did, if it rejected or delayed calls although no service gave way.
    pub limiter: Option<(Limit<'a>, LayerEvent)>,
    /// The system while the trouble lasted.
    pub window: Window<'a>,
}

impl Diagnosis<'_> {
    /// The service that gave way first.
    pub fn gave_way(&self) -> Option<ServiceId> {
        self.path.last().copied().filter(|_| self.limiter.is_none())
    }

    /// When the trouble began. A fault gives the time exactly, if it began near the start of the
    /// backend's trouble or of that of the service which it hit. A queue takes time to build, so the
    /// fault may be earlier by as long as the trouble lasted, but later only by a fifth of that.
    pub fn start(&self) -> Nanos {
        let (window, length) = (&self.window, self.window.length);
        let fault_near = |id: ServiceId, start: Nanos| {
            let near = start.saturating_sub(length)..=start.saturating_add(Nanos(length.0 / 5));
            let starts = window.faults(id).map(|fault| fault.span.start);
            (starts.filter(|time| near.contains(time))).min_by_key(|time| time.0.abs_diff(start.0))
        };
        let fault_start = self.gave_way().and_then(|id| {
            fault_near(id, window.span.start)
                .or_else(|| fault_near(id, window.system.worst_incident(id)?.start))
        });
        fault_start.unwrap_or(window.span.start)
    }
}

impl<'a> System<'a> {
    pub fn diagnose(self) -> Option<Diagnosis<'a>> {
        let window = self.during(self.worst_incident(BACKEND)?);
        let Blame { path, limiter } = window.blame(BACKEND)?;
        Some(Diagnosis {
            path,
            limiter,
            window,
        })
    }
}

/// The part of a [`Diagnosis`] from some service down. By default, nothing behind it is to blame.
#[derive(Default)]
struct Blame<'a> {
    path: Vec<ServiceId>,
    limiter: Option<(Limit<'a>, LayerEvent)>,
}

impl<'a> Blame<'a> {
    /// The same blame, with its path starting at the service `id`.
    fn behind(mut self, id: ServiceId) -> Self {
        self.path.insert(0, id);
        self
    }

    /// The blame for a limiter's rejections or delays. A rate limiter acts whatever happens `behind`
    /// it, while a breaker or a concurrency limit reacts to that.
    fn for_limiter(limit: Limit<'a>, event: LayerEvent, behind: Option<Self>) -> Self {
        match behind {
            Some(behind) if limit.stage.algorithm().is_none() => behind,
            _ => Self {
                path: Vec::new(),
                limiter: Some((limit, event)),
            },
        }
    }
}

impl<'a> Window<'a> {
    /// What is to blame for the commonest harm at a service that can be traced, or without a common
    /// harm for its slowness.
    fn blame(&self, id: ServiceId) -> Option<Blame<'a>> {
        match &self.common_harms(id)[..] {
            [] => self.blame_for(id, None),
            harms => (harms.iter()).find_map(|&harm| self.blame_for(id, Some(harm))),
        }
    }

    /// What is to blame for a `harm` at a service, or without one for its slowness.
    fn blame_for(&self, id: ServiceId, harm: Option<Harm>) -> Option<Blame<'a>> {
        let slowness = || {
            self.slow_callee(id)
                .or_else(|| self.is_slow_by_itself(id).then(Blame::default))
        };
        let blame = match harm {
            None | Some(Harm::Abandoned) => slowness()?,
            Some(Harm::DroppedOnArrival | Harm::DroppedFromQueue) => slowness().unwrap_or_default(),
            Some(Harm::Rejected) => {
                let behind = slowness().or_else(|| self.own_fault(id));
                Blame::for_limiter(self.limiter_at(id)?, LayerEvent::Rejected, behind)
            }
            Some(harm @ (Harm::Error | Harm::Degraded)) => match self.failed_call(id, harm) {
                Some((to, FailureCause::Callee(cause))) => self.blame_for(to, Some(cause))?,
                Some((to, FailureCause::Limiter(limit))) => {
                    self.blame_on_way_to(to, limit, LayerEvent::Rejected)
                }
                None => Blame::default(),
            },
        };
        Some(blame.behind(id))
    }

    /// What is to blame for the rejections or delays of a limiter on the way to a service.
    fn blame_on_way_to(&self, to: ServiceId, limit: Limit<'a>, event: LayerEvent) -> Blame<'a> {
        let behind = (self.blame(to)).or_else(|| Some(self.own_fault(to)?.behind(to)));
        Blame::for_limiter(limit, event, behind)
    }

    /// Blames a service that has a notable fault. A breaker can open so soon that few calls meet it.
    fn own_fault(&self, id: ServiceId) -> Option<Blame<'a>> {
        self.faults(id).next().map(|_| Blame::default())
    }

    /// What is to blame for the time that a service waits for its calls.
    fn slow_callee(&self, id: ServiceId) -> Option<Blame<'a>> {
        if !self.waits_for_calls(id) {
            return None;
        }
        if let Some((to, limit)) = self.delaying_limiter(id) {
            return Some(self.blame_on_way_to(to, limit, LayerEvent::Delayed));
        }
        let for_calls = self.waits(id).for_calls;
        let is_notable = |&(to, time): &(ServiceId, f64)| {
            time >= NOTABLE_TIME * for_calls
                || time >= NOTABLE_TIME_WITH_FAULT * for_calls && self.is_slowed_by_fault(to)
        };
        let callees = self.call_times(id).into_iter();
        (callees.filter(is_notable)).find_map(|(to, _)| self.blame(to))
    }
}
