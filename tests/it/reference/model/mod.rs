//! The event loop. Everything that happens is an event in one sorted list.

mod client;
mod layers;
mod server;

use std::collections::BTreeMap;

use limsim::rng::Seed;

use super::breaker::Circuit;
use super::draws::Draws;
use super::pool::Pool;
use super::queue::Queue;
use super::record::{Decision, Record, ServiceTotals, Totals, Verdict};
use super::system::{Call, Client, Layer, Request, System, Time};
use super::zones::{Rejection, Zones};

/// An index into [`Model::attempts`].
type AttemptId = usize;

/// The order of events at one instant. Those that tie go in the order in which they were set.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// What an event causes without any wait.
    Consequence,
    Completion,
    /// The nearest to the server goes first.
    Release {
        is_before_balancer: bool,
        steps_left: usize,
    },
    MaxWait,
    Timeout(AttemptId),
    Retry(AttemptId),
    Arrival,
}

enum Event {
    Arrival(Request),
    /// A service makes the call with this index, for an attempt that it is serving.
    Call(AttemptId, usize),
    /// An attempt sets out.
    Send(AttemptId),
    /// Its wait in its present step is over.
    Release(AttemptId),
    /// It has waited as long as the step with this index allows, unless it has moved on.
    MaxWait(AttemptId, usize),
    /// The service's own work on it is done.
    WorkDone(AttemptId),
    /// One of the calls that were made for it has ended.
    CallEnded(AttemptId, Response),
    /// Its response leaves the service.
    Respond(AttemptId, Response),
    /// Its response has crossed the network.
    Receive(AttemptId, Response),
    /// The timeout of its client or of a fallback.
    Timeout(AttemptId),
    /// The backoff after it is over.
    Retry(AttemptId),
    /// It is time for a copy of it, unless one has been sent since.
    Hedge(AttemptId),
}

#[derive(Clone, Copy, PartialEq)]
enum Response {
    Success,
    /// A success, although an optional call failed.
    Degraded,
    Error,
    Dropped,
    Rejected(Rejection),
}

/// Whose layers and retry budget something is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Users,
    /// A service, and the index of one of its calls.
    Call(usize, usize),
    /// A service, and the number of one of its replicas.
    Replica(usize, u32),
}

/// One step on an attempt's way.
#[derive(Clone, Copy)]
enum Step<'a> {
    Layer(Owner, usize, &'a Layer),
    /// With its round trip.
    Network(Time),
    /// Choosing a replica of this service adds its layers and its server to the steps.
    Balancer(usize),
    Server,
}

/// A user's request or a service's call, with all its attempts.
struct Exchange<'a> {
    owner: Owner,
    client: &'a Client,
    request: Request,
    /// For a call, the attempt that it is made for.
    parent: Option<(AttemptId, &'a Call)>,
    attempts: Vec<AttemptId>,
    retries: u32,
    /// The latest backoff.
    pause: Time,
    copies_left: u32,
}

#[derive(Default)]
struct Attempt<'a> {
    exchange: usize,
    /// How many attempts of its exchange came before it.
    number: u32,
    sent: Time,
    /// Whether it, or any attempt that led to it, is a retry or a hedge.
    is_repeat: bool,
    /// Whether it has neither ended nor been given up.
    is_awaited: bool,
    deadline: Time,
    propagates_deadline: bool,
    steps: Vec<Step<'a>>,
    /// The index of the step that it is in, and when it got there.
    step: usize,
    reached_step: Time,
    /// How long each step that it has passed delayed it.
    delays: Vec<Time>,
    /// The fallbacks that it has passed and that have an answer, each with its deadline.
    fallbacks: Vec<(usize, Option<Time>)>,
    /// The service and the replica that it was sent to.
    replica: Option<(usize, u32)>,
    job: server::Job,
    /// The work that has gone into it, and the service that did it. A hop is no service.
    work: Vec<(Option<usize>, Time)>,
    /// Only a user's attempt has one.
    decision: Option<Decision>,
}

struct Model<'a> {
    system: &'a System,
    now: Time,
    events: BTreeMap<(Time, Rank, usize), Event>,
    events_set: usize,
    exchanges: Vec<Exchange<'a>>,
    attempts: Vec<Attempt<'a>>,
    saved_retries: BTreeMap<Owner, f64>,
    /// By owner and layer.
    zones: BTreeMap<(Owner, usize), Zones<'a>>,
    /// By owner, layer and key, as are `circuits`.
    slots: BTreeMap<(Owner, usize, usize), Pool>,
    circuits: BTreeMap<(Owner, usize, usize), Circuit>,
    /// By service and replica.
    replicas: BTreeMap<(usize, u32), server::Replica>,
    record: Record,
}

pub fn simulate(system: &System) -> Record {
    let mut model = Model {
        system,
        now: 0,
        events: BTreeMap::new(),
        events_set: 0,
        exchanges: Vec::new(),
        attempts: Vec::new(),
        saved_retries: BTreeMap::new(),
        zones: BTreeMap::new(),
        slots: BTreeMap::new(),
        circuits: BTreeMap::new(),
        replicas: BTreeMap::new(),
        record: Record {
            decisions: Vec::new(),
            sources: vec![Totals::default(); system.sources.len()],
            services: vec![ServiceTotals::default(); system.services.len()],
        },
    };
    for request in system.requests() {
        model.schedule(request.arrival, Event::Arrival(request));
    }
    while let Some(((now, ..), event)) = model.events.pop_first() {
        model.now = now;
        match event {
            Event::Arrival(request) => model.begin(Owner::Users, request, None),
            Event::Call(parent, index) => model.call(parent, index),
            Event::Send(id) => model.enter(id, 0),
            Event::Release(id) => model.enter(id, model.attempts[id].step + 1),
            Event::MaxWait(id, step) => model.end_wait(id, step),
            Event::WorkDone(id) => model.finish_work(id),
            Event::CallEnded(id, response) => model.end_call(id, response),
            Event::Respond(id, response) => model.respond(id, response),
            Event::Receive(id, response) => model.receive(id, response),
            Event::Timeout(id) => model.time_out(id),
            Event::Retry(id) => model.retry(id),
            Event::Hedge(id) => model.hedge_if_latest(id),
        }
    }
    model.record.decisions = model
        .attempts
        .iter()
        .filter_map(|one| one.decision)
        .collect();
    model.record
}

impl<'a> Model<'a> {
    fn schedule(&mut self, after: Time, event: Event) {
        let rank = match event {
            Event::Call(..) | Event::Send(_) | Event::CallEnded(..) | Event::Respond(..) => {
                Rank::Consequence
            }
            Event::WorkDone(_) | Event::Receive(..) => Rank::Completion,
            Event::Release(id) => Rank::Release {
                is_before_balancer: self.attempts[id].replica.is_none(),
                steps_left: self.attempts[id].steps.len() - self.attempts[id].step,
            },
            Event::MaxWait(..) => Rank::MaxWait,
            Event::Timeout(id) => Rank::Timeout(id),
            Event::Retry(id) | Event::Hedge(id) => Rank::Retry(id),
            Event::Arrival(_) => Rank::Arrival,
        };
        self.events_set += 1;
        (self.events).insert((self.now + after, rank, self.events_set), event);
    }

    fn exchange(&self, id: AttemptId) -> &Exchange<'a> {
        &self.exchanges[self.attempts[id].exchange]
    }

    fn request(&self, id: AttemptId) -> Request {
        self.exchange(id).request
    }

    fn totals(&mut self, id: AttemptId) -> &mut Totals {
        let source = self.request(id).source;
        &mut self.record.sources[source]
    }

    /// Whether a service can tell that nobody waits for the attempt any more.
    fn is_cancelled(&self, id: AttemptId) -> bool {
        let attempt = &self.attempts[id];
        attempt.propagates_deadline && (!attempt.is_awaited || self.now >= attempt.deadline)
    }

    fn service_seed(&self, service: usize) -> Seed {
        match service {
            0 => Seed::new(self.system.seed),
            _ => Seed::new(self.system.seed).named(&self.system.services[service].name),
        }
    }

    fn owner_seed(&self, owner: Owner) -> Seed {
        match owner {
            Owner::Users => Seed::new(self.system.seed),
            Owner::Replica(service, replica) => self.service_seed(service).branch(replica.into()),
            Owner::Call(from, index) => {
                let to = &self.system.services[self.system.services[from].calls[index].to];
                let calls = &self.system.services[from].calls;
                let earlier = calls[..index]
                    .iter()
                    .filter(|other| other.to == calls[index].to);
                self.service_seed(from)
                    .named(&to.name)
                    .branch(earlier.count() as u64)
            }
        }
    }

    fn draws(&self, id: AttemptId, seed: Seed) -> Draws {
        Draws {
            seed,
            request: self.request(id),
            attempt: self.attempts[id].number,
        }
    }
}

fn layer_steps(owner: Owner, layers: &[Layer]) -> impl Iterator<Item = Step<'_>> {
    (layers.iter().enumerate()).map(move |(index, layer)| Step::Layer(owner, index, layer))
}
