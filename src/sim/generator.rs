//! Draws the traffic on a thread of its own, a few batches ahead of the policies.

use std::sync::mpsc;

use super::service_times::DrawnServiceTimes;
use super::{Input, seeds};
use crate::collections::overwrite;
use crate::logs::Spread;
use crate::metrics::Counters;
use crate::request::Batch;
use crate::rng::Seed;
use crate::traffic::stream_of;
use crate::units::Nanos;

/// How many batches the generator may be ahead of the policies.
const AHEAD: usize = 8;

#[derive(Default)]
pub struct Arrivals {
    pub batch: Batch,
    /// The service times for the first policy that has a backend, which most policies share.
    pub(super) service_times: DrawnServiceTimes,
}

impl Arrivals {
    /// The instant before which no later arrival comes. An empty batch is the last.
    pub fn until(&self) -> Nanos {
        self.batch.times.last().copied().unwrap_or(Nanos::HORIZON)
    }

    /// Makes the buffers quicker for the generator to fill again.
    fn overwrite(&mut self) {
        overwrite(&mut self.batch.times);
        overwrite(self.batch.numbers.stored_mut());
        overwrite(self.batch.clients.stored_mut());
        overwrite(self.batch.entries.stored_mut());
        self.service_times.overwrite();
    }
}

pub struct Generator<'a> {
    pub input: Input<'a>,
    pub spread: Option<Spread>,
    pub arrivals: Option<&'a Batch>,
    pub len: usize,
    pub numbered: bool,
}

impl Generator<'_> {
    /// Calls `take` with each batch, and then with an empty one. Returns how many requests each client sent.
    pub fn feed(
        &self,
        mut take: impl FnMut(&Arrivals) -> anyhow::Result<()>,
    ) -> anyhow::Result<Counters> {
        std::thread::scope(|scope| {
            let (send_full, full) = mpsc::channel();
            let (send_empty, empty) = mpsc::channel();
            let policy = (self.input.policies.iter()).find(|policy| policy.backend().is_some());
            let drawn =
                policy.map(|policy| seeds::times_to_draw(policy, Seed::new(self.input.seed)));
            for _ in 0..AHEAD {
                send_empty.send(Arrivals {
                    batch: Batch::default(),
                    service_times: drawn.clone().unwrap_or_default(),
                })?;
            }
            let generating = scope.spawn(move || self.generate(&empty, &send_full));
            let mut ready = None;
            while let Some(mut arrivals) = ready.or_else(|| full.recv().ok()) {
                take(&arrivals)?;
                ready = full.try_recv().ok();
                // This takes time, so it is done only while the generator is behind.
                if ready.is_none() {
                    arrivals.overwrite();
                }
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
        let Input {
            traffic,
            settings,
            seed,
            ..
        } = self.input;
        let mut stream = match self.arrivals {
            Some(given) => stream_of(given),
            None => traffic.stream(settings.duration(), seed, self.spread),
        };
        let mut demand = Counters::new(traffic.clients());
        let (mut sent, mut measured) = (0, Batch::default());
        for mut arrivals in empty {
            let Arrivals {
                batch,
                service_times,
            } = &mut arrivals;
            stream.refill(batch, self.len);
            let numbers = sent..sent + batch.len() as u64;
            sent = numbers.end;
            service_times.draw(numbers.clone());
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
