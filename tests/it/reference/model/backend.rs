//! Workers, their queue and the faults.

use super::*;
use crate::reference::pool::Place;
use crate::reference::system::Effect;
use crate::reference::zones::Rejection;

impl Model<'_> {
    fn present_faults(&self) -> Vec<Effect> {
        let faults = self.system.faults.iter();
        let present = faults.filter(|fault| fault.span.contains(&self.now));
        present.map(|fault| fault.effect).collect()
    }

    pub fn enter_backend(&mut self, id: AttemptId) {
        if self.present_faults().contains(&Effect::Outage) {
            return self.complete(id, Response::Error);
        }
        let Some(backend) = &self.system.backend else {
            return self.start_work(id, 0);
        };
        let queue = backend.queue.unwrap_or(usize::MAX);
        match self.workers.join(id, backend.workers, queue) {
            Place::Slot => self.start_work(id, self.service_time(id)),
            Place::Queue => {}
            Place::None => self.complete(id, Response::Dropped),
        }
    }

    fn service_time(&self, id: AttemptId) -> Time {
        let backend = self.system.backend.as_ref().expect("there are workers");
        if backend.is_exponential {
            self.attempts[id].draws.service_time(backend.mean)
        } else {
            backend.mean
        }
    }

    fn start_work(&mut self, id: AttemptId, mut time: Time) {
        let mut success_chance = 1.0;
        for effect in self.present_faults() {
            match effect {
                Effect::Errors(ratio) => success_chance *= 1.0 - ratio,
                Effect::Slowdown(factor) => time *= factor,
                Effect::Outage | Effect::Stall => {}
            }
        }
        // The stalls of these tests are in order, and do not overlap.
        for fault in &self.system.faults {
            if fault.effect == Effect::Stall && fault.span.start < self.now + time {
                time += (fault.span.end).saturating_sub(fault.span.start.max(self.now));
            }
        }
        self.attempts[id].work += time;
        let response = if self.attempts[id].draws.fails(1.0 - success_chance) {
            Response::Error
        } else {
            Response::Success
        };
        self.schedule(time, Event::Completion(id, response));
    }

    pub fn complete(&mut self, id: AttemptId, response: Response) {
        if let Some(next) = self.workers.leave(id) {
            self.start_work(next, self.service_time(next));
        }
        let fallback = self.attempts[id].nearest_fallback();
        self.tell_breakers(id, response != Response::Success, fallback);
        self.free_slots(id);

        let Attempt {
            is_awaited, work, ..
        } = self.attempts[id];
        let latency = self.now - self.request(id).arrival;
        let totals = self.totals(id);
        match response {
            _ if !is_awaited => totals.timed_out += 1,
            Response::Error => totals.errors += 1,
            Response::Dropped => totals.dropped += 1,
            Response::Success => {
                totals.succeeded.push(latency);
                self.attempts[id].is_awaited = false;
                return;
            }
        }
        totals.wasted += work;
        self.fail(id, fallback, Rejection::default());
    }
}
