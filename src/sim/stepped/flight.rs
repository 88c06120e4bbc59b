//! One attempt under way, and the moments at which it needs attention.

use std::hint::black_box;
use std::ops::{Index, IndexMut};

use crate::request::Request;
use crate::scenario::MAX_LAYERS;
use crate::sim::timers::Rank;
use crate::sim::{FlightId, Served};
use crate::units::Nanos;

/// An index into the policy's layers.
pub type Depth = u8;

#[derive(Debug, Clone, Copy)]
pub struct Flight {
    /// As it was sent. Until a retry is sent, as its predecessor failed.
    pub request: Request,
    /// Counts attempts in the order of sending.
    pub serial: u64,
    /// 0 for the first.
    pub attempt: u32,
    /// The backoff that came before it.
    pub pause: Nanos,
    /// When its latest wait began, or ended once it has reached the backend.
    pub since: Nanos,
    pub waited: Nanos,
    /// What hops and the backend have spent on it.
    pub work: Nanos,
    pub deadline: Nanos,
    /// The fallback that answers at the deadline, if it is not the client's.
    pub deadline_of: Option<Depth>,
    /// The fallback that answers if it fails.
    pub cover: Option<Depth>,
    /// Whether the deadline has passed. The attempt flows on, but nobody waits for it.
    pub abandoned: bool,
}

impl Flight {
    #[inline]
    pub fn new(request: Request, attempt: u32, pause: Nanos) -> Self {
        Self {
            request,
            serial: 0,
            attempt,
            pause,
            since: request.at,
            waited: Nanos::ZERO,
            work: Nanos::ZERO,
            deadline: Nanos::NEVER,
            deadline_of: None,
            cover: None,
            abandoned: false,
        }
    }
}

/// The attempts under way. A timer can outlive its flight, so an ended one stays readable.
#[derive(Default)]
pub struct Flights {
    all: Vec<Flight>,
    vacant: Vec<FlightId>,
}

impl Flights {
    pub fn len(&self) -> usize {
        self.all.len() - self.vacant.len()
    }

    #[inline(always)]
    pub fn insert(&mut self, flight: Flight) -> FlightId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.all
                .push(Flight::new(Request::default(), 0, Nanos::ZERO));
            self.all.len() as FlightId - 1
        });
        self[id] = flight;
        id
    }

    /// Reads a flight that is about to be needed, to bring it into the processor's cache.
    #[inline(always)]
    pub fn fetch(&self, id: FlightId) {
        let flight = &self[id];
        black_box((flight.request.at, flight.deadline, flight.abandoned));
    }

    #[inline(always)]
    pub fn remove(&mut self, id: FlightId) {
        self[id].deadline = Nanos::NEVER;
        self.vacant.push(id);
    }
}

impl Index<FlightId> for Flights {
    type Output = Flight;

    #[inline(always)]
    fn index(&self, id: FlightId) -> &Flight {
        &self.all[id as usize]
    }
}

impl IndexMut<FlightId> for Flights {
    #[inline(always)]
    fn index_mut(&mut self, id: FlightId) -> &mut Flight {
        &mut self.all[id as usize]
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Due {
    /// The backend has finished with it.
    Finish(FlightId, Served),
    /// Its wait is over, and it goes on to this layer.
    Resume(FlightId, Depth),
    /// It has been parked at this layer for as long as allowed, unless it has moved on since.
    Eviction(FlightId, Depth),
    /// Its deadline has come, unless it has ended since.
    Deadline(FlightId),
    /// Its backoff is over. The id is among the resting flights.
    Retry(FlightId),
}

impl Due {
    /// At one instant: completions, then releases from the deepest layer first, then timeouts,
    /// then retries.
    #[inline]
    pub fn rank(self) -> Rank {
        let after_releases = MAX_LAYERS as Rank + 2;
        match self {
            Self::Finish(..) => 0,
            Self::Resume(_, next) => after_releases - 1 - next,
            Self::Eviction(..) => after_releases,
            Self::Deadline(..) => after_releases + 1,
            Self::Retry(_) => after_releases + 2,
        }
    }
}

/// When the client may come back after a failure.
#[derive(Debug, Clone, Copy)]
pub enum Comeback {
    After(Nanos),
    Never,
}

impl Comeback {
    pub const ANY_TIME: Self = Self::After(Nanos::ZERO);
}

#[derive(Debug, Clone, Copy)]
pub enum Ending {
    Rejected(Comeback),
    Diverted(Depth),
    Served(Served),
}
