//! Standard output and standard error, as every command uses them.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Context;

use crate::config::printable;
use crate::output::table::{Format, Table, markdown_text};

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Output {
    /// How to print the results
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

impl Output {
    pub fn table(self, table: &Table) -> anyhow::Result<()> {
        print_with(|out| table.write(self.format, out))
    }

    /// Names what follows, among several things of its kind.
    pub fn say_heading(self, title: &str, is_first: bool) -> anyhow::Result<()> {
        if !is_first {
            self.say("")?;
        }
        match self.format {
            Format::Markdown => print_with(|out| writeln!(out, "### {}\n", markdown_text(title))),
            _ => self.say(format_args!("== {title} ==")),
        }
    }

    /// A line of prose: beside the table for people, and on standard error for programs.
    pub fn say(self, line: impl Display) -> anyhow::Result<()> {
        let line = line.to_string();
        match self.format {
            Format::Table => print_with(|out| writeln!(out, "{}", printable(&line))),
            Format::Markdown if line.is_empty() => print_with(|out| writeln!(out)),
            Format::Markdown => print_with(|out| writeln!(out, "{}  ", markdown_text(&line))),
            Format::Csv | Format::Json if line.is_empty() => Ok(()),
            Format::Csv | Format::Json => {
                note(line);
                Ok(())
            }
        }
    }
}

/// Writes to standard output. A reader that has left, as `head` does, is not an error, and
/// the command still ends with the status of its checks.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Progress or a warning, on standard error.
pub fn note(text: impl Display) {
    for line in text.to_string().lines() {
        // With standard error gone, there is nowhere left to complain.
        _ = writeln!(io::stderr(), "{}", printable(line));
    }
}

pub fn print_error(error: &anyhow::Error) {
    note(format_args!("error: {error:#}"));
}
