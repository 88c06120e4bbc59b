//! Drives requests through policies in virtual time.
//!
//! A policy is a graph of [`Stage`]s: a client, its layers, and services that call others. Traffic is generated once,
//! on its own thread, and every policy takes each batch in turn. Within a policy, the first layers
//! decide on a whole batch at once, as long as their verdicts do not depend on earlier responses.
//! From there on the engine takes one attempt at a time, merged with timers. Both ways call the
//! same stages, and neither the size of a batch nor the place of the split changes the result.

mod any_stage;
mod attempt;
mod background;
mod backlog_advice;
mod balancer;
mod batched;
mod closed_loops;
mod context;
mod deadlines;
mod decisions;
mod engine;
mod generator;
mod graph;
mod input;
mod layer;
mod message;
mod numbering;
mod overrun;
mod pipeline;
mod place;
mod policy;
mod policy_info;
mod registration;
mod replication;
mod seeds;
mod selector;
mod service;
mod service_times;
mod spec;
mod stage;
mod stages;
mod task;
mod timers;
mod work_log;

use anyhow::Context as _;
use rayon::prelude::*;

pub use attempt::AttemptId;
pub use context::Context;
pub use decisions::{Decision, FinalVerdict, Log};
pub use input::Input;
pub use layer::Layer;
pub use message::{Action, Call, Outcome, Response, Ticket};
pub use overrun::Overrun;
pub use pipeline::Driver;
pub use place::{BACKEND, MAX_LAYERS, Path, ServiceId};
pub use policy::{Limit, Policy};
pub use registration::Registration;
pub use replication::Replication;
pub use service::{Service, ServiceCall};
pub use spec::{Behind, Enforcement, KeyUse, Setup, StageConfig, StageSpec};
pub use stage::Stage;
pub use stages::{CallConfig, ClientConfig, Discipline, Effect, Fault, STAGES, ServerConfig};
pub use task::TimerKind;

use self::batched::BATCH;
use self::generator::{Arrivals, Generator};
use self::pipeline::Pipeline;
use crate::logs::Spread;
use crate::metrics::{Event, Recorder, Results};
use crate::request::Batch;
use crate::units::Nanos;

/// The most requests in the batches of all policies together. Each policy has buffers as long as a
/// batch, so with hundreds of policies the batches get shorter.
const ALL_BATCHES: usize = 64 * BATCH;

#[derive(Default)]
pub struct Options<'a> {
    /// Replaces the input's seed.
    pub seed: Option<u64>,
    /// Replaces each trace's own `spread`.
    pub spread: Option<Spread>,
    /// Replaces the traffic with these of its requests, which are in order of arrival.
    pub arrivals: Option<&'a Batch>,
    /// Where the decisions of each policy go. Empty if they are not wanted.
    pub logs: Vec<Log<'a>>,
    /// Further policies, by name, whose behaviour was measured and is only played back.
    pub observed: Vec<(String, Box<dyn Driver + 'a>)>,
    /// A function that is called with the virtual time after each batch.
    pub progress: Option<&'a (dyn Fn(Nanos) + Sync)>,
    /// Skips measuring policies against their own limits, which can take a pass over a trace.
    pub skips_own_limits: bool,
    /// The number of requests in a batch, which changes only the speed.
    pub batch: Option<usize>,
}

struct PolicyRun<'a> {
    driver: Box<dyn Driver + 'a>,
    recorder: Recorder,
}

impl PolicyRun<'_> {
    fn advance(&mut self, arrivals: &Arrivals) -> anyhow::Result<()> {
        if !self.driver.has_own_arrivals() {
            self.recorder.record(Event::Offered, &arrivals.batch);
        }
        self.driver.prepare(arrivals);
        let until = arrivals.until();
        self.driver
            .advance(&arrivals.batch, until, &mut self.recorder)?;
        self.recorder.check_limits()?;
        Ok(Overrun::check_queue(self.recorder.queued_at(until), until)?)
    }
}

/// Runs every policy against the same requests and the same random draws.
pub fn run<'a>(mut input: Input<'a>, options: Options<'a>) -> anyhow::Result<Results> {
    input.seed = options.seed.unwrap_or(input.seed);
    let mut logs = options.logs.into_iter();
    let pipelines: Vec<_> = (input.policies.iter())
        .map(|policy| Pipeline::new(policy, input, logs.next()))
        .collect();
    let (names, observed): (Vec<_>, Vec<_>) = options.observed.into_iter().unzip();
    let generator = Generator {
        input,
        spread: options.spread,
        arrivals: options.arrivals,
        len: (options.batch).unwrap_or(BATCH.min(ALL_BATCHES / pipelines.len().max(1))),
        numbered: !observed.is_empty() || pipelines.iter().any(|pipeline| pipeline.needs_numbers),
    };
    let has_engine = pipelines.iter().any(Pipeline::has_engine);
    let drivers = pipelines
        .into_iter()
        .map(|pipeline| Box::new(pipeline) as Box<dyn Driver>)
        .chain(observed);
    let recorders = policy_info::policy_infos(input, names.into_iter(), !options.skips_own_limits)
        .into_iter()
        .map(|info| Recorder::new(info, input.settings, input.traffic));
    let mut runs: Vec<_> = drivers
        .zip(recorders)
        .map(|(driver, recorder)| PolicyRun { driver, recorder })
        .collect();

    let mut recorded_until = Nanos::ZERO;
    let take = |arrivals: &Arrivals| {
        advance_all(&mut runs, arrivals)?;
        // A recorder can be a batch behind.
        let until = std::mem::replace(&mut recorded_until, arrivals.until());
        let recorders = runs.iter_mut().map(|run| &mut run.recorder);
        Recorder::prune(recorders.collect(), until)?;
        options
            .progress
            .inspect(|progress| progress(arrivals.until().min(input.settings.duration())));
        Ok(())
    };
    // An engine hands its events to the pool of threads, so it runs on one of them. As an extra
    // thread, it would leave two idle ones to compete for the remaining core.
    let demand = if has_engine {
        rayon::scope(|_| generator.feed(take))
    } else {
        generator.feed(take)
    }?;

    let recorders = runs.into_iter().map(|run| run.recorder).collect();
    Ok(Recorder::finish(
        recorders,
        demand,
        input.traffic,
        input.seed,
    ))
}

fn advance_all(runs: &mut [PolicyRun<'_>], arrivals: &Arrivals) -> anyhow::Result<()> {
    let advance = |run: &mut PolicyRun<'_>| {
        run.advance(arrivals)
            .with_context(|| format!("policy `{}`", run.recorder.name()))
    };
    if let [only] = runs {
        return advance(only);
    }
    // The results are collected first, so that the error is always that of the first policy.
    let results: Vec<_> = runs.par_iter_mut().map(advance).collect();
    results.into_iter().collect()
}
