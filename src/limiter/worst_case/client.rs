//! A client that knows the limiter's state, and so when a request will be admitted.

use crate::limiter::{Limiter, Verdict};
use crate::units::{Nanos, Period};

/// From here on, a trace's plain seconds are read as a date.
const END_OF_PLAIN_SECONDS: Nanos = Nanos::from_secs(1_000_000_000);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Request {
    pub time: Nanos,
    pub delay: Nanos,
    pub is_admitted: bool,
}

impl Request {
    fn new(time: Nanos, verdict: Verdict) -> Self {
        let delay = match verdict {
            Verdict::Admit(delay) => delay,
            Verdict::Reject(_) => Nanos::ZERO,
        };
        Self {
            time,
            delay,
            is_admitted: verdict.is_admit(),
        }
    }
}

/// When a client may send.
#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    /// The client sends now, at multiples of this, and at `last_chance`.
    pub every: Nanos,
    pub last_chance: Nanos,
    /// The client holds back a request that would be released after this.
    pub deadline: Nanos,
}

impl Schedule {
    /// A schedule that sends at any instant, for releases up to `deadline`.
    pub fn until(deadline: Nanos) -> Self {
        Self {
            every: Nanos(1),
            last_chance: deadline,
            deadline,
        }
    }

    /// A schedule that sends every `ticks` ticks of the limiter's clock, and at the last tick
    /// before `deadline`.
    pub fn on_ticks(tick: Nanos, ticks: u64, deadline: Nanos) -> Self {
        Self {
            every: tick.saturating_mul(ticks),
            last_chance: Nanos(deadline.0 - deadline.0 % tick.0),
            deadline,
        }
    }
}

pub struct Client {
    limiter: Box<dyn Limiter>,
    now: Nanos,
    sent: Vec<Request>,
}

impl Client {
    pub fn new(limiter: Box<dyn Limiter>) -> Self {
        Self {
            limiter,
            now: Nanos::ZERO,
            sent: Vec::new(),
        }
    }

    pub fn wait_until(&mut self, time: Nanos) {
        self.now = self.now.max(time).min(END_OF_PLAIN_SECONDS);
    }

    pub fn now(&self) -> Nanos {
        self.now
    }

    pub fn sent(&self) -> u128 {
        self.sent.len() as u128
    }

    pub fn is_out_of_time(&self) -> bool {
        self.now == END_OF_PLAIN_SECONDS
    }

    /// The first instant from now at which a request is admitted, with the delay that it gets.
    pub fn next_request(&mut self) -> Request {
        let wait = self
            .limiter
            .retry_after(self.now, 0, 1)
            .unwrap_or(Nanos::HORIZON);
        let time = (self.now + wait).min(END_OF_PLAIN_SECONDS);
        Request::new(time, self.limiter.check(time, 0, 1))
    }

    /// Sends one request, whatever its verdict, and says whether it was admitted.
    pub fn send_now(&mut self) -> bool {
        let verdict = self.limiter.decide(self.now, 0, 1);
        self.sent.push(Request::new(self.now, verdict));
        verdict.is_admit()
    }

    /// Sends each of `count` requests at the first instant that it is admitted.
    pub fn send_greedily(&mut self, count: u128) {
        self.send(count, Schedule::until(Nanos::NEVER));
    }

    /// Sends up to `count` requests, each as early as the limiter and the schedule allow.
    pub fn send(&mut self, mut count: u128, schedule: Schedule) {
        while count > 0 && !self.is_out_of_time() {
            let request = self.next_request();
            if request.time == self.now && request.time + request.delay <= schedule.deadline {
                self.send_now();
                count -= 1;
                continue;
            }
            let earliest = request.time.max(self.now + Nanos(1));
            // A later request is released at most one step of the schedule sooner.
            let is_too_late =
                request.time + request.delay >= schedule.deadline.saturating_add(schedule.every);
            if earliest > schedule.last_chance || is_too_late {
                return;
            }
            let next_chance = Nanos(earliest.0.next_multiple_of(schedule.every.0));
            self.wait_until(next_chance.min(schedule.last_chance));
        }
    }

    /// The most of its requests released in any span.
    pub fn peak(&self, span: Period) -> u128 {
        let mut releases: Vec<Nanos> = self
            .sent
            .iter()
            .filter(|request| request.is_admitted)
            .map(|request| request.time + request.delay)
            .collect();
        releases.sort_unstable();
        let mut peak = 0;
        for (index, &release) in releases.iter().enumerate() {
            peak += usize::from(release - releases[index - peak] < span.get());
        }
        peak as u128
    }

    pub fn into_requests(self) -> Vec<Request> {
        self.sent
    }
}
