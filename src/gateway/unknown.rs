//! What a verdict depends on but cannot be evaluated, and how the user can supply it.

use super::inputs::{Input, InputNames};
use super::sources::{Position, Sources};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unknown {
    pub at: Position,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Neither the log nor the user gives this value.
    Missing(Input),
    /// A template's placeholder or an environment variable, named as an input is.
    Placeholder(Input),
    /// A list or a map that the line names.
    MissingFile,
    Unsupported(Feature),
    /// A `capture` has cut a header short in the log.
    CutCapture,
    /// The log names no host, and the config has several servers.
    NoHost,
    /// The log names no port, and the host has different limits on different ports.
    NoPort,
    /// The log names no frontend of the config.
    NoFrontend,
    InvalidRegex,
    SlowRegex,
    RewriteLoop,
    /// Variables that are defined by each other, or that grow without end.
    Runaway,
}

/// The parts of a config that are not modelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    Script,
    ScriptOrMapChange,
    Replacement,
    Password,
    Counter,
    Converter,
    HostName,
    NumberList,
    Predicate,
}

impl Feature {
    pub fn at(self, at: Position) -> Unknown {
        Cause::Unsupported(self).at(at)
    }

    fn words(self) -> &'static str {
        match self {
            Self::Script => "a script",
            Self::ScriptOrMapChange => "a script, a change to a map or ACL, or sc-add-gpc",
            Self::Replacement => "a replace- action, set-query or normalize-uri",
            Self::Password => "http_auth, which checks a password",
            Self::Counter => "a counter that is not modelled, such as bytes",
            Self::Converter => "a converter that is not modelled",
            Self::HostName => "a host name in place of an address",
            Self::NumberList => "a file of numbers",
            Self::Predicate => "an .if that is not modelled",
        }
    }
}

pub type Known<T> = Result<T, Unknown>;

impl Cause {
    pub fn at(self, at: Position) -> Unknown {
        Unknown { at, cause: self }
    }
}

impl Unknown {
    pub fn error(self, sources: &Sources, inputs: &InputNames) -> anyhow::Error {
        let skip = format!("--skip {}", sources.name(self.at));
        let message = match self.cause {
            Cause::Missing(input) => {
                let name = inputs.name(input);
                let assignment = format!("{name}=VALUE");
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
                let values = match name {
                    "scheme" => " (http or https)",
                    "auth_status" => " (200 if authentication passed)",
                    _ if name.starts_with("http_") => " (it may be empty)",
                    _ => "",
                };
                let quote = if name.chars().all(is_plain) { "" } else { "'" };
                format!(
                    "a verdict depends on {}, which the requests lack. Give them all one value \
                     with --var {quote}{assignment}{quote}{values}, or replay a log that has it",
                    inputs.description(input)
                )
            }
            Cause::Placeholder(input) => format!(
                "a verdict depends on `{0}`, a placeholder or an environment variable. Give its \
                 value with --var '{0}=VALUE'",
                inputs.name(input)
            ),
            Cause::MissingFile => format!(
                "a verdict depends on the file that this line names, which cannot be found. Copy \
                 it beside the config, or take it as empty with {skip}"
            ),
            Cause::Unsupported(feature) => format!(
                "a verdict depends on this line, and limsim cannot evaluate it: it has {}. If it \
                 changes no limit, leave it out with {skip}",
                feature.words()
            ),
            Cause::CutCapture => format!(
                "some logged values fill this capture, so they may be cut short, and a verdict \
                 depends on the rest. Log them with a higher `len`, or take them as whole with {skip}"
            ),
            Cause::NoHost => "the config has several servers, and the log does not say which host \
                 each request was for. Log $host, or name the log's host with --var host=NAME"
                .into(),
            Cause::NoPort => "this host has different limits on different ports, and the log does \
                 not say which one each request came to. Log $server_port, or name it with \
                 --var server_port=PORT"
                .into(),
            Cause::NoFrontend => "the config has several frontends, and the requests do not name \
                 one of them. Name it with --var frontend=NAME"
                .into(),
            Cause::InvalidRegex => {
                "limsim cannot read this regular expression. Correct it, or spell it another way"
                    .into()
            }
            Cause::SlowRegex => "this regular expression is over the limit of 1,000,000 \
                 backtracking steps on a request. Simplify it"
                .into(),
            Cause::RewriteLoop => format!(
                "this rewrite loops: nginx stops after 10 rounds and answers 500. Correct it, or \
                 let such requests end there with {skip}"
            ),
            Cause::Runaway => {
                "the variables here refer to each other in a cycle, or grow past 64 KB".into()
            }
        };
        sources.error(self.at, message)
    }
}
