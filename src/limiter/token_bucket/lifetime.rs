//! When a key's bucket is created, and when it is replaced by a full one.
//!
//! A bucket that is created at 0:59 and refills each minute does so at 1:59, not at 1:00. One that
//! expires after 2 idle seconds is full at 0:03, however slow its rate, if it was last used at 0:01.

use std::hint::select_unpredictable;

use crate::limiter::clock::Resolution;
use crate::limiter::{Algorithm, Verdict};
use crate::units::{Cost, Nanos};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// The bucket's clock starts at its key's first request or, for a global limiter with
    /// `at_time_zero`, with the run.
    FromCreation {
        resolution: Resolution,
        at_time_zero: bool,
    },
    /// The bucket is replaced once the clock's second is this far past that of its last request.
    UntilIdle { seconds: u64 },
}

impl Lifetime {
    /// The lifetime of a library's limiter, which the program creates at its start or for each new
    /// key.
    pub(in crate::limiter) fn from_creation(resolution: Resolution) -> Self {
        Self::FromCreation {
            resolution,
            at_time_zero: true,
        }
    }
}

pub(super) struct WithLifetime<A: Algorithm> {
    pub bucket: A,
    pub lifetime: Lifetime,
    /// The state of a new bucket.
    pub initial: A::State,
}

impl<A: Algorithm<State: Copy>> WithLifetime<A> {
    /// The state once a request has come at `now`, and the time on the bucket's own clock.
    #[inline]
    fn current(&self, (stamp, state): (u64, A::State), now: Nanos) -> ((u64, A::State), Nanos) {
        let (is_new, stamp, time) = match self.lifetime {
            Lifetime::FromCreation {
                resolution,
                at_time_zero,
            } => {
                let now = resolution.floor(now).0 + 1;
                let created =
                    select_unpredictable(stamp == 0, if at_time_zero { 1 } else { now }, stamp);
                (stamp == 0, created, Nanos(now.saturating_sub(created)))
            }
            Lifetime::UntilIdle { seconds } => {
                let second = stamp.max(now.0 / Nanos::SECOND.0);
                (second - stamp >= seconds, second, now)
            }
        };
        (
            (stamp, select_unpredictable(is_new, self.initial, state)),
            time,
        )
    }
}

impl<A: Algorithm<State: Copy + Sync>> Algorithm for WithLifetime<A> {
    /// The time of creation plus one, or the second of the last request; and the bucket's own state.
    type State = (u64, A::State);

    fn check(&self, &state: &Self::State, now: Nanos, cost: Cost) -> Verdict {
        let ((_, state), time) = self.current(state, now);
        self.bucket.check(&state, time, cost)
    }

    fn charge(&self, state: &mut Self::State, now: Nanos, cost: Cost) {
        let time;
        (*state, time) = self.current(*state, now);
        self.bucket.charge(&mut state.1, time, cost);
    }

    fn explain(&self, &(stamp, before): &Self::State, now: Nanos, cost: Cost) -> String {
        let ((second, state), time) = self.current((stamp, before), now);
        let reason = self.bucket.explain(&state, time, cost);
        match self.lifetime {
            Lifetime::UntilIdle { seconds }
                if second - stamp >= seconds
                    && reason != self.bucket.explain(&before, time, cost) =>
            {
                reason + "; the idle bucket expired, so it is full again"
            }
            _ => reason,
        }
    }

    fn on_reject(&self, state: &mut Self::State, now: Nanos, _: Cost) {
        (*state, _) = self.current(*state, now);
    }

    #[inline]
    fn decide(&self, state: &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        let ((stamp, mut bucket), time) = self.current(*state, now);
        let verdict = self.bucket.decide(&mut bucket, time, cost);
        *state = (stamp, bucket);
        verdict
    }

    fn retry_after(&self, &state: &Self::State, now: Nanos, cost: Cost) -> Option<Nanos> {
        let ((stamp, state), time) = self.current(state, now);
        let wait = self.bucket.retry_after(&state, time, cost)?;
        let admitted_at = match self.lifetime {
            Lifetime::FromCreation { resolution, .. } => {
                resolution.floor(now) + Nanos(wait.0.next_multiple_of(resolution.tick().0))
            }
            Lifetime::UntilIdle { seconds } => {
                (now + wait).min(Nanos::SECOND.saturating_mul(stamp + seconds))
            }
        };
        Some(admitted_at.saturating_sub(now))
    }
}
