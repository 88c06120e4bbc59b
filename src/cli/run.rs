//! `limsim run`: what each limiter does to a scenario's traffic.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use itertools::Itertools;

use super::Status;
use super::print::{Output, note};
use super::simulate::{Destination, Progress, print_notes, simulate};
use crate::output::figures::Summary;
use crate::output::folder::Staging;
use crate::output::manifest::Kind;
use crate::output::metric::Expectations;
use crate::output::report::{Report, Section, files, headline_columns, write_table};
use crate::output::seeds;
use crate::output::table::Table;
use crate::scenario::{Plan, Scenario};
use crate::units::counted;

/// Simulate scenarios: what does each limiter do to this traffic?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim init burst && limsim run burst.toml
  limsim run scenarios/*.toml --out /tmp/results --seeds 10")]
pub struct Args {
    /// Scenario files, in TOML. With several, each gets its own folder inside the one for results
    #[arg(value_name = "SCENARIO", required = true)]
    scenarios: Vec<PathBuf>,

    #[command(flatten)]
    destination: Destination,

    /// The seed to use in place of the scenario's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Run this many seeds in a row, and report each metric's minimum, median and maximum
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    seeds: Option<u64>,

    /// Also write decisions.csv, with the verdict on every attempt
    #[arg(long)]
    decisions: bool,

    #[command(flatten)]
    output: Output,
}

/// What is left to print of a scenario whose files are written.
struct Ran {
    table: Table,
    finding: Vec<String>,
    failures: Vec<String>,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let plans: Vec<Plan> = self
            .scenarios
            .iter()
            .map(|path| Plan::read(path))
            .try_collect()?;
        let folder = |plan: &Plan| match self.scenarios.len() {
            1 => self.destination.folder(&plan.name),
            _ => self.destination.subfolder(&plan.name),
        };
        if let Some(plan) = plans
            .iter()
            .duplicates_by(|plan| plan.name.to_lowercase())
            .next()
        {
            bail!(
                "two scenarios are called `{}`, and would share a result folder: give one another `name`",
                plan.name
            );
        }
        let (is_several, for_people) = (plans.len() > 1, self.output.format.is_for_people());
        let mut status = Status::Success;
        let mut together = Table::default();
        for (index, (plan, path)) in plans.into_iter().zip(&self.scenarios).enumerate() {
            let (name, folder, expected) = (
                plan.name.clone(),
                folder(&plan),
                plan.expectations.len() as u64,
            );
            let ran = self.run(&plan.load()?, path, &folder)?;
            if is_several {
                self.output.say_heading(&name, index == 0)?;
            }
            if is_several && !for_people {
                together.append("scenario", &name, &ran.table);
            } else {
                self.output.table(&ran.table)?;
            }
            self.output.paragraph(&ran.finding)?;
            if !ran.failures.is_empty() {
                status = Status::CheckFailed;
                self.output.paragraph(&ran.failures)?;
            } else if expected > 0 {
                self.output
                    .paragraph(&[format!("{} held.", counted(expected, "expectation"))])?;
            }
            note(format_args!("Results are in {}", folder.display()));
        }
        if is_several && !for_people {
            self.output.table(&together)?;
        }
        Ok(status)
    }

    fn run(&self, scenario: &Scenario, path: &Path, folder: &Path) -> anyhow::Result<Ran> {
        let expectations = Expectations::of(scenario)?;
        print_notes(scenario);
        let staging = Staging::begin(folder)?.reserve(files(&scenario.plan, self.decisions))?;
        let (first, count) = (
            self.seed.unwrap_or(scenario.plan.seed),
            self.seeds.unwrap_or(1),
        );
        let progress = Progress::new();
        let run = |index: u64| {
            let show = |done| progress.show((index as f64 + done) / count as f64);
            let decisions = Some(&staging).filter(|_| self.decisions && index == 0);
            simulate(scenario, first.wrapping_add(index), &show, decisions)
                .with_context(|| format!("cannot finish {}", path.display()))
        };
        let results = run(0)?;
        let mut report = Report::new(scenario, &results, self.command(path, first));
        let mut failures = Vec::new();
        let mut summaries = Vec::new();
        for index in 0..count {
            let seed = first.wrapping_add(index);
            let summary = if index == 0 {
                report.summary.clone()
            } else {
                Summary::new(scenario, &run(index)?)
            };
            let which = self
                .seeds
                .map(|_| format!(" with seed {seed}"))
                .unwrap_or_default();
            failures.extend(
                expectations
                    .failures(&summary)
                    .iter()
                    .map(|failure| format!("Expectation failed{which}: {failure}")),
            );
            summaries.push((seed, summary.policies));
        }
        drop(progress);

        let for_people = self.output.format.is_for_people();
        let mut table = if for_people {
            report.headline.clone()
        } else {
            report.summary.policies.clone()
        };
        let mut finding = report.finding.clone();
        if self.seeds.is_some() {
            let (by_seed, ranges) = (seeds::by_seed(&summaries), seeds::ranges(&summaries));
            write_table(&staging, "seeds.csv", &by_seed)?;
            write_table(&staging, "ranges.csv", &ranges)?;
            let (headline, mut shown) = (headline_columns(&by_seed), ranges.clone());
            shown
                .rows
                .retain(|row| headline.contains(&&*row[1].plain()));
            table = if for_people { shown.clone() } else { ranges };
            finding.insert(0, format!("With seed {first}, the first of {count}:"));
            report.sections.push(Section {
                title: format!("Across {}", counted(count, "seed")),
                table: Some(shown),
                ..Section::default()
            });
        }
        if !failures.is_empty() {
            report.sections.push(Section {
                title: "Expectations".into(),
                lines: failures.clone(),
                ..Section::default()
            });
        }
        self.destination.write(&mut report, &staging)?;
        staging.commit(Kind::Simulation)?;
        Ok(Ran {
            table,
            finding,
            failures,
        })
    }

    fn command(&self, path: &Path, seed: u64) -> Vec<String> {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let mut command = vec![
            "run".into(),
            file.into_owned(),
            "--seed".into(),
            seed.to_string(),
        ];
        command.extend(
            self.seeds
                .into_iter()
                .flat_map(|count| ["--seeds".into(), count.to_string()]),
        );
        command
    }
}
