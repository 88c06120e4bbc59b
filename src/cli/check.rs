//! The flags of `limsim check`.

use std::path::PathBuf;

use super::config_flags::ConfigFlags;
use super::job::Destination;
use super::log_flags::LogFlags;
use super::print::Output;
use crate::commands::check::{self, Comparison};
use crate::commands::workflow::{CommandLine, Status};
use crate::metrics::Requirement;

/// Check an nginx or HAProxy config: what are its limits, and who does a change hit?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim check /etc/nginx/nginx.conf
  nginx -T | limsim check -
  limsim check new/nginx.conf --against old/nginx.conf --log access.log \\
      --require 'people.newly_rejected<=0' --format markdown")]
pub struct Args {
    /// A whole config, a fragment or the output of `nginx -T`; `-` is standard input
    #[arg(value_name = "CONFIG")]
    config: PathBuf,

    /// The config that it replaces. Only the mistakes that this one lacks then fail the check
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,

    /// Logs to replay through both configs
    #[arg(long = "log", value_name = "FILE", num_args = 1.., requires = "against")]
    logs: Vec<PathBuf>,

    /// What the new config must meet: a column of summary.csv such as newly_rejected, or
    /// class.column, then >= or <=, and a number. Repeat it for several
    #[arg(long, value_name = "EXPR", requires = "logs")]
    require: Vec<Requirement>,

    #[command(flatten)]
    destination: Destination,

    /// Picks the random spread of whole-second stamps
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "Reading the config")]
    config_flags: ConfigFlags,

    #[command(flatten, next_help_heading = "Reading the log")]
    log: LogFlags,
}

impl Args {
    pub fn execute(self, command: CommandLine) -> anyhow::Result<Status> {
        let log = self.log.config(self.logs)?;
        let comparison = (!log.file.is_empty()).then_some(Comparison {
            log,
            requirements: self.require,
            seed: self.seed,
        });
        let options = check::Options {
            config: self.config,
            assumptions: self.config_flags.assumptions(),
            against: self.against,
            comparison,
        };
        let job = self.destination.job(command);
        self.output.print(check::run(&options, &job)?)
    }
}
