//! `limsim list`: the names that limsim knows, and the keys of each.

use super::print::Output;
use crate::commands::list;
use crate::commands::workflow::Status;

/// List the algorithms, products, stages, traffic shapes and log formats, or show the keys of one
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim list
  limsim list products
  limsim list traefik")]
pub struct Args {
    /// One of them, such as traefik, or a kind, such as products
    name: Option<String>,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        self.output.print(list::run(self.name.as_deref())?)
    }
}
