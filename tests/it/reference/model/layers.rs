//! An attempt's way through the layers, and what they hear when it ends.

use super::*;
use crate::reference::pool::Place;
use crate::reference::system::Concurrency;

impl<'a> Model<'a> {
    /// An attempt reaches one of its steps.
    pub fn enter(&mut self, id: AttemptId, step: usize) {
        let attempt = &mut self.attempts[id];
        (attempt.step, attempt.reached_step) = (step, self.now);
        match attempt.steps[step] {
            Step::Layer(owner, index, layer) => self.enter_layer(id, owner, index, layer),
            Step::Network(round_trip) => self.release(id, round_trip.div_ceil(2), 0),
            Step::Balancer(service) => {
                self.admit(id);
                self.choose_replica(id, service);
                self.pass(id);
            }
            Step::Server => self.enter_server(id),
        }
    }

    fn enter_layer(&mut self, id: AttemptId, owner: Owner, index: usize, layer: &'a Layer) {
        let (now, draws) = (self.now, self.draws(id, self.owner_seed(owner)));
        match layer {
            Layer::Zones(config) => {
                let zones =
                    (self.zones.entry((owner, index))).or_insert_with(|| Zones::new(config));
                match zones.decide(draws, now) {
                    Ok(0) => self.pass(id),
                    Ok(wait) => self.release(id, wait, wait),
                    Err(rejection) => self.reject(id, rejection),
                }
            }
            Layer::Concurrency(config) => self.take_slot(id, owner, index, config),
            Layer::Breaker(config) => {
                let verdict = config.scope.key(&draws.request).map(|key| {
                    let circuit = self.circuits.entry((owner, index, key)).or_default();
                    circuit.admit(config, id, now)
                });
                if let Some(Err(retry_after)) = verdict {
                    let rejection = Rejection {
                        retry_after,
                        never_fits: false,
                    };
                    return self.reject(id, rejection);
                }
                self.pass(id);
            }
            &Layer::Fallback { hit_ratio, timeout } => {
                if draws.is_cached(hit_ratio) {
                    let (attempt, deadline) = (&mut self.attempts[id], timeout.map(|t| now + t));
                    attempt.fallbacks.push((index, deadline));
                    attempt.deadline = attempt.deadline.min(deadline.unwrap_or(Time::MAX));
                    if let Some(timeout) = timeout {
                        self.schedule(timeout, Event::Timeout(id));
                    }
                }
                self.pass(id);
            }
            &Layer::Hop(time) => {
                self.attempts[id].work.push((None, time));
                self.release(id, time, 0);
            }
        }
    }

    fn pass(&mut self, id: AttemptId) {
        self.attempts[id].delays.push(0);
        self.enter(id, self.attempts[id].step + 1);
    }

    /// Sends an attempt on `after` some time. `delay` is what counts as its wait in the layer.
    fn release(&mut self, id: AttemptId, after: Time, delay: Time) {
        self.attempts[id].delays.push(delay);
        self.schedule(after, Event::Release(id));
    }

    fn take_slot(&mut self, id: AttemptId, owner: Owner, index: usize, config: &Concurrency) {
        let request = self.request(id);
        let Some(key) = config.scope.key(&request) else {
            return self.pass(id);
        };
        let pool = self.slots.entry((owner, index, key)).or_default();
        let is_shed = config.shed.iter().any(|&(source, share)| {
            let slots = (share * config.limit as f64).round() as usize;
            source == request.source && pool.holders.len() >= slots
        });
        if is_shed {
            return self.reject(id, Rejection::default());
        }
        let default_queue = config.max_wait.map_or(0, |_| usize::MAX);
        match pool.join(id, config.limit, config.queue.unwrap_or(default_queue)) {
            Place::Slot => self.pass(id),
            Place::Queue => {
                if let Some(max_wait) = config.max_wait {
                    self.schedule(max_wait, Event::MaxWait(id, self.attempts[id].step));
                }
            }
            Place::None => self.reject(id, Rejection::default()),
        }
    }

    pub fn end_wait(&mut self, id: AttemptId, step: usize) {
        let attempt = &self.attempts[id];
        if let Step::Server = attempt.steps[step] {
            self.drop_if_waiting(id);
        } else if attempt.step == step && self.slots.values_mut().any(|pool| pool.withdraw(id)) {
            self.reject(id, Rejection::default());
        }
    }

    fn decide(&mut self, id: AttemptId, verdict: Verdict, layer: Option<usize>) {
        self.attempts[id].decision = Some(Decision {
            request: self.request(id).number,
            attempt: self.attempts[id].number,
            sent: self.attempts[id].sent,
            verdict,
            layer,
        });
    }

    fn admit(&mut self, id: AttemptId) {
        if self.exchange(id).owner == Owner::Users {
            let delays = &self.attempts[id].delays;
            // Of equal delays, `max_by_key` takes the last.
            let layer = (0..delays.len()).max_by_key(|&layer| delays[layer]);
            let delay = delays.iter().sum();
            self.decide(id, Verdict::Admit { delay }, layer);
            self.totals(id).admitted += 1;
            self.totals(id).delayed += u64::from(delay > 0);
        }
    }

    fn reject(&mut self, id: AttemptId, rejection: Rejection) {
        let response = Response::Rejected(rejection);
        if self.attempts[id].replica.is_some() {
            self.record_call(id, response);
            return self.respond(id, response);
        }
        if self.exchange(id).owner == Owner::Users {
            let (retry_after, layer) = (rejection.retry_after, self.attempts[id].step);
            self.decide(id, Verdict::Reject { retry_after }, Some(layer));
            self.totals(id).rejected += 1;
        }
        self.receive(id, response);
    }

    /// Tells the breakers of some owners how an attempt went. The users' breakers in front of a
    /// `fallback` that answers see no failure.
    pub fn tell_breakers(
        &mut self,
        id: AttemptId,
        is_told: impl Fn(Owner) -> bool,
        response: Response,
        fallback: Option<usize>,
    ) {
        let request = self.request(id);
        for &step in &self.attempts[id].steps {
            if let Step::Layer(owner, layer, Layer::Breaker(config)) = step
                && is_told(owner)
                && let Some(key) = config.scope.key(&request)
                && let Some(circuit) = self.circuits.get_mut(&(owner, layer, key))
            {
                let is_hidden = fallback.is_some_and(|fallback| layer < fallback);
                match response {
                    Response::Rejected(_) => circuit.cancel(id),
                    Response::Error | Response::Dropped if !is_hidden => {
                        circuit.record(config, id, self.now, true);
                    }
                    _ => circuit.record(config, id, self.now, false),
                }
            }
        }
    }

    /// A response passes back through the layers of one owner.
    pub fn leave_layers(
        &mut self,
        id: AttemptId,
        owner: Owner,
        response: Response,
        fallback: Option<usize>,
    ) {
        self.tell_breakers(id, |other| other == owner, response, fallback);
        let pools = self.slots.iter_mut().filter(|(place, _)| place.0 == owner);
        let successors: Vec<_> = pools.filter_map(|(_, pool)| pool.leave(id)).collect();
        for next in successors {
            self.release(next, 0, self.now - self.attempts[next].reached_step);
        }
    }
}
