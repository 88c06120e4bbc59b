//! The command line: one file per subcommand.

mod bench;
mod compare;
mod editors;
mod init;
mod live;
mod log_flags;
mod print;
mod replay;
mod run;
mod simulate;
mod sla;
mod r#try;
mod tune;
mod worst;

use clap::{Parser, Subcommand};

pub use print::{print_error, print_with};

/// How a command that ran to its end went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success,
    /// An expectation failed, results differ, or no candidate qualifies.
    CheckFailed,
    /// Ctrl-C ended it, after it had saved what there was.
    Interrupted,
}

/// See what a rate limit does to your traffic before production does.
#[derive(Debug, Parser)]
#[command(
    name = "limsim",
    version,
    max_term_width = 100,
    after_help = "Examples:
  limsim init burst && limsim run burst.toml
  limsim try -l 'nginx rate=10r/s burst=20' -t 'burst count=25'
  limsim replay access.log -l 'nginx rate=10r/s burst=5 nodelay'"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(run::Args),
    Try(r#try::Args),
    Worst(worst::Args),
    Replay(replay::Args),
    Tune(tune::Args),
    Sla(sla::Args),
    Compare(compare::Args),
    Live(live::Args),
    Bench(bench::Args),
    Init(init::Args),
    Schema(editors::Schema),
    Completions(editors::Completions),
}

impl Cli {
    pub fn execute(self) -> anyhow::Result<Status> {
        match self.command {
            Command::Run(args) => args.execute(),
            Command::Sla(args) => args.execute(),
            Command::Compare(args) => args.execute(),
            Command::Try(args) => args.execute(),
            Command::Worst(args) => args.execute(),
            Command::Replay(args) => args.execute(),
            Command::Live(args) => args.execute(),
            Command::Tune(args) => args.execute(),
            Command::Bench(args) => args.execute(),
            Command::Init(args) => args.execute(),
            Command::Schema(args) => args.execute(),
            Command::Completions(args) => args.execute(),
        }
    }
}
