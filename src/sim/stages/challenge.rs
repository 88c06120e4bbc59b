//! A challenge, such as a CAPTCHA, for addresses that ask too often.
//!
//! Who is challenged follows from the address and the time alone. Only the answer depends on
//! who is really there. A client that solves it carries a pass, as a cookie does, so one person
//! behind a shared address does not clear the others.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::{AlgorithmConfig, Limiter, Verdict, sliding_window};
use crate::metrics::Defence;
use crate::request::RequestTable;
use crate::rng::Seed;
use crate::sim::{Action, Call, Context, Setup, Stage, StageConfig};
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

impl StageConfig for ChallengeConfig {
    fn can_delay(&self) -> bool {
        true
    }

    fn is_batchable(&self) -> bool {
        true
    }

    fn defence(&self) -> Option<Defence> {
        Some(Defence::Challenge)
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        let counter = sliding_window::Config {
            count_rejected: true,
            ..sliding_window::Config::new(self.limit, self.window)
        };
        Box::new(Challenge {
            counter: AlgorithmConfig::SlidingWindow(counter).start(setup.run_info(setup.keys)),
            solve_time: self.solve_time.map_or(Nanos::from_secs(5), Period::get),
            clearance: self.clearance.map_or(Nanos::from_secs(1_800), Period::get),
            people_pass: self
                .people_pass
                .unwrap_or(const { Share::new(0.98).unwrap() }),
            bots_pass: self
                .bots_pass
                .unwrap_or(const { Share::new(0.05).unwrap() }),
            pass_expiry: vec![0; setup.traffic.clients() as usize],
            table: &setup.traffic.table,
            seed: setup.seed.named("challenge"),
        })
    }
}

struct Challenge<'a> {
    counter: Box<dyn Limiter>,
    solve_time: Nanos,
    clearance: Nanos,
    people_pass: Share,
    bots_pass: Share,
    /// For each client, the nanosecond at which its pass runs out. The type is a plain integer, so
    /// that pages of zeros take no memory.
    pass_expiry: Vec<u64>,
    table: &'a RequestTable,
    seed: Seed,
}

impl Challenge<'_> {
    /// How long the client still needs to solve the challenge, if it has a pass or is earning one.
    fn time_to_pass(&self, call: &Call) -> Option<Nanos> {
        let expiry = Nanos(self.pass_expiry[call.request.client as usize]);
        (call.now() < expiry).then(|| (expiry - self.clearance).saturating_sub(call.now()))
    }
}

impl Stage for Challenge<'_> {
    fn on_request(&mut self, call: &Call, _: &mut Context) -> Action {
        let (now, client) = (call.now(), call.request.client);
        let is_within_limit = self.counter.decide(now, call.key, 1).is_admit();
        if let Some(wait) = self.time_to_pass(call) {
            return Verdict::Admit(wait).into();
        }
        if is_within_limit {
            return Action::Forward;
        }
        let is_bot = self.table.bots.get(call.request.entry as usize);
        let chance = if is_bot {
            self.bots_pass
        } else {
            self.people_pass
        };
        // A client gets one draw for each `clearance`, so that a bot cannot get in by persistence.
        if !self
            .seed
            .happens(chance, client.into(), (now.0 / self.clearance.0) as u32)
        {
            return Action::REJECT;
        }
        self.pass_expiry[client as usize] = (now + self.solve_time + self.clearance).0;
        Action::Delay(self.solve_time)
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        match self.time_to_pass(call) {
            Some(Nanos::ZERO) => "has solved a challenge".into(),
            Some(_) => "is solving a challenge".into(),
            None => format!(
                "challenged when over the limit; {}",
                self.counter.explain(call.now(), call.key, 1)
            ),
        }
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        self.counter.retry_after(call.now(), call.key, 1)
    }
}
