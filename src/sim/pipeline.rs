//! One policy's simulation: first the layers that take whole batches, then the rest.

use super::background::BackgroundRecorder;
use super::backlog_advice::backlog_advice;
use super::batched::{BatchLayer, BatchServer};
use super::closed_loops::ClosedLoops;
use super::engine::Engine;
use super::generator::Arrivals;
use super::graph;
use super::seeds;
use super::stages::{Faults, FifoServer};
use super::{Context, Input, Layer, Log, Overrun, Path, Policy, Service};
use crate::metrics::{Event, Recorder, ServiceRecorder, StateSeries};
use crate::request::Batch;
use crate::rng::Seed;
use crate::units::Nanos;

/// How many steps the engine takes before it hands its events to the other core. They last under a
/// millisecond. If that core is idle for longer, a virtual machine's scheduler stops using it.
const STEPS: usize = 12_000;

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

    /// Whether it adds arrivals of its own. It then records all arrivals itself, in time order.
    fn has_own_arrivals(&self) -> bool {
        false
    }
}

/// What follows the layers that take whole batches.
enum Rest<'a> {
    Server(Box<BatchServer<'a>>),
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
            traffic, settings, ..
        } = input;
        let (seed, duration, count) = (
            Seed::new(input.seed),
            settings.duration(),
            policy.layers.len(),
        );
        let mut context = Context::default();
        context.closed_loops =
            ClosedLoops::start(traffic, input.seed, input.arrivals_end, &mut context.timers);
        // Services are measured in every policy or in none, so that their figures can be compared.
        let is_plain = |policy: &Policy| {
            policy.backend().is_none_or(Service::is_plain) && !policy.client.propagate_deadline
        };
        let fifo = (policy.services.is_empty() || input.policies.iter().all(is_plain)).then(|| {
            let faults = Faults::new(input.faults, Service::BACKEND_NAME, 0, 1, seed);
            FifoServer::new(
                policy.backend().map(|backend| &backend.server),
                faults,
                seed,
            )
        });
        // From the first stage whose verdicts depend on earlier responses, batches are impossible.
        let has_feedback =
            policy.client.reacts() || log.is_some() || context.closed_loops.is_some();
        let batched = policy
            .layers
            .iter()
            .take_while(|layer| !has_feedback && layer[0].is_batchable())
            .count();
        let batch_layer = |index: usize| {
            let layer = Layer::start(
                &policy.layers[index],
                traffic,
                seed,
                policy.horizon(index, input.arrivals_end),
            );
            let first = policy.first_row(Path::Users, index);
            let limits: usize = policy.layers[index]
                .iter()
                .map(|stage| stage.limit_names().len())
                .sum();
            let is_last = policy.last_user_layer() == Some((Path::Users, index));
            BatchLayer::new(layer, first..first + limits, is_last, &traffic.table)
        };
        let mut needs_numbers = policy
            .stages()
            .any(|stage| stage.replication.replicas() > 1);
        let service_times = seeds::times_to_draw(policy, seed);
        let rest = match fifo {
            Some(server) if !has_feedback && batched == count => {
                needs_numbers |= !server.is_instant();
                Rest::Server(Box::new(BatchServer::new(
                    server,
                    service_times,
                    &traffic.table,
                )))
            }
            fifo => {
                needs_numbers = true;
                let mut background =
                    BackgroundRecorder::new(policy.limits().len(), log, &mut context);
                if fifo.is_none() {
                    let recorder = |service: &Service| {
                        ServiceRecorder::new(
                            service.name.clone(),
                            service.server.total_workers(),
                            settings.measured.clone(),
                        )
                    };
                    background.services = policy.services.iter().map(recorder).collect();
                }
                context.arrives_admitted = policy
                    .last_user_layer()
                    .is_some_and(|(path, index)| path == Path::Users && index < batched);
                let nodes = graph::build(policy, input, batched, fifo, context.decisions.is_some());
                context.service_times = service_times;
                context.places = nodes.iter().map(|node| node.place).collect();
                context.states = vec![StateSeries::new(settings); policy.limits().len()];
                let engine = Engine {
                    nodes,
                    context,
                    table: &traffic.table,
                    duration,
                };
                Rest::Engine(Box::new(engine), Box::new(background))
            }
        };
        Self {
            batch_layers: (0..batched).map(batch_layer).collect(),
            rest,
            policy,
            duration,
            needs_numbers,
        }
    }

    pub fn has_engine(&self) -> bool {
        matches!(self.rest, Rest::Engine(..))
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
            if let Some(overrun) = context
                .closed_loops
                .as_ref()
                .and_then(|loops| loops.overrun.clone())
            {
                return Err(overrun.into());
            }
            let undecided = context
                .decisions
                .as_ref()
                .map_or(0, |pending| pending.len());
            let retries = context.retries.peak_len();
            Overrun::check_backlog(
                (context.attempts.peak_len() + retries).max(undecided),
                context.now.min(self.duration),
                || backlog_advice(self.policy, &engine.nodes, retries),
            )?;
            background.collect(context);
        }
        if until == Nanos::HORIZON {
            background.record(recorder)?;
            recorder.set_states(std::mem::take(&mut engine.context.states));
            recorder.set_services(
                background
                    .services
                    .drain(..)
                    .map(ServiceRecorder::finish)
                    .collect(),
            );
        }
        Ok(())
    }
}

impl Driver for Pipeline<'_> {
    fn has_own_arrivals(&self) -> bool {
        matches!(&self.rest, Rest::Engine(engine, _) if engine.context.closed_loops.is_some())
    }

    fn prepare(&mut self, arrivals: &Arrivals) {
        let own = match &mut self.rest {
            Rest::Server(server) => &mut server.service_times,
            Rest::Engine(engine, _) => &mut engine.context.service_times,
        };
        own.copy_matching(&arrivals.service_times);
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
        self.process(arrivals, until, recorder)?;
        if until == Nanos::HORIZON {
            let nodes = match &mut self.rest {
                Rest::Engine(engine, _) => &mut engine.nodes[..],
                Rest::Server(_) => &mut [],
            };
            let batched = self
                .batch_layers
                .iter_mut()
                .map(|batched| &mut batched.layer);
            for layer in batched.chain(nodes.iter_mut().map(|node| &mut node.layer)) {
                recorder.add_stage_result(layer.stage.finish()?);
            }
        }
        Ok(())
    }
}
