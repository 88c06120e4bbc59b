//! The client of a service: it sends attempts, gives up on late ones, and tries again.
//!
//! The same stage stands for the users, and for each call that a service makes to another.

mod config;

use crate::collections::Arena;
use rand::Rng;

pub use config::ClientConfig;

use crate::metrics::Event;
use crate::request::RequestTable;
use crate::rng::Seed;
use crate::sim::attempt::Attempt;
use crate::sim::context::{Task, Wake};
use crate::sim::{
    Action, AttemptId, Call, CallConfig, Context, Outcome, Response, Stage, Ticket, TimerKind,
};
use crate::units::Nanos;

/// The retries that a budget starts with, and the most that it saves up.
const BUDGET_RESERVE: f64 = 10.0;
/// The tag of a timer that ends a backoff. Any other tag is the index of a [`Hedged`].
const BACKOFF_OVER: u32 = u32::MAX;

/// An attempt and its copies, of which the first answer counts.
#[derive(Clone)]
struct Hedged {
    /// The latest copy as it was before sending, from which the next is made.
    latest: Attempt,
    unanswered: Vec<AttemptId>,
    copies_left: u32,
    next_copy_at: Nanos,
}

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
        let (client, times) = parent.last_call;
        let nth = if client == context.stage {
            times + 1
        } else {
            1
        };
        parent.last_call = (context.stage, nth);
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

    /// Prepares an attempt for sending, and plans its copies if the client hedges.
    #[inline(always)]
    fn prepare(&mut self, id: AttemptId, context: &mut Context) {
        if self.config.hedge.is_none() {
            self.prepare_one(id, 0, context);
        } else {
            self.prepare_hedged(id, context);
        }
    }

    #[inline(never)]
    fn prepare_hedged(&mut self, id: AttemptId, context: &mut Context) {
        let latest = context.attempts[id];
        let hedged = Hedged {
            latest,
            unanswered: Vec::new(),
            copies_left: self.config.hedges(),
            next_copy_at: Nanos::NEVER,
        };
        let index = self.hedged.insert(hedged);
        self.prepare_copy(id, index, context);
    }

    #[inline(always)]
    fn prepare_one(&mut self, id: AttemptId, hedged_index: u32, context: &mut Context) {
        let inherited = context
            .attempts
            .propagated_deadline(context.attempts[id].parent);
        let attempt = &mut context.attempts[id];
        attempt.wants_retry_after = self.config.retry_after;
        attempt.propagates_deadline = self.config.propagate_deadline || inherited.is_some();
        attempt.client = (context.stage, hedged_index);
        attempt.serial = context.sent;
        context.sent += 1;
        let request = attempt.request;
        if let (Some(decisions), None) = (&mut context.decisions, self.call) {
            // Decisions are numbered without the calls between services.
            attempt.serial = decisions.open(
                request,
                attempt.number,
                self.table.costs.get(request.entry as usize),
            );
        }
        let own_deadline = self
            .config
            .timeout
            .map_or(Nanos::NEVER, |timeout| request.at + timeout.get());
        let deadline = own_deadline.min(inherited.unwrap_or(Nanos::NEVER));
        if deadline < Nanos::NEVER {
            context.set_deadline(id, deadline);
        }
    }

    /// Prepares one copy of a hedged attempt, and plans the next.
    fn prepare_copy(&mut self, id: AttemptId, hedged_index: u32, context: &mut Context) {
        self.prepare_one(id, hedged_index, context);
        if let Some(delay) = self.config.hedge {
            let hedged = &mut self.hedged[hedged_index];
            hedged.unanswered.push(id);
            if hedged.copies_left > 0 {
                hedged.next_copy_at = context.now + delay.get();
                context.set_timer(hedged.next_copy_at, TimerKind::Retry, id, hedged_index);
            }
        }
    }

    /// Sends one more copy of a hedged attempt, if any is left and the budget allows it.
    fn hedge(&mut self, index: u32, context: &mut Context) {
        let Hedged {
            latest,
            copies_left,
            ..
        } = self.hedged[index];
        if copies_left > 0 && self.may_repeat(&latest, context) {
            let copy = latest.repeated(context.now);
            let hedged = &mut self.hedged[index];
            (hedged.latest, hedged.copies_left) = (copy, copies_left - 1);
            self.record_repeat(&copy, context);
            let id = context.attempts.insert(copy);
            self.prepare_copy(id, index, context);
            context.tasks.push((id, Task::Forward(context.stage)));
        }
    }

    fn record_repeat(&self, attempt: &Attempt, context: &mut Context) {
        if self.call.is_none() {
            context.events.record(Event::Retried, attempt.request);
        }
    }

    /// Whether another attempt is still of use and within the budget, from which it is taken.
    fn may_repeat(&mut self, attempt: &Attempt, context: &Context) -> bool {
        let is_cancelled = context
            .attempts
            .get(attempt.parent)
            .is_some_and(|parent| parent.is_cancelled(context.now));
        let is_allowed = !is_cancelled && self.budget >= 1.0;
        if is_allowed && self.config.budget.is_some() {
            self.budget -= 1.0;
        }
        is_allowed
    }

    /// Acts on the response to an attempt: ends the request, or tries again.
    #[inline(always)]
    fn settle(&mut self, ticket: &Ticket, response: Response, context: &mut Context) {
        let attempt = &context.attempts[ticket.id];
        let mut last_number = attempt.number;
        if self.config.hedge.is_some() {
            let Some(number) = self.settle_copy(ticket, response, context) else {
                return;
            };
            last_number = number;
        }
        let attempt = &context.attempts[ticket.id];
        if response.is_failure()
            && attempt.retries < self.config.retries
            && attempt.retry_after < Nanos::NEVER
        {
            self.schedule_retry(
                Attempt {
                    number: last_number,
                    ..*attempt
                },
                response.at,
                context,
            );
        } else {
            self.end(ticket.id, response, context);
        }
    }

    /// Takes the response to one copy of a hedged attempt. If that settles the attempt, cancels
    /// the other copies and returns the number of the last one.
    #[inline(never)]
    fn settle_copy(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<u32> {
        let index = ticket.key;
        self.hedged[index]
            .unanswered
            .retain(|&copy| copy != ticket.id);
        if response.is_failure() {
            // As in gRPC, a failure sends the next copy at once.
            if context.attempts[ticket.id].retry_after == Nanos::ZERO {
                self.hedge(ticket.key, context);
            }
            if !self.hedged[index].unanswered.is_empty() {
                return None;
            }
        }
        self.hedged.remove(index);
        let hedged = &mut self.hedged[index];
        hedged.next_copy_at = Nanos::NEVER;
        for copy in hedged.unanswered.drain(..) {
            let copy = &mut context.attempts[copy];
            (copy.abandoned, copy.deadline) = (true, context.now);
        }
        Some(hedged.latest.number)
    }

    #[inline(never)]
    fn schedule_retry(&self, failed: Attempt, failed_at: Nanos, context: &mut Context) {
        let mut rng = self
            .jitter_seed
            .rng_for(failed.request.number, failed.number);
        let backoff = self
            .config
            .backoff(failed.retries, failed.backoff, &mut rng);
        let retry = Attempt {
            backoff,
            retries: failed.retries + 1,
            ..failed.repeated(failed_at)
        };
        let timer = (
            context.attempts.insert(retry),
            Wake::Stage(context.stage, BACKOFF_OVER),
        );
        // A service that knows its caller's deadline does not hold its worker beyond it.
        let deadline = context.attempts.propagated_deadline(failed.parent);
        let at = failed_at
            .saturating_add(backoff.max(failed.retry_after))
            .min(deadline.unwrap_or(Nanos::NEVER).max(failed_at));
        context.latest = context.latest.max(at);
        // The serial number orders retries the same, however early the failure was known.
        context
            .timers
            .set_in_order(at, TimerKind::Retry.rank(), failed.serial, timer);
    }

    /// Ends the request or call that this attempt was the last of.
    #[inline(always)]
    fn end(&self, id: AttemptId, mut response: Response, context: &mut Context) {
        let Attempt {
            request, parent, ..
        } = context.attempts[id];
        if let Some(call) = self.call {
            response.degraded |= call.optional && response.is_failure();
            return context.respond(
                parent,
                Response {
                    at: context.now,
                    ..response
                },
            );
        }
        let event = match response.outcome {
            _ if response.degraded => Event::Degraded,
            Outcome::Success => Event::Succeeded,
            _ => Event::Failed,
        };
        context.end_request(event, request.seen_at(response.at));
    }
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
        let id = context.attempts.insert(attempt);
        self.prepare(id, context);
        context.started = id;
        Action::Start
    }

    #[inline(always)]
    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if !context.is_abandoned(ticket.id) {
            self.settle(ticket, response, context);
        }
        Some(response)
    }

    fn on_give_up(
        &mut self,
        ticket: &mut Ticket,
        response: Response,
        context: &mut Context,
    ) -> Response {
        self.settle(ticket, response, context);
        response
    }

    fn on_timer(&mut self, id: AttemptId, tag: u32, context: &mut Context) {
        if tag != BACKOFF_OVER {
            if self.hedged[tag].next_copy_at == context.now {
                self.hedge(tag, context);
            }
        } else if self.may_repeat(&context.attempts[id], context) {
            let retry = &mut context.attempts[id];
            retry.request = retry.request.seen_at(context.now);
            let retry = *retry;
            self.record_repeat(&retry, context);
            self.prepare(id, context);
            context.tasks.push((id, Task::Forward(context.stage)));
        } else {
            // The request failed when its last attempt did.
            self.end(
                id,
                Response::new(context.attempts[id].request.at, Outcome::Error),
                context,
            );
            context.attempts.remove(id);
        }
    }

    /// A response is taken before its time only for users who do not hedge. A service's worker and
    /// a hedge both depend on when the answer really comes.
    #[inline]
    fn accepts_early(&mut self, _: &Ticket, _: Response, _: &Context) -> bool {
        self.call.is_none() && self.config.hedge.is_none()
    }
}
