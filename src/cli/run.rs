//! The flags of `limsim run`.

use std::path::PathBuf;

use super::job::Destination;
use super::print::{Output, print_with};
use crate::commands::run;
use crate::commands::workflow::{CommandLine, Status};
use crate::config::Override;

/// Simulate scenarios: what does each limiter do to this traffic?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim init burst && limsim run burst.toml
  limsim run scenarios/*.toml --out /tmp/results --seeds 10")]
pub struct Args {
    /// Scenario files, in TOML. With several, each gets its own folder inside the one for results
    #[arg(value_name = "SCENARIO", required = true)]
    scenarios: Vec<PathBuf>,

    /// Change a key of the scenario, such as backend.workers=8 or limiter.NAME.rate=50/s. Repeat
    /// it for several
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,

    #[command(flatten)]
    destination: Destination,

    /// The seed to use in place of the scenario's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Run this many seeds in a row, and report each metric's minimum, median and maximum
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    seeds: Option<u64>,

    /// Also write decisions.csv, with the verdict on every attempt
    #[arg(long)]
    decisions: bool,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self, command: CommandLine) -> anyhow::Result<Status> {
        let job = self.destination.job(command);
        let options = run::Options {
            scenarios: self.scenarios,
            set: self.set,
            seed: self.seed,
            seeds: self.seeds,
            decisions: self.decisions,
        };
        let mut passed = true;
        for (index, printout) in run::run(&options, &job)?.enumerate() {
            if index > 0 && self.output.format.is_for_people() {
                print_with(|out| writeln!(out))?;
            }
            passed &= self.output.print(printout?)? == Status::Success;
        }
        Ok(Status::of_check(passed))
    }
}
