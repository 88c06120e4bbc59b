//! What Netflix's concurrency limits share: they count the requests in flight, and each request
//! that ends gives a sample from which an [`Algorithm`] sets the limit.

use std::fmt::Debug;

use crate::config::Invalid;
use crate::metrics::LayerState;
use crate::rng::Prng;
use crate::sim::{
    Action, Behind, Call, Context, KeyUse, Outcome, Response, Setup, Stage, StageConfig, Ticket,
};
use crate::units::Nanos;

/// A ticket's data is the count in flight at admission, and this bit if the caller has given up.
const TIMED_OUT: u64 = 1 << 32;
/// The data of a ticket whose slot was freed when the caller gave up.
const FREED: u64 = u64::MAX;

/// One request that has ended.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    /// The round-trip time, which is above zero.
    pub rtt: Nanos,
    /// The requests in flight when it was admitted, itself included.
    pub in_flight: f64,
    /// Whether it was rejected, dropped or given up.
    pub is_drop: bool,
}

/// The settings of a rule that adapts a limit.
pub trait Algorithm: Debug + Send + Sync {
    /// What the rule remembers for each key, besides the limit.
    type Memory: Default + Clone + Send;

    fn check(&self) -> Result<(), Invalid> {
        Ok(())
    }

    fn initial_limit(&self) -> u32;

    /// The limit after a sample. Its whole part is the number of slots.
    fn update(&self, limit: f64, memory: &mut Self::Memory, sample: Sample, rng: &mut Prng) -> f64;
}

impl<A: Algorithm + 'static> StageConfig for A {
    fn validate(&self) -> Result<(), Invalid> {
        self.check()
    }

    fn key_use(&self) -> KeyUse {
        KeyUse::OnlyIfGiven
    }

    fn useless_without_backend(&self, behind: Behind) -> Option<&'static str> {
        (!behind.takes_time).then_some("no request takes any time, so it would never be full")
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        Box::new(AdaptiveLimit {
            algorithm: self,
            keys: vec![None; setup.key_count()],
            rng: setup.seed.named(&setup.specs[0].name).stream(),
        })
    }
}

#[derive(Clone)]
struct KeyState<M> {
    limit: f64,
    in_flight: u32,
    memory: M,
}

struct AdaptiveLimit<'a, A: Algorithm> {
    algorithm: &'a A,
    /// A key has a state from its first request on.
    keys: Vec<Option<Box<KeyState<A::Memory>>>>,
    rng: Prng,
}

impl<A: Algorithm> AdaptiveLimit<'_, A> {
    /// Frees the slot of a request that has ended, and adapts the limit.
    fn complete(&mut self, ticket: &Ticket, response: Response, context: &mut Context) {
        let state = self.keys[ticket.key as usize].as_mut();
        let state = state.expect("the key has admitted the request");
        state.in_flight -= 1;
        let timed_out = ticket.data & TIMED_OUT != 0;
        // The library ignores an error, because its time says nothing about the load.
        if response.is_failure() && response.outcome == Outcome::Error && !timed_out {
            return;
        }
        let sample = Sample {
            rtt: (response.at - ticket.since).max(Nanos(1)),
            in_flight: (ticket.data as u32).into(),
            is_drop: timed_out || response.is_failure(),
        };
        let before = state.limit as u32;
        state.limit =
            (self.algorithm).update(state.limit, &mut state.memory, sample, &mut self.rng);
        let after = state.limit as u32;
        if after != before {
            context.record_state(Some(LayerState::Limit(before)), LayerState::Limit(after));
        }
    }
}

impl<A: Algorithm> Stage for AdaptiveLimit<'_, A> {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let state = self.keys[call.key as usize].get_or_insert_with(|| {
            let limit = self.algorithm.initial_limit();
            context.record_state(None, LayerState::Limit(limit));
            Box::new(KeyState {
                limit: limit.into(),
                in_flight: 0,
                memory: Default::default(),
            })
        });
        if state.in_flight >= state.limit as u32 {
            return Action::REJECT;
        }
        state.in_flight += 1;
        context.await_response(call.id, call.key, state.in_flight.into());
        Action::Forward
    }

    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if ticket.data != FREED {
            self.complete(ticket, response, context);
        }
        Some(response)
    }

    /// A caller is done with a call that it gives up, but a server holds the slot while it works.
    fn on_give_up(
        &mut self,
        ticket: &mut Ticket,
        response: Response,
        context: &mut Context,
    ) -> Response {
        if context.is_on_callers_side() {
            self.complete(ticket, response, context);
            ticket.data = FREED;
        } else if response.is_failure() {
            ticket.data |= TIMED_OUT;
        }
        response
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        let (limit, in_flight) = match &self.keys[call.key as usize] {
            Some(state) => (state.limit as u32, state.in_flight),
            None => (self.algorithm.initial_limit(), 0),
        };
        format!("limit {limit}, with {in_flight} in flight")
    }
}
