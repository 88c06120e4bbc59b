//! `limsim replay`: who in a log a limit would have hit.

use std::path::PathBuf;

use itertools::Itertools;

use super::Status;
use super::log_flags::LogFlags;
use super::print::{Output, note};
use super::simulate::{Destination, Progress, print_notes, simulate};
use crate::commands::replay::{self, Keyed, Spreads};
use crate::output::folder::Staging;
use crate::output::manifest::Kind;
use crate::output::report::{Report, Section, files, write_table};
use crate::scenario::{Plan, Scenario};

/// Replay a log: who would this limit have hit?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim replay access.log -l 'nginx rate=10r/s burst=5 nodelay'
  limsim replay access.log* -l 'haproxy limit=100 window=10s' --trusted-proxy 10.0.0.0/8
  limsim replay access.log --stack -l behaviour -l 'nginx rate=10r/s burst=20 nodelay'")]
pub struct Args {
    /// Access logs or CSV files, plain or gzip, in any order; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// A limiter, such as 'nginx rate=10r/s burst=20'; repeat it to compare several
    #[arg(short, long = "limiter", value_name = "SPEC", required = true)]
    limiters: Vec<String>,

    /// Make the limiters the layers of one policy, nearest the user first
    #[arg(long)]
    stack: bool,

    /// Give the headline for all requests, and not only for those that the limiter applies to
    #[arg(long)]
    all_requests: bool,

    #[command(flatten)]
    destination: Destination,

    /// Picks the random spread and any other draws
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Also write decisions.csv, with the verdict on every request
    #[arg(long)]
    decisions: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "Reading the log")]
    log: LogFlags,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let plan = self.plan()?;
        let folder = self.destination.folder(&plan.name);
        let staging = Staging::begin(&folder)?.reserve(files(&plan, self.decisions))?;
        let scenario = Keyed::load(plan)?;
        print_notes(&scenario);

        let progress = Progress::new();
        let (results, spreads) = Spreads::beside(&scenario, self.log.config.spread, || {
            let decisions = self.decisions.then_some(&staging);
            simulate(&scenario, self.seed, &|done| progress.show(done), decisions)
        })?;
        let in_scope = if self.all_requests {
            None
        } else {
            replay::run_in_scope(&scenario)?
        };
        drop(progress);

        let mut report = Report::new(&scenario, &results, self.command(&scenario));
        if let Some(in_scope) = &in_scope {
            report.lead_with(in_scope);
        }
        let hits = replay::finding(&scenario, in_scope.as_ref().unwrap_or(&results));
        report.finding.splice(0..0, hits);
        let spreads = spreads.map(|spreads| (spreads.table(&results), spreads));
        let spread_section = spreads
            .as_ref()
            .map(|(table, spreads)| spreads.section(table));
        let introduction = replay::introduction(&scenario);
        report.sections.extend(spread_section.clone());
        report.sections.push(Section {
            title: "The log".into(),
            lines: introduction.clone(),
            ..Section::default()
        });
        for (name, table) in [
            ("spread.csv", spreads.map(|(table, _)| table)),
            ("refusals.csv", replay::refusals(&scenario, &results)),
        ] {
            table.map_or(Ok(()), |table| write_table(&staging, name, &table))?;
        }
        self.destination.write(&mut report, &staging)?;
        staging.commit(Kind::Simulation)?;

        self.output.introduction(&introduction)?;
        self.output.report(&report)?;
        let most_hit = Some(replay::most_hit(&report.clients)).filter(|table| {
            let has_clients = scenario
                .traffic
                .traces()
                .any(|log| log.client_field.is_some());
            has_clients && !table.rows.is_empty() && self.output.format.is_for_people()
        });
        let who = most_hit.map(|table| Section {
            lines: vec!["Hit most:".into()],
            table: Some(table),
            ..Section::default()
        });
        for section in spread_section.iter().chain(&who) {
            self.output.section(section)?;
        }
        note(format_args!("Results are in {}", folder.display()));
        Ok(Status::Success)
    }

    fn plan(&self) -> anyhow::Result<Plan> {
        let keyed = self.log.over(&self.files);
        let stages = Plan::read_specs(&self.limiters, Some(&keyed.default_key))?;
        let mut plan = keyed.plan(&stages);
        plan.seed = self.seed;
        if self.stack {
            let name = stages.iter().map(|stage| &stage.name).join("+");
            plan.stack(&name, stages)?;
        } else {
            plan.compare(stages);
        }
        Ok(plan)
    }

    fn command(&self, scenario: &Scenario) -> Vec<String> {
        let mut command = vec!["replay".to_owned()];
        command.extend(replay::file_names(&self.files));
        for (spec, stage) in self.limiters.iter().zip(scenario.plan.stages()) {
            command.extend([
                "-l".into(),
                replay::shareable(spec, stage, &scenario.traffic),
            ]);
        }
        command.extend(self.stack.then(|| "--stack".into()));
        command.extend(self.all_requests.then(|| "--all-requests".into()));
        command.extend(self.log.arguments());
        command.extend(["--seed".into(), self.seed.to_string()]);
        command
    }
}

impl Output {
    /// A section's prose and then its table, which programs get on standard error.
    pub fn section(self, section: &Section) -> anyhow::Result<()> {
        self.paragraph(&section.lines)?;
        let Some(table) = &section.table else {
            return Ok(());
        };
        self.say("")?;
        if self.format.is_for_people() {
            return self.table(table);
        }
        let mut text = Vec::new();
        table.write(Default::default(), &mut text)?;
        note(String::from_utf8_lossy(&text));
        Ok(())
    }
}
