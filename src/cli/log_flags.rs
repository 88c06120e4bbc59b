//! The flags that say how to read a log. Each key of a scenario's `trace` is one.

use std::marker::PhantomData;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use itertools::Itertools;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::choices::{Choices, variants};
use crate::config::{SpecError, Table};
use crate::logs::TraceConfig;

#[derive(Debug)]
pub struct LogFlags {
    settings: Table,
    /// The names of the flags that were given.
    pub(super) given: Vec<String>,
}

impl LogFlags {
    pub fn config(mut self, files: Vec<PathBuf>) -> Result<TraceConfig, SpecError> {
        Ok(TraceConfig {
            file: files,
            ..self.settings.finish()?
        })
    }
}

fn flags() -> Vec<Arg> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings
        .into_generator()
        .into_root_schema_for::<TraceConfig>();
    let keys = schema.as_value()["properties"]
        .as_object()
        .into_iter()
        .flatten();
    keys.filter(|(key, _)| *key != "file").map(flag).collect()
}

fn flag((key, schema): (&String, &Value)) -> Arg {
    let (name, value_name) = match key.as_str() {
        "client" => ("key", "KEY".into()),
        "classes" => ("class", "NAME:FIELD=PATTERN".into()),
        "class_by" => ("class_by", "FIELD".into()),
        key => (key, key.rsplit('_').next().unwrap_or(key).to_uppercase()),
    };
    let help = schema["description"].as_str().unwrap_or_default();
    // clap takes only static names.
    let arg = Arg::new(&*key.clone().leak())
        .long(&*name.replace('_', "-").leak())
        .help(help.replace('\n', " "));
    match (schema["type"].as_str(), variants(schema)) {
        (Some("boolean"), _) => return arg.action(ArgAction::SetTrue),
        // The commas of a class separate its patterns.
        _ if key == "classes" => arg.action(ArgAction::Append),
        (Some("array"), _) => arg.action(ArgAction::Append).value_delimiter(','),
        (_, variants) if variants.is_empty() => arg,
        (_, variants) => arg.value_parser(Choices::<String>(variants, PhantomData)),
    }
    .value_name(&*value_name.leak())
}

impl Args for LogFlags {
    fn augment_args(command: Command) -> Command {
        command.args(flags())
    }

    fn augment_args_for_update(command: Command) -> Command {
        command.args(flags())
    }
}

impl FromArgMatches for LogFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut settings = Table::from_spec("shape", "file=[]").expect("the SPEC is valid");
        let mut given = Vec::new();
        for arg in flags() {
            let key = arg.get_id().as_str();
            if matches.value_source(key) == Some(ValueSource::CommandLine) {
                let values = matches.get_raw(key).into_iter().flatten();
                let mut values = values.map(|value| value.to_string_lossy());
                match arg.get_action() {
                    ArgAction::Append => settings.set_list(key, values),
                    _ => settings.set(key, &values.join(",")),
                }
                given.extend(arg.get_long().map(|long| format!("--{long}")));
            }
        }
        Ok(Self { settings, given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
