//! The client-side throttling of Google's SRE book: a client that the backend keeps refusing
//! refuses some of its own requests, so that it sends only `k` times what is accepted.
//!
//! With `k = 2`, a client that has made 1,000 requests and had 100 accepted refuses 80% of the next.

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::call_window::{CallWindow, Calls};
use crate::config::Invalid;
use crate::rng::Prng;
use crate::sim::{
    Action, Behind, Call, Context, Outcome, Response, Setup, Stage, StageConfig, Ticket,
};
use crate::units::{Nanos, Period, percent};

/// The window moves in this many steps, which is once a second by default.
const BUCKETS: u64 = 120;
/// The data of a ticket whose request was counted when its caller gave up.
const COUNTED: u64 = 1;

/// Refuses requests at the client while the backend refuses many.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ThrottleConfig {
    /// In overload it sends this many times what the backend accepts: 2 by default.
    k: Option<f64>,
    /// How far back it counts: 2m by default.
    window: Option<Period>,
}

impl StageConfig for ThrottleConfig {
    fn validate(&self) -> Result<(), Invalid> {
        let cause = "must be at least 1, or it would refuse what the backend accepts";
        Invalid::unless(self.k.is_none_or(|k| k >= 1.0), "k", cause)
    }

    fn useless_without_backend(&self, behind: Behind) -> Option<&'static str> {
        (!behind.has_stages).then_some("no request is refused, so it would never throttle")
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        let window = self.window.map_or(Nanos::from_secs(120), Period::get);
        Box::new(Throttle {
            k: self.k.unwrap_or(2.0),
            bucket_length: window.0.div_ceil(BUCKETS),
            windows: vec![None; setup.key_count()],
            rng: setup.seed.named(&setup.specs[0].name).stream(),
        })
    }
}

struct Throttle {
    k: f64,
    bucket_length: u64,
    /// The recent requests of each key. A request counts when it ends, since one in flight would
    /// look like a refusal.
    windows: Vec<Option<Box<CallWindow>>>,
    rng: Prng,
}

impl Throttle {
    /// The requests and the accepts in the window of a call's key, and the chance of a refusal.
    fn recent_counts(&mut self, call: &Call) -> (u64, u64, f64) {
        let window = self.windows[call.key as usize].get_or_insert_default();
        window.slide(call.now().0 / self.bucket_length, BUCKETS);
        let (requests, accepts) = (window.total.all, window.total.all - window.total.failed);
        let excess = requests as f64 - self.k * accepts as f64;
        (requests, accepts, excess.max(0.0) / (requests + 1) as f64)
    }

    fn count(&mut self, key: u32, now: Nanos, is_refused: bool) {
        let window = self.windows[key as usize].get_or_insert_default();
        window.add(now.0 / self.bucket_length, Calls::one(is_refused, false));
    }
}

impl Stage for Throttle {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let (.., chance) = self.recent_counts(call);
        if chance > 0.0 && self.rng.random::<f64>() < chance {
            self.count(call.key, call.now(), true);
            return Action::REJECT;
        }
        context.await_response(call.id, call.key, 0);
        Action::Forward
    }

    /// A request that ends in an error was accepted all the same.
    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        _: &mut Context,
    ) -> Option<Response> {
        if ticket.data != COUNTED {
            let is_refused = response.is_failure() && response.outcome != Outcome::Error;
            self.count(ticket.key, response.at, is_refused);
        }
        Some(response)
    }

    fn on_give_up(&mut self, ticket: &mut Ticket, response: Response, _: &mut Context) -> Response {
        self.count(ticket.key, response.at, response.is_failure());
        ticket.data = COUNTED;
        response
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        let (requests, accepts, chance) = self.recent_counts(call);
        format!(
            "{accepts} of {requests} recent requests were accepted, so it refuses {}",
            percent(chance)
        )
    }
}
