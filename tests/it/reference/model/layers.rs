//! An attempt's way through the layers, and what they hear when it ends.

use super::*;
use crate::reference::pool::Place;
use crate::reference::system::Concurrency;
use crate::reference::zones::Rejection;

impl Model<'_> {
    /// An attempt reaches a layer. After the last one comes the backend.
    pub fn enter(&mut self, id: AttemptId, layer: usize) {
        let (now, draws) = (self.now, self.attempts[id].draws);
        self.attempts[id].reached_layer = now;
        match self.system.layers.get(layer) {
            None => {
                self.admit(id);
                self.enter_backend(id);
            }
            Some(Layer::Zones(config)) => {
                let zones = self
                    .zones
                    .entry(layer)
                    .or_insert_with(|| Zones::new(config));
                match zones.decide(draws, now) {
                    Ok(0) => self.pass(id, layer),
                    Ok(wait) => self.release(id, layer, wait, wait),
                    Err(rejection) => self.reject(id, layer, rejection),
                }
            }
            Some(Layer::Concurrency(config)) => self.take_slot(id, layer, config),
            Some(Layer::Breaker(config)) => {
                let verdict = config.scope.key(&draws.request).map(|key| {
                    let circuit = self.circuits.entry((layer, key)).or_default();
                    circuit.admit(config, id, now)
                });
                if let Some(Err(retry_after)) = verdict {
                    let rejection = Rejection {
                        retry_after,
                        never_fits: false,
                    };
                    return self.reject(id, layer, rejection);
                }
                self.pass(id, layer);
            }
            Some(&Layer::Fallback { hit_ratio, timeout }) => {
                if draws.is_cached(hit_ratio) {
                    let deadline = timeout.map(|timeout| now + timeout);
                    self.attempts[id].fallbacks.push((layer, deadline));
                    if let Some(timeout) = timeout {
                        self.schedule(timeout, Event::Timeout(id));
                    }
                }
                self.pass(id, layer);
            }
            Some(&Layer::Hop(time)) => {
                self.attempts[id].work += time;
                self.release(id, layer, time, 0);
            }
        }
    }

    fn pass(&mut self, id: AttemptId, layer: usize) {
        self.attempts[id].delays.push(0);
        self.enter(id, layer + 1);
    }

    /// Sends an attempt on `after` some time. `delay` is what counts as its wait in the layer.
    fn release(&mut self, id: AttemptId, layer: usize, after: Time, delay: Time) {
        self.attempts[id].delays.push(delay);
        self.schedule(after, Event::Release(id, layer));
    }

    fn take_slot(&mut self, id: AttemptId, layer: usize, config: &Concurrency) {
        let request = self.request(id);
        let Some(key) = config.scope.key(&request) else {
            return self.pass(id, layer);
        };
        let pool = self.slots.entry((layer, key)).or_default();
        let is_shed = config.shed.iter().any(|&(source, share)| {
            let slots = (share * config.limit as f64).round() as usize;
            source == request.source && pool.holders.len() >= slots
        });
        if is_shed {
            return self.reject(id, layer, Rejection::default());
        }
        let default_queue = config.max_wait.map_or(0, |_| usize::MAX);
        match pool.join(id, config.limit, config.queue.unwrap_or(default_queue)) {
            Place::Slot => self.pass(id, layer),
            Place::Queue => {
                if let Some(max_wait) = config.max_wait {
                    self.schedule(max_wait, Event::MaxWait(id, layer));
                }
            }
            Place::None => self.reject(id, layer, Rejection::default()),
        }
    }

    pub fn end_wait(&mut self, id: AttemptId, layer: usize) {
        let mut pools = self.slots.range_mut((layer, 0)..(layer + 1, 0));
        if pools.any(|(_, pool)| pool.withdraw(id)) {
            self.reject(id, layer, Rejection::default());
        }
    }

    fn admit(&mut self, id: AttemptId) {
        let delays = &self.attempts[id].delays;
        // Of equal delays, `max_by_key` takes the last.
        let layer = (0..delays.len()).max_by_key(|&layer| delays[layer]);
        let delay = delays.iter().sum();
        self.attempts[id].verdict = Some((Verdict::Admit { delay }, layer));
        self.totals(id).admitted += 1;
        self.totals(id).delayed += u64::from(delay > 0);
    }

    fn reject(&mut self, id: AttemptId, layer: usize, rejection: Rejection) {
        let retry_after = rejection.retry_after;
        self.attempts[id].verdict = Some((Verdict::Reject { retry_after }, Some(layer)));
        self.totals(id).rejected += 1;
        self.totals(id).wasted += self.attempts[id].work;
        (self.circuits.values_mut()).for_each(|circuit| circuit.cancel(id));
        self.free_slots(id);
        self.fail(id, self.attempts[id].nearest_fallback(), rejection);
    }

    /// Breakers in front of a `fallback` that answers see no failure.
    pub fn tell_breakers(&mut self, id: AttemptId, failed: bool, fallback: Option<usize>) {
        for (&(layer, _), circuit) in &mut self.circuits {
            let is_hidden = fallback.is_some_and(|fallback| layer < fallback);
            if let Layer::Breaker(config) = &self.system.layers[layer] {
                circuit.record(config, id, self.now, failed && !is_hidden);
            }
        }
    }

    pub fn free_slots(&mut self, id: AttemptId) {
        let successors: Vec<_> = (self.slots.iter_mut())
            .filter_map(|(&(layer, _), pool)| Some((pool.leave(id)?, layer)))
            .collect();
        for (next, layer) in successors {
            let waited = self.now - self.attempts[next].reached_layer;
            self.release(next, layer, 0, waited);
        }
    }
}
