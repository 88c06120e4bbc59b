//! The flags of `limsim replay`.

use std::path::PathBuf;

use super::config_flags::ConfigFlags;
use super::job::Destination;
use super::log_flags::LogFlags;
use super::policy_flags::PolicyFlags;
use super::print::Output;
use crate::commands::replay;
use crate::commands::workflow::{CommandLine, Status};
use crate::units::Period;

/// Replay a log: who would this limit have hit?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim replay access.log -l 'nginx rate=10r/s burst=5 nodelay'
  limsim replay access.log --config /etc/nginx/nginx.conf
  limsim replay access.log* -l 'haproxy limit=100 window=10s' --trusted-proxy 10.0.0.0/8
  limsim replay access.log --stack -l behaviour -l 'nginx rate=10r/s burst=20 nodelay'")]
pub struct Args {
    /// Access logs or CSV files, plain or gzip, in any order; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    policies: PolicyFlags,

    /// Give the headline for all requests, and not only for those that the limiter applies to
    #[arg(long)]
    all_requests: bool,

    /// How long the backend takes over a request, for limiters that need one, such as `concurrency`
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    service_time: Option<Period>,

    #[command(flatten)]
    destination: Destination,

    /// Picks the random spread and any other draws
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Also write decisions.csv, with the verdict on every request
    #[arg(long)]
    decisions: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "Reading a config")]
    config_flags: ConfigFlags,

    #[command(flatten, next_help_heading = "Reading the log")]
    log: LogFlags,
}

impl Args {
    pub fn execute(self, command: CommandLine) -> anyhow::Result<Status> {
        let options = replay::Options {
            log: self.log.config(self.files)?,
            limiters: self.policies.limiters,
            configs: self.policies.configs,
            assumptions: self.config_flags.assumptions(),
            layering: self.policies.layering.layering(),
            all_requests: self.all_requests,
            service_time: self.service_time,
            seed: self.seed,
            decisions: self.decisions,
        };
        let job = self.destination.job(command);
        self.output.print(replay::run(&options, &job)?)
    }
}
