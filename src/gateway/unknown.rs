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
    /// Lua, or anything else that is not modelled.
    Unsupported,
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

pub type Known<T> = Result<T, Unknown>;

impl Cause {
    pub fn at(self, at: Position) -> Unknown {
        Unknown { at, cause: self }
    }
}

impl Unknown {
    pub fn error(self, sources: &Sources, inputs: &InputNames) -> anyhow::Error {
        let skip = format!("--skip {}", sources.short_name(self.at));
        let message = match self.cause {
            Cause::Missing(input) => {
                let name = inputs.name(input);
                let assignment = format!("{name}=VALUE");
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
                let or_none = if name.starts_with("http_") {
                    " (it may be empty)"
                } else {
                    ""
                };
                let quote = if name.chars().all(is_plain) { "" } else { "'" };
                format!(
                    "a verdict depends on {}, which the requests lack. Log it, or give every \
                     request one value with --var {quote}{assignment}{quote}{or_none}",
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
                 it beside the config, or leave the line out with {skip}"
            ),
            Cause::Unsupported => format!(
                "a verdict depends on this line, and limsim cannot evaluate Lua, scripts or this \
                 directive. If it changes no limit, leave it out with {skip}"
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
            Cause::InvalidRegex => format!(
                "limsim cannot read this regular expression. Correct it, or leave it out with {skip}"
            ),
            Cause::SlowRegex => format!(
                "this regular expression is over the limit of 1,000,000 backtracking steps on a \
                 request. Simplify it, or leave it out with {skip}"
            ),
            Cause::RewriteLoop => format!(
                "this rewrite loops: nginx stops after 10 rounds and answers 500. Correct it, or \
                 leave it out with {skip}"
            ),
            Cause::Runaway => {
                "the variables here refer to each other in a cycle, or grow past 64 KB".into()
            }
        };
        sources.error(self.at, message)
    }
}
