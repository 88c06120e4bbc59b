//! `limsim tune`: the strictest limit that meets some goals.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::Status;
use super::log_flags::LogFlags;
use super::print::{Output, note, print_with};
use super::simulate::{Destination, Progress, print_notes, simulate};
use crate::commands::replay::{self, Keyed};
use crate::commands::tune::{
    self, Evaluator, Goal, Grid, LayerSlot, Objective, Paste, Requirement, Slot, Sweep, Vary,
};
use crate::config::Table;
use crate::output::folder::Staging;
use crate::output::manifest::Kind;
use crate::output::report::{FILES, Report, Section, write_table};
use crate::output::table::Format;
use crate::scenario::{Plan, Scenario};
use crate::sim::Options;
use crate::traffic::Scope;

const SWEEP: &str = "sweep.csv";
const REQUIREMENTS: &str = "requirements.csv";

/// Sweep a limiter's settings: what is the strictest limit that meets my goals?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim tune access.log -l 'nginx nodelay' --vary rate=1/s,2/s,5/s --vary burst=0..200 \\
      --require 'people.immediate_rate>=0.999' --maximize bots.rejected
  limsim tune spikes.toml -l 'leaky-bucket queue=100' --vary rate=50/s..500/s:10 \\
      --require 'acceptance_rate>=0.999' --require 'p99_ms<=250'")]
pub struct Args {
    /// A scenario (*.toml), or logs as `limsim replay` takes them
    #[arg(value_name = "SCENARIO_OR_LOG", required = true)]
    inputs: Vec<PathBuf>,

    /// The limiter, such as 'nginx nodelay'; it may leave out the varied keys
    #[arg(short, long, value_name = "SPEC")]
    limiter: String,

    /// A key and its values: a list (1/s,2/s,5/s), or a range with both ends (0..200) and an
    /// optional step (0..2s:250ms). Candidates are ranked by the strictness of the first key,
    /// then of the next
    #[arg(long, value_name = "KEY=VALUES", required = true)]
    vary: Vec<Vary>,

    /// What a candidate must meet: a column of summary.csv, or class.column, then >= or <=, and
    /// a number. Repeat it for several
    #[arg(long, value_name = "EXPR", required = true)]
    require: Vec<Requirement>,

    /// Of those that qualify, pick the lowest in this metric instead of the strictest
    #[arg(
        long,
        value_name = "METRIC",
        alias = "minimise",
        conflicts_with = "maximize"
    )]
    minimize: Option<String>,

    /// Of those that qualify, pick the highest in this metric instead of the strictest
    #[arg(long, value_name = "METRIC", alias = "maximise")]
    maximize: Option<String>,

    /// Tune within this policy of the scenario: in place of its limiter of the same `name`, whose
    /// other settings are kept, or else in front
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,

    /// Measure all requests, and not only those that the limiter applies to
    #[arg(long)]
    all_requests: bool,

    #[command(flatten)]
    destination: Destination,

    /// The seed to pick on [default: the scenario's, or 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "Reading a log")]
    log: LogFlags,
}

fn is_scenario(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let (mut goal, (grid, plan, slot)) = (self.goal(), self.plan()?);
        let folder = self.destination.folder(&plan.name);
        let staging =
            Staging::begin(&folder)?.reserve(FILES.into_iter().chain([SWEEP, REQUIREMENTS]))?;
        let scenario = Keyed::load(plan)?;
        print_notes(&scenario);
        grid.note
            .iter()
            .for_each(|line| note(format_args!("note: {line}")));
        goal.guard_rejections(&scenario);
        let scope = if self.all_requests {
            Scope::default()
        } else {
            slot.scope(&grid.limiter(grid.candidates[0]), &scenario.traffic)
        };
        let evaluator = Evaluator::new(scenario, &slot, &goal, scope)?;

        let progress = Progress::new();
        let sweep = Sweep::run(&grid, &evaluator, &|done| progress.show(done))?;
        let (pick, _) = sweep.pick();
        let stage = grid.limiter(pick);
        let scenario = evaluator.scenario_with(std::slice::from_ref(&stage))?;
        let results =
            simulate(&scenario, scenario.plan.seed, &|_| {}, None).with_context(|| {
                format!(
                    "cannot finish even the best candidate, {}",
                    grid.label(pick)
                )
            })?;
        let has_winner = sweep.has_winner();
        let holdout = has_winner.then(|| tune::holdout(&sweep)).transpose()?;
        let paste = has_winner
            .then(|| tune::paste(&sweep, &self.log.proxies()))
            .transpose()?;
        drop(progress);

        let shareable = |spec: &str| replay::shareable(spec, &stage, &scenario.traffic);
        let advice = tune::advice(&sweep, &shareable(&grid.spec(pick)));
        let command = self.command(shareable(&self.limiter), scenario.plan.seed);
        let mut report = Report::new(&scenario, &results, command);
        if evaluator.scope.is_some() {
            report.lead_with(&evaluator.in_scope(&scenario).run(Options::default())?);
        }
        let held = holdout.as_ref().map_or(&[][..], |holdout| &holdout.lines);
        let advice = [&advice, held].concat();
        report.finding.splice(0..0, advice.clone());
        let (introduction, shortlist, table) = (
            self.introduction(&scenario, &grid),
            sweep.shortlist(),
            sweep.table(),
        );
        report.sections.push(Section {
            code: Vec::new(),
            title: "The sweep".into(),
            lines: introduction.clone(),
            table: Some(shortlist.clone()),
            picture: Some(tune::heat_map(&sweep, &self.destination.font())),
        });
        report.sections.extend(holdout.clone());
        report.sections.extend(paste.as_ref().map(Paste::section));
        write_table(&staging, SWEEP, &table)?;
        write_table(&staging, REQUIREMENTS, &sweep.requirements())?;
        self.destination.write(&mut report, &staging)?;
        staging.commit(Kind::Simulation)?;

        self.output.introduction(&advice)?;
        self.output.table(if self.output.format.is_for_people() {
            &shortlist
        } else {
            &table
        })?;
        self.output.paragraph(&introduction)?;
        paste.map_or(Ok(()), |paste| self.print_paste(&paste))?;
        note(format_args!("Results are in {}", folder.display()));
        Ok(match has_winner {
            true => Status::Success,
            false => Status::CheckFailed,
        })
    }

    fn print_paste(&self, paste: &Paste) -> anyhow::Result<()> {
        self.output.paragraph(&paste.remarks)?;
        let Some((product, lines)) = &paste.code else {
            return Ok(());
        };
        self.output.paragraph(&[format!("For {product}:")])?;
        match self.output.format {
            Format::Markdown => print_with(|out| writeln!(out, "\n```\n{}\n```", lines.join("\n"))),
            _ => self.output.paragraph(lines),
        }
    }

    fn goal(&self) -> Goal {
        let objective = |metric: &Option<String>, better| {
            metric.clone().map(|metric| Objective { metric, better })
        };
        Goal {
            requirements: self.require.clone(),
            objective: objective(&self.minimize, Ordering::Less)
                .or(objective(&self.maximize, Ordering::Greater)),
        }
    }

    /// The candidates, and a plan whose one policy holds the first of them.
    fn plan(&self) -> anyhow::Result<(Grid, Plan, LayerSlot)> {
        let mut table = Table::from_spec("algorithm", &self.limiter)?;
        let grid = |table, key| Grid::new(&self.limiter, table, self.vary.clone(), key);
        let (grid, mut plan) = match &self.inputs[..] {
            [path] if is_scenario(path) => {
                if let Some((flag, _)) = self.log.written.iter().find(|(flag, _)| flag != "--key") {
                    bail!("{flag} is for a log: in a scenario, it is a key of the `trace` table");
                }
                let (plan, key) = (Plan::read(path)?, self.log.config.client.clone());
                let name = table.text("name").or(table.text("algorithm"));
                let slot =
                    LayerSlot::find(&plan, self.policy.as_deref(), name.unwrap_or_default())?;
                if let Some(replaced) = slot.settings() {
                    if let Some(key) = key.as_ref().filter(|_| !table.contains("key")) {
                        table.set("key", &key.to_string());
                    }
                    table = table.inherit(replaced);
                }
                (grid(table, key)?, plan)
            }
            files => {
                ensure!(
                    !files.iter().any(|file| is_scenario(file)),
                    "give one scenario, or else only logs"
                );
                ensure!(
                    self.policy.is_none(),
                    "--policy is for a scenario, whose name ends in .toml"
                );
                let keyed = self.log.over(files);
                let grid = grid(table, Some(keyed.default_key.clone()))?;
                let plan = keyed.plan(&grid.limiters(&grid.candidates[..1]));
                (grid, plan)
            }
        };
        let first = grid.limiter(grid.candidates[0]);
        let slot = LayerSlot::find(&plan, self.policy.as_deref(), &first.name)?;
        plan.seed = self.seed.unwrap_or(plan.seed);
        plan.expectations.clear();
        plan.policies = vec![slot.policy(&first)?];
        Ok((grid, plan, slot))
    }

    fn introduction(&self, scenario: &Scenario, grid: &Grid) -> Vec<String> {
        let (stage, policy) = (grid.limiter(grid.candidates[0]), &scenario.plan.policies[0]);
        match (&scenario.plan.file, &self.policy) {
            (None, _) => replay::introduction(scenario),
            (_, None) => vec![format!(
                "Each candidate, keyed by {}, takes the place of the scenario's limiters.",
                stage.key
            )],
            (_, Some(name)) => vec![format!(
                "Each candidate, keyed by {}, is `{}` in the policy {name}: {}.",
                stage.key,
                stage.name,
                policy.layer_names().collect::<Vec<_>>().join(", ")
            )],
        }
    }

    fn command(&self, limiter: String, seed: u64) -> Vec<String> {
        let mut command = vec!["tune".to_owned()];
        command.extend(replay::file_names(&self.inputs));
        let flags = [("-l", limiter)]
            .into_iter()
            .chain(
                self.vary
                    .iter()
                    .map(|vary| ("--vary", vary.written.clone())),
            )
            .chain(
                self.require
                    .iter()
                    .map(|required| ("--require", required.to_string())),
            )
            .chain(self.minimize.clone().map(|metric| ("--minimize", metric)))
            .chain(self.maximize.clone().map(|metric| ("--maximize", metric)))
            .chain(self.policy.clone().map(|name| ("--policy", name)))
            .chain([("--seed", seed.to_string())]);
        command.extend(flags.flat_map(|(flag, value)| [flag.into(), value]));
        command.extend(self.all_requests.then(|| "--all-requests".into()));
        command.extend(self.log.arguments());
        command
    }
}
