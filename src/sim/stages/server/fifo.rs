//! Workers behind a first-in, first-out queue.
//!
//! No later attempt can overtake an earlier one, so each attempt's start and finish are known the
//! moment that it arrives. This server therefore needs no timers, and its queue takes no memory.

use std::collections::VecDeque;

use super::fault::{Faults, Work};
use super::workers::Workers;
use super::{BackendConfig, DrawnServiceTimes, Fault, ServiceTime};
use crate::metrics::Event;
use crate::rng::Seed;
use crate::sim::{Action, Call, Context, Outcome, Response, Stage};
use crate::units::Nanos;

struct Pool {
    workers: Workers,
    service_time: ServiceTime,
    /// The capacity of a bounded queue, and when each attempt in it will start.
    queue: Option<(u64, VecDeque<Nanos>)>,
}

pub struct FifoServer {
    /// Without a pool, work takes no time.
    pool: Option<Pool>,
    faults: Faults,
    service_seed: Seed,
}

impl FifoServer {
    pub fn new(config: Option<&BackendConfig>, faults: &[Fault], seed: Seed) -> Self {
        Self {
            pool: config.map(|config| Pool {
                workers: Workers::new(config.workers.get()),
                service_time: config.service,
                queue: config.queue.map(|capacity| (capacity, VecDeque::new())),
            }),
            faults: Faults::new(faults.to_vec(), seed),
            service_seed: ServiceTime::seed(seed),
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
        let Some(pool) = &mut self.pool else {
            return self.faults.work(now, Nanos::ZERO, request, attempt);
        };
        let start = now.max(pool.workers.first_free());
        if let Some((capacity, starts)) = &mut pool.queue
            && start > now
        {
            while starts.pop_front_if(|start| *start <= now).is_some() {}
            if starts.len() as u64 >= *capacity {
                return at_once(Outcome::Dropped);
            }
            starts.push_back(start);
        }
        let time = (drawn.get(request, attempt))
            .unwrap_or_else(|| pool.service_time.draw(self.service_seed, request, attempt));
        let work = self.faults.work(start, time, request, attempt);
        pool.workers.occupy(work.finish);
        work
    }
}

impl Stage for FifoServer {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let Work {
            start,
            finish,
            outcome,
        } = self.serve(
            call.now(),
            call.request.number,
            call.attempt,
            &context.service_times,
        );
        context.admit(call.id, call.request);
        context.events.record(Event::Released, call.request);
        context.events.record_work(start, finish);
        context.latest = context.latest.max(finish);
        let attempt = &mut context.attempts[call.id];
        attempt.waited_until = start;
        attempt.work = attempt.work.saturating_add(finish - start);
        Action::Respond(Response::new(finish, outcome))
    }
}
