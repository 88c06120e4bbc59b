//! A challenge for addresses that ask too often.
//!
//! Who is challenged follows from the address and the time alone. Only the answer depends on
//! who is really there. A client that solves it carries a pass, as a cookie does, so one person
//! behind a shared address does not clear the others.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, Call};
use crate::limiter::{AlgorithmConfig, Key, Limiter, Setting, sliding_window};
use crate::rng::Seed;
use crate::units::{Nanos, Period, Share};

/// Challenges a key that asks too often.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ChallengeConfig {
    /// The requests in a `window` that go unchallenged.
    limit: NonZeroU64,
    window: Period,
    /// How long solving takes: 5s by default.
    solve_time: Option<Period>,
    /// How long a client that solved it is left alone: 30m by default.
    clearance: Option<Period>,
    /// The share of people who solve it: 98% by default.
    people_pass: Option<Share>,
    /// The share of bots that solve it: 5% by default.
    bots_pass: Option<Share>,
}

pub struct Challenge {
    counter: Box<dyn Limiter>,
    solve_time: Nanos,
    clearance: Nanos,
    people_pass: Share,
    bots_pass: Share,
    /// By client: when its pass runs out, or zero.
    cleared_until: Vec<u64>,
    seed: Seed,
}

impl Challenge {
    pub fn new(config: &ChallengeConfig, setting: Setting, clients: u32, seed: Seed) -> Self {
        let counter = sliding_window::Config {
            limit: config.limit,
            window: config.window,
            count_rejected: true,
        };
        Self {
            counter: AlgorithmConfig::SlidingWindow(counter).start(setting),
            solve_time: config.solve_time.map_or(Nanos::from_secs(5), Period::get),
            clearance: config
                .clearance
                .map_or(Nanos::from_secs(1_800), Period::get),
            people_pass: config
                .people_pass
                .unwrap_or(const { Share::new(0.98).unwrap() }),
            bots_pass: config
                .bots_pass
                .unwrap_or(const { Share::new(0.05).unwrap() }),
            cleared_until: vec![0; clients as usize],
            seed,
        }
    }

    /// If the client has a pass or is earning one, how long it still needs.
    fn pass(&self, call: &Call) -> Option<Nanos> {
        let until = Nanos(self.cleared_until[call.request.client as usize]);
        (call.now() < until).then(|| (until - self.clearance).saturating_sub(call.now()))
    }

    pub fn meet(&mut self, call: &Call, key: Key, is_bot: bool) -> Action {
        let (now, client) = (call.now(), call.request.client);
        let too_often = !self.counter.decide(now, key, 1).is_admit();
        if let Some(wait) = self.pass(call) {
            return Action::Pass(wait);
        }
        if !too_often {
            return Action::AT_ONCE;
        }
        // One draw for each stretch of `clearance`: a bot cannot get in by sheer persistence.
        let stretch = (now.0 / self.clearance.0) as u32;
        let chance = if is_bot {
            self.bots_pass
        } else {
            self.people_pass
        };
        if !self.seed.happens(chance, client.into(), stretch) {
            return Action::REFUSED;
        }
        self.cleared_until[client as usize] = (now + self.solve_time + self.clearance).0;
        Action::Pass(self.solve_time)
    }

    pub fn retry_after(&self, now: Nanos, key: Key) -> Option<Nanos> {
        self.counter.retry_after(now, key, 1)
    }

    pub fn explain(&self, call: &Call, key: Key) -> String {
        match self.pass(call) {
            Some(Nanos::ZERO) => "has solved a challenge".into(),
            Some(_) => "is solving a challenge".into(),
            None => format!(
                "challenged when over the limit; {}",
                self.counter.explain(call.now(), key, 1)
            ),
        }
    }
}
