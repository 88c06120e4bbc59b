//! A circuit breaker: it stops calling a backend that fails or is slow, and probes it later.
//!
//! While closed, it counts how calls end. If too many are bad, it opens and rejects everything.
//! After `open_time` it is half open: it lets a few probes through, and they decide what follows.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::call_window::Calls;
use crate::config::Invalid;
use crate::metrics::LayerState;
use crate::sim::{
    Action, Behind, Call, Context, KeyUse, Outcome, Response, Setup, Stage, StageConfig, Ticket,
};
use crate::units::{Nanos, Period, Share};

/// The window moves in steps of a tenth, as in Hystrix.
const SLICES: usize = 10;
/// The most successes that are noted before their time, since a bad call may look through them.
const MAX_EARLY: usize = 512;
/// Ratios are kept in millionths, so that they compare exactly.
const MILLION: u64 = 1_000_000;
/// Marks the ticket of a call that was counted when its caller gave up.
const COUNTED: u64 = u64::MAX;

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

impl StageConfig for BreakerConfig {
    fn validate(&self) -> Result<(), Invalid> {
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

    fn key_use(&self) -> KeyUse {
        KeyUse::OnlyIfGiven
    }

    fn useless_without_backend(&self, behind: Behind) -> Option<&'static str> {
        (!behind.has_faults && !behind.takes_time)
            .then_some("no request fails or is slow, so it would never open")
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        let window = self.window.map_or(Nanos::from_secs(10), Period::get);
        let millionths = |ratio: Option<Share>| {
            (ratio.map_or(0.5, Share::get) * MILLION as f64)
                .round()
                .max(1.0) as u64
        };
        Box::new(Breaker {
            error_ratio: millionths(self.error_ratio),
            slow_call: self.slow_call.map_or(Nanos::NEVER, Period::get),
            slow_ratio: millionths(self.slow_ratio),
            min_calls: self.min_calls.map_or(20, |calls| calls.get().into()),
            slice: Nanos(window.0.div_ceil(SLICES as u64)),
            open_time: self.open_time.map_or(Nanos::from_secs(5), Period::get),
            probes: self.probes.map_or(5, NonZeroU32::get),
            circuits: vec![Circuit::default(); setup.key_count()],
        })
    }
}

#[derive(Debug, Clone, Copy, Default)]
enum State {
    #[default]
    Closed,
    Open {
        until: Nanos,
    },
    HalfOpen {
        probes_sent: u32,
    },
}

impl From<State> for LayerState {
    fn from(state: State) -> Self {
        match state {
            State::Closed => Self::Closed,
            State::Open { .. } => Self::Open,
            State::HalfOpen { .. } => Self::HalfOpen,
        }
    }
}

/// The breaker's state for one key.
#[derive(Debug, Clone, Default)]
struct Circuit {
    state: State,
    /// Counts the changes of state, so that a call from an earlier state can be ignored. It is 0
    /// until the key's first request.
    generation: u64,
    /// The number of each recent slice of time, and the calls that ended in it. While half open,
    /// all probes are in slice 0.
    slices: Vec<(u64, Calls)>,
    /// The end of the slice in which the window last held enough calls and was healthy. Until
    /// then no call leaves the window, so a success cannot open the breaker.
    healthy_until: Nanos,
    /// The successes before `healthy_until` that are not yet in `slices`: when each ends, and
    /// its order within that instant.
    early: Vec<(Nanos, u64)>,
    /// While `early` is full of calls that have not ended, it is not looked at before this.
    full_until: Nanos,
}

impl Circuit {
    fn enter(&mut self, state: State, context: &mut Context) {
        let before = (self.generation > 0).then(|| self.state.into());
        context.record_state(before, state.into());
        self.state = state;
        self.generation += 1;
        self.slices.clear();
        self.early.clear();
        self.healthy_until = Nanos::ZERO;
    }

    fn count(&mut self, slice: u64, counts: Calls) {
        self.slices.resize(SLICES, Default::default());
        let entry = &mut self.slices[slice as usize % SLICES];
        if slice > entry.0 {
            *entry = (slice, Calls::default());
        }
        entry.1.add(counts);
    }

    /// Moves the successes in `early` that have ended by now into `slices`.
    fn catch_up(&mut self, context: &Context, slice_length: Nanos) {
        // Which calls have ended is as good as random, so they are dropped without a branch.
        let (now, mut kept) = ((context.now(), context.order), 0);
        for index in 0..self.early.len() {
            let end = self.early[index];
            self.early[kept] = end;
            kept += usize::from((end.0 > now.0) | ((end.0 == now.0) & (end.1 > now.1)));
        }
        let all = (self.early.len() - kept) as u64;
        self.early.truncate(kept);
        if all > 0 {
            self.count(
                self.healthy_until.0 / slice_length.0 - 1,
                Calls {
                    all,
                    ..Calls::default()
                },
            );
        }
    }

    /// The calls in the window whose last slice is `latest`.
    fn window(&self, latest: u64) -> Calls {
        let mut total = Calls::default();
        for &(slice, counts) in &self.slices {
            if slice + SLICES as u64 > latest {
                total.add(counts);
            }
        }
        total
    }
}

struct Breaker {
    error_ratio: u64,
    slow_call: Nanos,
    slow_ratio: u64,
    min_calls: u64,
    slice: Nanos,
    open_time: Nanos,
    probes: u32,
    circuits: Vec<Circuit>,
}

impl Breaker {
    /// Counts a call that has just ended, and opens or closes the circuit if that is due.
    #[inline(never)]
    fn record(&mut self, ticket: &Ticket, response: Response, context: &mut Context) {
        let (circuit, now) = (&mut self.circuits[ticket.key as usize], response.at);
        if ticket.data != circuit.generation {
            return;
        }
        let (slice, needed) = match (&mut circuit.state, response.outcome) {
            (State::HalfOpen { probes_sent }, Outcome::Rejected) => return *probes_sent -= 1,
            (State::Open { .. }, _) | (_, Outcome::Rejected) => return,
            (State::HalfOpen { .. }, _) => (0, self.probes.into()),
            (State::Closed, _) => (now.0 / self.slice.0, self.min_calls),
        };
        let is_unhealthy = |Calls { all, failed, slow }| {
            failed * MILLION >= all * self.error_ratio || slow * MILLION >= all * self.slow_ratio
        };
        let is_known_healthy = now < circuit.healthy_until;
        if !is_known_healthy {
            circuit.catch_up(context, self.slice);
        }
        let is_slow = now - ticket.since > self.slow_call;
        circuit.count(slice, Calls::one(response.is_failure(), is_slow));
        if is_known_healthy {
            // The successes that are not yet counted can only make the window healthier.
            if !is_unhealthy(circuit.window(slice)) {
                return;
            }
            circuit.catch_up(context, self.slice);
        }
        let counts = circuit.window(slice);
        match circuit.state {
            _ if counts.all < needed => {}
            _ if is_unhealthy(counts) => circuit.enter(
                State::Open {
                    until: now + self.open_time,
                },
                context,
            ),
            State::HalfOpen { .. } => circuit.enter(State::Closed, context),
            _ => circuit.healthy_until = self.slice.saturating_mul(slice + 1),
        }
    }
}

impl Stage for Breaker {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let circuit = &mut self.circuits[call.key as usize];
        match &mut circuit.state {
            State::Closed if circuit.generation == 0 => circuit.enter(State::Closed, context),
            State::Closed => {}
            State::Open { until } if call.now() >= *until => {
                circuit.enter(State::HalfOpen { probes_sent: 1 }, context)
            }
            State::HalfOpen { probes_sent } if *probes_sent < self.probes => *probes_sent += 1,
            State::Open { .. } | State::HalfOpen { .. } => return Action::REJECT,
        }
        context.await_response(call.id, call.key, circuit.generation);
        Action::Forward
    }

    #[inline]
    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if response.at > context.now() {
            self.circuits[ticket.key as usize]
                .early
                .push((response.at, context.timers.next_order()));
        } else {
            self.record(ticket, response, context);
        }
        Some(response)
    }

    fn on_give_up(
        &mut self,
        ticket: &mut Ticket,
        response: Response,
        context: &mut Context,
    ) -> Response {
        self.record(ticket, response, context);
        ticket.data = COUNTED;
        response
    }

    /// A quick success is accepted before its time if it cannot open the breaker, because it then
    /// does not matter when it is counted.
    #[inline]
    fn accepts_early(&mut self, ticket: &Ticket, response: Response, context: &Context) -> bool {
        let circuit = &mut self.circuits[ticket.key as usize];
        let is_harmless = response.outcome == Outcome::Success
            && response.at - ticket.since <= self.slow_call
            && response.at < circuit.healthy_until
            && ticket.data == circuit.generation;
        if circuit.early.len() == MAX_EARLY && context.now() >= circuit.full_until {
            circuit.catch_up(context, self.slice);
            if circuit.early.len() > MAX_EARLY / 2 {
                circuit.full_until = circuit
                    .early
                    .iter()
                    .map(|end| end.0)
                    .fold(Nanos::ZERO, Nanos::max);
            }
        }
        is_harmless && circuit.early.len() < MAX_EARLY
    }

    fn explain(&mut self, call: &Call, context: &Context) -> String {
        let (circuit, now) = (&mut self.circuits[call.key as usize], call.now());
        match circuit.state {
            State::Closed => {
                circuit.catch_up(context, self.slice);
                let Calls { all, failed, slow } = circuit.window(now.0 / self.slice.0);
                format!("closed: {failed} of {all} recent calls failed, {slow} were slow")
            }
            State::Open { until } if now < until => {
                format!("open for another {}", (until - now).rounded())
            }
            State::Open { .. } => format!("half open: 0 of {} probes sent", self.probes),
            State::HalfOpen { probes_sent } => {
                format!("half open: {probes_sent} of {} probes sent", self.probes)
            }
        }
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        match self.circuits[call.key as usize].state {
            State::Open { until } => Some(until.saturating_sub(call.now())),
            _ => None,
        }
    }
}
