//! What a layer is asked, and what it can answer.

use crate::limiter::{Key, Refusal, Verdict};
use crate::request::Request;
use crate::units::{Cost, Nanos};

/// An attempt that is under way. Numbers are small, and are used again.
pub type FlightId = u32;

/// An attempt at the moment when it meets a layer.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub request: Request,
    /// 0 for the first.
    pub attempt: u32,
    pub cost: Cost,
    pub flight: FlightId,
}

impl Call {
    #[inline]
    pub fn now(&self) -> Nanos {
        self.request.at
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Action {
    /// On to the next layer, after a wait that is usually zero.
    Pass(Nanos),
    Reject(Refusal),
    /// Answered here, from a cache.
    Divert,
    /// Held until the layer has room, or for at most this long.
    Park(Option<Nanos>),
    /// On to the next layer, after this much work.
    Work(Nanos),
    /// On at once. The layer will answer if the rest fail, or take longer than this.
    Cover(Option<Nanos>),
}

impl Action {
    pub const AT_ONCE: Self = Self::Pass(Nanos::ZERO);
    pub const REFUSED: Self = Self::Reject(Refusal::OverLimit);
}

impl From<Verdict> for Action {
    #[inline(always)]
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Admit(wait) => Self::Pass(wait),
            Verdict::Reject(refusal) => Self::Reject(refusal),
        }
    }
}

/// How a call that a layer let through turned out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Answered,
    Failed,
    /// A later layer turned it away, which says nothing about the backend.
    Unserved,
}

/// What a layer remembers about each call that it has let through.
#[derive(Debug)]
pub(super) struct Tickets<T = Key>(Vec<Option<T>>);

impl<T: Copy> Tickets<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    #[inline]
    pub fn issue(&mut self, flight: FlightId, ticket: T) {
        let flight = flight as usize;
        if flight >= self.0.len() {
            self.0.resize(flight + 1, None);
        }
        self.0[flight] = Some(ticket);
    }

    #[inline]
    pub fn get(&self, flight: FlightId) -> Option<T> {
        *self.0.get(flight as usize)?
    }

    #[inline]
    pub fn redeem(&mut self, flight: FlightId) -> Option<T> {
        self.0.get_mut(flight as usize)?.take()
    }
}
