//! The flags that supply what a gateway config needs and a log lacks.

use anyhow::Context;

use crate::gateway::Assumptions;
use crate::request::Pattern;

/// The patterns of one `--file`. The alias keeps clap from reading a `Vec` as a flag that takes
/// several values.
type Patterns = Vec<Pattern>;

#[derive(Debug, Clone, clap::Args)]
pub struct ConfigFlags {
    /// A value for a variable or header that the log lacks, or for a template's placeholder
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    vars: Vec<(String, String)>,

    /// Leave out a directive that cannot be evaluated, such as Lua or a missing include. Name its
    /// line, or a word of it such as access_by_lua_file
    #[arg(long, value_name = "FILE:LINE|WORD")]
    skip: Vec<String>,

    /// The paths that exist as files, for try_files, such as '*.css,/img/*' [default: none]
    #[arg(long = "file", value_name = "PATTERN", value_parser = patterns)]
    existing: Vec<Patterns>,
}

impl ConfigFlags {
    pub fn assumptions(self) -> Assumptions {
        Assumptions {
            vars: self.vars.into_iter().collect(),
            skip: self.skip,
            files: self.existing.concat(),
        }
    }
}

fn assignment(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text
        .split_once('=')
        .context("expected NAME=VALUE, as in host=example.com")?;
    Ok((name.into(), value.into()))
}

/// Splits a list of patterns at its commas. A regular expression may hold commas, so it is never
/// split.
fn patterns(text: &str) -> anyhow::Result<Patterns> {
    let parts = text.split(|c| c == ',' && !text.starts_with('~'));
    Ok(parts.map(str::parse).collect::<Result<_, _>>()?)
}
