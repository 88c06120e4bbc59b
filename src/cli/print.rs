//! Standard output and standard error, as every command uses them.

use std::io::{self, IsTerminal, Write};
use std::sync::Once;
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::choices::choices;
use crate::commands::workflow::{Block, Console, Printout, Progress, Status};
use crate::config::printable;
use crate::output::table::{Format, markdown_text};

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Output {
    /// How to print the results
    #[arg(long, value_parser = choices::<Format>(), default_value = "table")]
    pub format: Format,
}

impl Output {
    /// Prints all that a command has to say, and returns its status.
    pub fn print(self, printout: Printout) -> anyhow::Result<Status> {
        if self.format.is_for_people() {
            print_with(|out| self.write_blocks(&printout.blocks, out))?;
        } else {
            if let Some(data) = &printout.data {
                print_with(|out| data.write(self.format, out))?;
            }
            for block in &printout.blocks {
                match block {
                    Block::Heading(title) => Terminal.tell(&format!("== {title} ==")),
                    Block::Text(lines) | Block::Code(lines) => {
                        (lines.iter()).for_each(|line| Terminal.tell(&printable(line)));
                    }
                    Block::Table(..) => {}
                }
            }
        }
        printout.footer.iter().for_each(|line| Terminal.tell(line));
        Ok(printout.status)
    }

    fn write_blocks(self, blocks: &[Block], out: &mut dyn Write) -> io::Result<()> {
        let is_markdown = self.format == Format::Markdown;
        let mut needs_gap = false;
        for block in blocks {
            if needs_gap {
                writeln!(out)?;
            }
            needs_gap = !matches!(block, Block::Heading(_));
            match block {
                Block::Heading(title) if is_markdown => {
                    writeln!(out, "### {}\n", markdown_text(title))?;
                }
                Block::Heading(title) => writeln!(out, "== {} ==", printable(title))?,
                Block::Code(lines) if is_markdown => {
                    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
                    writeln!(out, "```\n{}\n```", lines.join("\n"))?;
                }
                Block::Text(lines) | Block::Code(lines) => {
                    (lines.iter()).try_for_each(|line| self.write_line(line, out))?;
                }
                Block::Table(caption, table) => {
                    if let Some(caption) = caption {
                        self.write_line(caption, out)?;
                        writeln!(out)?;
                    }
                    table.write(self.format, out)?;
                }
            }
        }
        Ok(())
    }

    fn write_line(self, line: &str, out: &mut dyn Write) -> io::Result<()> {
        match self.format {
            Format::Markdown => writeln!(out, "{}  ", markdown_text(line)),
            _ => writeln!(out, "{}", printable(line)),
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

/// Talks to the user on standard error.
pub struct Terminal;

impl Console for Terminal {
    fn tell(&self, text: &str) {
        for line in text.lines() {
            // With standard error gone, there is nowhere left to complain.
            _ = writeln!(io::stderr(), "{}", printable(line));
        }
    }

    /// The bar appears only on a terminal, and only once the work has taken a second.
    fn start_progress(&self) -> Progress {
        const STEPS: u64 = 10_000;
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        let shown = Once::new();
        Box::new(move |done| {
            if bar.elapsed() > Duration::from_secs(1) {
                shown.call_once(|| bar.set_draw_target(ProgressDrawTarget::stderr()));
            }
            bar.set_position((done * STEPS as f64) as u64);
        })
    }

    fn confirm(&self, question: &str) -> io::Result<Option<bool>> {
        if !io::stdin().is_terminal() {
            return Ok(None);
        }
        self.tell(question);
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(Some(["y", "yes"].contains(&&*answer.trim().to_lowercase())))
    }
}
