//! `limsim try`: the verdict on each request, and why.

use std::io::{self, Write};
use std::sync::mpsc;

use anyhow::ensure;
use itertools::Itertools;
use serde::Serializer;

use super::Status;
use super::print::{Output, print_with};
use super::simulate::print_notes;
use crate::metrics::{Event, Recorder, Results};
use crate::output::decisions::{COLUMNS, Rows};
use crate::output::table::{Cell, Format, Table, write_csv};
use crate::output::verdicts::Verdicts;
use crate::scenario::{Plan, Scenario};
use crate::sim::{Log, Options};
use crate::traffic::Source;
use crate::units::{Nanos, Period, counted, grouped};

const MAX_REQUESTS: u64 = 1_000_000;
const MAX_LIMITERS: usize = 32;

/// The rows that the engine may be ahead of the reader of the output.
const ROWS_AHEAD: usize = 1_024;

/// Show the verdict on each request: why was this one rejected?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim try -l 'nginx rate=10r/s burst=20' -t 'burst count=25'
  limsim try -l 'haproxy limit=20 window=10s' -l 'token-bucket rate=2/s' \\
      -t 'steady rate=2/s' --duration 30s")]
pub struct Args {
    /// A limiter, such as 'nginx rate=10r/s burst=20'; repeat it to compare several
    #[arg(short, long = "limiter", value_name = "SPEC", required = true)]
    limiters: Vec<String>,

    /// Traffic, such as 'burst count=25 at=1s' or 'steady rate=2/s'; several are merged
    #[arg(short, long, value_name = "SPEC", required = true)]
    traffic: Vec<String>,

    /// How long requests arrive, for traffic that does not end by itself
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    duration: Option<Period>,

    /// Picks the draws of random traffic
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Give every request a line, instead of collapsing runs of equal verdicts
    #[arg(long)]
    each: bool,

    /// The most lines in the table for people; the totals always cover every request
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    lines: u16,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let scenario = self.scenario()?;
        print_notes(&scenario);
        let recorders = if self.output.format.is_for_people() {
            self.print_verdicts(&scenario)?.recorders
        } else {
            print_decisions(&scenario, self.output.format)?
        };
        let totals = recorders
            .iter()
            .zip(&self.limiters)
            .map(|(recorder, spec)| {
                let spec = spec.split_whitespace().join(" ");
                match self.limiters.len() {
                    1 => format!("{spec}: {}", totals(recorder)),
                    _ => format!("{} ({spec}): {}", recorder.name, totals(recorder)),
                }
            });
        self.output.paragraph(&totals.collect_vec())?;
        Ok(Status::Success)
    }

    fn scenario(&self) -> anyhow::Result<Scenario> {
        ensure!(
            self.limiters.len() <= MAX_LIMITERS,
            "`try` takes at most {MAX_LIMITERS} limiters"
        );
        let parts = Plan::read_specs(&self.limiters, None)?;
        let sources = self.traffic.iter().map(|spec| Source::from_spec(spec));
        let mut plan = Plan::new("try".into(), sources.try_collect()?);
        (plan.duration, plan.seed) = (self.duration, self.seed);
        plan.compare(parts);
        let scenario = plan.load()?;
        let requests = scenario.traffic.feeds.iter();
        let requests: f64 = requests
            .map(|feed| feed.expected(scenario.settings.duration()))
            .sum();
        ensure!(
            requests.round() as u64 <= MAX_REQUESTS,
            "the traffic has about {} requests, and the limit for `try` is {}: \
             send fewer, or write a scenario for `limsim run`",
            grouped(requests.round() as u64),
            grouped(MAX_REQUESTS)
        );
        Ok(scenario)
    }

    fn print_verdicts(&self, scenario: &Scenario) -> anyhow::Result<Results> {
        let verdicts = Verdicts::new(scenario, self.lines.into(), self.each)?;
        self.output.table(&verdicts.table)?;
        let left = verdicts.results.recorders[0].counts()[Event::Offered] - verdicts.shown;
        if left > 0 {
            self.output.say(format_args!(
                "... and {}: raise --lines, or print them all with --format csv.",
                counted(left, "more request")
            ))?;
        }
        if let Some(reasons) = &verdicts.reasons {
            self.output.say("")?;
            self.output.table(reasons)?;
        }
        Ok(verdicts.results)
    }
}

fn totals(recorder: &Recorder) -> String {
    let total = recorder.total();
    let longest = total
        .latency
        .quantile(1.0)
        .filter(|&wait| wait > Nanos::ZERO);
    format!(
        "{} immediate, {} delayed, {} rejected{}.",
        grouped(total.counts.immediate()),
        grouped(total.counts[Event::Delayed]),
        grouped(total.counts[Event::Rejected]),
        longest.map_or_else(String::new, |wait| format!(
            "; longest wait {}",
            wait.rounded()
        ))
    )
}

/// Prints the rows of `decisions.csv` as they are made. Returns no tallies if the reader leaves.
fn print_decisions(scenario: &Scenario, format: Format) -> anyhow::Result<Vec<Recorder>> {
    let (send, rows) = mpsc::sync_channel(ROWS_AHEAD);
    let decide = move || {
        let mut recorders = Vec::new();
        for policy in &scenario.plan.policies {
            let mut alone = scenario.clone();
            alone.plan.policies = vec![policy.clone()];
            let (rows, send) = (Rows::new(policy, &scenario.traffic), &send);
            let log: Log<'_> = Box::new(move |decision| {
                let sent = send.send(rows.row(decision));
                sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
            });
            let options = Options {
                logs: vec![log],
                ..Options::default()
            };
            match alone.run(options) {
                Ok(results) => recorders.extend(results.recorders),
                Err(error) if error.is::<io::Error>() => return Ok(Vec::new()),
                Err(error) => return Err(error),
            }
        }
        Ok(recorders)
    };
    std::thread::scope(|scope| {
        let deciding = scope.spawn(decide);
        print_with(|out| match format {
            Format::Json => write_json(rows, out),
            _ => write_csv(COLUMNS.into_iter(), rows, out),
        })?;
        (deciding.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn write_json(
    rows: impl IntoIterator<Item = [Cell; COLUMNS.len()]>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut table = Table::new(COLUMNS);
    let objects = rows.into_iter().map(|row| {
        table.rows = vec![row.into()];
        table.json()[0].take()
    });
    serde_json::Serializer::pretty(&mut *out).collect_seq(objects)?;
    writeln!(out)
}
