//! The flags of `limsim compare`.

use std::path::PathBuf;

use super::print::Output;
use crate::commands::compare::{self, Tolerance};
use crate::commands::workflow::Status;

const EXAMPLES: &str = "\
Examples:
  limsim compare results/burst new/burst
  limsim compare results new --tolerance 1% --format markdown --diff changes

Exit status: 0 if the results match, 1 if they differ, 2 if they cannot be compared.";

/// Did the results change?
///
/// Compares two result folders, or two trees of them: CSV by policy and column, PNG by pixel.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The results that are known to be good
    baseline: PathBuf,
    /// The results to check
    candidate: PathBuf,
    /// Let numbers move by this share of the baseline, such as 1%; for success rates, of 1 - x.
    /// The CSV files then decide, and charts are only reported
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    tolerance: Option<Tolerance>,
    /// Draw where each changed chart differs, into this folder
    #[arg(long, value_name = "DIR")]
    diff: Option<PathBuf>,
    /// List every difference, as CSV and JSON always do
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let options = compare::Options {
            baseline: self.baseline,
            candidate: self.candidate,
            tolerance: self.tolerance,
            diff: self.diff,
            all: self.all,
        };
        self.output.print(compare::run(&options)?)
    }
}
