//! The flags that say how to read a log, for the commands that take one.

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::logs::TraceConfig;

/// [`TraceConfig`] as flags, which remembers how they were written.
#[derive(Debug)]
pub struct LogFlags {
    pub config: TraceConfig,
    /// Each flag that was given, once for each of its values.
    pub written: Vec<(String, Option<String>)>,
}

impl Args for LogFlags {
    fn augment_args(command: Command) -> Command {
        TraceConfig::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        TraceConfig::augment_args_for_update(command)
    }
}

impl FromArgMatches for LogFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut written = Vec::new();
        for arg in Self::augment_args(Command::new("log")).get_arguments() {
            let id = arg.get_id().as_str();
            if let (Some(long), Some(ValueSource::CommandLine)) =
                (arg.get_long(), matches.value_source(id))
            {
                written.extend(matches.get_raw(id).into_iter().flatten().map(|value| {
                    let has_value = arg.get_action().takes_values();
                    (
                        format!("--{long}"),
                        has_value.then(|| value.to_string_lossy().into()),
                    )
                }));
            }
        }
        let config = TraceConfig::from_arg_matches(matches)?;
        Ok(Self { config, written })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
