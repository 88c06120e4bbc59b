//! Sending, timeouts and retries.

use super::*;
use crate::reference::system::Jitter;
use crate::reference::zones::Rejection;

pub const MOST_SAVED_RETRIES: f64 = 10.0;

impl Model<'_> {
    pub fn arrive(&mut self, request: Request) {
        let earned = self.system.client.budget.unwrap_or(0.0);
        self.saved_retries = (self.saved_retries + earned).min(MOST_SAVED_RETRIES);
        let draws = Draws {
            seed: Seed::new(self.system.seed),
            request,
            attempt: 0,
        };
        self.send(draws, 0);
    }

    pub fn retry(&mut self, previous: AttemptId) {
        if self.system.client.budget.is_some() {
            if self.saved_retries < 1.0 {
                self.totals(previous).failed += 1;
                return;
            }
            self.saved_retries -= 1.0;
        }
        let mut draws = self.attempts[previous].draws;
        draws.attempt += 1;
        self.send(draws, self.pause_after(previous));
    }

    fn send(&mut self, draws: Draws, pause: Time) {
        let id = self.attempts.len();
        self.attempts.push(Attempt {
            draws,
            sent: self.now,
            pause,
            delays: Vec::new(),
            reached_layer: self.now,
            work: 0,
            fallbacks: Vec::new(),
            is_awaited: true,
            verdict: None,
        });
        self.totals(id).attempts += 1;
        if let Some(timeout) = self.system.client.timeout {
            self.schedule(timeout, Event::Timeout(id));
        }
        self.enter(id, 0);
    }

    pub fn time_out(&mut self, id: AttemptId) {
        // Of the timeouts that are due at once, that of the deepest fallback goes first.
        let mut fallbacks = self.attempts[id].fallbacks.iter();
        let due = fallbacks.rfind(|&&(_, deadline)| deadline == Some(self.now));
        let fallback = due.map(|&(layer, _)| layer);
        if self.attempts[id].is_awaited {
            self.tell_breakers(id, true, fallback);
            self.fail(id, fallback, Rejection::default());
        }
    }

    /// Lets a fallback answer for an attempt, or retries it, or ends its request.
    pub fn fail(&mut self, id: AttemptId, fallback: Option<usize>, rejection: Rejection) {
        if !std::mem::take(&mut self.attempts[id].is_awaited) {
            return;
        }
        let client = &self.system.client;
        let is_hopeless = client.retry_after && rejection.never_fits;
        if fallback.is_some() {
            let latency = self.now - self.request(id).arrival;
            self.totals(id).degraded.push(latency);
        } else if self.attempts[id].draws.attempt == client.retries || is_hopeless {
            self.totals(id).failed += 1;
        } else {
            let at_least = rejection.retry_after.filter(|_| client.retry_after);
            let pause = self.pause_after(id).max(at_least.unwrap_or(0));
            self.schedule(pause, Event::Retry(id));
        }
    }

    fn pause_after(&self, id: AttemptId) -> Time {
        let (client, Attempt { draws, pause, .. }) = (&self.system.client, &self.attempts[id]);
        let cap = client.max_backoff.unwrap_or(Time::MAX);
        let doubled = (client.backoff << draws.attempt).min(cap);
        match client.jitter {
            None => doubled,
            Some(Jitter::Full) => draws.pause(0..=doubled),
            Some(Jitter::Equal) => draws.pause(doubled / 2..=doubled),
            Some(Jitter::Decorrelated) => {
                let previous = client.backoff.max(*pause);
                draws.pause(client.backoff..=3 * previous).min(cap)
            }
        }
    }
}
