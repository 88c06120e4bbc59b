//! The flags of `limsim worst`.

use std::path::PathBuf;

use super::print::Output;
use crate::commands::workflow::Status;
use crate::commands::worst;
use crate::units::Period;

/// Find the most that one client can get through a limiter
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim worst -l 'fixed-window limit=100 window=1m' -l 'token-bucket rate=100/m burst=10'
  limsim worst -l 'nginx rate=10r/s burst=20 nodelay' --span 10s --witness attack.csv")]
pub struct Args {
    /// A limiter, such as 'nginx rate=10r/s burst=20'; repeat it to compare several
    #[arg(short, long = "limiter", value_name = "SPEC", required = true)]
    limiters: Vec<String>,

    /// Count releases within this much time; may be repeated [default: 1s and the limiter's period]
    #[arg(
        long = "span",
        value_name = "DURATION",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    spans: Vec<Period>,

    /// Write a CSV trace that reaches the figure for the first limiter and span
    #[arg(long, value_name = "FILE")]
    witness: Option<PathBuf>,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let printout = worst::run(&self.limiters, &self.spans, self.witness.as_deref())?;
        self.output.print(printout)
    }
}
