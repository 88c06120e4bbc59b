//! What happened among a policy's services, in words.

use itertools::Itertools;

use super::diagnosis::Diagnosis;
use super::system::System;
use super::window::{FailureCause, Window};
use crate::metrics::{CallTotals, Harm, LayerEvent};
use crate::output::phrases::{listed, policy_name};
use crate::sim::{BACKEND, ClientConfig, Discipline, Effect, Fault, Limit, Path, ServiceId};
use crate::units::{percent, significant};

/// Retries that multiply a load by less than this are not worth naming.
pub const NOTABLE_AMPLIFICATION: f64 = 1.1;
/// Fan-out, and retries in a run without trouble, are named only from this factor up.
const LARGE_AMPLIFICATION: f64 = 1.5;
/// The callers of a service are named if at least one of its calls in this many is a retry or a hedge.
const RETRIES_ONE_IN: u64 = 20;

/// Such as `10x slowdown` or `outage of replica 2`.
pub fn fault_name(fault: &Fault) -> String {
    let effect = match fault.effect {
        Effect::Errors(ratio) => format!("{} errors", percent(ratio.get())),
        Effect::Outage => "outage".into(),
        Effect::Slowdown(factor) => format!("{}x slowdown", significant(factor, 3)),
        Effect::Stall => "stall".into(),
    };
    match fault.replica {
        Some(number) => format!("{effect} of replica {number}"),
        None => effect,
    }
}

/// How many first tries a service gets for each that the backend gets, if that is notably many.
pub fn fan_out(totals: &[CallTotals], id: ServiceId) -> Option<f64> {
    let factor = totals[id].first_tries() as f64 / totals[BACKEND].first_tries().max(1) as f64;
    (factor >= LARGE_AMPLIFICATION).then_some(factor)
}

fn amplification(totals: &CallTotals) -> f64 {
    totals.calls as f64 / totals.first_tries().max(1) as f64
}

impl<'a> System<'a> {
    /// Says which service was in trouble first, and what multiplied its load. If none was, it names
    /// the service whose load grew most. `is_named` says whether to name the policy.
    pub fn finding(self, is_named: bool) -> Option<String> {
        self.policy.services.get(BACKEND + 1)?;
        let text = match self.diagnose() {
            Some(diagnosis) => diagnosis.sentences(),
            None => {
                let window = self.during(self.whole_run());
                let factors = window.totals.iter().map(amplification).enumerate();
                let (id, _) = (factors.filter(|&(_, factor)| factor >= LARGE_AMPLIFICATION))
                    .min_by(|a, b| b.1.total_cmp(&a.1))?;
                format!("{} got {}.", self.name(id), window.multipliers(id)?)
            }
        };
        if is_named {
            return Some(format!("Under {}, {text}", policy_name(&self.policy.name)));
        }
        Some(text)
    }

    /// Which of these harms at the backend is commonest, traced to where it began.
    pub fn cause(self, harms: &[Harm]) -> Option<String> {
        let window = self.during(self.whole_run());
        let (mut id, mut harm) = (BACKEND, window.commonest(BACKEND, harms)?);
        while let Some((to, source)) = window.failed_call(id, harm) {
            match source {
                FailureCause::Callee(cause) => (id, harm) = (to, cause),
                FailureCause::Limiter(limit) => return Some(self.rejections_by(&limit)),
            }
        }
        let server = &self.policy.services[id].server;
        let name = if id == BACKEND {
            "the backend"
        } else {
            self.name(id)
        };
        Some(match harm {
            Harm::Abandoned => format!("timeouts of calls to {name}"),
            Harm::Error | Harm::Degraded => format!("errors of {name}"),
            Harm::Rejected => self.rejections_by(&window.limiter_at(id)?),
            Harm::DroppedFromQueue if server.discipline == Discipline::Codel => {
                format!("calls that waited too long in the queue of {name}")
            }
            Harm::DroppedFromQueue if server.max_wait.is_some() => {
                format!("waits past `max_wait` at {name}")
            }
            Harm::DroppedOnArrival | Harm::DroppedFromQueue => format!("a full queue at {name}"),
        })
    }

    /// Where a limiter stands, such as `at db`. It is empty in front of the backend.
    pub fn place_of(&self, path: Path) -> String {
        match path {
            Path::Users => String::new(),
            Path::Service(id) => format!("at {}", self.name(id)),
            Path::Call { from, index } => {
                let to = self.policy.services[from].calls[index].to;
                format!("from {} to {}", self.name(from), self.name(to))
            }
        }
    }

    fn rejections_by(&self, limit: &Limit<'_>) -> String {
        let (name, place) = (&limit.stage.name, self.place_of(limit.path));
        format!("`{name}` rejecting calls {place}")
    }

    /// The services on any path from the backend to this one, itself included, from the backend on.
    pub fn leading_to(&self, id: ServiceId) -> Vec<ServiceId> {
        let (mut found, mut done) = (vec![id], 0);
        while let Some(&callee) = found.get(done) {
            let callers = self.calls_to(callee).map(|(caller, _)| caller).unique();
            found.extend(callers.filter(|it| !found.contains(it)).collect_vec());
            done += 1;
        }
        found.reverse();
        found
    }
}

impl Window<'_> {
    /// Such as `9.0x load from retries by backend and orders`.
    fn multipliers(&self, id: ServiceId) -> Option<String> {
        let (system, factor) = (&self.system, amplification(&self.totals[id]));
        let mut senders: Vec<(&str, &ClientConfig)> = Vec::new();
        for callee in system.leading_to(id) {
            if self.totals[callee].retries * RETRIES_ONE_IN >= self.totals[callee].calls {
                senders.extend((callee == BACKEND).then_some(("users", &system.policy.client)));
                let calls = system.calls_to(callee);
                senders.extend(calls.map(|(from, call)| (system.name(from), &call.client)));
            }
        }
        senders.retain(|(_, client)| client.max_attempts() > 1);
        let repeats = (factor >= NOTABLE_AMPLIFICATION && !senders.is_empty()).then(|| {
            let retries = senders.iter().any(|(_, client)| client.retries > 0);
            let hedges = senders.iter().any(|(_, client)| client.hedges() > 0);
            let kinds = [retries.then_some("retries"), hedges.then_some("hedges")];
            let names = senders.iter().map(|(name, _)| *name).unique().collect_vec();
            let (kinds, names) = (kinds.iter().flatten().join(" and "), listed(&names));
            format!("{factor:.1}x load from {kinds} by {names}")
        });
        // Within an incident, the calls of different services cover slightly different times.
        let whole_run = system.during(system.whole_run());
        let fan_out =
            fan_out(&whole_run.totals, id).map(|it| format!("{it:.1}x load from fan-out"));
        [fan_out, repeats]
            .into_iter()
            .flatten()
            .reduce(|a, b| format!("{a}, and {b}"))
    }
}

impl Diagnosis<'_> {
    /// Such as `db gave way first, at 20s`.
    pub fn headline(&self) -> String {
        let system = &self.window.system;
        let seconds = significant(self.start().as_secs_f64(), 4);
        match &self.limiter {
            Some((limit, event)) => {
                let verb = if *event == LayerEvent::Delayed {
                    "delay"
                } else {
                    "reject"
                };
                let (name, place) = (&limit.stage.name, system.place_of(limit.path));
                format!("`{name}` began to {verb} calls {place} at {seconds}s")
            }
            None => format!("{} gave way first, at {seconds}s", self.bottleneck()),
        }
    }

    /// The name of the service that gave way, or of the limiter.
    pub fn bottleneck(&self) -> &str {
        match &self.limiter {
            Some((limit, _)) => &limit.stage.name,
            None => self.window.system.name(self.path[self.path.len() - 1]),
        }
    }

    fn sentences(&self) -> String {
        let (window, mut text) = (&self.window, self.headline());
        let Some(id) = self.gave_way() else {
            return text + ".";
        };
        let blocked = self.path.iter().filter(|&&id| window.is_blocked(id));
        let blocked = blocked.map(|&id| window.system.name(id)).collect_vec();
        if window.is_blocked(id) {
            text += ", with its workers blocked on its calls";
        } else if !blocked.is_empty() {
            text += &format!(", and blocked the workers of {}", listed(&blocked));
        }
        text.extend(
            window
                .multipliers(id)
                .map(|it| format!(". In that incident it got {it}")),
        );
        text + "."
    }
}
