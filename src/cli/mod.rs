//! The command line: flags, printing and the exit status. Each subcommand has a file.

mod bench;
mod check;
mod choices;
mod compare;
mod config_flags;
mod editors;
mod init;
mod job;
mod layering;
mod list;
#[cfg(feature = "live")]
mod live;
mod log_flags;
mod policy_flags;
mod print;
mod replay;
mod run;
mod sla;
mod sweep;
mod r#try;
mod tune;
mod worst;

use std::borrow::Cow;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

pub use self::log_flags::LogFlags;
use self::print::{Terminal, print_with};
use crate::commands::workflow::{Console, Status};
use crate::privacy::hide_credentials;

/// The most characters of a bad value that are shown before the cause.
const MAX_ECHOED: usize = 80;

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
    Sweep(sweep::Args),
    Try(r#try::Args),
    Worst(worst::Args),
    Replay(replay::Args),
    Check(Box<check::Args>),
    Tune(Box<tune::Args>),
    Sla(sla::Args),
    Compare(compare::Args),
    #[cfg(feature = "live")]
    Live(live::Args),
    Bench(bench::Args),
    List(list::Args),
    Init(init::Args),
    Schema(editors::Schema),
    Completions(editors::Completions),
}

/// Runs the command that the process's arguments name, and returns its exit status.
pub fn main() -> ExitCode {
    let status = match Cli::command().try_get_matches() {
        Ok(matches) => execute(&matches),
        Err(mistake) if mistake.use_stderr() => return refuse_usage(mistake),
        Err(help) => print_with(|_| help.print()).map(|()| Status::Success),
    };
    let cause = match status {
        Ok(Status::Success) => return ExitCode::SUCCESS,
        Ok(Status::CheckFailed) => return ExitCode::from(1),
        Ok(Status::Interrupted) => return ExitCode::from(130),
        Ok(Status::Failed(cause)) => cause.into(),
        Err(error) => format!("{error:#}"),
    };
    Terminal.tell(&format!("error: {cause}"));
    ExitCode::from(2)
}

fn execute(matches: &ArgMatches) -> anyhow::Result<Status> {
    let (name, flags) = matches.subcommand().expect("clap requires a subcommand");
    let cli = Cli::command();
    let subcommand = cli.find_subcommand(name).expect("clap has found it");
    let command = job::command_line(subcommand, flags);
    match Command::from_arg_matches(matches)? {
        Command::Run(args) => args.execute(command),
        Command::Sweep(args) => args.execute(command),
        Command::Try(args) => args.execute(),
        Command::Worst(args) => args.execute(),
        Command::Replay(args) => args.execute(command),
        Command::Check(args) => args.execute(command),
        Command::Tune(args) => args.execute(command),
        Command::Sla(args) => args.execute(),
        Command::Compare(args) => args.execute(),
        #[cfg(feature = "live")]
        Command::Live(args) => args.execute(command),
        Command::Bench(args) => args.execute(command),
        Command::List(args) => args.execute(),
        Command::Init(args) => args.execute(),
        Command::Schema(args) => args.execute(),
        Command::Completions(args) => args.execute(Cli::command()),
    }
}

/// Prints a mistake in the arguments, without the credentials among them.
fn refuse_usage(mut mistake: clap::Error) -> ExitCode {
    if let Some(ContextValue::String(value)) = mistake.get(ContextKind::InvalidValue)
        && let value = hide_credentials(value)
        && let Some((end, _)) = value.char_indices().nth(MAX_ECHOED)
    {
        let start = ContextValue::String(format!("{}...", &value[..end]));
        mistake.insert(ContextKind::InvalidValue, start);
    }
    _ = match hide_credentials(&mistake.to_string()) {
        Cow::Borrowed(_) => mistake.print(),
        Cow::Owned(message) => write!(io::stderr(), "{message}"),
    };
    ExitCode::from(2)
}
