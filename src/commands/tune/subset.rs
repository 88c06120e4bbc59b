//! Simulates a part of a log's requests, where all the others are known to pass at once.

use std::sync::OnceLock;

use crate::logs::Spread;
use crate::metrics::PolicyResults;
use crate::request::{Batch, Scope};
use crate::scenario::Scenario;
use crate::sim::Options;
use crate::units::Nanos;

pub struct WholeLog {
    /// The measured requests, in order of arrival.
    pub requests: Batch,
    /// The results of those requests without any limiter.
    unlimited: PolicyResults,
}

impl WholeLog {
    /// Whether the requests that a run leaves out can be added to its results.
    pub fn suits(scenario: &Scenario) -> bool {
        scenario.plan.file.is_none()
            && scenario.plan.services.is_empty()
            && !scenario.traffic.table.has_costs()
            && scenario.settings.measured.start == Nanos::ZERO
    }

    /// `unlimited` has one policy, which passes every request at once.
    pub fn new(
        unlimited: &Scenario,
        scope: Option<&Scope>,
        spread: Option<Spread>,
    ) -> anyhow::Result<Self> {
        let (traffic, duration) = (&unlimited.traffic, unlimited.settings.duration());
        let mut requests = Batch::default();
        let mut stream = traffic.stream(duration, unlimited.plan.seed, spread);
        stream.refill(&mut requests, traffic.expected(duration) as usize);
        if let Some(scope) = scope {
            let covered = requests
                .iter()
                .filter(|it| scope.covers(it.client, it.entry));
            requests = covered.collect();
        }
        let options = Options {
            arrivals: Some(&requests),
            ..Options::default()
        };
        Ok(Self {
            unlimited: unlimited.run(options)?.policies.remove(0),
            requests,
        })
    }

    /// `rows` are places in `self.requests`, in order.
    pub fn subset(&self, rows: Vec<u32>) -> Subset<'_> {
        let mut requests = Batch::default();
        requests.pick(&self.requests, &rows);
        Subset {
            whole: self,
            rows,
            requests,
            skipped_times: OnceLock::new(),
        }
    }
}

pub struct Subset<'a> {
    whole: &'a WholeLog,
    pub rows: Vec<u32>,
    pub requests: Batch,
    skipped_times: OnceLock<Vec<Nanos>>,
}

impl Subset<'_> {
    /// The results that `scenario` has on the whole log.
    pub fn run(&self, mut scenario: Scenario) -> anyhow::Result<Vec<PolicyResults>> {
        let settings = &mut scenario.settings;
        settings.keeps_releases = !std::mem::take(&mut settings.peak_spans).is_empty();
        let options = Options {
            arrivals: Some(&self.requests),
            ..Options::default()
        };
        let mut policies = scenario.run(options)?.policies;
        let skipped_times = || {
            let mut rows = self.rows.iter().peekable();
            let is_skipped = |(row, _): &(u32, _)| rows.next_if_eq(&row).is_none();
            let times = (0..).zip(self.whole.requests.times.iter().copied());
            times.filter(is_skipped).map(|(_, time)| time).collect()
        };
        let skipped = || self.skipped_times.get_or_init(skipped_times);
        for results in &mut policies {
            results.add_skipped(&self.whole.unlimited, skipped);
        }
        Ok(policies)
    }
}
