//! Drives requests through policies in virtual time.
//!
//! Traffic is generated once, on its own thread, and every policy takes each batch in turn.
//! Within a policy, the layers that no feedback reaches decide a whole batch at once; from the
//! first one that it does reach, attempts go one at a time, merged with a queue of timers. Both
//! halves call the same layers and the same backend, and neither the size of a batch nor the
//! place of the split changes the result.

mod batched;
mod decisions;
mod generator;
mod layout;
mod overrun;
mod pipeline;
mod scribe;
mod stages;
mod stepped;
mod timers;

use anyhow::Context as _;
use rayon::prelude::*;

pub use decisions::{Decision, FinalVerdict, Log};
pub use overrun::{MAX_BACKLOG, Overrun};
pub use pipeline::Driver;
pub use stages::*;

use self::generator::{Arrivals, Generator};
use self::pipeline::Pipeline;
use crate::logs::Spread;
use crate::metrics::{Burst, Counters, Event, Recorder, Results};
use crate::rng::Seed;
use crate::scenario::Scenario;
use crate::units::Nanos;

/// Large enough that the cost of each step is lost in it, and small enough to stay in the cache.
const BATCH: usize = 8_192;

#[derive(Default)]
pub struct Options<'a> {
    /// In place of the plan's.
    pub seed: Option<u64>,
    /// In place of each trace's own.
    pub spread: Option<Spread>,
    /// None, or one for each policy.
    pub logs: Vec<Log<'a>>,
    /// Further policies, by name, whose behaviour was measured and is only played back.
    pub observed: Vec<(String, Box<dyn Driver + 'a>)>,
    /// Is told the virtual time after each batch.
    pub progress: Option<&'a (dyn Fn(Nanos) + Sync)>,
    /// Skips measuring policies against their own limits, which can take a pass over a trace.
    pub without_claims: bool,
    /// Changes only the speed.
    pub batch: Option<usize>,
    /// The first layer to go one step at a time, even if it need not. Changes only the speed.
    pub stepped_from: Option<usize>,
}

struct Contender<'a> {
    driver: Box<dyn Driver + 'a>,
    recorder: Recorder,
}

impl Contender<'_> {
    fn advance(&mut self, arrivals: &Arrivals) -> anyhow::Result<()> {
        self.recorder.note(Event::Offered, &arrivals.batch);
        self.driver.foresee(&arrivals.foresight);
        let result = self
            .driver
            .advance(&arrivals.batch, arrivals.until(), &mut self.recorder);
        result
            .and_then(|()| self.recorder.check_limits())
            .and_then(|()| {
                Ok(Overrun::check_queue(
                    self.recorder.queued_at(arrivals.until()),
                    arrivals.until(),
                )?)
            })
            .with_context(|| format!("policy `{}`", self.recorder.name))
    }
}

/// Runs every policy of a scenario against the same requests and the same luck.
pub fn run<'a>(scenario: &'a Scenario, options: Options<'a>) -> anyhow::Result<Results> {
    let seed = options.seed.unwrap_or(scenario.plan.seed);
    let mut logs = options.logs.into_iter();
    let pipelines: Vec<_> = (scenario.plan.policies.iter())
        .map(|policy| {
            Pipeline::new(
                policy,
                scenario,
                Seed::new(seed),
                logs.next(),
                options.stepped_from,
            )
        })
        .collect();
    let (names, observed): (Vec<_>, Vec<_>) = options.observed.into_iter().unzip();
    let generator = Generator {
        scenario,
        seed,
        spread: options.spread,
        len: options.batch.unwrap_or(BATCH),
        numbered: !observed.is_empty() || pipelines.iter().any(|pipeline| pipeline.needs_numbers),
    };
    let drivers = pipelines
        .into_iter()
        .map(|pipeline| Box::new(pipeline) as Box<dyn Driver>)
        .chain(observed);
    let recorders = layout::layouts(scenario, names.into_iter(), !options.without_claims)
        .into_iter()
        .map(|layout| Recorder::new(layout, &scenario.settings, &scenario.traffic));
    let mut contenders: Vec<_> = drivers
        .zip(recorders)
        .map(|(driver, recorder)| Contender { driver, recorder })
        .collect();

    let mut told_until = Nanos::ZERO;
    let demand = generator.feed(|arrivals| {
        advance_all(&mut contenders, arrivals)?;
        // A tally can be a batch behind.
        prune_trails(
            &mut contenders,
            std::mem::replace(&mut told_until, arrivals.until()),
        );
        options
            .progress
            .inspect(|progress| progress(arrivals.until().min(scenario.settings.duration())));
        Ok(())
    })?;

    let worst = worst_burst(&contenders);
    let mut recorders: Vec<Recorder> = contenders
        .into_iter()
        .map(|contender| contender.recorder)
        .collect();
    let step = recorders
        .iter()
        .map(|recorder| recorder.timeline.step())
        .max()
        .unwrap_or_default();
    for recorder in &mut recorders {
        recorder.timeline.coarsen(step);
        recorder.finish();
    }
    Ok(Results {
        seed,
        recorders,
        demand,
        worst,
    })
}

/// The outcome of a run without requests: it shows which figures a real one will have.
pub fn blank_results(scenario: &Scenario) -> Results {
    let layout = layout::unlimited(String::new(), layout::plain_subject(scenario));
    let recorders = vec![Recorder::new(layout, &scenario.settings, &scenario.traffic)];
    Results {
        seed: scenario.plan.seed,
        recorders,
        demand: Counters::new(0),
        worst: None,
    }
}

fn advance_all(contenders: &mut [Contender<'_>], arrivals: &Arrivals) -> anyhow::Result<()> {
    if let [only] = contenders {
        only.advance(arrivals)?;
    } else {
        let results: Vec<_> = contenders
            .par_iter_mut()
            .map(|contender| contender.advance(arrivals))
            .collect();
        results.into_iter().collect::<anyhow::Result<()>>()?;
    }
    Ok(())
}

fn prune_trails(contenders: &mut [Contender<'_>], until: Nanos) {
    let focus = worst_burst(contenders).map_or(until, |(_, burst)| burst.last);
    contenders
        .iter_mut()
        .for_each(|contender| contender.recorder.limit_usage.prune(focus, until));
}

/// The burst that is furthest over its own limit, or the largest if there is no limit.
fn worst_burst(contenders: &[Contender<'_>]) -> Option<(usize, Burst)> {
    let bursts = contenders
        .iter()
        .enumerate()
        .filter_map(|(index, Contender { recorder, .. })| {
            let burst = recorder.limit_peak().filter(|burst| burst.amount > 0)?;
            Some(((recorder.limit_ratio(), burst.amount), (index, burst)))
        });
    bursts
        .reduce(|worst, next| if next.0 > worst.0 { next } else { worst })
        .map(|(_, worst)| worst)
}
