//! A fallback: it gives a degraded answer when what is behind it rejects, fails or is late.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Invalid;
use crate::rng::Seed;
use crate::sim::{
    Action, Behind, Call, Context, KeyUse, Response, Setup, Stage, StageConfig, Ticket,
};
use crate::units::{Period, Share};

/// What a fallback serves. Each counts as degraded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Answer {
    /// An earlier answer, if the cache has one.
    #[default]
    Cached,
    /// The same page for everyone.
    Static,
    /// A friendly refusal.
    Refusal,
}

/// Answers for the layers and the backend behind it, when they reject, fail or are late.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct FallbackConfig {
    #[serde(default)]
    answer: Answer,
    /// The share of requests that the cache can answer: all by default.
    hit_ratio: Option<Share>,
    /// How long it waits for a real answer.
    timeout: Option<Period>,
}

impl StageConfig for FallbackConfig {
    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.hit_ratio.is_none() || self.answer == Answer::Cached,
            "hit_ratio",
            "only a cached answer can be missing",
        )
    }

    fn key_use(&self) -> KeyUse {
        KeyUse::None
    }

    fn useless_without_backend(&self, behind: Behind) -> Option<&'static str> {
        (!behind.has_faults && !behind.has_stages)
            .then_some("no request fails or is late, so it would never answer")
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        Box::new(Fallback {
            config: self,
            cache_seed: setup.seed.named("cache"),
        })
    }
}

struct Fallback<'a> {
    config: &'a FallbackConfig,
    cache_seed: Seed,
}

impl Fallback<'_> {
    /// The draw ignores the attempt, because a cache that lacks an answer lacks it for a retry too.
    fn has_answer(&self, call: &Call) -> bool {
        (self.config.hit_ratio)
            .is_none_or(|ratio| self.cache_seed.happens(ratio, call.request.number, 0))
    }
}

impl Stage for Fallback<'_> {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        if self.has_answer(call) {
            context.await_response(call.id, 0, 0);
            if let Some(timeout) = self
                .config
                .timeout
                .filter(|_| !context.is_abandoned(call.id))
            {
                context.set_deadline(call.id, call.now() + timeout.get());
            }
        }
        Action::Forward
    }

    fn on_response(
        &mut self,
        _: &Ticket,
        mut response: Response,
        _: &mut Context,
    ) -> Option<Response> {
        response.degraded |= response.is_failure();
        Some(response)
    }

    fn on_give_up(
        &mut self,
        ticket: &mut Ticket,
        mut response: Response,
        context: &mut Context,
    ) -> Response {
        response.degraded |= context.owns_deadline(ticket.id);
        response
    }

    fn accepts_early(&mut self, _: &Ticket, _: Response, _: &Context) -> bool {
        true
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        match self.config.answer {
            Answer::Cached if self.has_answer(call) => "a cached answer is ready",
            Answer::Cached => "the cache has no answer",
            Answer::Static => "a static answer is ready",
            Answer::Refusal => "a friendly refusal is ready",
        }
        .into()
    }
}
