//! One validated description of a run.
//!
//! A [`Plan`] is what a scenario file or the flags of a command say. Loading it reads its traces
//! and checks it against them, which gives a [`Scenario`] that the engine can run.

mod expect;
mod file;
mod fit;
mod gateway;
mod overrides;
mod plan;
mod policy;
mod schema;
mod services;

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use crate::config::{SpecError, Table};
use crate::gateway::Gateway;
use crate::metrics::{BatchJob, Metric, Results, RunSettings};
use crate::request::Field;
pub use crate::sim::Policy;
use crate::sim::{self, Input, Options};
use crate::traffic::{Origin, Traffic};
use crate::units::{Nanos, Period};
pub use expect::Expectation;
pub use plan::Plan;
pub use policy::Layering;
pub use schema::schema;

impl Plan {
    /// The files that its traffic and its configs come from. `-` is standard input.
    pub fn files(&self) -> Vec<PathBuf> {
        let written = self.sources.iter().flat_map(|source| match &source.origin {
            Origin::Synthetic(synthetic) => &synthetic.files,
            Origin::Recorded(trace) => &trace.file,
        });
        let locate = |file: &PathBuf| match file.to_str() {
            Some("-") => file.clone(),
            _ => self.base.join(file),
        };
        let configs = self.gateways().flat_map(Gateway::files);
        written.map(locate).chain(configs).collect()
    }

    /// Gives the plan a backend that takes the same time over every request, however many it
    /// serves at once. Call it before the policies are made.
    pub fn set_service_time(&mut self, time: Option<Period>) -> Result<(), SpecError> {
        if let Some(time) = time {
            let backend = Table::from_spec("name", &format!("workers=1000000 service={time}"))?;
            self.services = services::ServiceTables::new(Some(backend), Vec::new())?.read(&[])?;
        }
        Ok(())
    }

    /// Reads the traces, with the fields that the policies need.
    pub fn load(self) -> anyhow::Result<Scenario> {
        self.load_keeping_paths(false)
    }

    /// The fields that the policies read.
    pub fn fields(&self) -> Vec<Field> {
        let used = self.stages().flat_map(|stage| {
            let tested = stage.selection.tests().flat_map(|test| test.fields());
            let configured = Gateway::of(stage).into_iter().flat_map(Gateway::fields);
            stage.key.fields().cloned().chain(tested).chain(configured)
        });
        used.unique().collect()
    }

    /// Like [`Self::load`]. With `keep_paths`, a trace's paths stay whole even if no policy reads them.
    pub fn load_keeping_paths(mut self, keep_paths: bool) -> anyhow::Result<Scenario> {
        if self.file.is_none() {
            self.describe_logs();
        }
        let fields = self
            .fields()
            .into_iter()
            .chain(keep_paths.then_some(Field::Path))
            .unique();
        let traffic = Traffic::load(&self.sources, &self.base, &fields.collect_vec())?;
        Ok(self.over(Arc::new(traffic))?)
    }

    /// Checks the plan against traffic that is already loaded, for the same sources and at least
    /// the same fields.
    pub fn over(self, traffic: Arc<Traffic>) -> Result<Scenario, SpecError> {
        let mut duration = fit::duration(&self, &traffic)?;
        if self.duration.is_none() && traffic.has_closed_loop() {
            // Only a run can tell how long a closed loop takes to send its `count`.
            let trial = Self {
                bin: None,
                measure_from: Nanos::ZERO,
                ..self.clone()
            }
            .with_duration(traffic.clone(), Nanos::HORIZON)?;
            let results = trial.run(Options {
                skips_own_limits: true,
                ..Options::default()
            });
            let results = results.map_err(|error| SpecError::unplaced(format!("{error:#}")))?;
            let last = results
                .policies
                .iter()
                .filter_map(|policy| policy.finish)
                .max();
            duration = duration.max(Nanos(
                (last.unwrap_or_default().0 + 1).next_multiple_of(Nanos::SECOND.0),
            ));
        }
        self.with_duration(traffic, duration)
    }

    fn with_duration(self, traffic: Arc<Traffic>, duration: Nanos) -> Result<Scenario, SpecError> {
        let mut notes = fit::check(&self, &traffic, duration)?;
        notes.extend(self.prepare_gateways(&traffic)?);
        let spans = self.faults.iter().map(|fault| fault.span.clone());
        let measured = self.measure_from..duration;
        let is_steady = traffic
            .sources
            .iter()
            .all(|source| source.is_steady(&measured))
            && (spans.clone()).all(|span| span.start <= measured.start && span.end == Nanos::NEVER);
        let settings = RunSettings {
            measured,
            is_steady,
            has_closed_loop: traffic.has_closed_loop(),
            job: BatchJob::new(traffic.counted_loops()),
            is_batch_job: traffic.counted_loops().count() == traffic.sources.len(),
            is_change: false,
            scopes: Default::default(),
            peak_spans: self.peak_spans.clone(),
            keeps_releases: false,
            bin: self.bin,
            target: self.target,
            faulty: spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)),
        };
        for Expectation { metric, place, .. } in &self.expectations {
            (metric.check(&settings, &traffic.table)).map_err(|error| error.or_at(place))?;
        }
        Ok(Scenario {
            plan: self,
            traffic,
            settings,
            notes,
        })
    }
}

/// A plan that fits its traffic. To vary it, change a copy of the plan and call [`Plan::over`].
#[derive(Debug, Clone)]
pub struct Scenario {
    pub plan: Plan,
    pub traffic: Arc<Traffic>,
    pub settings: RunSettings,
    /// What a user should know about how the plan and the traffic were read, as sentences.
    pub notes: Vec<String>,
}

impl Scenario {
    /// The metrics of its `summary.csv`.
    pub fn metrics(&self) -> Vec<Metric> {
        Metric::of_policies(&self.settings, &self.traffic.table)
    }

    /// A sentence for each expectation that a policy misses.
    pub fn missed_expectations(&self, results: &Results) -> Vec<String> {
        let pairs = (self.plan.expectations.iter()).cartesian_product(&results.policies);
        let failures = pairs.filter_map(|(expectation, policy)| expectation.failure(policy));
        failures.collect()
    }

    /// Runs every policy against the same requests and the same random draws.
    pub fn run<'a>(&'a self, options: Options<'a>) -> anyhow::Result<Results> {
        sim::run(self.input(), options)
    }

    pub fn input(&self) -> Input<'_> {
        Input {
            traffic: &self.traffic,
            policies: &self.plan.policies,
            faults: &self.plan.faults,
            settings: &self.settings,
            arrivals_end: if self.plan.duration.is_none() && self.settings.has_closed_loop {
                Nanos::HORIZON
            } else {
                self.settings.duration()
            },
            seed: self.plan.seed,
        }
    }
}
