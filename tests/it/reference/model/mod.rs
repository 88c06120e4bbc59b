//! The event loop. Everything that happens is an event in one sorted list.

mod backend;
mod client;
mod layers;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use limsim::rng::Seed;

use super::breaker::Circuit;
use super::draws::Draws;
use super::pool::Pool;
use super::record::{Decision, Totals, Verdict};
use super::system::{Layer, Request, System, Time};
use super::zones::Zones;

/// An index into [`Model::attempts`].
type AttemptId = usize;

/// The order of events at one instant. Those that tie go in the order in which they were set.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Completion,
    Release(Reverse<usize>),
    MaxWait,
    Timeout,
    /// With its place in [`Model::retry_order`].
    Retry(usize),
    Arrival,
}

enum Event {
    Arrival(Request),
    Retry(AttemptId),
    /// The wait in this layer is over.
    Release(AttemptId, usize),
    /// It has waited as long as this layer allows, unless it has got a slot.
    MaxWait(AttemptId, usize),
    /// The timeout of the client or of a fallback.
    Timeout(AttemptId),
    Completion(AttemptId, Response),
}

#[derive(Clone, Copy, PartialEq)]
enum Response {
    Success,
    Error,
    Dropped,
}

struct Attempt {
    draws: Draws,
    sent: Time,
    /// The backoff that came before it.
    pause: Time,
    /// How long each layer that it has passed delayed it.
    delays: Vec<Time>,
    /// When it reached the layer that it is in.
    reached_layer: Time,
    work: Time,
    /// The fallbacks that it has passed and that have an answer, each with its deadline.
    fallbacks: Vec<(usize, Option<Time>)>,
    /// Whether it has neither ended nor been given up.
    is_awaited: bool,
    verdict: Option<(Verdict, Option<usize>)>,
}

struct Model<'a> {
    system: &'a System,
    retry_order: BTreeMap<(u64, u32), usize>,
    now: Time,
    events: BTreeMap<(Time, Rank, usize), Event>,
    events_set: usize,
    attempts: Vec<Attempt>,
    saved_retries: f64,
    /// By layer.
    zones: BTreeMap<usize, Zones<'a>>,
    /// By layer and key, as are `circuits`.
    slots: BTreeMap<(usize, usize), Pool>,
    circuits: BTreeMap<(usize, usize), Circuit>,
    workers: Pool,
    totals: Vec<Totals>,
}

/// Returns the decisions in the order of sending, and the totals of each source.
///
/// The docs leave open in which order the retries of one instant go, so they go in the order that
/// they have in `retry_order`.
pub fn simulate(system: &System, retry_order: &[Decision]) -> (Vec<Decision>, Vec<Totals>) {
    let mut model = Model {
        system,
        retry_order: (retry_order.iter().enumerate())
            .map(|(place, decision)| ((decision.request, decision.attempt), place))
            .collect(),
        now: 0,
        events: BTreeMap::new(),
        events_set: 0,
        attempts: Vec::new(),
        saved_retries: client::MOST_SAVED_RETRIES,
        zones: BTreeMap::new(),
        slots: BTreeMap::new(),
        circuits: BTreeMap::new(),
        workers: Pool::default(),
        totals: vec![Totals::default(); system.sources.len()],
    };
    for request in system.requests() {
        model.schedule(request.arrival, Event::Arrival(request));
    }
    while let Some(((now, ..), event)) = model.events.pop_first() {
        model.now = now;
        match event {
            Event::Arrival(request) => model.arrive(request),
            Event::Retry(previous) => model.retry(previous),
            Event::Release(id, layer) => model.enter(id, layer + 1),
            Event::MaxWait(id, layer) => model.end_wait(id, layer),
            Event::Timeout(id) => model.time_out(id),
            Event::Completion(id, response) => model.complete(id, response),
        }
    }
    let decisions = model.attempts.iter().map(Attempt::decision).collect();
    (decisions, model.totals)
}

impl Model<'_> {
    fn schedule(&mut self, after: Time, event: Event) {
        let rank = match event {
            Event::Completion(..) => Rank::Completion,
            Event::Release(_, layer) => Rank::Release(Reverse(layer)),
            Event::MaxWait(..) => Rank::MaxWait,
            Event::Timeout(..) => Rank::Timeout,
            Event::Retry(previous) => {
                let draws = self.attempts[previous].draws;
                let retry = (draws.request.number, draws.attempt + 1);
                Rank::Retry(self.retry_order.get(&retry).copied().unwrap_or(usize::MAX))
            }
            Event::Arrival(_) => Rank::Arrival,
        };
        self.events_set += 1;
        (self.events).insert((self.now + after, rank, self.events_set), event);
    }

    fn request(&self, id: AttemptId) -> Request {
        self.attempts[id].draws.request
    }

    fn totals(&mut self, id: AttemptId) -> &mut Totals {
        let source = self.request(id).source;
        &mut self.totals[source]
    }
}

impl Attempt {
    fn decision(&self) -> Decision {
        let (verdict, layer) = self.verdict.expect("every attempt gets a verdict");
        Decision {
            request: self.draws.request.number,
            attempt: self.draws.attempt,
            sent: self.sent,
            verdict,
            layer,
        }
    }

    /// The fallback that answers if it fails.
    fn nearest_fallback(&self) -> Option<usize> {
        self.fallbacks.last().map(|&(layer, _)| layer)
    }
}
