//! The client of a service: it sends attempts, gives up on late ones, and tries again.
//!
//! The same stage stands for the users, and for each call that a service makes to another.

mod call;
mod config;
mod hedging;

pub use call::CallConfig;
pub use config::ClientConfig;

use self::hedging::Hedges;
use crate::metrics::Event;
use crate::request::{Request, RequestTable};
use crate::rng::Seed;
use crate::sim::attempt::{Attempt, Repeat};
use crate::sim::numbering::Numbering;
use crate::sim::task::{Task, Wake};
use crate::sim::{Action, AttemptId, Call, Context, Outcome, Response, Stage, Ticket};
use crate::units::{Nanos, Period};

/// The retries that a budget starts with, and the most that it saves up.
const BUDGET_RESERVE: f64 = 10.0;

/// All the callers on one path, which share one retry budget.
pub struct Client<'a> {
    config: ClientConfig,
    /// `None` for the users.
    call: Option<CallConfig>,
    /// [`Nanos::NEVER`] if there is none.
    timeout: Nanos,
    /// The retries that the budget allows at the moment.
    budget: f64,
    hedges: Option<Hedges>,
    jitter_seed: Seed,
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
            timeout: config.timeout.map_or(Nanos::NEVER, Period::get),
            budget: BUDGET_RESERVE,
            hedges: (config.hedge).map(|delay| Hedges::new(delay.get(), config.hedges())),
            jitter_seed: seed.named("jitter"),
            share_seed: seed.named("share"),
            table,
        }
    }

    /// Makes the first attempt at a call for the attempt `caller`, unless the call's `share`
    /// leaves that request out.
    #[inline(always)]
    pub fn call(
        &mut self,
        caller: AttemptId,
        numbering: Numbering,
        context: &mut Context,
    ) -> Option<AttemptId> {
        let parent = &context.attempts[caller];
        let mut request = parent.request.seen_at(context.now);
        let share = self.call.and_then(|call| call.share);
        if share.is_some_and(|share| !self.share_seed.happens(share, request.number, 0)) {
            return None;
        }
        request.number = numbering.number(request.number, parent.number);
        let inherited = parent.propagated_deadline();
        let attempt = Attempt {
            parent: caller,
            is_repeat: parent.is_repeat,
            ..Attempt::new(request, parent.cost)
        };
        self.earn_budget();
        Some(self.send(attempt, inherited, context))
    }

    #[inline]
    fn earn_budget(&mut self) {
        if let Some(share) = self.config.budget {
            self.budget = (self.budget + share.get()).min(BUDGET_RESERVE);
        }
    }

    /// Stores an attempt as [`Self::store`] does, and plans its copies if the client hedges.
    #[inline]
    fn send(
        &mut self,
        attempt: Attempt,
        inherited: Option<Nanos>,
        context: &mut Context,
    ) -> AttemptId {
        let id = self.store(attempt, inherited, context);
        if let Some(hedges) = &mut self.hedges {
            hedges.start(id, context);
        }
        id
    }

    /// Stores an attempt, ready for sending. `inherited` is the deadline that its caller passes on.
    #[inline(always)]
    fn store(
        &self,
        attempt: Attempt,
        inherited: Option<Nanos>,
        context: &mut Context,
    ) -> AttemptId {
        let own_deadline = attempt.request.at.saturating_add(self.timeout);
        let deadline = own_deadline.min(inherited.unwrap_or(Nanos::NEVER));
        let id = context.attempts.insert(Attempt {
            wants_retry_after: self.config.retry_after,
            propagates_deadline: self.config.propagate_deadline | inherited.is_some(),
            client: context.stage,
            serial: context.sent,
            deadline,
            deadline_owner: context.stage,
            needs_deadline_timer: deadline < Nanos::NEVER,
            ..attempt
        });
        context.sent += 1;
        if context.decisions.is_some() {
            context.open_decision(id);
        }
        id
    }

    /// The attempt that a retry or a hedge becomes now, and the deadline that it inherits.
    #[inline]
    fn attempt_of(&self, repeat: &Repeat, context: &Context) -> (Attempt, Option<Nanos>) {
        let cost = self.table.costs.get(repeat.request.entry as usize);
        let inherited = context.attempts.propagated_deadline(repeat.parent);
        (repeat.sent_at(context.now, cost), inherited)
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
            let (attempt, inherited) = self.attempt_of(&retry, context);
            return Some(self.send(attempt, inherited, context));
        }
        // The request failed when its last attempt did.
        let failure = Response::new(retry.request.at, Outcome::Error);
        let answer = self.end(retry.request, failure, context);
        answer_caller(retry.parent, answer, context);
        None
    }

    /// Sends one more copy of the hedged attempt with this `index`, if any is left and the budget
    /// allows it.
    fn hedge(&mut self, index: u32, context: &mut Context) {
        let copy = (self.hedges.as_ref()).and_then(|hedges| hedges.next_copy(index, context.now));
        if let Some(copy) = copy.filter(|copy| self.may_repeat(copy, context)) {
            let (attempt, inherited) = self.attempt_of(&copy, context);
            let id = self.store(attempt, inherited, context);
            if let Some(hedges) = &mut self.hedges {
                hedges.add_copy(id, index, context);
            }
            context.tasks.push_back((id, Task::Forward(context.stage)));
        }
    }

    /// Acts on the response to an attempt: ends the request or call, or tries again. Returns what
    /// [`Self::end`] does.
    #[inline(always)]
    fn settle(
        &mut self,
        id: AttemptId,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if (response.is_failure() || self.hedges.is_some()) && self.goes_on(id, response, context) {
            return None;
        }
        self.end(context.attempts[id].request, response, context)
    }

    /// Whether the request or call goes on after this response, in a retry or in another copy.
    #[inline(never)]
    fn goes_on(&mut self, id: AttemptId, response: Response, context: &mut Context) -> bool {
        let attempt = &context.attempts[id];
        let mut last_number = attempt.number;
        if self.hedges.is_some() && response.is_failure() && attempt.retry_after == Nanos::ZERO {
            // As in gRPC, a failure sends the next copy at once.
            self.hedge(attempt.hedged, context);
        }
        if let Some(hedges) = &mut self.hedges {
            let Some(number) = hedges.settle(id, response.is_failure(), context) else {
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
        let place = context.retries.insert(Repeat {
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
    /// Makes the first attempt at a user's request, and leaves its id in the `context`.
    #[inline(always)]
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        // Layers that decide whole batches may have delayed the request since it was sent.
        let attempt = Attempt {
            waited: call.request.age,
            admitted: context.arrives_admitted,
            ..Attempt::new(call.request.seen_at(call.request.arrival()), call.cost)
        };
        self.earn_budget();
        context.started = self.send(attempt, None, context);
        Action::Forward
    }

    #[inline]
    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if context.is_abandoned(ticket.id) {
            return None;
        }
        self.settle(ticket.id, response, context)
    }

    fn on_give_up(
        &mut self,
        ticket: &mut Ticket,
        response: Response,
        context: &mut Context,
    ) -> Response {
        // A rejection may be on its way back, but the client has not seen its Retry-After.
        context.attempts[ticket.id].retry_after = Nanos::ZERO;
        let answer = self.settle(ticket.id, response, context);
        answer_caller(context.attempts[ticket.id].parent, answer, context);
        response
    }

    /// Sends the next copy of a hedged attempt.
    fn on_timer(&mut self, _: AttemptId, hedged_index: u32, context: &mut Context) {
        if (self.hedges.as_ref()).is_some_and(|hedges| hedges.is_due(hedged_index, context)) {
            self.hedge(hedged_index, context);
        }
    }

    /// A response is taken before its time only for users who do not hedge. A service's worker and
    /// a hedge both depend on when the answer really comes.
    #[inline]
    fn accepts_early(&mut self, _: &Ticket, _: Response, _: &Context) -> bool {
        self.call.is_none() && self.hedges.is_none()
    }
}
