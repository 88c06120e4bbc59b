//! A running stage, with the settings that every limiter has: its conditions, its key and its ban.

use super::any_stage::AnyStage;
use super::selector::{Selected, Selector};
use super::{Action, Call, Context, Setup, StageSpec};
use crate::rng::Seed;
use crate::traffic::Traffic;
use crate::units::Nanos;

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
