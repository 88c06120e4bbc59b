//! Draws the traffic on a thread of its own, a few batches ahead of the policies.

use std::sync::mpsc;

use crate::logs::Spread;
use crate::metrics::Counters;
use crate::request::Batch;
use crate::rng::Seed;
use crate::scenario::Scenario;
use crate::sim::Foresight;
use crate::units::Nanos;

/// The batches that the generator may be ahead.
const AHEAD: usize = 8;

#[derive(Default)]
pub struct Arrivals {
    pub batch: Batch,
    /// This thread has time to spare, and most policies share one backend.
    pub foresight: Foresight,
}

impl Arrivals {
    /// No later arrival comes before this. An empty batch is the last.
    pub fn until(&self) -> Nanos {
        self.batch.times.last().copied().unwrap_or(Nanos::HORIZON)
    }
}

pub struct Generator<'a> {
    pub scenario: &'a Scenario,
    pub seed: u64,
    pub spread: Option<Spread>,
    pub len: usize,
    pub numbered: bool,
}

impl Generator<'_> {
    /// Hands `take` each batch, and then an empty one. Returns each client's demand.
    pub fn feed(
        &self,
        mut take: impl FnMut(&Arrivals) -> anyhow::Result<()>,
    ) -> anyhow::Result<Counters> {
        std::thread::scope(|scope| {
            let (send_full, full) = mpsc::channel();
            let (send_empty, empty) = mpsc::channel();
            for _ in 0..AHEAD {
                send_empty.send(Arrivals::default())?;
            }
            let generating = scope.spawn(move || self.generate(&empty, &send_full));
            for arrivals in full {
                take(&arrivals)?;
                // A generator that has finished needs no more.
                _ = send_empty.send(arrivals);
            }
            let demand = generating
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            take(&Arrivals::default()).map(|()| demand)
        })
    }

    fn generate(
        &self,
        empty: &mpsc::Receiver<Arrivals>,
        full: &mpsc::Sender<Arrivals>,
    ) -> Counters {
        let Scenario {
            plan,
            traffic,
            settings,
            ..
        } = self.scenario;
        let backend = plan.policies.iter().find_map(|policy| policy.backend);
        let mut stream = traffic.stream(settings.duration(), self.seed, self.spread);
        let mut demand = Counters::new(traffic.clients());
        let (mut sent, mut measured) = (0, Batch::default());
        for mut arrivals in empty {
            let Arrivals { batch, foresight } = &mut arrivals;
            stream.refill(batch, self.len);
            let numbers = sent..sent + batch.len() as u64;
            sent = numbers.end;
            if let Some(backend) = backend {
                foresight.draw(backend.service, Seed::new(self.seed), numbers.clone());
            }
            if self.numbered {
                batch.numbers.refill().extend(numbers);
            }
            demand.count(measured.arrived_from(settings.measured.start, batch));
            let is_last = batch.len() < self.len;
            if batch.is_empty() || full.send(arrivals).is_err() || is_last {
                break;
            }
        }
        demand
    }
}
