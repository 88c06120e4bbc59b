//! resilience4j's `CircuitBreaker`.
//!
//! It differs from `breaker` in what it counts. Every call is recorded by the state that holds when
//! the call ends, so a slow call from before the breaker opened can decide a half-open trial. A
//! rejection by a later layer is a failure, as any exception is.

use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::call_window::{CallWindow, Calls};
use crate::config::Invalid;
use crate::limiter::Declaration;
use crate::metrics::LayerState;
use crate::sim::registration::ProductStage;
use crate::sim::{
    Action, Behind, Call, Context, KeyUse, Response, Setup, Stage, StageConfig, Ticket,
};
use crate::units::{Nanos, Period, UnitError};

/// The data of a ticket whose call was recorded when its caller gave up.
const RECORDED: u64 = 1;

/// A percentage, in the precision in which the library compares it.
#[derive(Debug, Clone, Copy)]
struct Percentage(f32);

impl FromStr for Percentage {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        // A bare number below 1 is more likely meant as a share than as a percentage.
        let (number, lowest) = match text.trim().strip_suffix('%') {
            Some(number) => (number, f32::MIN_POSITIVE),
            None => (text, 1.0),
        };
        let number = number.trim().parse().ok();
        (number
            .filter(|number| (lowest..=100.0).contains(number))
            .map(Self))
        .ok_or_else(|| UnitError(format!("`{text}` is not a percentage such as 50% or 50")))
    }
}

crate::spelled_as_text!(Percentage, "A percentage, such as 50% or 50.");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum WindowType {
    /// The last calls.
    #[serde(alias = "COUNT_BASED")]
    Count,
    /// The calls of the last whole seconds.
    #[serde(alias = "TIME_BASED")]
    Time,
}

/// resilience4j's CircuitBreaker, for Java.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Resilience4jConfig {
    /// What the window holds.
    sliding_window_type: WindowType,
    /// The calls or seconds in the window.
    sliding_window_size: NonZeroU32,
    /// The calls that the window needs before it is judged.
    minimum_number_of_calls: NonZeroU32,
    /// It opens when this share of calls fail.
    failure_rate_threshold: Percentage,
    /// It opens when this share of calls are slow.
    slow_call_rate_threshold: Percentage,
    /// A call that takes longer is slow.
    slow_call_duration_threshold: Period,
    /// How long it stays open.
    wait_duration_in_open_state: Period,
    /// The calls that it lets through when half open.
    permitted_number_of_calls_in_half_open_state: NonZeroU32,
    /// Whether it becomes half open when the wait ends, and not only at the next request.
    #[serde(default)]
    automatic_transition_from_open_to_half_open_enabled: bool,
    /// It opens again after being half open for this long. By default, or with 0, it waits.
    #[serde(default)]
    max_wait_duration_in_half_open_state: Nanos,
}

impl ProductStage for Resilience4jConfig {
    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("2.4.0"),
            defaults: "sliding_window_type=count sliding_window_size=100 minimum_number_of_calls=100 \
                failure_rate_threshold=50% slow_call_rate_threshold=100% \
                slow_call_duration_threshold=60s wait_duration_in_open_state=60s \
                permitted_number_of_calls_in_half_open_state=10",
            spellings: &[
                (
                    "slowCallDurationThreshold",
                    "slow_call_duration_threshold",
                    "ms",
                ),
                (
                    "waitDurationInOpenState",
                    "wait_duration_in_open_state",
                    "ms",
                ),
                (
                    "maxWaitDurationInHalfOpenState",
                    "max_wait_duration_in_half_open_state",
                    "ms",
                ),
            ],
            unmodelled: "recordExceptions ignoreExceptions recordFailurePredicate \
                enableExponentialBackoff enableRandomizedWait registerHealthIndicator baseConfig",
            ..Declaration::default()
        }
    }
}

fn whole_milliseconds(time: Nanos) -> Nanos {
    Nanos::from_millis(time.0 / Nanos::MILLISECOND.0)
}

impl Resilience4jConfig {
    fn wait(&self) -> Nanos {
        whole_milliseconds(self.wait_duration_in_open_state.get())
    }
}

impl StageConfig for Resilience4jConfig {
    fn validate(&self) -> Result<(), Invalid> {
        let is_long_enough = self.wait() > Nanos::ZERO;
        Invalid::unless(
            is_long_enough,
            "wait_duration_in_open_state",
            "must be at least 1ms",
        )
    }

    fn key_use(&self) -> KeyUse {
        KeyUse::OnlyIfGiven
    }

    fn useless_without_backend(&self, behind: Behind) -> Option<&'static str> {
        (!behind.has_faults && !behind.has_stages)
            .then_some("no request fails or is slow, so it would never open")
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        let half_open_limit = whole_milliseconds(self.max_wait_duration_in_half_open_state);
        let rules = Rules {
            window_type: self.sliding_window_type,
            window_size: self.sliding_window_size.get().into(),
            minimum: self.minimum_number_of_calls.get().into(),
            failure_rate: self.failure_rate_threshold.0,
            slow_rate: self.slow_call_rate_threshold.0,
            slow_call: self.slow_call_duration_threshold.get(),
            wait: self.wait(),
            permits: self
                .permitted_number_of_calls_in_half_open_state
                .get()
                .into(),
            is_automatic: self.automatic_transition_from_open_to_half_open_enabled,
            half_open_limit: Period::new(half_open_limit).map_or(Nanos::NEVER, Period::get),
            origin: setup.traffic.origin.unwrap_or_default(),
        };
        Box::new(Breaker {
            rules,
            circuits: vec![None; setup.key_count()],
        })
    }
}

/// The settings, in the units that they are compared in.
struct Rules {
    window_type: WindowType,
    window_size: u64,
    minimum: u64,
    failure_rate: f32,
    slow_rate: f32,
    slow_call: Nanos,
    wait: Nanos,
    permits: u64,
    is_automatic: bool,
    half_open_limit: Nanos,
    /// What the clock reads at time 0, since a time window counts the clock's seconds.
    origin: Nanos,
}

impl Rules {
    fn second(&self, now: Nanos) -> u64 {
        (self.origin + now).0 / Nanos::SECOND.0
    }
}

/// The breaker for one key.
#[derive(Debug, Clone)]
struct Circuit {
    state: LayerState,
    since: Nanos,
    permits_taken: u64,
    window: CallWindow,
}

impl Circuit {
    fn new(state: LayerState, since: Nanos) -> Self {
        Self {
            state,
            since,
            permits_taken: 0,
            window: CallWindow::default(),
        }
    }

    /// The state that the library's timers have led to by `now`, and when it began.
    fn after_timers(&self, rules: &Rules, now: Nanos) -> (LayerState, Nanos) {
        let opened = match self.state {
            LayerState::Open => self.since,
            LayerState::HalfOpen if now - self.since >= rules.half_open_limit => {
                self.since + rules.half_open_limit
            }
            state => return (state, self.since),
        };
        if !rules.is_automatic {
            return (LayerState::Open, opened);
        }
        // Without calls, the two timers take turns.
        let cycle = rules.wait.saturating_add(rules.half_open_limit);
        let opened = now - Nanos((now - opened).0 % cycle.0);
        if now - opened < rules.wait {
            (LayerState::Open, opened)
        } else {
            (LayerState::HalfOpen, opened + rules.wait)
        }
    }

    /// The state that a request meets at `now`, and when it began.
    fn for_request(&self, rules: &Rules, now: Nanos) -> (LayerState, Nanos) {
        match self.after_timers(rules, now) {
            (LayerState::Open, since) if now > since + rules.wait => (LayerState::HalfOpen, now),
            other => other,
        }
    }

    /// Changes to a state that began at the given time. Every change starts an empty window.
    fn enter(&mut self, (state, since): (LayerState, Nanos), context: &mut Context) {
        if (state, since) != (self.state, self.since) {
            context.record_state(Some(self.state), state);
            *self = Self::new(state, since);
        }
    }

    fn record(&mut self, rules: &Rules, call: Calls, context: &mut Context) {
        let now = context.now();
        self.enter(self.after_timers(rules, now), context);
        let last_calls = |size: u64| (self.window.next_bucket(), size, rules.minimum.min(size));
        let (bucket, size, minimum) = match (self.state, rules.window_type) {
            (LayerState::Open, _) => return,
            (LayerState::HalfOpen, _) => last_calls(rules.permits),
            (_, WindowType::Count) => last_calls(rules.window_size),
            (_, WindowType::Time) => (rules.second(now), rules.window_size, rules.minimum),
        };
        self.window.slide(bucket, size);
        self.window.add(bucket, call);
        let Calls { all, failed, slow } = self.window.total;
        let rate = |count: u64| count as f32 * 100.0 / all as f32;
        if all < minimum {
            return;
        }
        if rate(failed) >= rules.failure_rate || rate(slow) >= rules.slow_rate {
            self.enter((LayerState::Open, now), context);
        } else if self.state == LayerState::HalfOpen {
            self.enter((LayerState::Closed, now), context);
        }
    }
}

struct Breaker {
    rules: Rules,
    /// A key has a circuit from its first request on.
    circuits: Vec<Option<Box<Circuit>>>,
}

impl Breaker {
    fn record(&mut self, ticket: &Ticket, response: Response, context: &mut Context) {
        let is_slow = response.at - ticket.since > self.rules.slow_call;
        if let Some(circuit) = &mut self.circuits[ticket.key as usize] {
            circuit.record(
                &self.rules,
                Calls::one(response.is_failure(), is_slow),
                context,
            );
        }
    }
}

impl Stage for Breaker {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let circuit = self.circuits[call.key as usize].get_or_insert_with(|| {
            context.record_state(None, LayerState::Closed);
            Box::new(Circuit::new(LayerState::Closed, call.now()))
        });
        circuit.enter(circuit.for_request(&self.rules, call.now()), context);
        match circuit.state {
            LayerState::Closed => {}
            LayerState::HalfOpen if circuit.permits_taken < self.rules.permits => {
                circuit.permits_taken += 1;
            }
            _ => return Action::REJECT,
        }
        context.await_response(call.id, call.key, 0);
        Action::Forward
    }

    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        if ticket.data != RECORDED {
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
        ticket.data = RECORDED;
        response
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        let (rules, now) = (&self.rules, call.now());
        let unused = &mut Circuit::new(LayerState::Closed, now);
        let circuit = self.circuits[call.key as usize]
            .as_deref_mut()
            .unwrap_or(unused);
        match circuit.for_request(rules, now) {
            (LayerState::Open, since) => {
                format!("open for another {}", (since + rules.wait - now).rounded())
            }
            (LayerState::HalfOpen, since) => {
                let taken = if since == circuit.since {
                    circuit.permits_taken
                } else {
                    0
                };
                format!("half open: {taken} of {} permits taken", rules.permits)
            }
            _ => {
                if rules.window_type == WindowType::Time {
                    circuit.window.slide(rules.second(now), rules.window_size);
                }
                let Calls { all, failed, slow } = circuit.window.total;
                format!("closed: {failed} of {all} recent calls failed, {slow} were slow")
            }
        }
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        let circuit = self.circuits[call.key as usize].as_ref()?;
        let first_permit =
            circuit.since + self.rules.wait + Nanos((!self.rules.is_automatic).into());
        (circuit.state == LayerState::Open).then(|| first_permit.saturating_sub(call.now()))
    }
}
