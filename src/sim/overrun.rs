//! The errors of a run whose backlog or length grows past what can be simulated.

use crate::units::{Nanos, grouped};

/// The most attempts that can wait in a policy's layers, or for their turn to be retried.
pub(super) const MAX_BACKLOG: usize = 5_000_000;
/// The most attempts in a backend's queue.
pub const MAX_QUEUE: u64 = 50_000_000;
const GENERAL_ADVICE: &str =
    "Bound the wait with `queue`, `max_wait` or `limit`, lower any `retries`, or shorten the run";

#[derive(Debug, Clone, thiserror::Error)]
pub enum Overrun {
    #[error(
        "the backlog has run away: at {} more than the limit of {} attempts were waiting. {}",
        .0.rounded(),
        grouped(MAX_BACKLOG as u64),
        .1.as_deref().unwrap_or(GENERAL_ADVICE)
    )]
    Backlog(Nanos, Option<String>),
    #[error(
        "the backlog has run away: at {} more than the limit of {} attempts were in the backend's queue. \
         Bound it with `queue`, or shorten the run",
        .0.rounded(),
        grouped(MAX_QUEUE)
    )]
    Queue(Nanos),
    #[error(
        "its work would go on for longer than the limit of 100 years. Bound the waits, the queue or the backoff"
    )]
    Horizon,
    #[error(
        "at {} the closed loop sends without end, because its requests take no time. Give it a `think` time or a `count`, or give the client a `backoff`",
        .0.rounded()
    )]
    EndlessLoop(Nanos),
}

impl Overrun {
    /// Whether the system could not keep up, as opposed to the scenario being at fault.
    pub fn is_backlog(&self) -> bool {
        !matches!(self, Self::EndlessLoop(_))
    }

    /// `advice` is asked only if the limit is passed.
    pub(super) fn check_backlog(
        waiting: usize,
        now: Nanos,
        advice: impl FnOnce() -> Option<String>,
    ) -> Result<(), Self> {
        if waiting <= MAX_BACKLOG {
            Ok(())
        } else {
            Err(Self::Backlog(now, advice()))
        }
    }

    pub(super) fn check_queue(queued: u64, now: Nanos) -> Result<(), Self> {
        Self::Queue(now).unless(queued <= MAX_QUEUE)
    }

    #[inline]
    pub(super) fn check_time(time: Nanos) -> Result<Nanos, Self> {
        if time <= Nanos::HORIZON {
            Ok(time)
        } else {
            Err(Self::Horizon)
        }
    }

    #[inline]
    fn unless(self, is_within_limit: bool) -> Result<(), Self> {
        if is_within_limit { Ok(()) } else { Err(self) }
    }
}
