//! Random graphs of services.

use super::*;

impl Generator {
    /// The docs do not order unrelated events of different services at one instant, so in these
    /// systems such events all but never meet.
    pub fn graph(&mut self) -> System {
        (self.tick, self.has_ties) = (1_000_000, false);
        let count = self.rng.random_range(1..=4);
        let services: Vec<_> = (0..count).map(|index| self.service(index, count)).collect();
        let mut faults = self.faults(true);
        for fault in &mut faults {
            fault.service = self.rng.random_range(0..count);
            let replicas = services[fault.service].replicas;
            let replica = self.maybe(0.5, |random| random.rng.random_range(0..replicas));
            fault.replica = replica.filter(|_| replicas > 1);
        }
        let sources = self.several(3..=4, |random, _| Source {
            gap: random.ticks(1..=6),
            ..random.source(15)
        });
        System {
            seed: self.seed,
            sources,
            client: self.graph_client(40),
            layers: self.several(0..=1, Self::layer),
            services,
            faults,
        }
    }

    fn graph_client(&mut self, longest_timeout: u64) -> Client {
        let client = self.maybe(0.6, Self::client).unwrap_or_default();
        let hedge = self.maybe(0.25, |random| random.ticks(1..=8));
        let timeout = self.maybe(0.6, |random| random.ticks(3..=longest_timeout));
        Client {
            retries: client.retries.min(2),
            hedges: hedge.map_or(0, |_| self.pick(&[1, 2])),
            propagate_deadline: timeout.is_some() && self.rng.random_bool(0.4),
            timeout,
            hedge,
            ..client
        }
    }

    /// Limiters that can stand between services. `place` makes their names unique.
    fn inner_layers(&mut self, place: usize) -> Vec<Layer> {
        let layer = self.maybe(0.35, |random| match random.rng.random_range(0..3) {
            0 => Layer::Zones(vec![random.zone(100 + place, 0)]),
            1 => Layer::Concurrency(random.concurrency()),
            _ => Layer::Breaker(random.breaker()),
        });
        layer.into_iter().collect()
    }

    fn service(&mut self, index: usize, count: usize) -> Service {
        let (target, interval) = (self.ticks(1..=2), self.ticks(3..=8));
        let mut service = Service {
            workers: self.rng.random_range(1..=4),
            max_wait: self.maybe(0.3, |random| random.ticks(1..=8)),
            discipline: self.pick(&[
                Discipline::Fifo,
                Discipline::Fifo,
                Discipline::Lifo,
                Discipline::AdaptiveLifo { interval },
                Discipline::Codel { target, interval },
                Discipline::Priority([2, 0]),
            ]),
            replicas: self.pick(&[1, 2, 3]),
            balance: self.pick(&[
                Balance::RoundRobin,
                Balance::Random,
                Balance::Sticky,
                Balance::TwoChoices,
            ]),
            parallel: self.rng.random(),
            blocking: self.rng.random(),
            ..self.backend()
        };
        service.queue = service
            .queue
            .map(|places| places + usize::from(service.max_wait.is_some()));
        if index > 0 {
            service.name = format!("service{index}");
            service.layers = self.inner_layers(10 * index);
        }
        if index + 1 < count {
            // The first call goes to the next service, so that every service is reached.
            service.calls = self.several(1..=2, |random, nth| Call {
                to: random.rng.random_range(index + 1..[index + 2, count][nth]),
                share: random.pick(&[1.0, 1.0, 0.6]),
                count: random.pick(&[1, 1, 1, 2]),
                latency: random.ticks(0..=1),
                optional: random.rng.random_bool(0.25),
                layers: random.inner_layers(10 * index + 1 + nth),
                client: random.graph_client(15),
            });
        }
        service
    }
}
