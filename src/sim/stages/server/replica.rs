//! One replica of a service: it queues a call, works on it, and then calls other services.

use std::sync::Arc;

use super::config::{Discipline, ServerConfig};
use super::fault::Faults;
use super::queue::{Queue, Waiting};
use super::sharing::SharedWorkers;
use crate::collections::NO_PLACE;
use crate::metrics::{CallResult, FinishedCall};
use crate::request::RequestTable;
use crate::rng::Seed;
use crate::sim::attempt::{Attempt, Job};
use crate::sim::place::{BACKEND, ServiceId};
use crate::sim::service_times::ServiceTimes;
use crate::sim::task::{Outgoing, Task, Wake};
use crate::sim::{Action, AttemptId, Call, Context, Outcome, Response, Stage, TimerKind};
use crate::units::Nanos;

/// The tags of its timers.
const MAX_WAIT_OVER: u32 = 0;
const SHARED_WORK_DONE: u32 = 1;

pub struct Replica<'a> {
    config: &'a ServerConfig,
    service: ServiceId,
    /// The calls that it makes, in order. All replicas of a service share the list.
    calls: Arc<[Outgoing]>,
    table: &'a RequestTable,
    faults: Faults,
    /// From this instant on, no fault, cost or CoDel affects a call that gets a worker.
    unaffected_from: Nanos,
    service_times: ServiceTimes,
    idle_workers: u32,
    queue: Queue,
    /// Takes the place of `idle_workers` and `queue` under the discipline `shared`.
    shared: Option<Box<SharedWorkers>>,
    is_blocking: bool,
    is_parallel: bool,
}

impl<'a> Replica<'a> {
    pub fn new(
        config: &'a ServerConfig,
        service: ServiceId,
        calls: Arc<[Outgoing]>,
        faults: Faults,
        seed: Seed,
        table: &'a RequestTable,
    ) -> Self {
        let is_ever_unaffected = !config.per_cost
            && !matches!(config.discipline, Discipline::Codel | Discipline::Shared);
        Self {
            unaffected_from: if is_ever_unaffected {
                faults.end()
            } else {
                Nanos::NEVER
            },
            service_times: ServiceTimes::new(config.service, seed),
            config,
            service,
            calls,
            table,
            faults,
            idle_workers: config.workers.get(),
            queue: Queue::new(config, &table.class_names),
            shared: (config.discipline == Discipline::Shared)
                .then(|| Box::new(SharedWorkers::new(config))),
            is_blocking: config.is_blocking(),
            is_parallel: config.parallel,
        }
    }

    /// How many calls wait for a worker or share one.
    pub fn backlog(&self) -> usize {
        let sharing = self.shared.as_ref().map_or(0, |shared| shared.jobs.len());
        self.queue.len as usize + sharing
    }

    pub fn service(&self) -> ServiceId {
        self.service
    }

    /// Takes a call that has arrived, and that might have to wait or be refused.
    #[inline(never)]
    fn accept_with_checks(&mut self, call: Waiting, context: &mut Context) {
        if self.faults.is_down(call.since) {
            self.refuse(call, Outcome::Error, context);
        } else if self.shared.is_some() {
            self.share(call, context);
        } else if self.idle_workers > 0 {
            self.idle_workers -= u32::from(self.try_start(call, context));
        } else {
            self.enqueue(call, context);
        }
    }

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

    /// Draws the call's work on a healthy server, and begins its job.
    #[inline(always)]
    fn begin_job<'c>(&self, call: Waiting, context: &'c mut Context) -> &'c mut Attempt {
        let (now, attempt) = (context.now, &mut context.attempts[call.id]);
        let (request, number) = (attempt.request.number, attempt.number);
        attempt.waited_until = now;
        let job = &mut attempt.job;
        (job.work.server, job.arrived, job.started) = (context.stage, call.since, now);
        job.work.time =
            (self.service_times).get(self.service, request, number, &context.service_times);
        attempt
    }

    /// Lets its cost and the faults change a job that has just begun.
    fn affect(&self, attempt: &mut Attempt) {
        let job = &mut attempt.job;
        let time = self.config.for_cost(job.work.time, || attempt.cost);
        let (time, outcome) =
            (self.faults).affect(job.started, time, attempt.request.number, attempt.number);
        (job.work.time, job.has_failed) = (time, outcome == Outcome::Error);
    }

    /// Gives the call a worker, unless it is dropped at the last moment.
    #[inline(always)]
    fn try_start(&mut self, call: Waiting, context: &mut Context) -> bool {
        let now = context.now;
        if context.attempts[call.id].is_cancelled(now) || self.queue.sheds(now, now - call.since) {
            self.refuse(call, Outcome::Dropped, context);
            return false;
        }
        self.start(call, now >= self.unaffected_from, context);
        true
    }

    #[inline(always)]
    fn start(&self, call: Waiting, is_unaffected: bool, context: &mut Context) {
        let (now, stage) = (context.now, context.stage);
        let attempt = self.begin_job(call, context);
        if !is_unaffected {
            self.affect(attempt);
            // A stalled worker counts as working.
            attempt.job.work.time = self.faults.finish(now, attempt.job.work.time) - now;
        }
        let finish = now.saturating_add(attempt.job.work.time);
        // Without calls or listeners, the client gets the answer when the work is done, so the
        // deadline may not matter. The processor could not predict a branch here.
        attempt.needs_deadline_timer &=
            !self.calls.is_empty() | (attempt.listener != NO_PLACE) | (finish > attempt.deadline);
        context.schedule(
            finish,
            TimerKind::Completion,
            call.id,
            Wake::WorkDone(stage),
        );
    }

    /// Answers a call that never gets a worker.
    #[inline(never)]
    fn refuse(&self, call: Waiting, outcome: Outcome, context: &mut Context) {
        let (now, attempt) = (context.now, &mut context.attempts[call.id]);
        attempt.waited_until = now;
        attempt.job = Job::refused(call.since, now);
        let result = match outcome {
            Outcome::Dropped => CallResult::Dropped,
            _ => CallResult::Error,
        };
        let record = attempt.finished_call(self.service, result, now);
        context.service_events.calls.push(record);
        self.record_busy(now, context);
        context.respond(call.id, Response::new(now, outcome));
    }

    /// Records that a worker has been busy from `since` until now. Each call must be recorded once,
    /// here or in its [`FinishedCall`], because the timeline counts any other call as queued.
    #[inline]
    fn record_busy(&self, since: Nanos, context: &mut Context) {
        let span = since..context.now;
        context.service_events.busy.push((self.service, span));
    }

    #[inline]
    fn free_worker(&mut self, context: &mut Context) {
        if self.queue.is_empty() {
            self.idle_workers += 1;
        } else {
            self.start_next(context);
        }
    }

    #[inline(never)]
    fn start_next(&mut self, context: &mut Context) {
        while let Some(next) = self.queue.pop(context.now) {
            if self.try_start(next, context) {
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
        if !self.is_blocking && self.shared.is_none() {
            self.record_busy(context.attempts[id].job.started, context);
            self.free_worker(context);
        }
        self.proceed(id, context)
    }

    /// Takes the answer to one of a job's calls. Returns what [`Self::proceed`] does.
    #[inline(always)]
    pub(in crate::sim) fn take_answer(
        &mut self,
        id: AttemptId,
        answer: Response,
        context: &mut Context,
    ) -> Option<Task> {
        let job = &mut context.attempts[id].job;
        job.calls_unanswered -= 1;
        job.degraded |= answer.degraded;
        job.has_failed |= answer.is_failure();
        if job.calls_unanswered > 0 {
            return None;
        }
        self.proceed(id, context)
    }

    /// Returns the job's next call or its response. Calls that it makes in parallel are left in the
    /// `context`.
    #[inline(always)]
    fn proceed(&mut self, id: AttemptId, context: &mut Context) -> Option<Task> {
        let attempt = &mut context.attempts[id];
        let (result, outcome) = match self.calls.get(usize::from(attempt.job.calls_made)) {
            _ if attempt.job.has_failed => (CallResult::Error, Outcome::Error),
            None if attempt.job.degraded => (CallResult::Degraded, Outcome::Success),
            None => {
                self.end_job(id, CallResult::Succeeded, context);
                return Some(Task::Succeed);
            }
            Some(_) if attempt.is_cancelled(context.now) => (CallResult::Dropped, Outcome::Dropped),
            Some(_) if self.is_parallel => {
                self.call_all(id, context);
                return None;
            }
            Some(&call) => {
                attempt.job.calls_made += 1;
                attempt.job.calls_unanswered = 1;
                return Some(Task::Call(call));
            }
        };
        std::hint::cold_path();
        self.end_job(id, result, context);
        Some(Task::Respond(Response {
            at: context.now,
            outcome,
            degraded: result == CallResult::Degraded,
        }))
    }

    #[inline(never)]
    fn call_all(&self, id: AttemptId, context: &mut Context) {
        let (job, count) = (&mut context.attempts[id].job, self.calls.len() as u16);
        (job.calls_made, job.calls_unanswered) = (count, count);
        let calls = self.calls.iter().map(|&call| (id, Task::Call(call)));
        context.tasks.extend(calls);
    }

    #[inline(always)]
    fn end_job(&mut self, id: AttemptId, result: CallResult, context: &mut Context) {
        context.service_events.calls.push(FinishedCall {
            held_worker: self.is_blocking,
            ..context.attempts[id].finished_call(self.service, result, context.now)
        });
        if self.is_blocking {
            self.free_worker(context);
        }
    }

    #[inline(never)]
    fn share(&mut self, call: Waiting, context: &mut Context) {
        if self.shared.as_ref().is_some_and(|shared| shared.is_full())
            || context.attempts[call.id].is_cancelled(call.since)
        {
            return self.refuse(call, Outcome::Dropped, context);
        }
        let attempt = self.begin_job(call, context);
        self.affect(attempt);
        let work = attempt.job.work.time;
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
    #[inline(always)]
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let (id, since) = (call.id, call.now());
        let may_be_cancelled = context.attempts[id].propagates_deadline;
        if self.service == BACKEND {
            context.release(id, call.request);
        }
        if self.idle_workers > 0 && since >= self.unaffected_from && !may_be_cancelled {
            self.idle_workers -= 1;
            self.start(Waiting { id, since }, true, context);
        } else {
            self.accept_with_checks(Waiting { id, since }, context);
        }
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
}
