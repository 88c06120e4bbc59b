//! The flags of `limsim try`.

use std::io::{self, Write};

use serde::Serializer;

use super::config_flags::ConfigFlags;
use super::policy_flags::PolicyFlags;
use super::print::{Output, Terminal, print_with};
use crate::commands::r#try;
use crate::commands::workflow::Status;
use crate::output::decisions::COLUMNS;
use crate::output::table::{Cell, Format, Table, write_csv};
use crate::units::Period;

/// Show the verdict on each request: why was this one rejected?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim try -l 'nginx rate=10r/s burst=20' -t 'burst count=25'
  limsim try --config nginx.conf -t 'burst count=25 path=/login'
  limsim try -l 'haproxy limit=20 window=10s' -l 'token-bucket rate=2/s' \\
      -t 'steady rate=2/s' --duration 30s")]
pub struct Args {
    #[command(flatten)]
    policies: PolicyFlags,

    /// Traffic, such as 'burst count=25 at=1s' or 'steady rate=2/s'; several are merged
    #[arg(short, long, value_name = "SPEC", required = true)]
    traffic: Vec<String>,

    /// How long requests arrive, for traffic that does not end by itself
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    duration: Option<Period>,

    /// How long the backend takes over a request, for limiters that need one, such as `concurrency`
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    service_time: Option<Period>,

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

    #[command(flatten, next_help_heading = "Reading a config")]
    config_flags: ConfigFlags,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let options = r#try::Options {
            limiters: self.policies.limiters,
            configs: self.policies.configs,
            assumptions: self.config_flags.assumptions(),
            layering: self.policies.layering.layering(),
            traffic: self.traffic,
            duration: self.duration,
            service_time: self.service_time,
            seed: self.seed,
            each: self.each,
            lines: self.lines.into(),
        };
        let printout = match self.output.format {
            Format::Table | Format::Markdown => r#try::run(&options, &Terminal),
            Format::Csv => r#try::stream(&options, &Terminal, |rows| {
                print_with(|out| write_csv(COLUMNS, rows, out))
            }),
            Format::Json => r#try::stream(&options, &Terminal, |rows| {
                print_with(|out| write_json(rows, out))
            }),
        };
        self.output.print(printout?)
    }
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
