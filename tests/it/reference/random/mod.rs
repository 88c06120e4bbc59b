//! Seeded random systems, whose times are a few ticks long.

mod graph;

use std::ops::RangeInclusive;

use limsim::rng::{Prng, Seed};
use rand::RngExt;

use crate::reference::system::*;

const TICK: Time = 10;
const PATHS: usize = 3;

pub struct Generator {
    rng: Prng,
    seed: u64,
    tick: Time,
    /// Whether times are whole ticks, so that much happens at one instant.
    has_ties: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let rng = Seed::new(seed).stream();
        Self {
            rng,
            seed,
            tick: TICK,
            has_ties: true,
        }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }

    fn ticks(&mut self, range: RangeInclusive<u64>) -> Time {
        let time = self.rng.random_range(range) * self.tick;
        if self.has_ties || time == 0 {
            return time;
        }
        time + self.rng.random_range(0..self.tick)
    }

    fn maybe<T>(&mut self, chance: f64, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.rng.random_bool(chance).then(|| make(self))
    }

    fn several<T>(
        &mut self,
        count: RangeInclusive<usize>,
        mut make: impl FnMut(&mut Self, usize) -> T,
    ) -> Vec<T> {
        let count = self.rng.random_range(count);
        (0..count).map(|index| make(self, index)).collect()
    }

    pub fn system(&mut self) -> System {
        // With one request from each source, the totals tell how every request ended.
        let sources = self.maybe(0.25, |random| {
            random.several(30..=40, |random, _| random.source(1))
        });
        let sources = sources.unwrap_or_else(|| {
            self.several(3..=6, |random, _| {
                let count = random.rng.random_range(5..=30);
                random.source(count)
            })
        });
        let backend = self.maybe(0.85, Self::backend);
        System {
            seed: self.seed,
            sources,
            client: self.maybe(0.6, Self::client).unwrap_or_default(),
            layers: self.several(0..=4, Self::layer),
            faults: self.faults(backend.is_some()),
            services: backend.into_iter().collect(),
        }
    }

    /// A breaker in front of so many workers that some 700 calls are in flight.
    pub fn crowded_system(&mut self) -> System {
        let tick = 100_000;
        let source = Source {
            start: 0,
            gap: tick,
            count: 3_000,
            cost: 1,
            path: 0,
        };
        let breaker = Breaker {
            scope: Scope::default(),
            error_percent: self.pick(&[10, 25]),
            slow_call: self.maybe(0.5, |_| 1_000 * tick),
            slow_percent: 30,
            window: self.pick(&[100, 300]) * tick,
            min_calls: 60,
            open_time: 50 * tick,
            probes: 3,
        };
        System {
            seed: self.seed,
            sources: vec![source],
            client: Client::default(),
            layers: vec![Layer::Breaker(breaker)],
            services: vec![Service::plain(
                2_000,
                None,
                700 * tick,
                self.seed.is_multiple_of(2),
            )],
            faults: vec![Fault {
                effect: Effect::Errors(0.5),
                span: 1_200 * tick..1_900 * tick,
                service: 0,
                replica: None,
            }],
        }
    }

    fn source(&mut self, count: u64) -> Source {
        Source {
            start: self.ticks(0..=40),
            gap: self.ticks(0..=5),
            count,
            cost: self.pick(&[1, 1, 1, 2, 4]),
            path: self.rng.random_range(0..PATHS),
        }
    }

    fn client(&mut self) -> Client {
        let backoff = self.ticks(0..=4);
        let jitters = [Jitter::Full, Jitter::Equal, Jitter::Decorrelated];
        Client {
            timeout: self.maybe(0.6, |random| random.ticks(1..=15)),
            retries: self.rng.random_range(0..=4),
            backoff,
            max_backoff: self.maybe(0.5, |random| backoff + random.ticks(0..=8)),
            jitter: self.maybe(0.5, |random| random.pick(&jitters)),
            budget: self.maybe(0.3, |random| random.pick(&[0.125, 0.5])),
            retry_after: self.rng.random(),
            ..Client::default()
        }
    }

    fn layer(&mut self, index: usize) -> Layer {
        match self.rng.random_range(0..11) {
            0..3 => Layer::Zones(self.several(1..=1, |random, _| random.zone(index, 0))),
            3 => Layer::Zones(self.several(2..=3, |random, nth| random.zone(index, nth))),
            4..6 => Layer::Concurrency(self.concurrency()),
            6..8 => Layer::Breaker(self.breaker()),
            8..10 => Layer::Fallback {
                hit_ratio: self.pick(&[0.5, 1.0]),
                timeout: self.maybe(0.5, |random| random.ticks(1..=10)),
            },
            _ => Layer::Hop(self.ticks(1..=3)),
        }
    }

    fn scope(&mut self) -> Scope {
        Scope {
            key: self.pick(&[Key::Global, Key::Global, Key::Client, Key::Path]),
            except_path: self.maybe(0.2, |random| random.rng.random_range(0..PATHS)),
        }
    }

    fn zone(&mut self, layer: usize, nth: usize) -> Zone {
        let algorithm = match self.rng.random_range(0..3) {
            0 => Algorithm::FixedWindow {
                limit: self.rng.random_range(2..=12),
                window: self.ticks(4..=15),
                count_rejected: self.rng.random(),
            },
            1 => Algorithm::TokenBucket {
                interval: self.ticks(1..=3),
                burst: self.rng.random_range(2..=8),
                max_wait: self.pick(&[0, 3, 12]) * self.tick,
            },
            _ => Algorithm::LeakyBucket {
                interval: self.ticks(1..=2),
                queue: self.rng.random_range(0..=10),
            },
        };
        Zone {
            name: format!("zone{layer}-{nth}"),
            scope: self.scope(),
            algorithm,
            replicas: self.pick(&[1, 1, 2, 3]),
            balance: self.pick(&[Balance::RoundRobin, Balance::Random, Balance::Sticky]),
            sync: self.maybe(0.6, |random| random.ticks(0..=6)),
        }
    }

    fn concurrency(&mut self) -> Concurrency {
        Concurrency {
            scope: self.scope(),
            limit: self.rng.random_range(1..=5),
            queue: self.maybe(0.6, |random| random.rng.random_range(1..=4)),
            max_wait: self.maybe(0.6, |random| random.ticks(1..=6)),
            shed: self.several(0..=2, |random, source| (source, random.pick(&[0.5, 0.7]))),
        }
    }

    fn breaker(&mut self) -> Breaker {
        Breaker {
            scope: self.scope(),
            error_percent: self.pick(&[25, 50, 100]),
            slow_call: self.maybe(0.5, |random| random.ticks(1..=8)),
            slow_percent: self.pick(&[30, 50, 80]),
            window: self.pick(&[5, 10, 30]) * self.tick,
            min_calls: self.rng.random_range(1..=6),
            open_time: self.ticks(1..=10),
            probes: self.rng.random_range(1..=4),
        }
    }

    fn backend(&mut self) -> Service {
        let workers = self.rng.random_range(1..=8);
        let queue = self.maybe(0.5, |random| random.rng.random_range(0..=4));
        Service::plain(workers, queue, self.ticks(1..=6), self.rng.random_bool(0.3))
    }

    fn faults(&mut self, has_workers: bool) -> Vec<Fault> {
        let mut effects = vec![Effect::Errors(0.25), Effect::Errors(0.5), Effect::Outage];
        if has_workers {
            effects.extend([Effect::Slowdown(3), Effect::Stall]);
        }
        let fault = |effect| {
            self.maybe(0.4, |random| {
                let start = random.ticks(0..=50);
                let span = start..start + random.ticks(1..=40);
                Fault {
                    effect,
                    span,
                    service: 0,
                    replica: None,
                }
            })
        };
        effects.into_iter().filter_map(fault).collect()
    }
}
