//! A service: its balancer, each replica's workers and faults, and the calls that it makes.

use super::*;
use crate::reference::system::{Balance, Effect, Fault, Service};

#[derive(Default)]
pub struct Replica {
    busy_workers: usize,
    queue: Queue,
    /// The calls that the balancer has sent it, and how many of them are unanswered.
    calls: u32,
    load: u32,
}

/// What a service has done so far for an attempt.
#[derive(Default, Clone, Copy)]
pub struct Job {
    queued: Time,
    work: Time,
    /// How many of the service's calls it has come to, and how many of those are unanswered.
    calls_begun: usize,
    unanswered: usize,
    /// The index of the latest call that was sent, and how often it has been.
    last_sent: (usize, u32),
    failure: Option<Response>,
    is_degraded: bool,
}

impl<'a> Model<'a> {
    /// The attempt's service. Without a `[backend]` there is none.
    fn service(&self, id: AttemptId) -> Option<&'a Service> {
        self.system.services.get(self.attempts[id].replica?.0)
    }

    fn replica(&mut self, id: AttemptId) -> &mut Replica {
        let replica = self.attempts[id]
            .replica
            .expect("it has passed the balancer");
        self.replicas.entry(replica).or_default()
    }

    pub fn choose_replica(&mut self, id: AttemptId, index: usize) {
        let service = self.system.services.get(index);
        let draws = self.draws(id, self.service_seed(index));
        let chosen = service.map_or(0, |service| {
            let count = service.replicas;
            let state = |replica| self.replicas.get(&(index, replica));
            match service.balance {
                Balance::RoundRobin => {
                    (0..count)
                        .filter_map(state)
                        .map(|one| one.calls)
                        .sum::<u32>()
                        % count
                }
                Balance::Random => draws.random_replica("balance", count),
                Balance::Sticky => draws.sticky_replica("balance", count),
                Balance::TwoChoices => {
                    let load = |&replica: &u32| state(replica).map_or(0, |one| one.load);
                    draws
                        .two_replicas(count)
                        .into_iter()
                        .min_by_key(load)
                        .unwrap()
                }
            }
        });
        let attempt = &mut self.attempts[id];
        attempt.replica = Some((index, chosen));
        let layers = service.map_or(&[][..], |service| &service.layers);
        attempt
            .steps
            .extend(layer_steps(Owner::Replica(index, chosen), layers));
        attempt.steps.push(Step::Server);
        self.replica(id).calls += 1;
        self.replica(id).load += 1;
    }

    fn faults(&self, id: AttemptId) -> impl Iterator<Item = &'a Fault> + use<'a> {
        let (service, replica) = self.attempts[id].replica.unwrap();
        (self.system.faults.iter()).filter(move |fault| {
            fault.service == service && fault.replica.is_none_or(|one| one == replica)
        })
    }

    fn present_faults(&self, id: AttemptId) -> Vec<Effect> {
        let present = self
            .faults(id)
            .filter(|fault| fault.span.contains(&self.now));
        present.map(|fault| fault.effect).collect()
    }

    pub fn enter_server(&mut self, id: AttemptId) {
        let (now, source, service) = (self.now, self.request(id).source, self.service(id));
        if self.present_faults(id).contains(&Effect::Outage) {
            return self.answer(id, Response::Error);
        }
        let replica = self.replica(id);
        let Some(service) = service.filter(|service| replica.busy_workers == service.workers)
        else {
            return self.start(id);
        };
        if let Some(turned_away) = replica.queue.push(service, id, source, now) {
            self.answer(turned_away, Response::Dropped);
        }
        if let Some(max_wait) = service.max_wait {
            self.schedule(max_wait, Event::MaxWait(id, self.attempts[id].step));
        }
    }

    pub fn drop_if_waiting(&mut self, id: AttemptId) {
        if self.replica(id).queue.withdraw(id) {
            self.answer(id, Response::Dropped);
        }
    }

    /// Gives an attempt a worker, unless it is dropped at the last moment.
    fn start(&mut self, id: AttemptId) {
        let (now, service) = (self.now, self.service(id));
        let queued = now - self.attempts[id].reached_step;
        if service.is_some_and(|service| {
            self.is_cancelled(id) || self.replica(id).queue.sheds(service, now, queued)
        }) {
            return self.answer(id, Response::Dropped);
        }
        self.replica(id).busy_workers += 1;
        let draws = self.draws(id, self.service_seed(self.attempts[id].replica.unwrap().0));
        let mut work = match service {
            Some(service) if service.is_exponential => draws.service_time(service.mean),
            Some(service) => service.mean,
            None => 0,
        };
        let mut success_chance = 1.0;
        for effect in self.present_faults(id) {
            match effect {
                Effect::Errors(ratio) => success_chance *= 1.0 - ratio,
                Effect::Slowdown(factor) => work *= factor,
                Effect::Outage | Effect::Stall => {}
            }
        }
        // The stalls of these tests are in order, and do not overlap.
        for fault in self.faults(id) {
            if fault.effect == Effect::Stall && fault.span.start < now + work {
                work += (fault.span.end).saturating_sub(fault.span.start.max(now));
            }
        }
        self.attempts[id].job = Job {
            queued,
            work,
            failure: draws.fails(1.0 - success_chance).then_some(Response::Error),
            ..Job::default()
        };
        self.schedule(work, Event::WorkDone(id));
    }

    fn free_worker(&mut self, id: AttemptId) {
        self.replica(id).busy_workers -= 1;
        let now = self.now;
        while let Some(service) = self.service(id)
            && self.replica(id).busy_workers < service.workers
            && let Some(next) = self.replica(id).queue.pop(service, now)
        {
            self.start(next);
        }
    }

    fn is_blocking(&self, id: AttemptId) -> bool {
        self.service(id).is_none_or(|service| service.blocking)
    }

    pub fn finish_work(&mut self, id: AttemptId) {
        let service = self
            .service(id)
            .map(|_| self.attempts[id].replica.unwrap().0);
        let attempt = &mut self.attempts[id];
        attempt.work.push((service, attempt.job.work));
        if !self.is_blocking(id) {
            self.free_worker(id);
        }
        if let Some(response) = self.make_calls(id) {
            self.answer(id, response);
        }
    }

    /// The index of each call that the attempt's service makes, as often as it is made.
    fn planned_calls(&self, id: AttemptId) -> Vec<usize> {
        let calls = self
            .service(id)
            .into_iter()
            .flat_map(|service| &service.calls);
        let repeated = |(index, call): (usize, &Call)| vec![index; call.count];
        calls.enumerate().flat_map(repeated).collect()
    }

    /// Makes the next calls. Returns the response if there are none left to make or wait for.
    fn make_calls(&mut self, id: AttemptId) -> Option<Response> {
        let mut job = self.attempts[id].job;
        let mut next = self.planned_calls(id).split_off(job.calls_begun);
        if job.failure.is_none() && !next.is_empty() {
            if self.is_cancelled(id) {
                job.failure = Some(Response::Dropped);
            } else {
                next.truncate(if self.service(id)?.parallel {
                    usize::MAX
                } else {
                    1
                });
                job.calls_begun += next.len();
                job.unanswered += next.len();
                (next.into_iter()).for_each(|index| self.schedule(0, Event::Call(id, index)));
            }
        }
        self.attempts[id].job = job;
        if job.unanswered > 0 {
            return None;
        }
        if self.is_blocking(id) {
            self.free_worker(id);
        }
        let degraded = job.is_degraded.then_some(Response::Degraded);
        job.failure.or(degraded).or(Some(Response::Success))
    }

    pub fn call(&mut self, parent: AttemptId, index: usize) {
        let service = self.attempts[parent].replica.unwrap().0;
        let (owner, call) = (
            Owner::Call(service, index),
            &self.system.services[service].calls[index],
        );
        let draws = self.draws(parent, self.owner_seed(owner));
        if !draws.is_called(call.share) {
            return self.end_call(parent, Response::Success);
        }
        let (last, times) = self.attempts[parent].job.last_sent;
        let nth = if last == index { times + 1 } else { 1 };
        self.attempts[parent].job.last_sent = (index, nth);
        let request = Request {
            number: draws.call_number(nth),
            ..draws.request
        };
        self.begin(owner, request, Some((parent, call)));
    }

    pub fn end_call(&mut self, id: AttemptId, response: Response) {
        let job = &mut self.attempts[id].job;
        job.unanswered -= 1;
        match response {
            Response::Success => {}
            Response::Degraded => job.is_degraded = true,
            _ => job.failure = Some(Response::Error),
        }
        if let Some(response) = self.make_calls(id) {
            self.record_call(id, response);
            self.respond(id, response);
        }
    }

    fn answer(&mut self, id: AttemptId, response: Response) {
        self.record_call(id, response);
        self.schedule(0, Event::Respond(id, response));
    }

    pub fn record_call(&mut self, id: AttemptId, response: Response) {
        let attempt = &self.attempts[id];
        let Some(totals) = self.record.services.get_mut(attempt.replica.unwrap().0) else {
            return;
        };
        match response {
            Response::Success | Response::Degraded => {
                totals.succeeded += 1;
                totals.latency += self.now - attempt.reached_step;
                totals.queued += attempt.job.queued;
                totals.worked += attempt.job.work;
            }
            Response::Error => totals.errors += 1,
            Response::Dropped | Response::Rejected(_) => totals.dropped += 1,
        }
        totals.rejected += u64::from(matches!(response, Response::Rejected(_)));
        totals.abandoned += u64::from(!attempt.is_awaited);
        totals.retries += u64::from(attempt.number > 0);
        totals.repeats += u64::from(attempt.is_repeat);
    }

    /// A response passes the replica's layers and the balancer, and then crosses the network.
    pub fn respond(&mut self, id: AttemptId, response: Response) {
        let (service, replica) = self.attempts[id].replica.unwrap();
        self.leave_layers(id, Owner::Replica(service, replica), response, None);
        self.replica(id).load -= 1;
        match self
            .exchange(id)
            .parent
            .map_or(0, |(_, call)| call.latency / 2)
        {
            0 => self.receive(id, response),
            way_back => self.schedule(way_back, Event::Receive(id, response)),
        }
    }
}
