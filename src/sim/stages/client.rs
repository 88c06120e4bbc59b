//! The client: how long it waits for an attempt, and when it tries again.

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Invalid, SpecError, Table};
use crate::metrics::Event;
use crate::request::RequestTable;
use crate::rng::Seed;
use crate::sim::attempt::Attempt;
use crate::sim::context::{Task, Wake};
use crate::sim::{Action, AttemptId, Call, Context, Outcome, Response, Stage, Ticket, TimerKind};
use crate::units::{Nanos, Period, Share};

const MAX_RETRIES: u32 = 100;

/// The retries that a budget starts with, and the most that it saves up.
const BUDGET_RESERVE: f64 = 10.0;

/// How a backoff is randomised.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Jitter {
    #[default]
    None,
    /// From nothing to the whole backoff.
    Full,
    /// From half to the whole backoff.
    Equal,
    /// From `backoff` to three times the previous pause.
    Decorrelated,
}

/// How clients behave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
pub struct ClientConfig {
    /// How long one attempt may take, limiter waits included. The backend still does the work.
    pub timeout: Option<Period>,
    /// How often to try again after a rejection, drop, error or timeout.
    #[serde(default)]
    #[schemars(range(max = MAX_RETRIES))]
    pub retries: u32,
    /// The pause before the first retry, doubled for each later one.
    #[serde(default)]
    backoff: Nanos,
    /// The longest pause.
    max_backoff: Option<Nanos>,
    #[serde(default)]
    jitter: Jitter,
    /// The retries of all clients together, as a share of their requests.
    budget: Option<Share>,
    /// After a rejection, wait at least until the limiter would admit the request.
    #[serde(default)]
    pub retry_after: bool,
}

impl ClientConfig {
    pub fn read(table: &mut Table) -> Result<Self, SpecError> {
        let config: Self = table.finish()?;
        Invalid::unless(
            config.retries <= MAX_RETRIES,
            "retries",
            "is above the limit of 100",
        )
        .and(Invalid::unless(
            config.max_backoff.is_none_or(|most| most >= config.backoff),
            "max_backoff",
            "is shorter than `backoff`",
        ))
        .map_err(|invalid| table.error_for(invalid))?;
        Ok(config)
    }

    pub fn jitters_nothing(&self) -> bool {
        self.jitter != Jitter::None && self.backoff == Nanos::ZERO
    }

    /// Whether what happens to an attempt changes what the client does.
    pub fn reacts(&self) -> bool {
        self.timeout.is_some() || self.retries > 0
    }
}

/// All the clients of a policy, which share one retry budget.
pub struct Client<'a> {
    config: ClientConfig,
    /// The retries that the budget allows at the moment.
    budget: f64,
    jitter_seed: Seed,
    table: &'a RequestTable,
}

impl<'a> Client<'a> {
    pub fn new(config: ClientConfig, seed: Seed, table: &'a RequestTable) -> Self {
        Self {
            config,
            budget: BUDGET_RESERVE,
            jitter_seed: seed.named("jitter"),
            table,
        }
    }

    #[inline(always)]
    fn send(&self, id: AttemptId, context: &mut Context) {
        let attempt = &mut context.attempts[id];
        attempt.serial = context.sent;
        attempt.wants_retry_after = self.config.retry_after;
        context.sent += 1;
        let request = attempt.request;
        if let Some(decisions) = &mut context.decisions {
            decisions.open(
                request,
                attempt.number,
                self.table.costs.get(request.entry as usize),
            );
        }
        if let Some(timeout) = self.config.timeout {
            context.set_deadline(id, request.at + timeout.get());
        }
        context.await_response(id, 0, 0);
        context.tasks.push_back((id, Task::Forward(context.stage)));
    }

    /// Ends the request with the response to one of its attempts, or tries again.
    #[inline(always)]
    fn settle(&self, id: AttemptId, response: Response, context: &mut Context) {
        let attempt = &context.attempts[id];
        let event = match response.outcome {
            _ if response.degraded => Event::Degraded,
            Outcome::Success => Event::Succeeded,
            _ if attempt.number < self.config.retries && attempt.retry_after < Nanos::NEVER => {
                return self.schedule_retry(id, response.at, context);
            }
            _ => Event::Failed,
        };
        context
            .events
            .record(event, attempt.request.seen_at(response.at));
    }

    fn schedule_retry(&self, failed: AttemptId, failed_at: Nanos, context: &mut Context) {
        let failed = context.attempts[failed];
        let backoff = self.backoff_after(&failed);
        let retry = Attempt {
            backoff,
            ..Attempt::new(failed.request.seen_at(failed_at), failed.number + 1)
        };
        let timer = (
            context.attempts.insert(retry),
            Wake::Stage(context.stage, 0),
        );
        let at = failed_at.saturating_add(backoff.max(failed.retry_after));
        context.latest = context.latest.max(at);
        // The serial number orders retries the same, however early the failure was known.
        context
            .timers
            .set_in_order(at, TimerKind::Retry.rank(), failed.serial, timer);
    }

    fn backoff_after(&self, failed: &Attempt) -> Nanos {
        let ClientConfig {
            backoff,
            max_backoff,
            jitter,
            ..
        } = self.config;
        let most = max_backoff.unwrap_or(Nanos::NEVER);
        let doubled = backoff
            .saturating_mul(2u64.saturating_pow(failed.number))
            .min(most);
        let between = |low: Nanos, high: Nanos| {
            let mut rng = self
                .jitter_seed
                .rng_for(failed.request.number, failed.number);
            Nanos(rng.random_range(low.0..=high.0))
        };
        match jitter {
            Jitter::None => doubled,
            Jitter::Full => between(Nanos::ZERO, doubled),
            Jitter::Equal => between(Nanos(doubled.0 / 2), doubled),
            Jitter::Decorrelated => {
                between(backoff, failed.backoff.max(backoff).saturating_mul(3)).min(most)
            }
        }
    }

    /// Takes one retry from the budget, and returns whether there was one.
    fn spend_budget(&mut self) -> bool {
        let is_affordable = self.budget >= 1.0;
        if is_affordable && self.config.budget.is_some() {
            self.budget -= 1.0;
        }
        is_affordable
    }
}

impl Stage for Client<'_> {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        if let Some(share) = self.config.budget {
            self.budget = (self.budget + share.get()).min(BUDGET_RESERVE);
        }
        // Layers that decide whole batches may have delayed the request since it was sent.
        let sent = call.request.seen_at(call.request.arrival());
        let id = context.attempts.insert(Attempt {
            waited: call.request.age,
            ..Attempt::new(sent, 0)
        });
        self.send(id, context);
        Action::Hold
    }

    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if !context.is_abandoned(ticket.id) {
            self.settle(ticket.id, response, context);
        }
        Some(response)
    }

    fn on_give_up(
        &mut self,
        ticket: &mut Ticket,
        response: Response,
        context: &mut Context,
    ) -> Response {
        self.settle(ticket.id, response, context);
        response
    }

    /// A retry's backoff is over.
    fn on_timer(&mut self, id: AttemptId, _: u32, context: &mut Context) {
        let retry = &mut context.attempts[id];
        if self.spend_budget() {
            retry.request = retry.request.seen_at(context.now);
            context.events.record(Event::Retried, retry.request);
            self.send(id, context);
        } else {
            context.events.record(Event::Failed, retry.request);
            context.attempts.remove(id);
        }
    }

    fn accepts_early(&mut self, _: &Ticket, _: Response, _: &Context) -> bool {
        true
    }
}
