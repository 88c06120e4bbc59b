//! One replica of a service: it queues a call, works on it, and then calls other services.

use crate::collections::Arena;

use super::config::{Discipline, ServerConfig};
use super::fault::Faults;
use super::queue::{Queue, Waiting};
use super::service_times::service_seed;
use super::sharing::SharedWorkers;
use crate::metrics::{CallResult, FinishedCall};
use crate::request::RequestTable;
use crate::rng::Seed;
use crate::sim::context::Task;
use crate::sim::graph::StageId;
use crate::sim::service::{BACKEND, ServiceId};
use crate::sim::{Action, AttemptId, Call, Context, Outcome, Response, Stage, Ticket, TimerKind};
use crate::units::Nanos;

/// The timer tags that are not the number of a job.
const MAX_WAIT_OVER: u32 = u32::MAX;
const SHARED_WORK_DONE: u32 = u32::MAX - 1;

/// A call that has begun.
#[derive(Debug, Clone, Copy)]
struct Job {
    id: AttemptId,
    arrived: Nanos,
    started: Nanos,
    /// The time of its own work, without waiting for other services.
    work: Nanos,
    /// How many of the service's calls it has made, and how many of those are unanswered.
    calls_made: u32,
    calls_unanswered: u32,
    outcome: Outcome,
    degraded: bool,
}

pub struct Replica<'a> {
    config: &'a ServerConfig,
    service: ServiceId,
    /// The client stage of each call that it makes, in order.
    calls: Vec<StageId>,
    table: &'a RequestTable,
    faults: Faults,
    seed: Seed,
    idle_workers: u32,
    queue: Queue,
    /// Takes the place of `idle_workers` and `queue` under the discipline `shared`.
    shared: Option<Box<SharedWorkers>>,
    jobs: Arena<Job>,
}

impl<'a> Replica<'a> {
    pub fn new(
        config: &'a ServerConfig,
        service: ServiceId,
        calls: Vec<StageId>,
        faults: Faults,
        seed: Seed,
        table: &'a RequestTable,
    ) -> Self {
        Self {
            config,
            service,
            calls,
            table,
            faults,
            seed: service_seed(seed),
            idle_workers: config.workers.get(),
            queue: Queue::new(config, &table.class_names),
            shared: (config.discipline == Discipline::Shared)
                .then(|| Box::new(SharedWorkers::new(config))),
            jobs: Arena::default(),
        }
    }

    /// Draws the call's work, and returns the number of its job and the length of that work.
    #[inline(always)]
    fn new_job(&mut self, call: Waiting, context: &mut Context) -> (u32, Nanos) {
        let now = context.now;
        let attempt = &mut context.attempts[call.id];
        attempt.waited_until = now;
        let (request, number) = (attempt.request, attempt.number);
        let drawn =
            (self.service == BACKEND).then(|| context.service_times.get(request.number, number));
        let time = match drawn.flatten() {
            Some(time) => time,
            None => self.config.service.draw(self.seed, request.number, number),
        };
        let time = self
            .config
            .for_cost(time, || self.table.costs.get(request.entry as usize));
        let (work, outcome) = self.faults.affect(now, time, request.number, number);
        let job = Job {
            id: call.id,
            arrived: call.since,
            started: now,
            work,
            calls_made: 0,
            calls_unanswered: 0,
            outcome,
            degraded: false,
        };
        (self.jobs.insert(job), work)
    }

    /// Gives the call a worker, unless it is dropped at the last moment.
    #[inline(always)]
    fn start(&mut self, call: Waiting, context: &mut Context) -> bool {
        let now = context.now;
        if context.attempts[call.id].is_cancelled(now) || self.queue.sheds(now, now - call.since) {
            self.refuse(call, Outcome::Dropped, context);
            return false;
        }
        let (job, work) = self.new_job(call, context);
        let finish = self.faults.finish(now, work);
        // A stalled worker counts as working.
        self.jobs[job].work = finish - now;
        context.set_timer(finish, TimerKind::Completion, call.id, job);
        true
    }

    /// Answers a call that never gets a worker.
    #[inline(never)]
    fn refuse(&self, call: Waiting, outcome: Outcome, context: &mut Context) {
        let now = context.now;
        context.attempts[call.id].waited_until = now;
        self.record_busy(now, context);
        let job = Job {
            id: call.id,
            arrived: call.since,
            started: now,
            work: Nanos::ZERO,
            calls_made: 0,
            calls_unanswered: 0,
            outcome,
            degraded: false,
        };
        let response = self.record_end(&job, context);
        context.respond(call.id, response);
    }

    /// Records that a worker has been busy from `since` until now. Each call is recorded once,
    /// because the timeline counts the queue as the calls that arrived less those recorded.
    #[inline(always)]
    fn record_busy(&self, since: Nanos, context: &mut Context) {
        context
            .service_events
            .busy
            .push((self.service, since..context.now));
        if self.service == BACKEND {
            context.events.record_work(since, context.now);
        }
    }

    #[inline(always)]
    fn record_end(&self, job: &Job, context: &mut Context) -> Response {
        let result = match job.outcome {
            Outcome::Success if job.degraded => CallResult::Degraded,
            Outcome::Success => CallResult::Succeeded,
            Outcome::Dropped => CallResult::Dropped,
            _ => CallResult::Error,
        };
        let call = FinishedCall {
            arrived: job.arrived,
            started: job.started,
            work: job.work,
            ..context.finished_call(job.id, result)
        };
        context.service_events.calls.push((self.service, call));
        Response {
            at: context.now,
            outcome: job.outcome,
            degraded: job.degraded && job.outcome == Outcome::Success,
        }
    }

    #[inline(always)]
    fn free_worker(&mut self, busy_since: Nanos, context: &mut Context) {
        self.record_busy(busy_since, context);
        if self.queue.is_empty() {
            self.idle_workers += 1;
        } else {
            self.start_next(context);
        }
    }

    #[inline(never)]
    fn start_next(&mut self, context: &mut Context) {
        while let Some(next) = self.queue.pop(context.now) {
            if self.start(next, context) {
                return;
            }
        }
        self.idle_workers += 1;
    }

    /// Makes the job's next calls. Returns its response if there are none left to make or wait for.
    #[inline(always)]
    fn proceed(&mut self, index: u32, context: &mut Context) -> Option<Response> {
        let job = &mut self.jobs[index];
        let remaining = &self.calls[job.calls_made as usize..];
        if job.outcome == Outcome::Success && !remaining.is_empty() {
            if context.attempts[job.id].is_cancelled(context.now) {
                job.outcome = Outcome::Dropped;
            } else {
                for &client in if self.config.parallel {
                    remaining
                } else {
                    &remaining[..1]
                } {
                    job.calls_made += 1;
                    job.calls_unanswered += 1;
                    context.await_response(job.id, 0, index.into());
                    context.tasks.push((job.id, Task::SendTo(client)));
                }
            }
        }
        if job.calls_unanswered > 0 {
            return None;
        }
        let job = *job;
        self.jobs.remove(index);
        if self.config.is_blocking() {
            self.free_worker(job.started, context);
        }
        Some(self.record_end(&job, context))
    }

    #[inline(always)]
    fn finish_own_work(&mut self, index: u32, context: &mut Context) {
        let Job { id, work, .. } = self.jobs[index];
        context.add_work(id, self.service, work);
        if let Some(response) = self.proceed(index, context) {
            context.respond(id, response);
        }
    }

    #[inline(never)]
    fn share(&mut self, call: Waiting, context: &mut Context) {
        if self.shared.as_ref().is_some_and(|shared| shared.is_full())
            || context.attempts[call.id].is_cancelled(call.since)
        {
            return self.refuse(call, Outcome::Dropped, context);
        }
        let (job, work) = self.new_job(call, context);
        if let Some(shared) = &mut self.shared {
            shared.add(job, work, call.since, &self.faults);
            context.set_timer(
                shared.next_finish,
                TimerKind::Completion,
                call.id,
                SHARED_WORK_DONE,
            );
        }
    }

    /// Ends the job that finishes now. There may be none, because each arrival moves the next
    /// finish but leaves its timer.
    #[inline(never)]
    fn finish_shared_work(&mut self, context: &mut Context) {
        let Some(shared) = &mut self.shared else {
            return;
        };
        if let Some((job, busy_since)) = shared.take_finished(context.now, &self.faults) {
            if shared.next_finish < Nanos::NEVER {
                context.set_timer(
                    shared.next_finish,
                    TimerKind::Completion,
                    AttemptId::NONE,
                    SHARED_WORK_DONE,
                );
            }
            // The calls beyond one for each worker count as waiting.
            context.attempts[self.jobs[job].id].waited_until = busy_since;
            self.record_busy(busy_since, context);
            self.finish_own_work(job, context);
        }
    }
}

impl Stage for Replica<'_> {
    #[inline(always)]
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let arrival = Waiting {
            id: call.id,
            since: call.now(),
        };
        if self.service == BACKEND {
            context.release(call);
        }
        if self.faults.is_down(call.now()) {
            self.refuse(arrival, Outcome::Error, context);
        } else if self.shared.is_some() {
            self.share(arrival, context);
        } else if self.idle_workers > 0 {
            self.idle_workers -= u32::from(self.start(arrival, context));
        } else if !self
            .queue
            .push(arrival, self.table.classes.get(call.request.entry as usize))
        {
            self.refuse(arrival, Outcome::Dropped, context);
        } else if let Some(max_wait) = self.config.max_wait {
            context.set_timer(
                call.now() + max_wait.get(),
                TimerKind::Expiry,
                call.id,
                MAX_WAIT_OVER,
            );
        }
        Action::Hold
    }

    #[inline(always)]
    fn on_timer(&mut self, id: AttemptId, tag: u32, context: &mut Context) {
        match (tag, self.config.max_wait) {
            (MAX_WAIT_OVER, Some(max_wait)) => {
                let call = Waiting {
                    id,
                    since: context.now - max_wait.get(),
                };
                if self.queue.expire(call) {
                    self.refuse(call, Outcome::Dropped, context);
                }
            }
            (SHARED_WORK_DONE, _) => self.finish_shared_work(context),
            (job, _) => {
                if !self.config.is_blocking() {
                    self.free_worker(self.jobs[job].started, context);
                }
                self.finish_own_work(job, context);
            }
        }
    }

    /// Takes the answer to one of the job's calls.
    #[inline(always)]
    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        let job = &mut self.jobs[ticket.data as u32];
        job.calls_unanswered -= 1;
        job.degraded |= response.degraded;
        if response.is_failure() {
            job.outcome = Outcome::Error;
        }
        self.proceed(ticket.data as u32, context)
    }
}
