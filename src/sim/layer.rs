//! A running stage, with the settings that every limiter has: its conditions, its key and its ban.

use super::any_stage::AnyStage;
use super::{Action, Call, Context, Setup, StageSpec};
use crate::limiter::Key;
use crate::request::{Keying, Scope};
use crate::rng::Seed;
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
    #[inline(always)]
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

/// A running stage, which is only asked about the calls that it applies to.
pub struct Layer<'a> {
    pub(super) stage: AnyStage<'a>,
    /// The selector is `None` if the stage sees every call under one key, or has selectors of its
    /// own.
    selector: Option<Box<Selector>>,
}

impl<'a> Layer<'a> {
    /// Starts one `[[limiter]]`, or several rate limiters that act together.
    pub fn start(specs: &'a [StageSpec], traffic: &'a Traffic, seed: Seed, horizon: Nanos) -> Self {
        let keys = traffic.keying(&specs[0].key).range(traffic);
        let selects_for_itself = specs[0].algorithm().is_some();
        let selector = (!selects_for_itself).then(|| Box::new(Selector::new(&specs[0], traffic)));
        Self {
            stage: AnyStage::Other(specs[0].config.start(&Setup {
                specs,
                traffic,
                seed,
                keys,
                horizon,
            })),
            selector: selector.filter(|selector| {
                !selector.takes_all() || !selector.counts_cost || keys.count() > 1
            }),
        }
    }

    pub(super) fn without_selector(stage: AnyStage<'a>) -> Self {
        Self {
            stage,
            selector: None,
        }
    }

    #[inline(always)]
    pub fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let Some(selector) = &mut self.selector else {
            return self.stage.on_request(call, context);
        };
        match selector.select(call) {
            Selected::Skipped => Action::Forward,
            Selected::Banned(_) => Action::REJECT,
            Selected::Counted(key, cost) => {
                let action = self.stage.on_request(&Call { key, cost, ..*call }, context);
                selector.ban_if_rejected(key, call.now(), action)
            }
        }
    }

    /// Starts the ban, if the layer has one, for a call that its stage has rejected after holding it.
    pub(super) fn ban(&mut self, call: &Call) {
        if let Some(selector) = &mut self.selector
            && let Selected::Counted(key, _) = selector.select(call)
        {
            selector.ban_if_rejected(key, call.now(), Action::REJECT);
        }
    }

    pub(super) fn explain(&mut self, call: &Call, context: &Context) -> String {
        match self.selector.as_ref().map(|selector| selector.select(call)) {
            None => self.stage.explain(call, context),
            Some(Selected::Counted(key, cost)) => {
                self.stage.explain(&Call { key, cost, ..*call }, context)
            }
            Some(other) => other.explain(call.now()),
        }
    }

    pub(super) fn retry_after(&self, call: &Call) -> Option<Nanos> {
        match &self.selector {
            None => self.stage.retry_after(call),
            Some(selector) => selector.retry_after(call, |key, cost| {
                self.stage.retry_after(&Call { key, cost, ..*call })
            }),
        }
    }
}
