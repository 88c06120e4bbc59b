//! The flags of `limsim init`.

use clap::builder::PossibleValuesParser;

use super::print::Output;
use crate::commands::init;
use crate::commands::workflow::Status;

/// Write an example scenario, with the files that it needs, into the current folder
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim init --list
  limsim init retry-storm && limsim run retry-storm.toml")]
pub struct Args {
    /// Which one
    #[arg(default_value = "burst", ignore_case = true, value_parser = PossibleValuesParser::new(init::names()))]
    example: String,

    /// List the examples instead
    #[arg(long, conflicts_with = "example")]
    list: bool,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let printout = if self.list {
            init::list()
        } else {
            init::write(&self.example)?
        };
        self.output.print(printout)
    }
}
