//! `limsim try`: the verdict on each request, and why.

mod steps;
mod verdicts;

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};

use anyhow::ensure;
use itertools::Itertools;

use self::verdicts::Verdicts;
use super::workflow::{Console, Printout, ensure_at_most, ensure_backend};
use crate::gateway::{Assumptions, Gateway};
use crate::metrics::{Event, PolicyResults};
use crate::output::decisions::{COLUMNS, Rows};
use crate::output::table::Cell;
use crate::scenario::{Layering, Plan, Scenario};
use crate::sim::{self, Log};
use crate::traffic::Source;
use crate::units::{Nanos, Period, counted, grouped};

const MAX_REQUESTS: u64 = 1_000_000;
const MAX_LIMITERS: usize = 32;

/// How many rows the engine may be ahead of whoever reads them.
const ROWS_AHEAD: usize = 1_024;

#[derive(Debug, Clone)]
pub struct Options {
    /// A SPEC for each limiter.
    pub limiters: Vec<String>,
    /// nginx or HAProxy configs, which come before the limiters.
    pub configs: Vec<PathBuf>,
    pub assumptions: Assumptions,
    pub layering: Layering,
    /// A SPEC for each source of traffic.
    pub traffic: Vec<String>,
    pub duration: Option<Period>,
    pub service_time: Option<Period>,
    pub seed: u64,
    /// Whether every request gets a line of the table, even beside one with the same verdict.
    pub each: bool,
    /// The most lines in the table.
    pub lines: usize,
}

/// Tabulates the first verdicts for people.
pub fn run(options: &Options, console: &dyn Console) -> anyhow::Result<Printout> {
    let scenario = options.load(console)?;
    let verdicts = Verdicts::new(&scenario, options.lines, options.each)?;
    let policies = &verdicts.results.policies;
    let mut printout = Printout::default();
    printout.text(options.totals(policies));
    printout.table(verdicts.table);
    let left_out = policies[0].counts()[Event::Offered] - verdicts.shown;
    if left_out > 0 {
        printout.text([format!(
            "... and {}: raise --lines, or print them all with --format csv.",
            counted(left_out, "more request")
        )]);
    }
    if let Some(reasons) = verdicts.reasons {
        printout.table(reasons);
    }
    steps::add_steps(&mut printout, &scenario)?;
    Ok(printout)
}

/// Hands `read` the rows of `decisions.csv` as they are made, since they may not fit in memory.
/// The printout has the totals, unless `read` stops early.
pub fn stream(
    options: &Options,
    console: &dyn Console,
    read: impl FnOnce(Receiver<[Cell; COLUMNS.len()]>) -> anyhow::Result<()>,
) -> anyhow::Result<Printout> {
    let scenario = options.load(console)?;
    let (sender, receiver) = mpsc::sync_channel(ROWS_AHEAD);
    let decide = move || {
        let mut policies = Vec::new();
        // One policy runs at a time, so that its rows stay together.
        for policy in &scenario.plan.policies {
            let mut alone = scenario.clone();
            alone.plan.policies = vec![policy.clone()];
            let (rows, sender) = (Rows::new(policy, &scenario.traffic), &sender);
            let log: Log<'_> = Box::new(move |decision| {
                let sent = sender.send(rows.row(decision));
                sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
            });
            match alone.run(sim::Options {
                logs: vec![log],
                ..sim::Options::default()
            }) {
                Ok(results) => policies.extend(results.policies),
                Err(error) if error.is::<io::Error>() => return Ok(Vec::new()),
                Err(error) => return Err(error),
            }
        }
        Ok(policies)
    };
    let policies = std::thread::scope(|scope| {
        let deciding = scope.spawn(decide);
        read(receiver)?;
        (deciding.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let mut printout = Printout::default();
    printout.text(options.totals(&policies));
    Ok(printout)
}

impl Options {
    fn load(&self, console: &dyn Console) -> anyhow::Result<Scenario> {
        ensure!(
            self.limiters.len() + self.configs.len() <= MAX_LIMITERS,
            "`try` takes at most {MAX_LIMITERS} limiters"
        );
        let mut stages = Gateway::read_stages(&self.configs, &self.assumptions)?;
        stages.extend(Plan::read_specs(&self.limiters, None)?);
        let sources = self.traffic.iter().map(|spec| Source::from_spec(spec));
        let mut plan = Plan::new("try".into(), sources.try_collect()?);
        (plan.duration, plan.seed) = (self.duration, self.seed);
        plan.set_service_time(self.service_time)?;
        plan.arrange(stages, self.layering)?;
        ensure_backend(&plan)?;
        let scenario = plan.load()?;
        ensure_at_most(MAX_REQUESTS, &scenario, "`try`")?;
        console.notes(&scenario.notes);
        let is_instant = self.service_time.is_none()
            && self.assumptions.var("request_time").is_none()
            && scenario.traffic.traces().next().is_none();
        if is_instant && scenario.plan.gateways().any(Gateway::limits_connections) {
            console.notes(&["requests take no time, so no limit on connections is reached. Give them a time with --service-time".into()]);
        }
        Ok(scenario)
    }

    /// A line for each limiter, with how many requests got each verdict.
    fn totals(&self, policies: &[PolicyResults]) -> Vec<String> {
        let line = |(policy, spec): (&PolicyResults, &str)| {
            let (total, spec) = (&policy.total, spec.split_whitespace().join(" "));
            let limiter = match self.limiters.len() + self.configs.len() {
                _ if spec.is_empty() => policy.name.clone(),
                1 => spec,
                _ if self.layering != Layering::Compare => policy.name.clone(),
                _ => format!("{} ({spec})", policy.name),
            };
            let service_time = self.service_time.map_or(Nanos::ZERO, Period::get);
            let longest = (total.latency.quantile(1.0))
                .filter(|_| total.counts[Event::Delayed] > 0)
                .map(|slowest| slowest.saturating_sub(service_time).rounded())
                .map(|wait| format!("; longest wait {wait}"));
            format!(
                "{limiter}: {} immediate, {} delayed, {} rejected{}.",
                grouped(total.counts.immediate()),
                grouped(total.counts[Event::Delayed]),
                grouped(total.counts[Event::Rejected]),
                longest.unwrap_or_default()
            )
        };
        let specs = self
            .configs
            .iter()
            .map(|_| "")
            .chain(self.limiters.iter().map(String::as_str));
        policies.iter().zip(specs).map(line).collect()
    }
}
