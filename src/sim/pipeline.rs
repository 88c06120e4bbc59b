//! One policy's simulation: first the layers that take whole batches, then the rest.

use super::background::BackgroundRecorder;
use super::batched::{BatchLayer, BatchServer};
use super::engine::Engine;
use super::generator::Arrivals;
use super::graph::{self, Layer};
use super::stages::{Client, FifoServer};
use super::{BATCH, Context, Input, Log, Overrun, Policy};
use crate::metrics::{Event, Recorder};
use crate::request::Batch;
use crate::rng::Seed;
use crate::units::Nanos;

/// How many steps the engine takes between checks of the backlog. Most batches need fewer.
const STEPS: usize = 4 * BATCH;

/// Something that takes the traffic and reports what became of it: a simulated policy, or the
/// recording of a real server.
pub trait Driver: Send {
    /// Takes the next `arrivals`, which the recorder has already counted as offered, and records
    /// all that happens up to the instant `until`, in this call or the next. No later arrival
    /// comes before `until`. The last call has no arrivals, and [`Nanos::HORIZON`] as `until`.
    fn advance(
        &mut self,
        arrivals: &Batch,
        until: Nanos,
        recorder: &mut Recorder,
    ) -> anyhow::Result<()>;

    /// Offers the service times that were drawn with the next arrivals.
    fn prepare(&mut self, _: &Arrivals) {}
}

/// What follows the layers that take whole batches.
enum Rest<'a> {
    Server(Box<BatchServer>),
    Engine(Box<Engine<'a>>, Box<BackgroundRecorder<'a>>),
}

pub(super) struct Pipeline<'a> {
    batch_layers: Vec<BatchLayer<'a>>,
    rest: Rest<'a>,
    policy: &'a Policy,
    duration: Nanos,
    /// Whether any stage draws a random number for each request, which needs them numbered.
    pub needs_numbers: bool,
}

impl<'a> Pipeline<'a> {
    pub fn new(policy: &'a Policy, input: Input<'a>, log: Option<Log<'a>>) -> Self {
        let Input {
            traffic,
            faults,
            settings,
            ..
        } = input;
        let (seed, duration, count) = (
            Seed::new(input.seed),
            settings.duration(),
            policy.layers.len(),
        );
        // From the first stage whose verdicts depend on earlier responses, batches are impossible.
        let split = if policy.client.reacts() || log.is_some() {
            Some(0)
        } else {
            policy
                .layers
                .iter()
                .position(|layer| !layer[0].is_batchable())
        };

        let mut layers = policy.layers.iter().enumerate().map(|(index, specs)| {
            let sees_only_arrivals = index == 0 && policy.client.retries == 0;
            let horizon = if sees_only_arrivals {
                duration
            } else {
                Nanos::HORIZON
            };
            Layer::start(specs, traffic, seed, horizon)
        });
        let batch_layers = (layers.by_ref().take(split.unwrap_or(count)).enumerate())
            .map(|(index, layer)| BatchLayer::new(layer, index, index + 1 == count, &traffic.table))
            .collect();
        let server = FifoServer::new(policy.backend.as_ref(), faults, seed);
        let has_replicas = policy
            .stages()
            .any(|stage| stage.replication.replicas() > 1);
        let needs_numbers = split.is_some() || has_replicas || !server.is_instant();
        let rest = if split.is_some() {
            let client = Client::new(policy.client, seed, &traffic.table);
            let nodes = graph::build(policy, client, layers.collect(), server);
            let mut context = Context::default();
            let background = BackgroundRecorder::new(count, log, &mut context);
            Rest::Engine(
                Box::new(Engine {
                    nodes,
                    context,
                    table: &traffic.table,
                    duration,
                }),
                Box::new(background),
            )
        } else {
            Rest::Server(Box::new(BatchServer::new(server)))
        };
        Self {
            batch_layers,
            rest,
            policy,
            duration,
            needs_numbers,
        }
    }

    /// Takes `arrivals` through the whole policy, up to the instant `until`.
    fn process(
        &mut self,
        arrivals: &Batch,
        until: Nanos,
        recorder: &mut Recorder,
    ) -> anyhow::Result<()> {
        let mut batch = arrivals;
        for layer in &mut self.batch_layers {
            batch = layer.process(batch, until, recorder)?;
        }
        let (engine, background) = match &mut self.rest {
            Rest::Engine(engine, background) => (engine, background),
            Rest::Server(server) => {
                if self.policy.layers.is_empty() {
                    recorder.record(Event::Admitted, batch);
                }
                return Ok(server.serve(batch, recorder)?);
            }
        };
        let (mut row, mut is_done) = (0, false);
        while !is_done {
            is_done =
                background.record_during(recorder, || engine.run(batch, &mut row, until, STEPS))?;
            let context = &mut engine.context;
            Overrun::check_time(context.latest)?;
            let undecided = context
                .decisions
                .as_ref()
                .map_or(0, |pending| pending.len());
            Overrun::check_backlog(
                context.attempts.len().max(undecided),
                context.now.min(self.duration),
            )?;
            background.collect(context);
        }
        if arrivals.is_empty() {
            background.record(recorder)?;
        }
        Ok(())
    }
}

impl Driver for Pipeline<'_> {
    fn prepare(&mut self, arrivals: &Arrivals) {
        let own = match &mut self.rest {
            Rest::Server(server) => &mut server.service_times,
            Rest::Engine(engine, _) => &mut engine.context.service_times,
        };
        if let Some(backend) = &self.policy.backend {
            own.copy_if_for(backend.service, &arrivals.service_times);
        }
    }

    fn advance(
        &mut self,
        arrivals: &Batch,
        until: Nanos,
        recorder: &mut Recorder,
    ) -> anyhow::Result<()> {
        // At the end of the run, a backlog of millions leaves in batches too, not all at once.
        while arrivals.is_empty()
            && let Some(stop) = self.batch_layers.iter().find_map(BatchLayer::next_stop)
            && stop < until
        {
            self.process(arrivals, stop, recorder)?;
        }
        self.process(arrivals, until, recorder)
    }
}
