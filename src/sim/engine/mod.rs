//! The event loop, which takes one attempt at a time to a server and its response back.

mod request;
mod response;
mod services;

use std::hint::black_box;

use super::any_stage::AnyStage;
use super::graph::Node;
use super::place::StageId;
use super::task::{Task, Wake};
use super::timers::Rank;
use super::{AttemptId, Call, Context, Response, Stage, TimerKind};
use crate::metrics::{Event, LayerEvent};
use crate::request::{Batch, ClientId, Request, RequestTable};
use crate::units::Nanos;

pub(super) struct Engine<'a> {
    /// The policy's stages. The last is the users' client, at which requests arrive.
    pub nodes: Vec<Node<'a>>,
    pub context: Context,
    pub table: &'a RequestTable,
    /// The run's duration. An attempt that is still waiting then counts as backlog.
    pub duration: Nanos,
}

impl<'a> Engine<'a> {
    /// Handles the arrivals from `row` on and the timers up to `until`, in time order. Stops
    /// after so many `steps`, and returns whether nothing was left to do.
    pub fn run(&mut self, arrivals: &Batch, row: &mut usize, until: Nanos, steps: usize) -> bool {
        let (mut taken, mut next_row) = (0, *row);
        let mut is_done = false;
        while taken < steps {
            let arrival = arrivals.times.get(next_row).copied();
            let Context {
                timers,
                attempts,
                retries,
                ..
            } = &mut self.context;
            let prefetch = |&(id, wake): &(AttemptId, Wake)| match wake {
                Wake::Retry(_, place) => _ = black_box(retries[place]),
                _ => {
                    _ = black_box(
                        attempts
                            .get(id)
                            .map(|attempt| (attempt.request.at, attempt.deadline, attempt.parent)),
                    )
                }
            };
            // A request that an earlier layer has delayed is a release, which goes before timeouts.
            let before = || {
                if arrival.is_some() && arrivals.ages.get(next_row) > Nanos::ZERO {
                    TimerKind::Expiry.rank()
                } else {
                    Rank::MAX
                }
            };
            if let Some(timer) = timers.pop_due(arrival.unwrap_or(until), before, prefetch) {
                let (at, order, id) = (timer.at, timer.order, timer.item.0);
                // The commonest timer gets a test of its own, which is quicker than a jump.
                if let Wake::WorkDone(stage) = timer.item.1 {
                    (self.context.now, self.context.order) = (at, order);
                    self.finish_work(id, stage);
                } else {
                    let wake = timer.item.1;
                    (self.context.now, self.context.order) = (at, order);
                    self.wake(id, wake);
                }
            } else if arrival.is_some() {
                self.arrive(arrivals, next_row);
                next_row += 1;
            } else {
                is_done = true;
                break;
            }
            taken += 1;
            if !self.context.tasks.is_empty() {
                // One timer can start a thousand calls, so every few tasks count as a step too.
                taken += self.perform_tasks() / 4;
            }
        }
        *row = next_row;
        is_done
    }

    /// Calls one of a stage's hooks.
    #[inline]
    fn stage<T>(
        &mut self,
        id: StageId,
        hook: impl FnOnce(&mut AnyStage<'a>, &mut Context) -> T,
    ) -> T {
        self.context.enter(id);
        hook(&mut self.nodes[id as usize].layer.stage, &mut self.context)
    }

    #[inline(never)]
    fn arrive(&mut self, arrivals: &Batch, row: usize) {
        let request = arrivals.get(row);
        (self.context.now, self.context.order) = (request.at, u64::MAX);
        let (call, next) = self.start_request(request);
        match self.nodes[next as usize].layer.stage {
            AnyStage::Replica(_) => self.serve(call.id, next),
            _ => self.forward_call(call, next),
        }
    }

    /// Sends the next request of a `client` of a closed loop.
    #[inline(never)]
    fn arrive_from_loop(&mut self, client: ClientId) {
        let (now, loops) = (self.context.now, self.context.closed_loops.as_mut());
        if let Some(request) = loops.and_then(|loops| loops.next_request(client, now)) {
            let (call, next) = self.start_request(request);
            self.forward_through_layers(call.id, next);
        }
    }

    /// Has the users' client make the first attempt at a request. Returns that, and the next stage.
    #[inline(always)]
    fn start_request(&mut self, request: Request) -> (Call, StageId) {
        // The engine records arrivals only if some are its own, so that they stay in time order.
        if self.context.closed_loops.is_some() {
            self.context.events.record(Event::Offered, request);
        }
        let call = Call::first(request, self.table.costs.get(request.entry as usize));
        let users = self.nodes.len() - 1;
        self.context.enter(users as StageId);
        let node = &mut self.nodes[users];
        (node.layer.stage.client()).on_request(&call, &mut self.context);
        let id = self.context.started;
        (Call { id, ..call }, node.next)
    }

    #[inline(always)]
    fn wake(&mut self, id: AttemptId, wake: Wake) {
        let now = self.context.now;
        match wake {
            Wake::WorkDone(stage) => self.finish_work(id, stage),
            Wake::Stage(stage, tag) => {
                self.context.enter(stage);
                self.nodes[stage as usize]
                    .layer
                    .stage
                    .on_timer(id, tag, &mut self.context);
            }
            Wake::Retry(client, place) => self.retry(client, place),
            Wake::Request(stage) => self.forward_through_layers(id, stage),
            Wake::Response { outcome, degraded } => self.respond(
                id,
                Response {
                    at: now,
                    outcome,
                    degraded,
                },
            ),
            Wake::Deadline
                if self
                    .context
                    .attempts
                    .get(id)
                    .is_some_and(|attempt| attempt.is_due(now))
                    && self.context.is_turn_of(id) =>
            {
                self.give_up(id)
            }
            Wake::Deadline => {}
            Wake::Deadlines(stage) => {
                let deadlines = &mut self.nodes[stage as usize].deadlines;
                if let Some(id) = deadlines.on_timer(stage, &mut self.context) {
                    self.give_up(id);
                }
            }
            Wake::Arrival(client) => self.arrive_from_loop(client),
        }
    }

    /// Does all the tasks, with those that they lead to, and returns how many there were.
    #[inline(never)]
    fn perform_tasks(&mut self) -> usize {
        let mut done = 0;
        while let Some((id, task)) = self.context.tasks.pop_front() {
            self.perform(id, task);
            done += 1;
        }
        done
    }

    #[inline(always)]
    fn perform(&mut self, id: AttemptId, task: Task) {
        match task {
            Task::Forward(from) => self.forward_through_layers(id, self.nodes[from as usize].next),
            Task::Call(call) => self.call_service(id, call),
            Task::Succeed => self.succeed_now(id),
            Task::Answer(answer) => self.answer(id, answer),
            Task::Respond(response) => self.respond(id, response),
            Task::Resume {
                from,
                limit,
                waited,
            } => self.resume_held(id, from, limit, waited),
            Task::Reject { from, limit } => self.reject_held(id, from, limit),
        }
    }

    /// The attempt's request as it is at the instant `at`.
    #[inline]
    fn request_at(&self, id: AttemptId, at: Nanos) -> Request {
        self.context.attempts[id].request.seen_at(at)
    }

    /// The row in `layers.csv` of the limit that a stage has just acted by, if it is a layer.
    fn row(&self, stage: StageId) -> Option<usize> {
        Some(self.nodes[stage as usize].place?.first_row + usize::from(self.context.limit))
    }

    #[inline(never)]
    fn record_layer(&mut self, id: AttemptId, stage: StageId, event: LayerEvent, at: Nanos) {
        if let Some(row) = self.row(stage) {
            let request = self.request_at(id, at);
            self.context.events.record_layer(row, event, request);
        }
    }

    /// Makes sure that the deadline of an attempt that is about to wait will be noticed.
    #[inline]
    fn watch_deadline(&mut self, id: AttemptId) {
        let attempt = &mut self.context.attempts[id];
        let is_needed = std::mem::take(&mut attempt.needs_deadline_timer);
        let (at, owner) = (attempt.deadline, attempt.deadline_owner);
        let deadlines = &mut self.nodes[owner as usize].deadlines;
        deadlines.add(at, id, is_needed, &mut self.context);
    }
}
