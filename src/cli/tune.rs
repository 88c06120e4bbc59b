//! `limsim tune`: the strictest limit that meets some goals.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::job::Destination;
use super::log_flags::LogFlags;
use super::print::Output;
use crate::commands::replay::{self, Keyed};
use crate::commands::tune::{
    self, Evaluator, Goal, Grid, LayerSlot, Objective, Paste, Requirement, Slot, Sweep, Vary,
};
use crate::commands::workflow::{
    Block, CommandLine, Printout, Status, ensure_backend, shareable_spec, unlimited_backend,
};
use crate::config::Table;
use crate::output::manifest::Kind;
use crate::output::report::{FILES, Section, write_table};
use crate::scenario::{Plan, Scenario};
use crate::sim::Options;
use crate::traffic::Scope;
use crate::units::Period;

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

    /// How long the backend takes over a request, for limiters that need one, such as `concurrency`
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    service_time: Option<Period>,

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
    pub fn execute(self, command: CommandLine) -> anyhow::Result<Status> {
        let (mut goal, (grid, plan, slot)) = (self.goal(), self.plan()?);
        let job = self.destination.job(command);
        let files = FILES.into_iter().chain([SWEEP, REQUIREMENTS]);
        let folder = job.open(&plan.name, &plan.files(), files)?;
        let scenario = Keyed::load(plan)?;
        job.console.notes(&scenario.notes);
        job.console.notes(grid.note.as_slice());
        goal.guard_rejections(&scenario);
        let scope = if self.all_requests {
            Scope::default()
        } else {
            slot.scope(&grid.limiter(grid.candidates[0]), &scenario.traffic)
        };
        let evaluator = Evaluator::new(scenario, &slot, &goal, scope)?;

        let progress = job.console.start_progress();
        let sweep = Sweep::run(&grid, &evaluator, &progress)?;
        let (pick, _) = sweep.pick();
        let stage = grid.limiter(pick);
        let scenario = evaluator.scenario_with(std::slice::from_ref(&stage))?;
        let results = scenario.run(Default::default()).with_context(|| {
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

        let advice = tune::advice(&sweep, &shareable_spec(&grid.spec(pick), &scenario.traffic));
        let mut report = folder.report(&scenario, &results);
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
            picture: Some(tune::heat_map(&sweep, &folder.font)),
        });
        report.sections.extend(holdout.clone());
        report.sections.extend(paste.as_ref().map(Paste::section));
        write_table(&folder.staging, SWEEP, &table)?;
        write_table(&folder.staging, REQUIREMENTS, &sweep.requirements())?;

        let mut printout = Printout {
            data: Some(table),
            footer: vec![folder.save(&report, Kind::Simulation)?],
            status: Status::of_check(has_winner),
            ..Printout::default()
        };
        printout.text(advice);
        printout.table(shortlist);
        printout.text(introduction);
        if let Some(paste) = paste {
            printout.text(paste.remarks);
            if let Some((product, lines)) = paste.code {
                printout.text([format!("For {product}:")]);
                printout.blocks.push(Block::Code(lines));
            }
        }
        self.output.print(printout)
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
                ensure!(
                    self.service_time.is_none(),
                    "--service-time is for a log: a scenario has a `[backend]` table"
                );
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
                let mut plan = keyed.plan(&grid.limiters(&grid.candidates[..1]));
                plan.backend = self.service_time.map(unlimited_backend);
                (grid, plan)
            }
        };
        let first = grid.limiter(grid.candidates[0]);
        let slot = LayerSlot::find(&plan, self.policy.as_deref(), &first.name)?;
        plan.seed = self.seed.unwrap_or(plan.seed);
        plan.expectations.clear();
        plan.policies = vec![slot.policy(&first)?];
        ensure_backend(&plan)?;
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
}
