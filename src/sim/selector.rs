//! The settings that every limiter has, at work: its conditions, its key and its ban.

use super::{Action, Call, StageSpec};
use crate::limiter::Key;
use crate::request::{Keying, Scope};
use crate::traffic::Traffic;
use crate::units::{Cost, Nanos};

/// How a limiter sees one call.
#[derive(Debug, Clone, Copy)]
pub(super) enum Selected {
    /// The limiter does not apply to it.
    Skipped,
    /// Its key is banned until this instant.
    Banned(Nanos),
    Counted(Key, Cost),
}

impl Selected {
    /// The reason for a call that the limiter's own stage is not asked about.
    pub fn explain(self, now: Nanos) -> String {
        match self {
            Self::Banned(until) => format!("banned for another {}", (until - now).rounded()),
            _ => "does not apply to this request".into(),
        }
    }
}

/// Which calls a limiter applies to, by which key and weight, and which keys it has banned.
pub(super) struct Selector {
    pub scope: Scope,
    pub keying: Keying,
    pub counts_cost: bool,
    /// How long a ban lasts, and for each key the nanosecond at which its ban ends.
    ban: Option<(Nanos, Vec<u64>)>,
}

impl Selector {
    pub fn new(spec: &StageSpec, traffic: &Traffic) -> Self {
        let keying = traffic.keying(&spec.key);
        let keys = keying.range(traffic).count() as usize;
        Self {
            scope: spec.scope(traffic),
            keying,
            counts_cost: spec.counts_cost(),
            ban: spec.ban().map(|length| (length, vec![0; keys])),
        }
    }

    pub fn has_ban(&self) -> bool {
        self.ban.is_some()
    }

    /// Whether every call is counted, so that a batch needs only its keys.
    pub fn takes_all(&self) -> bool {
        self.scope.is_everything() && self.ban.is_none()
    }

    #[inline(always)]
    pub fn select(&self, call: &Call) -> Selected {
        let (client, entry) = (call.request.client, call.request.entry);
        if !self.scope.covers(client, entry) {
            return Selected::Skipped;
        }
        let key = self.keying.key(client, entry);
        match &self.ban {
            Some((_, ends)) if call.now().0 < ends[key as usize] => {
                Selected::Banned(Nanos(ends[key as usize]))
            }
            _ => Selected::Counted(key, if self.counts_cost { call.cost } else { 1 }),
        }
    }

    /// Starts the key's ban, if the limiter has one and `action` is a rejection.
    #[inline]
    pub fn ban_if_rejected(&mut self, key: Key, now: Nanos, action: Action) -> Action {
        if let (Some((length, ends)), Action::Reject(_)) = (&mut self.ban, action) {
            ends[key as usize] = (now + *length).0;
        }
        action
    }

    /// How long a rejected call must wait, given what its stage says for a key and a cost.
    pub fn retry_after(
        &self,
        call: &Call,
        of_stage: impl FnOnce(Key, Cost) -> Option<Nanos>,
    ) -> Option<Nanos> {
        let key = self.keying.key(call.request.client, call.request.entry);
        let cost = if self.counts_cost { call.cost } else { 1 };
        match self.select(call) {
            Selected::Skipped => Some(Nanos::ZERO),
            Selected::Banned(until) => Some(
                of_stage(key, cost)
                    .unwrap_or_default()
                    .max(until - call.now()),
            ),
            Selected::Counted(..) => of_stage(key, cost),
        }
    }
}
