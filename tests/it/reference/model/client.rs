//! What users and calling services do alike: send, time out, hedge and retry.

use super::*;
use crate::reference::system::Jitter;

const MOST_SAVED_RETRIES: f64 = 10.0;

impl<'a> Model<'a> {
    pub fn begin(&mut self, owner: Owner, request: Request, parent: Option<(AttemptId, &'a Call)>) {
        let client = parent.map_or(&self.system.client, |(_, call)| &call.client);
        let saved = self
            .saved_retries
            .entry(owner)
            .or_insert(MOST_SAVED_RETRIES);
        *saved = (*saved + client.budget.unwrap_or(0.0)).min(MOST_SAVED_RETRIES);
        self.exchanges.push(Exchange {
            owner,
            client,
            request,
            parent,
            attempts: Vec::new(),
            retries: 0,
            pause: 0,
            copies_left: client.hedges,
        });
        // Of calls in parallel, each goes as far as it can before the next is made.
        let id = self.prepare(self.exchanges.len() - 1);
        self.enter(id, 0);
    }

    fn send(&mut self, index: usize) {
        let id = self.prepare(index);
        self.schedule(0, Event::Send(id));
    }

    fn prepare(&mut self, index: usize) -> AttemptId {
        let (id, exchange) = (self.attempts.len(), &mut self.exchanges[index]);
        let (client, number) = (exchange.client, exchange.attempts.len() as u32);
        exchange.attempts.push(id);
        let mut attempt = Attempt {
            exchange: index,
            number,
            sent: self.now,
            is_repeat: number > 0,
            is_awaited: true,
            deadline: client
                .timeout
                .map_or(Time::MAX, |timeout| self.now + timeout),
            propagates_deadline: client.propagate_deadline,
            ..Attempt::default()
        };
        if let Some((parent, call)) = exchange.parent {
            let parent = &self.attempts[parent];
            attempt.is_repeat |= parent.is_repeat;
            if parent.propagates_deadline {
                attempt.propagates_deadline = true;
                attempt.deadline = attempt.deadline.min(parent.deadline);
            }
            attempt
                .steps
                .extend(layer_steps(exchange.owner, &call.layers));
            attempt
                .steps
                .extend((call.latency > 0).then_some(Step::Network(call.latency)));
            attempt.steps.push(Step::Balancer(call.to));
        } else {
            attempt
                .steps
                .extend(layer_steps(Owner::Users, &self.system.layers));
            attempt.steps.push(Step::Balancer(0));
            self.record.sources[exchange.request.source].attempts += 1;
        }
        let deadline = attempt.deadline;
        self.attempts.push(attempt);
        if deadline < Time::MAX {
            self.schedule(deadline - self.now, Event::Timeout(id));
        }
        if let Some(delay) = client.hedge {
            self.schedule(delay, Event::Hedge(id));
        }
        id
    }

    /// Whether another attempt is of use and within the budget, from which it is then taken.
    fn may_repeat(&mut self, id: AttemptId) -> bool {
        let Exchange {
            owner,
            client,
            parent,
            ..
        } = *self.exchange(id);
        if parent.is_some_and(|(parent, _)| self.is_cancelled(parent)) {
            return false;
        }
        let saved = self.saved_retries.get_mut(&owner).unwrap();
        let is_affordable = *saved >= 1.0;
        if is_affordable && client.budget.is_some() {
            *saved -= 1.0;
        }
        is_affordable
    }

    pub fn hedge_if_latest(&mut self, id: AttemptId) {
        if self.exchange(id).attempts.last() == Some(&id) {
            self.hedge(id);
        }
    }

    fn hedge(&mut self, id: AttemptId) {
        let index = self.attempts[id].exchange;
        if self.exchanges[index].copies_left > 0 && self.may_repeat(id) {
            self.exchanges[index].copies_left -= 1;
            self.send(index);
        }
    }

    pub fn retry(&mut self, id: AttemptId) {
        if !self.may_repeat(id) {
            return self.end(id, Response::Error);
        }
        let index = self.attempts[id].exchange;
        self.exchanges[index].copies_left = self.exchanges[index].client.hedges;
        self.send(index);
    }

    pub fn time_out(&mut self, id: AttemptId) {
        // Of the timeouts that are due at once, that of the deepest fallback goes first.
        let mut fallbacks = self.attempts[id].fallbacks.iter();
        let due = fallbacks.rfind(|&&(_, deadline)| deadline == Some(self.now));
        let fallback = due.map(|&(layer, _)| layer);
        if self.attempts[id].is_awaited {
            self.tell_breakers(id, |_| true, Response::Error, fallback);
            self.settle(id, Response::Error, fallback);
        }
    }

    /// A response is back on the client's side of the network.
    pub fn receive(&mut self, id: AttemptId, response: Response) {
        let fallback = self.attempts[id].fallbacks.last().map(|&(layer, _)| layer);
        let Exchange { owner, parent, .. } = *self.exchange(id);
        self.leave_layers(id, owner, response, fallback);

        let is_awaited = self.attempts[id].is_awaited;
        let work = std::mem::take(&mut self.attempts[id].work);
        if !is_awaited || !matches!(response, Response::Success | Response::Degraded) {
            for (service, time) in work {
                self.totals(id).wasted += time;
                service.inspect(|&service| self.record.services[service].wasted += time);
            }
        } else if let Some((parent, _)) = parent {
            self.attempts[parent].work.extend(work);
        }
        if owner == Owner::Users {
            let totals = self.totals(id);
            match response {
                Response::Rejected(_) => {}
                _ if !is_awaited => totals.timed_out += 1,
                Response::Success => {}
                Response::Dropped => totals.dropped += 1,
                Response::Error | Response::Degraded => totals.errors += 1,
            }
        }
        if is_awaited {
            self.settle(id, response, fallback);
        }
    }

    /// Acts on an attempt's response or timeout, for which a `fallback` may answer.
    fn settle(&mut self, id: AttemptId, response: Response, fallback: Option<usize>) {
        self.attempts[id].is_awaited = false;
        let (index, client) = (self.attempts[id].exchange, self.exchange(id).client);
        let rejection = match response {
            Response::Success | Response::Degraded => return self.end(id, response),
            _ if fallback.is_some() => return self.end(id, Response::Degraded),
            Response::Rejected(rejection) if client.retry_after => rejection,
            _ => Rejection::default(),
        };
        let at_least = rejection.retry_after.unwrap_or(0);
        if at_least == 0 && !rejection.never_fits {
            self.hedge(id);
        }
        let exchange = &self.exchanges[index];
        if (exchange.attempts.iter()).any(|&copy| self.attempts[copy].is_awaited) {
            return;
        }
        if exchange.retries == client.retries || rejection.never_fits {
            return self.end(id, Response::Error);
        }
        let pause = self.next_pause(exchange);
        let exchange = &mut self.exchanges[index];
        (exchange.retries, exchange.pause, exchange.copies_left) = (exchange.retries + 1, pause, 0);
        let time_left = match self.exchanges[index].parent {
            Some((parent, _)) if self.is_cancelled(parent) => 0,
            Some((parent, _)) if self.attempts[parent].propagates_deadline => {
                self.attempts[parent].deadline - self.now
            }
            _ => Time::MAX,
        };
        self.schedule(pause.max(at_least).min(time_left), Event::Retry(id));
    }

    /// Ends the request or call, and stops waiting for its other copies.
    fn end(&mut self, id: AttemptId, response: Response) {
        let exchange = &mut self.exchanges[self.attempts[id].exchange];
        exchange.copies_left = 0;
        for &copy in &exchange.attempts {
            self.attempts[copy].is_awaited = false;
        }
        let latency = self.now - exchange.request.arrival;
        match (exchange.parent, response) {
            (Some((parent, call)), Response::Error) if call.optional => {
                self.schedule(0, Event::CallEnded(parent, Response::Degraded));
            }
            (Some((parent, _)), _) => self.schedule(0, Event::CallEnded(parent, response)),
            (None, Response::Success) => self.totals(id).succeeded.push(latency),
            (None, Response::Degraded) => self.totals(id).degraded.push(latency),
            (None, _) => self.totals(id).failed += 1,
        }
    }

    fn next_pause(&self, exchange: &Exchange<'_>) -> Time {
        let latest = *exchange.attempts.last().unwrap();
        let (client, draws) = (
            exchange.client,
            self.draws(latest, self.owner_seed(exchange.owner)),
        );
        let cap = client.max_backoff.unwrap_or(Time::MAX);
        let doubled = (client.backoff << exchange.retries).min(cap);
        match client.jitter {
            None => doubled,
            Some(Jitter::Full) => draws.pause(0..=doubled),
            Some(Jitter::Equal) => draws.pause(doubled / 2..=doubled),
            Some(Jitter::Decorrelated) => {
                let previous = client.backoff.max(exchange.pause);
                draws.pause(client.backoff..=3 * previous).min(cap)
            }
        }
    }
}
