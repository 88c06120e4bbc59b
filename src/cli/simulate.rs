//! What the commands that simulate and write a result folder have in common.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::print::{Output, note};
use crate::metrics::Results;
use crate::output::chart::Font;
use crate::output::decisions::DecisionFiles;
use crate::output::folder::{Staging, file_stem};
use crate::output::report::Report;
use crate::scenario::Scenario;
use crate::sim::Options;
use crate::units::Nanos;

#[derive(Debug, Clone, clap::Args)]
pub struct Destination {
    /// The folder for the result files [default: results/NAME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    /// A TrueType or OpenType font, for letters that the charts' own lacks, such as Chinese
    #[arg(long, value_name = "FILE", value_parser = Font::read)]
    font: Option<Font>,
}

impl Destination {
    /// For the charts that a command draws itself.
    pub fn font(&self) -> Font {
        self.font.clone().unwrap_or_default()
    }

    /// Writes the result files, with the charts in the chosen font.
    pub fn write(&self, report: &mut Report<'_>, staging: &Staging) -> anyhow::Result<()> {
        report.font = self.font();
        if let Some(line) = report.font_note() {
            note(format_args!("note: {line}"));
        }
        report.write(staging)
    }

    /// The folder for the only results of a command.
    pub fn folder(&self, name: &str) -> PathBuf {
        self.out.clone().unwrap_or_else(|| self.subfolder(name))
    }

    /// The folder for one of several results.
    pub fn subfolder(&self, name: &str) -> PathBuf {
        self.out
            .as_deref()
            .unwrap_or(Path::new("results"))
            .join(file_stem(name))
    }
}

/// A bar on a terminal, once the work has taken a second.
pub struct Progress {
    bar: ProgressBar,
    shown: Once,
}

impl Progress {
    const STEPS: u64 = 10_000;

    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left")
            .expect("a valid template");
        let bar = ProgressBar::with_draw_target(Some(Self::STEPS), ProgressDrawTarget::hidden());
        Self {
            bar: bar.with_style(style),
            shown: Once::new(),
        }
    }

    /// `done` is from 0 to 1.
    pub fn show(&self, done: f64) {
        if self.bar.elapsed() > Duration::from_secs(1) {
            self.shown
                .call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        self.bar.set_position((done * Self::STEPS as f64) as u64);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Runs a scenario. `progress` is told the share that is done, and `decisions` gets `decisions.csv`.
pub fn simulate(
    scenario: &Scenario,
    seed: u64,
    progress: &(dyn Fn(f64) + Sync),
    decisions: Option<&Staging>,
) -> anyhow::Result<Results> {
    let mut files = decisions
        .map(|staging| DecisionFiles::new(scenario, staging))
        .transpose()?;
    let progress = |now: Nanos| progress(now.0 as f64 / scenario.settings.duration().0 as f64);
    let logs = files
        .as_mut()
        .map(|files| files.logs(scenario))
        .unwrap_or_default();
    let results = scenario.run(Options {
        seed: Some(seed),
        logs,
        progress: Some(&progress),
        ..Options::default()
    })?;
    files
        .zip(decisions)
        .map(|(files, staging)| files.join(staging))
        .transpose()?;
    Ok(results)
}

pub fn print_notes(scenario: &Scenario) {
    scenario
        .notes
        .iter()
        .for_each(|line| note(format_args!("note: {line}")));
}

impl Output {
    /// The table, and then the finding.
    pub fn report(self, report: &Report<'_>) -> anyhow::Result<()> {
        match self.format.is_for_people() {
            true => self.table(&report.headline)?,
            false => self.table(&report.summary.policies)?,
        }
        self.paragraph(&report.finding)
    }

    /// Lines of prose before an empty one.
    pub fn introduction(self, lines: &[String]) -> anyhow::Result<()> {
        lines.iter().try_for_each(|line| self.say(line))?;
        self.say("")
    }

    /// Lines of prose after an empty one.
    pub fn paragraph(self, lines: &[String]) -> anyhow::Result<()> {
        if !lines.is_empty() {
            self.say("")?;
        }
        lines.iter().try_for_each(|line| self.say(line))
    }
}
