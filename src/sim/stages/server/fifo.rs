//! Workers behind a first-in, first-out queue.
//!
//! No later attempt can overtake an earlier one, so each attempt's start and finish are known the
//! moment that it arrives. This server therefore needs no timers, and its queue takes no memory.

use std::collections::VecDeque;

use super::workers::Workers;
use super::{Faults, ServerConfig};
use crate::rng::Seed;
use crate::sim::service_times::{DrawnServiceTimes, ServiceTimes};
use crate::sim::{Action, BACKEND, Call, Context, Outcome, Response, Stage};
use crate::units::{Cost, Nanos};

/// What the server does with an attempt. One that gets no worker starts and finishes on arrival.
#[derive(Debug, Clone, Copy)]
pub struct Work {
    pub start: Nanos,
    pub finish: Nanos,
    pub outcome: Outcome,
}

struct Pool<'a> {
    config: &'a ServerConfig,
    service_times: ServiceTimes,
    workers: Workers,
    /// When each attempt in a bounded queue will start.
    queued_starts: VecDeque<Nanos>,
}

pub struct FifoServer<'a> {
    /// Without a pool, work takes no time.
    pool: Option<Pool<'a>>,
    faults: Faults,
}

impl<'a> FifoServer<'a> {
    pub fn new(config: Option<&'a ServerConfig>, faults: Faults, seed: Seed) -> Self {
        let pool = |config: &'a ServerConfig| Pool {
            config,
            service_times: ServiceTimes::new(config.service, seed),
            workers: Workers::new(config.workers.get()),
            queued_starts: VecDeque::new(),
        };
        Self {
            pool: config.map(pool),
            faults,
        }
    }

    /// Whether every request succeeds the moment that it arrives.
    pub fn is_instant(&self) -> bool {
        self.pool.is_none() && self.faults.is_empty()
    }

    /// Serves one attempt at the request with this number. `now` never decreases between calls.
    #[inline(always)]
    pub fn serve(
        &mut self,
        now: Nanos,
        request: u64,
        attempt: u32,
        cost: impl Fn() -> Cost,
        drawn: &DrawnServiceTimes,
    ) -> Work {
        let at_once = |outcome| Work {
            start: now,
            finish: now,
            outcome,
        };
        if self.faults.is_down(now) {
            return at_once(Outcome::Error);
        }
        let Some(Pool {
            config,
            service_times,
            workers,
            queued_starts,
        }) = &mut self.pool
        else {
            return at_once(self.faults.affect(now, Nanos::ZERO, request, attempt).1);
        };
        let start = now.max(workers.first_free());
        if let Some(capacity) = config.queue
            && start > now
        {
            while queued_starts.pop_front_if(|start| *start <= now).is_some() {}
            if queued_starts.len() as u64 >= capacity {
                return at_once(Outcome::Dropped);
            }
            queued_starts.push_back(start);
        }
        let time = service_times.get(BACKEND, request, attempt, drawn);
        let (time, outcome) =
            self.faults
                .affect(start, config.for_cost(time, cost), request, attempt);
        let finish = self.faults.finish(start, time);
        workers.occupy(finish);
        Work {
            start,
            finish,
            outcome,
        }
    }
}

impl Stage for FifoServer<'_> {
    #[inline(always)]
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let Work {
            start,
            finish,
            outcome,
        } = self.serve(
            call.now(),
            call.request.number,
            call.attempt,
            || call.cost,
            &context.service_times,
        );
        context.release(call.id, call.request);
        context.events.record_work(start, finish);
        context.latest = context.latest.max(finish);
        let attempt = &mut context.attempts[call.id];
        attempt.waited_until = start;
        attempt.work = attempt.work.saturating_add(finish - start);
        if outcome == Outcome::Success {
            return Action::Succeed(finish);
        }
        context.respond(call.id, Response::new(finish, outcome));
        Action::Hold
    }
}
