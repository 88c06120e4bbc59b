//! One policy, put together from a batched front and a back that may go one step at a time.

use super::Log;
use super::batched::{Serving, Stage};
use super::decisions::Transcript;
use super::scribe::Scribe;
use super::stepped::Stepped;
use crate::metrics::{Event, Recorder};
use crate::request::Batch;
use crate::rng::Seed;
use crate::scenario::{Policy, Scenario};
use crate::sim::{Backend, Client, Context, Foresight, Layer};
use crate::units::Nanos;

/// Something that meets the traffic and says what became of it.
pub trait Driver: Send {
    /// Takes the next `arrivals`, which the tally has already counted as offered, and tells the
    /// tally all that happens up to the instant `until`. No later arrival comes before `until`.
    /// It may leave the telling to the next call. The last call has no arrivals, and
    /// [`Nanos::HORIZON`] as `until`.
    fn advance(
        &mut self,
        arrivals: &Batch,
        until: Nanos,
        recorder: &mut Recorder,
    ) -> anyhow::Result<()>;

    /// Is offered the service times of the next arrivals.
    fn foresee(&mut self, _: &Foresight) {}
}

enum Back<'a> {
    Batched(Box<Serving>),
    Stepped(Box<(Stepped<'a>, Scribe<'a>)>),
}

pub struct Pipeline<'a> {
    front: Vec<Stage<'a>>,
    back: Back<'a>,
    /// Whether anything asks for the number of a request.
    pub needs_numbers: bool,
}

impl<'a> Pipeline<'a> {
    /// Layers from `stepped_from` on go one step at a time, even if they need not.
    pub fn new(
        policy: &'a Policy,
        scenario: &'a Scenario,
        luck: Seed,
        log: Option<Log<'a>>,
        stepped_from: Option<usize>,
    ) -> Self {
        let (traffic, duration) = (&*scenario.traffic, scenario.settings.duration());
        let count = policy.layers.len();
        let first_with_feedback = if policy.client.reacts() || log.is_some() {
            Some(0)
        } else {
            policy
                .layers
                .iter()
                .position(|layer| !layer[0].is_batchable())
        };
        let stepped_from = stepped_from.map(|index| index.min(count.saturating_sub(1)));
        let split = first_with_feedback.into_iter().chain(stepped_from).min();

        let mut layers = policy.layers.iter().enumerate().map(|(index, stages)| {
            let sees_only_arrivals = index == 0 && policy.client.retries == 0;
            let horizon = if sees_only_arrivals {
                duration
            } else {
                Nanos::HORIZON
            };
            Layer::start(
                stages,
                Context {
                    traffic,
                    seed: luck,
                    horizon,
                },
            )
        });
        let batched = layers.by_ref().take(split.unwrap_or(count)).enumerate();
        let front = batched
            .map(|(index, layer)| Stage::new(layer, index, index + 1 == count))
            .collect();
        let backend = Backend::new(policy.backend.as_ref(), &scenario.plan.faults, luck);
        let has_replicas = policy
            .stages()
            .any(|stage| stage.replication.replicas() > 1);
        let needs_numbers = split.is_some() || has_replicas || !backend.is_instant();
        let back = match split {
            None => Back::Batched(Box::new(Serving::new(backend))),
            Some(first) => {
                let (client, transcript) = (
                    Client::new(policy.client, luck),
                    log.is_some().then(Transcript::default),
                );
                Back::Stepped(Box::new((
                    Stepped::new(
                        layers.collect(),
                        first,
                        backend,
                        client,
                        &traffic.catalog,
                        duration,
                        transcript,
                    ),
                    Scribe::new(count, log),
                )))
            }
        };
        Self {
            front,
            back,
            needs_numbers,
        }
    }

    /// Takes `arrivals` through the front and the back, up to the instant `until`.
    fn carry(
        &mut self,
        arrivals: &Batch,
        until: Nanos,
        recorder: &mut Recorder,
    ) -> anyhow::Result<()> {
        let has_front = !self.front.is_empty();
        let mut batch = arrivals;
        for stage in &mut self.front {
            batch = stage.pass(batch, until, recorder)?;
        }
        match &mut self.back {
            Back::Stepped(both) => {
                let (stepped, scribe) = &mut **both;
                stepped.advance(batch, until, scribe, recorder)?;
                if arrivals.is_empty() {
                    scribe.record(recorder)?;
                }
                Ok(())
            }
            Back::Batched(serving) => {
                if !has_front {
                    recorder.note(Event::Admitted, batch);
                }
                Ok(serving.serve(batch, recorder)?)
            }
        }
    }
}

impl Driver for Pipeline<'_> {
    fn foresee(&mut self, foresight: &Foresight) {
        match &mut self.back {
            Back::Batched(serving) => serving.backend.foresee(foresight),
            Back::Stepped(stepped) => stepped.0.backend.foresee(foresight),
        }
    }

    fn advance(
        &mut self,
        arrivals: &Batch,
        until: Nanos,
        recorder: &mut Recorder,
    ) -> anyhow::Result<()> {
        // A backlog of millions leaves in batches too, not as one.
        while arrivals.is_empty()
            && let Some(stop) = self.front.iter().find_map(Stage::next_stop)
            && stop < until
        {
            self.carry(arrivals, stop, recorder)?;
        }
        self.carry(arrivals, until, recorder)
    }
}
