//! The things that can happen to a request, and how often each did.

use std::ops::{AddAssign, Index, IndexMut};

/// A request is offered, and ends as succeeded, degraded or failed. Each of its attempts is
/// rejected, or is admitted and then ends as dropped, errored, timed out or succeeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Offered,
    /// An attempt after the first was sent.
    Retried,
    /// The last layer let an attempt through.
    Admitted,
    /// An attempt was admitted after a wait in some layer.
    Delayed,
    Rejected,
    /// An admitted attempt's wait ended. These come in time order.
    Released,
    Dropped,
    Errored,
    TimedOut,
    Succeeded,
    /// A request succeeded, but later than the latency target. The recorder works this out itself.
    Slow,
    Degraded,
    Failed,
    /// An attempt that was still waiting at the run's duration has ended.
    Backlogged,
    /// A real server gave no verdict on a request, which therefore counts as no attempt.
    Unanswered,
}

impl Event {
    pub const ALL: [Self; 15] = [
        Self::Offered,
        Self::Retried,
        Self::Admitted,
        Self::Delayed,
        Self::Rejected,
        Self::Released,
        Self::Dropped,
        Self::Errored,
        Self::TimedOut,
        Self::Succeeded,
        Self::Slow,
        Self::Degraded,
        Self::Failed,
        Self::Backlogged,
        Self::Unanswered,
    ];

    /// Whether the event counts its client in `clients_hit`. `Failed` is left out, because it
    /// always follows one of these.
    pub fn is_harm(self) -> bool {
        matches!(
            self,
            Self::Delayed
                | Self::Rejected
                | Self::Dropped
                | Self::Errored
                | Self::TimedOut
                | Self::Slow
                | Self::Degraded
                | Self::Unanswered
        )
    }
}

/// What one layer did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LayerEvent {
    /// The layer made an attempt wait, and then let it go on.
    Delayed,
    Rejected,
    /// The layer gave a request a degraded answer.
    Answered,
    /// A call between services arrived at the layer.
    Reached,
}

impl LayerEvent {
    pub const ALL: [Self; 4] = [Self::Delayed, Self::Rejected, Self::Answered, Self::Reached];
}

/// What a defence against crawlers does to a client that it suspects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Defence {
    Challenge,
    Ban,
    Diversion,
}

impl Defence {
    pub const ALL: [Self; 3] = [Self::Challenge, Self::Ban, Self::Diversion];
}

/// How often each [`Event`] happened.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts([u64; Event::ALL.len()]);

impl Counts {
    pub fn attempts(&self) -> u64 {
        self[Event::Offered] + self[Event::Retried] - self[Event::Unanswered]
    }

    pub fn attempts_ended(&self) -> u64 {
        use Event::{Dropped, Errored, Rejected, Succeeded, TimedOut};
        self[Rejected] + self[Dropped] + self[Errored] + self[TimedOut] + self[Succeeded]
    }

    /// The attempts that were admitted without a wait.
    pub fn immediate(&self) -> u64 {
        self[Event::Admitted] - self[Event::Delayed]
    }

    /// The requests that succeeded within the latency target.
    pub fn good(&self) -> u64 {
        self[Event::Succeeded] - self[Event::Slow]
    }

    /// The requests that got a full or a degraded answer.
    pub fn answered(&self) -> u64 {
        self[Event::Succeeded] + self[Event::Degraded]
    }

    /// The requests that reached their outcome.
    pub fn ended(&self) -> u64 {
        self.answered() + self[Event::Failed]
    }
}

impl Index<Event> for Counts {
    type Output = u64;

    #[inline]
    fn index(&self, event: Event) -> &u64 {
        &self.0[event as usize]
    }
}

impl IndexMut<Event> for Counts {
    #[inline]
    fn index_mut(&mut self, event: Event) -> &mut u64 {
        &mut self.0[event as usize]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        Event::ALL
            .into_iter()
            .for_each(|event| self[event] += other[event]);
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut total, counts| {
            total += counts;
            total
        })
    }
}
