//! The flags of `limsim tune`.

use std::cmp::Ordering;
use std::path::PathBuf;

use anyhow::bail;

use super::config_flags::ConfigFlags;
use super::job::Destination;
use super::layering::LayeringFlags;
use super::log_flags::LogFlags;
use super::print::Output;
use crate::commands::tune::{self, Goal, Objective, ServerField, Vary};
use crate::commands::workflow::{CommandLine, Status};
use crate::metrics::{Metric, Requirement};
use crate::units::Period;

/// Sweep a limiter's settings: what is the strictest limit that meets my goals?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim tune access.log -l 'nginx nodelay' --vary rate=1/s,2/s,5/s --vary burst=0..200 \\
      --require 'people.immediate_rate>=0.999' --maximize bots.rejected
  limsim tune access.log --config nginx.conf --zone api --vary burst=0..50 --require 'rejected<=0'
  limsim tune spikes.toml -l 'leaky-bucket queue=100' --vary rate=50/s..500/s:10 \\
      --require 'acceptance_rate>=0.999' --require 'p99_ms<=250'")]
pub struct Args {
    /// A scenario (*.toml), or logs as `limsim replay` takes them
    #[arg(value_name = "SCENARIO_OR_LOG", required = true)]
    inputs: Vec<PathBuf>,

    /// The limiter, such as 'nginx nodelay'; it may leave out the varied keys. With --together or
    /// --stack, repeat it for limiters that stay as they are
    #[arg(
        short,
        long = "limiter",
        value_name = "SPEC",
        required_unless_present = "config"
    )]
    limiters: Vec<String>,

    /// An nginx or HAProxy config to tune within. The result is limits.patch
    #[arg(long, value_name = "FILE", requires = "zone", conflicts_with_all = ["limiters", "policy"])]
    config: Option<PathBuf>,

    /// The config's zone or stick table to tune
    #[arg(long, value_name = "NAME", requires = "config")]
    zone: Option<String>,

    #[command(flatten)]
    layering: LayeringFlags,

    /// A key and its values: a list (1/s,2/s,5/s), or a range with both ends (0..200) and an
    /// optional step (0..2s:250ms). Candidates are ranked by the strictness of the first key,
    /// then of the next
    #[arg(long, value_name = "KEY=VALUES", required = true)]
    vary: Vec<Vary>,

    /// What a candidate must meet: a column of summary.csv, or class.column, then >= or <=, and
    /// a number. Repeat it for several
    #[arg(long, value_name = "EXPR", required = true)]
    require: Vec<Requirement>,

    /// Of those that qualify, pick the lowest in this metric instead of the strictest
    #[arg(
        long,
        value_name = "METRIC",
        alias = "minimise",
        conflicts_with = "maximize"
    )]
    minimize: Option<Metric>,

    /// Of those that qualify, pick the highest in this metric instead of the strictest
    #[arg(long, value_name = "METRIC", alias = "maximise")]
    maximize: Option<Metric>,

    /// Tune within this policy of the scenario: in place of its limiter of the same `name`, whose
    /// other settings are kept, or else in front
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,

    /// Measure all requests, and not only those that the limiter applies to
    #[arg(long)]
    all_requests: bool,

    /// For the printed config: the nginx variable that holds a field, as in plan=http_x_plan
    #[arg(long = "server-field", value_name = "FIELD=VARIABLE")]
    server_fields: Vec<ServerField>,

    /// How long the backend takes over a request, for limiters that need one, such as `concurrency`
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    service_time: Option<Period>,

    #[command(flatten)]
    destination: Destination,

    /// The seed to pick on [default: the scenario's, or 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "Reading a config")]
    config_flags: ConfigFlags,

    #[command(flatten, next_help_heading = "Reading a log")]
    log: LogFlags,
}

impl Args {
    pub fn execute(self, command: CommandLine) -> anyhow::Result<Status> {
        if let Some(flag) = self.log.given.iter().find(|flag| *flag != "--key")
            && self.inputs.iter().all(|input| tune::is_scenario(input))
        {
            bail!("{flag} is for a log: in a scenario, it is a key of the `trace` table");
        }
        let objective =
            |metric: Option<_>, better| metric.map(|metric| Objective { metric, better });
        let options = tune::Options {
            inputs: self.inputs,
            log: self.log.config(Vec::new())?,
            limiter: self.limiters.first().cloned().unwrap_or_default(),
            fixed_limiters: self.limiters.into_iter().skip(1).collect(),
            zone: (self.config.zip(self.zone)).map(|(config, name)| tune::Zone {
                config,
                assumptions: self.config_flags.assumptions(),
                name,
            }),
            layering: self.layering.layering(),
            vary: self.vary,
            goal: Goal {
                requirements: self.require,
                objective: objective(self.minimize, Ordering::Less)
                    .or(objective(self.maximize, Ordering::Greater)),
            },
            policy: self.policy,
            all_requests: self.all_requests,
            server_fields: self.server_fields,
            service_time: self.service_time,
            seed: self.seed,
        };
        let job = self.destination.job(command);
        self.output.print(tune::run(&options, &job)?)
    }
}
