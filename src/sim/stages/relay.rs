//! Layers that turn nobody away: a fallback, and a service on the way that takes time.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, Call};
use crate::config::Invalid;
use crate::rng::Seed;
use crate::units::{Period, Share};

/// What a fallback serves. Each counts as degraded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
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
pub struct Fallback {
    #[serde(default)]
    answer: Answer,
    /// The share of requests that the cache can answer: all by default.
    hit_ratio: Option<Share>,
    /// How long it waits for a real answer.
    timeout: Option<Period>,
}

impl Fallback {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.hit_ratio.is_none() || self.answer == Answer::Cached,
            "hit_ratio",
            "only a cached answer can be missing",
        )
    }

    /// A cache that lacks the answer lacks it for a retry too.
    fn has_answer(&self, call: &Call, seed: Seed) -> bool {
        self.hit_ratio
            .is_none_or(|ratio| seed.happens(ratio, call.request.number, 0))
    }

    pub(super) fn meet(&self, call: &Call, seed: Seed) -> Action {
        if self.has_answer(call, seed) {
            Action::Cover(self.timeout.map(Period::get))
        } else {
            Action::AT_ONCE
        }
    }

    pub(super) fn explain(&self, call: &Call, seed: Seed) -> &'static str {
        match self.answer {
            Answer::Cached if self.has_answer(call, seed) => "a cached answer is ready",
            Answer::Cached => "the cache has no answer",
            Answer::Static => "a static answer is ready",
            Answer::Refusal => "a friendly refusal is ready",
        }
    }
}

/// A service on the way to the backend. Its work is wasted if the attempt does not succeed.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Hop {
    /// How long it works on each request.
    pub(super) time: Period,
}
