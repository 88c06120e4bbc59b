//! One key's circuit of a breaker, as a list of the calls that it has let through.

use std::collections::BTreeMap;

use super::system::{Breaker, Time};

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Closed,
    OpenUntil(Time),
    HalfOpen,
}

struct EndedCall {
    at: Time,
    failed: bool,
    slow: bool,
}

/// It knows only of the calls that began in its present state.
#[derive(Default)]
pub struct Circuit {
    state: State,
    /// When each attempt in flight was let through.
    in_flight: BTreeMap<usize, Time>,
    ended: Vec<EndedCall>,
}

impl Circuit {
    fn enter(&mut self, state: State) {
        *self = Self {
            state,
            ..Self::default()
        };
    }

    /// Lets an attempt through, or else says how long the circuit stays open, if it knows.
    pub fn admit(&mut self, config: &Breaker, id: usize, now: Time) -> Result<(), Option<Time>> {
        if let State::OpenUntil(until) = self.state {
            if now < until {
                return Err(Some(until - now));
            }
            self.enter(State::HalfOpen);
        }
        let calls = self.in_flight.len() + self.ended.len();
        if self.state == State::HalfOpen && calls == config.probes {
            return Err(None);
        }
        self.in_flight.insert(id, now);
        Ok(())
    }

    /// Forgets an attempt that a later layer has rejected.
    pub fn cancel(&mut self, id: usize) {
        self.in_flight.remove(&id);
    }

    pub fn record(&mut self, config: &Breaker, id: usize, now: Time, failed: bool) {
        let Some(began) = self.in_flight.remove(&id) else {
            return;
        };
        self.ended.push(EndedCall {
            at: now,
            failed,
            slow: config.slow_call.is_some_and(|limit| now - began > limit),
        });
        let needed = if self.state == State::HalfOpen {
            config.probes
        } else {
            let step = config.window / 10;
            self.ended.retain(|call| now / step - call.at / step < 10);
            config.min_calls
        };
        if self.ended.len() < needed {
            return;
        }
        let percent = |is_bad: fn(&&EndedCall) -> bool| {
            100 * self.ended.iter().filter(is_bad).count() / self.ended.len()
        };
        if percent(|call| call.failed) >= config.error_percent
            || percent(|call| call.slow) >= config.slow_percent
        {
            self.enter(State::OpenUntil(now + config.open_time));
        } else if self.state == State::HalfOpen {
            self.enter(State::Closed);
        }
    }
}
