//! The client of a service: it sends attempts, gives up on late ones, and tries again.
//!
//! The same stage stands for the users, and for each call that a service makes to another.

mod call;
mod config;
mod hedging;

use rand::Rng;

pub use call::CallConfig;
pub use config::ClientConfig;

use self::hedging::Hedged;
use crate::collections::Arena;
use crate::metrics::Event;
use crate::request::{Request, RequestTable};
use crate::rng::Seed;
use crate::sim::attempt::{Attempt, Repeat};
use crate::sim::task::{Task, Wake};
use crate::sim::{Action, AttemptId, Call, Context, Outcome, Response, Stage, Ticket};
use crate::units::Nanos;

/// The retries that a budget starts with, and the most that it saves up.
const BUDGET_RESERVE: f64 = 10.0;

/// All the callers on one path, which share one retry budget.
pub struct Client<'a> {
    config: ClientConfig,
    /// `None` for the users.
    call: Option<CallConfig>,
    /// The retries that the budget allows at the moment.
    budget: f64,
    hedged: Arena<Hedged>,
    jitter_seed: Seed,
    call_seed: Seed,
    share_seed: Seed,
    table: &'a RequestTable,
}

impl<'a> Client<'a> {
    pub fn new(
        config: ClientConfig,
        call: Option<CallConfig>,
        seed: Seed,
        table: &'a RequestTable,
    ) -> Self {
        Self {
            config,
            call,
            budget: BUDGET_RESERVE,
            hedged: Arena::default(),
            jitter_seed: seed.named("jitter"),
            call_seed: seed.named("call"),
            share_seed: seed.named("share"),
            table,
        }
    }

    /// The first attempt at a service's call. Its request gets a number of its own for random
    /// draws, which follows from the caller's, so that every policy meets the same service times.
    #[inline(always)]
    fn first_call(&self, call: &Call, context: &mut Context) -> Attempt {
        let parent = &mut context.attempts[call.id];
        let (client, times) = parent.job.last_call;
        let nth = if client == context.stage {
            times + 1
        } else {
            1
        };
        parent.job.last_call = (context.stage, nth);
        let mut request = call.request;
        request.number = (self
            .call_seed
            .rng_for(request.number, call.attempt << 16 ^ nth))
        .next_u64();
        Attempt {
            parent: call.id,
            is_repeat: parent.is_repeat,
            ..Attempt::new(request)
        }
    }

    /// Stores an attempt and prepares it for sending. Plans its copies if the client hedges.
    #[inline(always)]
    fn send(&mut self, attempt: Attempt, context: &mut Context) -> AttemptId {
        let id = self.store(attempt, context);
        if self.config.hedge.is_some() {
            self.start_hedging(id, context);
        }
        id
    }

    #[inline(always)]
    fn store(&mut self, attempt: Attempt, context: &mut Context) -> AttemptId {
        let inherited = context.attempts.propagated_deadline(attempt.parent);
        let (id, attempt) = context.attempts.insert(attempt);
        attempt.wants_retry_after = self.config.retry_after;
        attempt.propagates_deadline = self.config.propagate_deadline || inherited.is_some();
        attempt.client = (context.stage, 0);
        attempt.serial = context.sent;
        context.sent += 1;
        let own_deadline = (self.config.timeout)
            .map_or(Nanos::NEVER, |timeout| attempt.request.at + timeout.get());
        let deadline = own_deadline.min(inherited.unwrap_or(Nanos::NEVER));
        if deadline < Nanos::NEVER {
            attempt.set_deadline(deadline, context.stage);
        }
        if let (Some(decisions), None) = (&mut context.decisions, self.call) {
            let cost = self.table.costs.get(attempt.request.entry as usize);
            attempt.decision = decisions.open(attempt.request, attempt.number, cost);
        }
        id
    }

    /// Whether a retry or a hedge is still of use and within the budget. If so, it is counted and
    /// taken from the budget.
    fn may_repeat(&mut self, repeat: &Repeat, context: &mut Context) -> bool {
        let parent = context.attempts.get(repeat.parent);
        if parent.is_some_and(|parent| parent.is_cancelled(context.now)) || self.budget < 1.0 {
            return false;
        }
        if self.config.budget.is_some() {
            self.budget -= 1.0;
        }
        if self.call.is_none() {
            context
                .events
                .record(Event::Retried, repeat.request.seen_at(context.now));
        }
        true
    }

    /// Ends the backoff of the retry that waits at this `place`. Returns its attempt, if it is sent.
    #[inline(always)]
    pub fn retry(&mut self, place: u32, context: &mut Context) -> Option<AttemptId> {
        let retry = *context.retries.remove(place);
        if self.may_repeat(&retry, context) {
            return Some(self.send(retry.sent_at(context.now), context));
        }
        // The request failed when its last attempt did.
        let failure = Response::new(retry.request.at, Outcome::Error);
        let answer = self.end(retry.request, failure, context);
        answer_caller(retry.parent, answer, context);
        None
    }

    /// Acts on the response to an attempt: ends the request or call, or tries again. Returns what
    /// [`Self::end`] does.
    #[inline(always)]
    fn settle(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if (response.is_failure() || self.config.hedge.is_some())
            && self.goes_on(ticket.id, ticket.key, response, context)
        {
            return None;
        }
        self.end(context.attempts[ticket.id].request, response, context)
    }

    /// Whether the request or call goes on after this response, in a retry or in another copy.
    #[inline(never)]
    fn goes_on(
        &mut self,
        id: AttemptId,
        hedged_index: u32,
        response: Response,
        context: &mut Context,
    ) -> bool {
        let mut last_number = context.attempts[id].number;
        if self.config.hedge.is_some() {
            let Some(number) = self.settle_copy(id, hedged_index, response, context) else {
                return true;
            };
            last_number = number;
        }
        let attempt = &context.attempts[id];
        let retries = response.is_failure()
            && attempt.retries < self.config.retries
            && attempt.retry_after < Nanos::NEVER;
        if retries {
            self.schedule_retry(id, last_number, response.at, context);
        }
        retries
    }

    /// Plans the retry of the attempt `id`. `last_number` is its number, or that of its last copy.
    fn schedule_retry(
        &self,
        id: AttemptId,
        last_number: u32,
        failed_at: Nanos,
        context: &mut Context,
    ) {
        let failed = &context.attempts[id];
        let mut rng = self.jitter_seed.rng_for(failed.request.number, last_number);
        let backoff = self
            .config
            .backoff(failed.retries, failed.backoff, &mut rng);
        let (place, _) = context.retries.insert(Repeat {
            number: last_number + 1,
            retries: failed.retries + 1,
            backoff,
            ..failed.repeated(failed_at)
        });
        // A service that knows its caller's deadline does not hold its worker beyond it.
        let deadline = context.attempts.propagated_deadline(failed.parent);
        let at = failed_at
            .saturating_add(backoff.max(failed.retry_after))
            .min(deadline.unwrap_or(Nanos::NEVER).max(failed_at));
        context.set_retry_timer(at, failed.serial, Wake::Retry(context.stage, place));
    }

    /// Ends a request or a call after its last attempt. For a call, it returns the
    /// answer that the calling service gets.
    #[inline(always)]
    fn end(&self, request: Request, response: Response, context: &mut Context) -> Option<Response> {
        if let Some(call) = &self.call {
            return Some(Response {
                at: context.now,
                outcome: response.outcome,
                degraded: response.degraded || call.optional && response.is_failure(),
            });
        }
        let event = match response.outcome {
            _ if response.degraded => Event::Degraded,
            Outcome::Success => Event::Succeeded,
            _ => Event::Failed,
        };
        context.end_request(event, request.seen_at(response.at));
        None
    }
}

/// Passes the answer to a call, if the call has ended, to the service that made it.
fn answer_caller(parent: AttemptId, answer: Option<Response>, context: &mut Context) {
    context
        .tasks
        .extend(answer.map(|answer| (parent, Task::Answer(answer))));
}

impl Stage for Client<'_> {
    #[inline(always)]
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let attempt = match self.call {
            // Layers that decide whole batches may have delayed the request since it was sent.
            None => Attempt {
                waited: call.request.age,
                admitted: context.arrives_admitted,
                ..Attempt::new(call.request.seen_at(call.request.arrival()))
            },
            Some(CallConfig {
                share: Some(share), ..
            }) if !self.share_seed.happens(share, call.request.number, 0) => {
                return Action::Succeed(call.now());
            }
            Some(_) => self.first_call(call, context),
        };
        if let Some(share) = self.config.budget {
            self.budget = (self.budget + share.get()).min(BUDGET_RESERVE);
        }
        context.started = self.send(attempt, context);
        Action::Hold
    }

    #[inline(always)]
    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if context.is_abandoned(ticket.id) {
            return None;
        }
        self.settle(ticket, response, context)
    }

    fn on_give_up(
        &mut self,
        ticket: &mut Ticket,
        response: Response,
        context: &mut Context,
    ) -> Response {
        // A rejection may be on its way back, but the client has not seen its Retry-After.
        context.attempts[ticket.id].retry_after = Nanos::ZERO;
        let answer = self.settle(ticket, response, context);
        answer_caller(context.attempts[ticket.id].parent, answer, context);
        response
    }

    /// Sends the next copy of a hedged attempt. The timers of its earlier copies are out of date.
    fn on_timer(&mut self, _: AttemptId, hedged_index: u32, context: &mut Context) {
        if context.timer_serial() == self.hedged[hedged_index].latest.serial {
            self.hedge(hedged_index, context);
        }
    }

    /// A response is taken before its time only for users who do not hedge. A service's worker and
    /// a hedge both depend on when the answer really comes.
    #[inline]
    fn accepts_early(&mut self, _: &Ticket, _: Response, _: &Context) -> bool {
        self.call.is_none() && self.config.hedge.is_none()
    }
}
