//! A circuit breaker: stop calling a backend that fails or is slow, and probe it later.
//!
//! Closed, it counts how calls end. If too many are bad when one ends, it opens and rejects
//! everything.
//! After `open_time` it is half open: it lets a few probes through, and they decide.

use std::cmp::Ordering;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::call::Tickets;
use super::{Action, FlightId, Outcome};
use crate::config::Invalid;
use crate::limiter::Key;
use crate::units::{Nanos, Period, Share};

/// The window moves in steps of a tenth, as in Hystrix.
const SLICES: usize = 10;

/// The most good calls that are noted ahead of their end, since a bad call may look through them.
const MOST_FORETOLD: usize = 512;
const MILLION: u64 = 1_000_000;

/// Stops calling a backend that fails or is slow.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct BreakerConfig {
    /// It opens when this share of calls fail, are dropped or time out: 50% by default.
    error_ratio: Option<Share>,
    /// A call that takes longer than this is slow.
    slow_call: Option<Period>,
    /// It opens when this share of calls are slow: 50% by default.
    slow_ratio: Option<Share>,
    /// The calls that it needs to have seen in the window: 20 by default.
    min_calls: Option<NonZeroU32>,
    /// How far back it counts: 10s by default.
    window: Option<Period>,
    /// How long it stays open: 5s by default.
    open_time: Option<Period>,
    /// The calls that it lets through when half open: 5 by default.
    probes: Option<NonZeroU32>,
}

impl BreakerConfig {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        for (key, ratio) in [
            ("error_ratio", self.error_ratio),
            ("slow_ratio", self.slow_ratio),
        ] {
            Invalid::unless(
                ratio != Some(Share::NONE),
                key,
                "at zero the breaker would never close",
            )?;
        }
        Invalid::unless(
            self.slow_ratio.is_none() || self.slow_call.is_some(),
            "slow_ratio",
            "give `slow_call` too, to say what is slow",
        )
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Calls {
    all: u64,
    failed: u64,
    slow: u64,
}

impl Calls {
    const GOOD: Self = Self {
        all: 1,
        failed: 0,
        slow: 0,
    };

    fn add(&mut self, other: Self) {
        self.all += other.all;
        self.failed += other.failed;
        self.slow += other.slow;
    }
}

#[derive(Debug, Clone, Copy, Default)]
enum Phase {
    #[default]
    Closed,
    Open {
        until: Nanos,
    },
    HalfOpen {
        probing: u32,
    },
}

#[derive(Debug, Clone, Default)]
struct Circuit {
    phase: Phase,
    /// Changes with the phase, so that a call from an earlier one is not counted.
    era: u32,
    /// The number of each recent slice of time, and the calls that ended in it. When half open,
    /// all probes are in slice 0.
    slices: Vec<(u64, Calls)>,
    /// When the good calls that are not yet in `slices` end, in any order.
    foretold: Vec<Nanos>,
    /// While `foretold` is full, there is no use in catching up before this.
    crowded_until: Nanos,
    /// The end of the slice in which the window last held enough calls and was healthy. Until
    /// then no call leaves the window, so a good call cannot open the breaker.
    healthy_until: Nanos,
}

impl Circuit {
    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.era = self.era.wrapping_add(1);
        self.slices.clear();
        self.foretold.clear();
        self.healthy_until = Nanos::ZERO;
    }

    #[inline]
    fn count(slices: &mut Vec<(u64, Calls)>, slice: u64, call: Calls) {
        slices.resize(SLICES, Default::default());
        let (number, calls) = &mut slices[slice as usize % SLICES];
        match slice.cmp(number) {
            Ordering::Greater => (*number, *calls) = (slice, call),
            Ordering::Equal => calls.add(call),
            Ordering::Less => {}
        }
    }

    /// Counts the foretold calls that have ended by `now`.
    fn catch_up(&mut self, now: Nanos, slice: Nanos) {
        // Nearly all ended in the present slice. Which have ended is as good as random, so those
        // are counted and dropped without a branch.
        let present = Nanos(now.0 - now.0 % slice.0);
        let (mut kept, mut ended) = (0, 0);
        for index in 0..self.foretold.len() {
            let end = self.foretold[index];
            if end < present {
                Self::count(&mut self.slices, end.0 / slice.0, Calls::GOOD);
                continue;
            }
            self.foretold[kept] = end;
            kept += usize::from(end > now);
            ended += u64::from(end <= now);
        }
        self.foretold.truncate(kept);
        Self::count(
            &mut self.slices,
            now.0 / slice.0,
            Calls {
                all: ended,
                ..Calls::default()
            },
        );
    }

    /// The calls in the window whose last slice is `latest`.
    fn recent(&self, latest: u64) -> Calls {
        let mut calls = Calls::default();
        let slices = self
            .slices
            .iter()
            .filter(|slice| slice.0 + SLICES as u64 > latest);
        slices.for_each(|slice| calls.add(slice.1));
        calls
    }
}

#[derive(Debug, Clone, Copy)]
struct Ticket {
    key: Key,
    era: u32,
    entered: Nanos,
}

pub struct Breaker {
    /// In millionths, as is `slow_ratio`.
    error_ratio: u64,
    slow_call: Nanos,
    slow_ratio: u64,
    min_calls: u64,
    slice: Nanos,
    open_time: Nanos,
    probes: u32,
    circuits: Vec<Circuit>,
    tickets: Tickets<Ticket>,
}

impl Breaker {
    pub fn new(config: &BreakerConfig, keys: usize) -> Self {
        let window = config.window.map_or(Nanos::from_secs(10), Period::get);
        let millionths = |ratio: Option<Share>| {
            (ratio.map_or(0.5, Share::get) * MILLION as f64)
                .round()
                .max(1.0) as u64
        };
        Self {
            error_ratio: millionths(config.error_ratio),
            slow_call: config.slow_call.map_or(Nanos::NEVER, Period::get),
            slow_ratio: millionths(config.slow_ratio),
            min_calls: config.min_calls.map_or(20, |calls| calls.get().into()),
            slice: Nanos(window.0.div_ceil(SLICES as u64)),
            open_time: config.open_time.map_or(Nanos::from_secs(5), Period::get),
            probes: config.probes.map_or(5, NonZeroU32::get),
            circuits: vec![Circuit::default(); keys],
            tickets: Tickets::new(),
        }
    }

    #[inline]
    pub fn meet(&mut self, flight: FlightId, key: Key, now: Nanos) -> Action {
        let circuit = &mut self.circuits[key as usize];
        match &mut circuit.phase {
            Phase::Closed => {}
            Phase::Open { until } if now >= *until => circuit.enter(Phase::HalfOpen { probing: 1 }),
            Phase::HalfOpen { probing } if *probing < self.probes => *probing += 1,
            Phase::Open { .. } | Phase::HalfOpen { .. } => return Action::REFUSED,
        }
        self.tickets.issue(
            flight,
            Ticket {
                key,
                era: circuit.era,
                entered: now,
            },
        );
        Action::AT_ONCE
    }

    /// Learns how a call ended. Only the first news of a call counts.
    pub fn learn(&mut self, flight: FlightId, now: Nanos, outcome: Outcome) {
        let Some(ticket) = self.tickets.redeem(flight) else {
            return;
        };
        let circuit = &mut self.circuits[ticket.key as usize];
        if ticket.era != circuit.era {
            return;
        }
        let call = Calls {
            all: 1,
            failed: (outcome == Outcome::Failed).into(),
            slow: (now - ticket.entered > self.slow_call).into(),
        };
        let (slice, needed) = match (&mut circuit.phase, outcome) {
            (Phase::HalfOpen { probing }, Outcome::Unserved) => return *probing -= 1,
            (Phase::Open { .. }, _) | (_, Outcome::Unserved) => return,
            (Phase::HalfOpen { .. }, _) => (0, self.probes.into()),
            (Phase::Closed, _) => (now.0 / self.slice.0, self.min_calls),
        };
        Circuit::count(&mut circuit.slices, slice, call);
        let is_unhealthy = |Calls { all, failed, slow }| {
            let reaches = |bad: u64, ratio: u64| bad * MILLION >= all * ratio;
            reaches(failed, self.error_ratio) || reaches(slow, self.slow_ratio)
        };
        if let Phase::Closed = circuit.phase {
            // The good calls that are yet to be counted can only make it healthier.
            if now < circuit.healthy_until && !is_unhealthy(circuit.recent(slice)) {
                return;
            }
            circuit.catch_up(now, self.slice);
        }
        let calls = circuit.recent(slice);
        if calls.all < needed {
            return;
        }
        if is_unhealthy(calls) {
            circuit.enter(Phase::Open {
                until: now + self.open_time,
            });
        } else if let Phase::HalfOpen { .. } = circuit.phase {
            circuit.enter(Phase::Closed);
        } else {
            circuit.healthy_until = self.slice.saturating_mul(slice + 1);
        }
    }

    /// Hears `now` that a call will succeed at `end`, and says whether that is all it needs.
    /// A good call changes nothing until a bad one ends, so it can do without a timer.
    #[inline(always)]
    pub fn foretell(&mut self, flight: FlightId, now: Nanos, end: Nanos) -> bool {
        let Some(ticket) = self.tickets.get(flight) else {
            return true;
        };
        let circuit = &mut self.circuits[ticket.key as usize];
        let is_closed = matches!(circuit.phase, Phase::Closed) && ticket.era == circuit.era;
        if !is_closed || end >= circuit.healthy_until || end - ticket.entered > self.slow_call {
            return false;
        }
        if circuit.foretold.len() == MOST_FORETOLD && now >= circuit.crowded_until {
            circuit.catch_up(now, self.slice);
            if circuit.foretold.len() > MOST_FORETOLD / 2 {
                circuit.crowded_until = circuit.foretold.iter().copied().fold(now, Nanos::max);
            }
        }
        if circuit.foretold.len() == MOST_FORETOLD {
            return false;
        }
        circuit.foretold.push(end);
        self.tickets.redeem(flight).is_some()
    }

    pub fn retry_after(&self, key: Key, now: Nanos) -> Option<Nanos> {
        match self.circuits[key as usize].phase {
            Phase::Open { until } => Some(until.saturating_sub(now)),
            _ => None,
        }
    }

    pub fn explain(&self, key: Key, now: Nanos) -> String {
        let mut circuit = self.circuits[key as usize].clone();
        match circuit.phase {
            Phase::Closed => {
                circuit.catch_up(now, self.slice);
                let Calls { all, failed, slow } = circuit.recent(now.0 / self.slice.0);
                format!("closed: {failed} of {all} recent calls failed, {slow} were slow")
            }
            Phase::Open { until } if now < until => {
                format!("open for another {}", (until - now).rounded())
            }
            Phase::Open { .. } => format!("half open: 0 of {} probes sent", self.probes),
            Phase::HalfOpen { probing } => {
                format!("half open: {probing} of {} probes sent", self.probes)
            }
        }
    }
}
