//! The flags of `limsim sweep`.

use std::path::PathBuf;

use super::job::Destination;
use super::print::Output;
use crate::commands::sweep::{self, Loads, Varied};
use crate::commands::workflow::{CommandLine, Status};
use crate::config::Override;
use crate::metrics::Requirement;

/// Raise the load on a scenario: where does each policy give way?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim init capacity && limsim sweep capacity.toml
  limsim sweep shop.toml --load 0.5..3:0.25 --require 'p99_ms<=250' --require 'availability>=99%'
  limsim sweep shop.toml --load 1..4 --vary dependency.db.workers=4,8")]
pub struct Args {
    /// A scenario file, in TOML
    #[arg(value_name = "SCENARIO")]
    scenario: PathBuf,

    /// What to multiply all traffic by: a list (1,2,5), or a range with both ends and an optional
    /// step [default: 0.5..2:0.1, or 1 with --vary]
    #[arg(long = "load", value_name = "LOADS", allow_hyphen_values = true)]
    loads: Option<Loads>,

    /// A key of the scenario and its values, as a list or a range, such as backend.workers=4,8.
    /// Repeat it to try every combination
    #[arg(long, value_name = "KEY=VALUES")]
    vary: Vec<Varied>,

    /// Change a key of the scenario in all runs, such as client.retries=0
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,

    /// Find the load up to which each policy meets this: a column of summary.csv, or class.column,
    /// then >= or <=, and a number. Repeat it for several
    #[arg(long, value_name = "EXPR")]
    require: Vec<Requirement>,

    #[command(flatten)]
    destination: Destination,

    /// The seed to use in place of the scenario's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self, command: CommandLine) -> anyhow::Result<Status> {
        let options = sweep::Options {
            scenario: self.scenario,
            loads: self.loads,
            vary: self.vary,
            set: self.set,
            requirements: self.require,
            seed: self.seed,
        };
        let job = self.destination.job(command);
        self.output.print(sweep::run(&options, &job)?)
    }
}
