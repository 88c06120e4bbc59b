//! What the commands that write a result folder take from the command line.

use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Command, ValueHint};

use super::print::Terminal;
use crate::commands::workflow::{CommandLine, Job};

/// Flags that the command in a report leaves out. Each changes no figure, can hold a secret, or is
/// added by the workflow. Without `yes`, whoever repeats a live run is asked again.
const UNRECORDED: [&str; 9] = [
    "out",
    "format",
    "font",
    "decisions",
    "header",
    "ca_cert",
    "url",
    "seed",
    "yes",
];

#[derive(Debug, Clone, clap::Args)]
pub struct Destination {
    /// The folder for the result files [default: results/NAME, unless other results are there]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// A TrueType or OpenType font, for letters that the charts' own lacks, such as Chinese
    #[arg(long, value_name = "FILE")]
    font: Option<PathBuf>,
}

impl Destination {
    pub fn job(&self, command: CommandLine) -> Job<'static> {
        Job {
            console: &Terminal,
            command,
            out: self.out.clone(),
            font: self.font.clone(),
        }
    }
}

/// What the user typed for a subcommand, with the flags in the order of their declaration.
pub fn command_line(subcommand: &Command, matches: &ArgMatches) -> CommandLine {
    let mut command = CommandLine {
        name: subcommand.get_name().into(),
        ..CommandLine::default()
    };
    for arg in subcommand.get_arguments() {
        let id = arg.get_id().as_str();
        if UNRECORDED.contains(&id) || matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        for mut value in matches.get_raw(id).into_iter().flatten() {
            if arg.get_value_hint() == ValueHint::AnyPath && !arg.is_positional() {
                value = Path::new(value).file_name().unwrap_or(value);
            }
            let flag = match (arg.get_short(), arg.get_long()) {
                (Some(short), _) => format!("-{short}"),
                (None, Some(long)) => format!("--{long}"),
                (None, None) => {
                    command.files.push(value.into());
                    continue;
                }
            };
            let has_value = arg.get_action().takes_values();
            let value = has_value.then(|| value.to_string_lossy().into());
            command.flags.push((flag, value));
        }
    }
    command
}
