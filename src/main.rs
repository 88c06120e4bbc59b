use std::borrow::Cow;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};
use limsim::cli::{self, Cli, Status};
use limsim::privacy::hide_credentials;

/// The most characters of a bad value that are shown before the cause.
const MOST_ECHOED: usize = 80;

fn main() -> ExitCode {
    let status = match Cli::try_parse() {
        Ok(cli) => cli.execute(),
        Err(mistake) if mistake.use_stderr() => return refuse_usage(mistake),
        Err(help) => cli::print_with(|_| help.print()).map(|()| Status::Success),
    };
    match status {
        Ok(Status::Success) => ExitCode::SUCCESS,
        Ok(Status::CheckFailed) => ExitCode::from(1),
        Ok(Status::Interrupted) => ExitCode::from(130),
        Err(error) => {
            cli::print_error(&error);
            ExitCode::from(2)
        }
    }
}

/// Prints a mistake in the arguments, without the credentials among them.
fn refuse_usage(mut mistake: clap::Error) -> ExitCode {
    if let Some(ContextValue::String(value)) = mistake.get(ContextKind::InvalidValue)
        && let value = hide_credentials(value)
        && let Some((end, _)) = value.char_indices().nth(MOST_ECHOED)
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
