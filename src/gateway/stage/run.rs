//! The stage during a run: it passes requests to either product, and follows their connections.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::collections::Column;
use crate::gateway::config::Gateway;
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::prepared::Prepared;
use crate::gateway::running::{Decision, Running, Verdict};
use crate::gateway::unknown::{Known, Unknown};
use crate::gateway::usage::Usage;
use crate::gateway::values::RequestId;
use crate::limiter::{BatchVerdicts, FETCHED_TOGETHER};
use crate::metrics::StageResult;
use crate::request::Batch;
use crate::sim::{Action, AttemptId, Call, Context, Response, Stage, Ticket, TimerKind};
use crate::units::{Cost, Nanos};

pub struct GatewayStage<'a, R> {
    gateway: &'a Gateway,
    prepared: &'a Prepared,
    running: R,
    /// The open connections, by when they end and then in the order in which they opened.
    open: BinaryHeap<Reverse<(Nanos, u64, u64)>>,
    opened: u64,
    /// The requests that wait to meet more limits: each with its wait, and the limit that caused it.
    waiting: foldhash::HashMap<AttemptId, (RequestId, Nanos, Option<usize>)>,
    /// The decision that `explain` has already made for the next call.
    explained: Option<Decision>,
    /// The first verdict that could not be evaluated. It makes the run fail.
    failure: Option<Unknown>,
    /// The requests of the current batch, and how many of them have been decided.
    batch: Vec<RequestId>,
    decided: usize,
    /// Whether the keys of a limit may be secret, for each limit whose key has been reported.
    has_secret_keys: foldhash::HashMap<usize, bool>,
}

impl<'a, R: Running> GatewayStage<'a, R> {
    pub fn new(gateway: &'a Gateway, prepared: &'a Prepared, running: R) -> Self {
        Self {
            gateway,
            prepared,
            running,
            open: BinaryHeap::new(),
            opened: 0,
            waiting: Default::default(),
            explained: None,
            failure: None,
            batch: Vec::new(),
            decided: 0,
            has_secret_keys: Default::default(),
        }
    }

    fn unless_failed<T>(&mut self, result: Known<T>) -> Option<T> {
        result
            .map_err(|unknown| self.failure.get_or_insert(unknown))
            .ok()
    }

    #[inline(always)]
    fn decide(
        &mut self,
        request: RequestId,
        now: Nanos,
        has_waited: bool,
        reason: Option<&mut Vec<String>>,
    ) -> Decision {
        while let Some(&Reverse((end, _, connection))) =
            self.open.peek().filter(|first| first.0.0 <= now)
        {
            self.open.pop();
            let closed = self.running.close(connection, end);
            self.unless_failed(closed);
        }
        if self.failure.is_some() {
            return Decision::PASS;
        }
        let decision = self.running.decide(request, now, has_waited, reason);
        self.unless_failed(decision).unwrap_or(Decision::PASS)
    }

    /// Gives `decisions.csv` the key of the limit that has just delayed or rejected a request.
    #[cold]
    fn report_key(
        &mut self,
        id: AttemptId,
        request: RequestId,
        limit: usize,
        context: &mut Context,
    ) {
        context.report_key(id, || {
            let may_be_secret = *(self.has_secret_keys.entry(limit))
                .or_insert_with(|| self.gateway.key_may_be_secret(limit));
            let (key, traffic) = (
                self.running.key(request, limit)?,
                self.prepared.traffic.upgrade()?,
            );
            Some(traffic.shown_key(&key, request.client, may_be_secret))
        });
    }

    /// Arranges for a request's connection to close once it has been served, from `start` on.
    fn follow(
        &mut self,
        connection: u64,
        id: AttemptId,
        request: RequestId,
        start: Nanos,
        context: &mut Context,
    ) {
        let prepared = self.prepared;
        if prepared.awaits_backend {
            return context.await_response(id, 0, connection);
        }
        let logged = match &prepared.bindings[Input::DURATION.index()] {
            Binding::Missing => Default::default(),
            Binding::Constant(text) => text.into(),
            Binding::Field(values, _) => values.raw(values.id(request.client, request.entry)),
        };
        let nanos = std::str::from_utf8(&logged)
            .ok()
            .and_then(|text| text.parse().ok());
        self.opened += 1;
        self.open.push(Reverse((
            start.saturating_add(Nanos(nanos.unwrap_or(0))),
            self.opened,
            connection,
        )));
    }
}

impl<R: Running> Stage for GatewayStage<'_, R> {
    #[inline]
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        if self.decided.is_multiple_of(FETCHED_TOGETHER) {
            let next = self
                .batch
                .chunks(FETCHED_TOGETHER)
                .nth(self.decided / FETCHED_TOGETHER);
            self.running.fetch(next.unwrap_or_default());
        }
        self.decided += 1;
        let (request, now) = (RequestId::of(&call.request), call.now());
        let decision = match self.explained.take() {
            Some(decision) => {
                if let Some(limit) = decision.limit {
                    self.report_key(call.id, request, limit, context);
                }
                decision
            }
            None => self.decide(request, now, false, None),
        };
        decision.limit.inspect(|&limit| context.attribute_to(limit));
        match decision.verdict {
            Verdict::Reject => Action::REJECT,
            Verdict::Admit(wait) => {
                decision.connection.inspect(|&connection| {
                    self.follow(connection, call.id, request, now + wait, context)
                });
                crate::limiter::Verdict::Admit(wait).into()
            }
            Verdict::Wait(wait) => {
                self.waiting
                    .insert(call.id, (request, wait, decision.limit));
                context.set_timer(now + wait, TimerKind::Release { height: 0 }, call.id, 0);
                Action::Hold
            }
        }
    }

    /// Only notes which requests come next, so that their states can be fetched ahead.
    fn on_batch(&mut self, batch: &Batch, _: &Column<Cost>, _: &mut BatchVerdicts) -> bool {
        self.batch.clear();
        (self.batch).extend((0..batch.len()).map(|row| RequestId {
            client: batch.clients.get(row),
            entry: batch.entries.get(row),
        }));
        self.decided = 0;
        false
    }

    fn on_timer(&mut self, id: AttemptId, _: u32, context: &mut Context) {
        let Some((request, waited, delayed_by)) = self.waiting.remove(&id) else {
            return;
        };
        let decision = self.decide(request, context.now(), true, None);
        if let Some(limit) = decision.limit {
            self.report_key(id, request, limit, context);
        }
        decision
            .limit
            .or(delayed_by)
            .inspect(|&limit| context.attribute_to(limit));
        if decision.verdict == Verdict::Reject {
            return context.reject(id);
        }
        decision
            .connection
            .inspect(|&connection| self.follow(connection, id, request, context.now(), context));
        context.resume(id, waited);
    }

    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        _: &mut Context,
    ) -> Option<Response> {
        let closed = self.running.close(ticket.data, response.at);
        self.unless_failed(closed);
        Some(response)
    }

    /// A rule of HAProxy's can change a table as it reads it, so the decision is made only once.
    fn explain(&mut self, call: &Call, _: &Context) -> String {
        let mut reasons = Vec::new();
        self.explained = Some(self.decide(
            RequestId::of(&call.request),
            call.now(),
            false,
            Some(&mut reasons),
        ));
        if reasons.is_empty() {
            "no limit applies".into()
        } else {
            reasons.join("; ")
        }
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        self.running
            .retry_after(RequestId::of(&call.request), call.now())
    }

    fn finish(&mut self) -> anyhow::Result<Option<StageResult>> {
        if let Some(unknown) = self.failure {
            return Err(self.gateway.explained(unknown));
        }
        let usage: Usage = std::mem::take(self.running.usage()).finished();
        Ok(Some(Box::new(usage)))
    }
}
