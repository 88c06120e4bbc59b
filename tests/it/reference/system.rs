//! A plain description of a system, and the scenario text that says the same.

use std::ops::Range;

/// An instant or a duration, in nanoseconds.
pub type Time = u64;

#[derive(Debug, Clone, Default)]
pub struct System {
    pub seed: u64,
    pub sources: Vec<Source>,
    pub client: Client,
    pub layers: Vec<Layer>,
    /// The first is the backend. A service calls only those after it.
    pub services: Vec<Service>,
    pub faults: Vec<Fault>,
}

/// One client, with a class of its own, that sends `count` requests `gap` apart.
#[derive(Debug, Clone, Default)]
pub struct Source {
    pub start: Time,
    pub gap: Time,
    pub count: u64,
    pub cost: u64,
    pub path: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Request {
    /// Its place in the order of arrival.
    pub number: u64,
    pub arrival: Time,
    pub source: usize,
    pub cost: u64,
    pub path: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Client {
    pub timeout: Option<Time>,
    pub retries: u32,
    pub backoff: Time,
    pub max_backoff: Option<Time>,
    pub jitter: Option<Jitter>,
    pub budget: Option<f64>,
    pub retry_after: bool,
    pub hedge: Option<Time>,
    /// Zero without `hedge`.
    pub hedges: u32,
    pub propagate_deadline: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Jitter {
    Full,
    Equal,
    Decorrelated,
}

#[derive(Debug, Clone)]
pub enum Layer {
    Zones(Vec<Zone>),
    Concurrency(Concurrency),
    Breaker(Breaker),
    Fallback {
        hit_ratio: f64,
        timeout: Option<Time>,
    },
    Hop(Time),
}

/// Which requests a limiter applies to, and what it counts them by.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scope {
    pub key: Key,
    pub except_path: Option<usize>,
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Key {
    #[default]
    Global,
    Client,
    Path,
}

/// A rate limiter.
#[derive(Debug, Clone)]
pub struct Zone {
    pub name: String,
    pub scope: Scope,
    pub algorithm: Algorithm,
    pub replicas: u32,
    pub balance: Balance,
    pub sync: Option<Time>,
}

/// A bucket's rate is one for each `interval`.
#[derive(Debug, Clone, Copy)]
pub enum Algorithm {
    FixedWindow {
        limit: u64,
        window: Time,
        count_rejected: bool,
    },
    TokenBucket {
        interval: Time,
        burst: u64,
        max_wait: Time,
    },
    LeakyBucket {
        interval: Time,
        queue: u64,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum Balance {
    RoundRobin,
    Random,
    Sticky,
    TwoChoices,
}

#[derive(Debug, Clone)]
pub struct Concurrency {
    pub scope: Scope,
    pub limit: usize,
    pub queue: Option<usize>,
    pub max_wait: Option<Time>,
    /// Sources, each with the share of the slots at which it is shed.
    pub shed: Vec<(usize, f64)>,
}

#[derive(Debug, Clone)]
pub struct Breaker {
    pub scope: Scope,
    pub error_percent: usize,
    pub slow_call: Option<Time>,
    pub slow_percent: usize,
    pub window: Time,
    pub min_calls: usize,
    pub open_time: Time,
    pub probes: usize,
}

#[derive(Debug, Clone)]
pub struct Service {
    pub name: String,
    pub workers: usize,
    pub queue: Option<usize>,
    pub mean: Time,
    pub is_exponential: bool,
    pub max_wait: Option<Time>,
    pub discipline: Discipline,
    pub replicas: u32,
    pub balance: Balance,
    pub layers: Vec<Layer>,
    pub calls: Vec<Call>,
    pub parallel: bool,
    pub blocking: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Discipline {
    Fifo,
    Lifo,
    AdaptiveLifo {
        interval: Time,
    },
    Codel {
        target: Time,
        interval: Time,
    },
    /// The sources that go first.
    Priority([usize; 2]),
}

#[derive(Debug, Clone)]
pub struct Call {
    pub to: usize,
    pub share: f64,
    pub count: usize,
    pub latency: Time,
    pub optional: bool,
    pub layers: Vec<Layer>,
    pub client: Client,
}

#[derive(Debug, Clone)]
pub struct Fault {
    pub effect: Effect,
    pub span: Range<Time>,
    pub service: usize,
    pub replica: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Errors(f64),
    Outage,
    Slowdown(u64),
    Stall,
}

impl System {
    /// All requests in order of arrival. At one instant, sources keep their order.
    pub fn requests(&self) -> Vec<Request> {
        let mut requests = Vec::new();
        for (index, source) in self.sources.iter().enumerate() {
            requests.extend((0..source.count).map(|nth| Request {
                number: 0,
                arrival: source.start + nth * source.gap,
                source: index,
                cost: source.cost,
                path: source.path,
            }));
        }
        requests.sort_by_key(|request| request.arrival);
        for (number, request) in (0..).zip(&mut requests) {
            request.number = number;
        }
        requests
    }
}

impl Service {
    /// A backend that is one pool of workers behind a first-in, first-out queue.
    pub fn plain(workers: usize, queue: Option<usize>, mean: Time, is_exponential: bool) -> Self {
        Self {
            name: "backend".into(),
            workers,
            queue,
            mean,
            is_exponential,
            max_wait: None,
            discipline: Discipline::Fifo,
            replicas: 1,
            balance: Balance::RoundRobin,
            layers: Vec::new(),
            calls: Vec::new(),
            parallel: false,
            blocking: true,
        }
    }
}

impl Scope {
    /// The request's key, unless the limiter skips it.
    pub fn key(&self, request: &Request) -> Option<usize> {
        let key = match self.key {
            Key::Global => 0,
            Key::Client => request.source,
            Key::Path => request.path,
        };
        (self.except_path != Some(request.path)).then_some(key)
    }
}
