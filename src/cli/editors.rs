//! `limsim schema` and `limsim completions`: help for editors and shells.

use super::print::print_with;
use crate::commands::workflow::Status;
use crate::scenario;

/// Print the JSON Schema of scenario files, for an editor
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  limsim schema > limsim.schema.json
and start a scenario with the line
  #:schema ./limsim.schema.json")]
pub struct Schema {}

impl Schema {
    pub fn execute(self) -> anyhow::Result<Status> {
        print_with(|out| writeln!(out, "{:#}", scenario::schema()))?;
        Ok(Status::Success)
    }
}

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  source <(limsim completions bash)
  limsim completions fish > ~/.config/fish/completions/limsim.fish")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self, mut command: clap::Command) -> anyhow::Result<Status> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "limsim", &mut script);
        print_with(|out| out.write_all(&script))?;
        Ok(Status::Success)
    }
}
