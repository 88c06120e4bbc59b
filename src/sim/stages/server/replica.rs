//! One replica of a service: it queues a call, works on it, and then calls other services.

use super::config::{Discipline, ServerConfig};
use super::fault::Faults;
use super::queue::{Queue, Waiting};
use super::sharing::SharedWorkers;
use crate::collections::NO_PLACE;
use crate::metrics::CallResult;
use crate::request::RequestTable;
use crate::rng::Seed;
use crate::sim::attempt::{Attempt, Job};
use crate::sim::place::{BACKEND, ServiceId, StageId};
use crate::sim::service_times::service_seed;
use crate::sim::task::{Task, Wake};
use crate::sim::{Action, AttemptId, Call, Context, Outcome, Response, Stage, Ticket, TimerKind};
use crate::units::Nanos;

/// The tags of its timers.
const MAX_WAIT_OVER: u32 = 0;
const SHARED_WORK_DONE: u32 = 1;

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
    is_blocking: bool,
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
            is_blocking: config.is_blocking(),
        }
    }

    /// Its service, and how many calls wait for a worker or share one.
    pub fn backlog(&self) -> (ServiceId, usize) {
        let sharing = self.shared.as_ref().map_or(0, |shared| shared.jobs.len());
        (self.service, self.queue.len as usize + sharing)
    }

    /// Takes a call that has arrived, and holds it until it is answered.
    #[inline(always)]
    pub fn accept(&mut self, id: AttemptId, context: &mut Context) {
        let call = Waiting {
            id,
            since: context.now,
        };
        if self.service == BACKEND {
            context.release(id, context.attempts[id].request.seen_at(call.since));
        }
        if self.faults.is_down(call.since) {
            self.refuse(call, Outcome::Error, context);
        } else if self.shared.is_some() {
            self.share(call, context);
        } else if self.idle_workers > 0 {
            self.idle_workers -= u32::from(self.start(call, context));
        } else {
            self.enqueue(call, context);
        }
    }

    #[inline(never)]
    fn enqueue(&mut self, call: Waiting, context: &mut Context) {
        let entry = context.attempts[call.id].request.entry;
        let turned_away = self
            .queue
            .push(call, self.table.classes.get(entry as usize));
        if let Some(turned_away) = turned_away {
            self.refuse(turned_away, Outcome::Dropped, context);
        }
        if let Some(max_wait) = self.config.max_wait.filter(|_| turned_away != Some(call)) {
            let at = call.since + max_wait.get();
            context.set_timer(at, TimerKind::Expiry, call.id, MAX_WAIT_OVER);
        }
    }

    /// Draws the call's work, and begins its job.
    #[inline(always)]
    fn begin_job<'c>(&self, call: Waiting, context: &'c mut Context) -> &'c mut Attempt {
        let (now, attempt) = (context.now, &mut context.attempts[call.id]);
        let (request, number) = (attempt.request.number, attempt.number);
        let drawn = (self.service == BACKEND).then(|| context.service_times.get(request, number));
        let time = match drawn.flatten() {
            Some(time) => time,
            None => self.config.service.draw(self.seed, request, number),
        };
        let cost = || self.table.costs.get(attempt.request.entry as usize);
        let (time, outcome) =
            self.faults
                .affect(now, self.config.for_cost(time, cost), request, number);
        attempt.waited_until = now;
        let job = &mut attempt.job;
        (job.server, job.arrived, job.started) = (context.stage, call.since, now);
        (job.work.service, job.work.time) = (self.service, time);
        job.has_failed = outcome == Outcome::Error;
        attempt
    }

    /// Gives the call a worker, unless it is dropped at the last moment.
    #[inline(always)]
    fn start(&mut self, call: Waiting, context: &mut Context) -> bool {
        let now = context.now;
        if context.attempts[call.id].is_cancelled(now) || self.queue.sheds(now, now - call.since) {
            self.refuse(call, Outcome::Dropped, context);
            return false;
        }
        let attempt = self.begin_job(call, context);
        let finish = self.faults.finish(now, attempt.job.work.time);
        // A stalled worker counts as working.
        attempt.job.work.time = finish - now;
        if self.calls.is_empty() && attempt.listener == NO_PLACE {
            // The client gets the answer when the work is done, so the deadline may not matter.
            attempt.needs_deadline_timer &= finish > attempt.deadline;
        }
        context.schedule(finish, TimerKind::Completion, call.id, Wake::WorkDone);
        true
    }

    /// Answers a call that never gets a worker.
    #[inline(never)]
    fn refuse(&self, call: Waiting, outcome: Outcome, context: &mut Context) {
        let (now, attempt) = (context.now, &mut context.attempts[call.id]);
        attempt.waited_until = now;
        attempt.job = Job::refused(call.since, now);
        self.record_busy(now, context);
        let response = self.record_end(call.id, outcome, context);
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
    fn record_end(&self, id: AttemptId, outcome: Outcome, context: &mut Context) -> Response {
        let attempt = &context.attempts[id];
        let degraded = attempt.job.degraded && outcome == Outcome::Success;
        let result = match outcome {
            _ if degraded => CallResult::Degraded,
            Outcome::Success => CallResult::Succeeded,
            Outcome::Dropped => CallResult::Dropped,
            _ => CallResult::Error,
        };
        let call = attempt.finished_call(result, context.now);
        context.service_events.calls.push((self.service, call));
        Response {
            at: context.now,
            outcome,
            degraded,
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

    /// Goes on with a job whose own work is done. Returns what [`Self::proceed`] does.
    #[inline(always)]
    pub(in crate::sim) fn finish_work(
        &mut self,
        id: AttemptId,
        context: &mut Context,
    ) -> Option<Task> {
        let attempt = &mut context.attempts[id];
        attempt.work = attempt.work.saturating_add(attempt.job.work.time);
        if !self.is_blocking && self.shared.is_none() {
            self.free_worker(attempt.job.started, context);
        }
        self.proceed(id, context)
    }

    /// Returns the job's next call or its response, unless it waits for calls. Calls that it makes
    /// in parallel are left in the `context`.
    #[inline(always)]
    fn proceed(&mut self, id: AttemptId, context: &mut Context) -> Option<Task> {
        let attempt = &mut context.attempts[id];
        if attempt.job.calls_unanswered > 0 {
            return None;
        }
        let outcome = match self.calls.get(usize::from(attempt.job.calls_made)) {
            _ if attempt.job.has_failed => Outcome::Error,
            None => Outcome::Success,
            Some(_) if attempt.is_cancelled(context.now) => Outcome::Dropped,
            Some(_) if self.config.parallel => {
                let count = self.calls.len() as u16;
                (attempt.job.calls_made, attempt.job.calls_unanswered) = (count, count);
                let calls = self.calls.iter().map(|&client| (id, Task::Call(client)));
                context.tasks.extend(calls);
                return None;
            }
            Some(&client) => {
                attempt.job.calls_made += 1;
                attempt.job.calls_unanswered = 1;
                return Some(Task::Call(client));
            }
        };
        if self.is_blocking {
            self.free_worker(attempt.job.started, context);
        }
        Some(Task::Respond(self.record_end(id, outcome, context)))
    }

    #[inline(never)]
    fn share(&mut self, call: Waiting, context: &mut Context) {
        if self.shared.as_ref().is_some_and(|shared| shared.is_full())
            || context.attempts[call.id].is_cancelled(call.since)
        {
            return self.refuse(call, Outcome::Dropped, context);
        }
        let work = self.begin_job(call, context).job.work.time;
        if let Some(shared) = &mut self.shared {
            shared.add(call.id, work, call.since, &self.faults);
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
        if let Some((id, busy_since)) = shared.take_finished(context.now, &self.faults) {
            if shared.next_finish < Nanos::NEVER {
                context.set_timer(
                    shared.next_finish,
                    TimerKind::Completion,
                    AttemptId::NONE,
                    SHARED_WORK_DONE,
                );
            }
            // The calls beyond one for each worker count as waiting.
            context.attempts[id].waited_until = busy_since;
            self.record_busy(busy_since, context);
            let task = self.finish_work(id, context);
            context.tasks.extend(task.map(|task| (id, task)));
        }
    }
}

impl Stage for Replica<'_> {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        self.accept(call.id, context);
        Action::Hold
    }

    fn on_timer(&mut self, id: AttemptId, tag: u32, context: &mut Context) {
        let (MAX_WAIT_OVER, Some(max_wait)) = (tag, self.config.max_wait) else {
            return self.finish_shared_work(context);
        };
        let call = Waiting {
            id,
            since: context.now - max_wait.get(),
        };
        if self.queue.expire(call) {
            self.refuse(call, Outcome::Dropped, context);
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
        let job = &mut context.attempts[ticket.id].job;
        job.calls_unanswered -= 1;
        job.degraded |= response.degraded;
        job.has_failed |= response.is_failure();
        match self.proceed(ticket.id, context)? {
            Task::Respond(response) => Some(response),
            call => {
                context.tasks.push_back((ticket.id, call));
                None
            }
        }
    }
}
