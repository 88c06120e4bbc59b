//! `limsim tune`, from its options to its results.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::advice::advice;
use super::evaluator::Evaluator;
use super::grid::Grid;
use super::heat_map::heat_map;
use super::holdout::holdout;
use super::slot::{LayerSlot, Slot};
use super::snippet::{self, ServerField};
use super::sweep::Sweep;
use super::zone::{PATCH, Zone, ZoneSlot};
use super::{Goal, Vary};
use crate::commands::replay::{self, LogInput};
use crate::commands::workflow::{Job, Printout, Status, ensure_backend, shareable_spec};
use crate::config::{Table, spec_with};
use crate::logs::TraceConfig;
use crate::metrics::metric::OFFERED;
use crate::metrics::{Requirement, Value};
use crate::output::folder::Kind;
use crate::output::report::{FILES, write_table};
use crate::output::section::Section;
use crate::request::KeyBy;
use crate::scenario::{Layering, Plan, Scenario};
use crate::sim::StageSpec;
use crate::units::Period;

const SWEEP: &str = "sweep.csv";
const REQUIREMENTS: &str = "requirements.csv";

#[derive(Debug, Clone)]
pub struct Options {
    /// One scenario, or any number of logs.
    pub inputs: Vec<PathBuf>,
    /// How to read logs. A scenario takes only the key from it.
    pub log: TraceConfig,
    /// A SPEC, which may leave out the varied keys.
    pub limiter: String,
    /// A SPEC for each limiter that acts with it and is not varied.
    pub fixed_limiters: Vec<String>,
    /// A zone of a config, which takes the place of `limiter`.
    pub zone: Option<Zone>,
    pub layering: Layering,
    pub vary: Vec<Vary>,
    pub goal: Goal,
    /// The scenario's policy to tune within.
    pub policy: Option<String>,
    /// Whether the goal also counts the requests that the limiter does not apply to.
    pub all_requests: bool,
    pub server_fields: Vec<ServerField>,
    pub service_time: Option<Period>,
    pub seed: Option<u64>,
}

pub fn is_scenario(path: &Path) -> bool {
    (path.extension()).is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
}

impl Options {
    /// The candidates, the plan that they are simulated in, and their place in it.
    fn prepare(&self, zone: Option<&ZoneSlot>) -> anyhow::Result<(Grid, Plan, Box<dyn Slot>)> {
        if let Some(zone) = zone {
            let (grid, plan) = self.on_logs(Table::from_spec("algorithm", &zone.spec)?)?;
            let slot = zone.within(&plan);
            return Ok((grid, plan, Box::new(slot)));
        }
        let table = Table::from_spec("algorithm", &self.limiter)?;
        let (grid, mut plan) = match &self.inputs[..] {
            [path] if is_scenario(path) => self.on_scenario(table, Plan::read(path)?)?,
            _ => self.on_logs(table)?,
        };
        let mut policy = self.policy.clone();
        if !self.fixed_limiters.is_empty() {
            ensure!(
                self.layering != Layering::Compare && policy.is_none(),
                "only the first limiter is tuned: to keep the others beside it, add --together or \
                 --stack, without --policy"
            );
            let default_key = match plan.file {
                Some(_) => self.log.client.clone(),
                None => Some(LogInput::new(self.log.clone()).default_key),
            };
            plan.arrange(self.limiters(&grid, default_key.as_ref())?, self.layering)?;
            policy = Some(plan.policies[0].name.clone());
        }
        let slot = LayerSlot::find(&plan, policy.as_deref(), &grid.first().name)?;
        Ok((grid, plan, Box::new(slot)))
    }

    /// The first candidate, and the fixed limiters with names that differ from its name.
    fn limiters(&self, grid: &Grid, default_key: Option<&KeyBy>) -> anyhow::Result<Vec<StageSpec>> {
        let first = grid.first();
        let placeholder = format!("none name={:?}", first.name);
        let specs = [&[placeholder], &self.fixed_limiters[..]].concat();
        let mut limiters = Plan::read_specs(&specs, default_key)?;
        limiters[0] = first;
        Ok(limiters)
    }

    fn on_scenario(&self, mut table: Table, plan: Plan) -> anyhow::Result<(Grid, Plan)> {
        ensure!(
            self.service_time.is_none(),
            "--service-time is for a log: a scenario has a `[backend]` table"
        );
        let name = table
            .text("name")
            .or(table.text("algorithm"))
            .unwrap_or_default();
        let key = self.log.client.clone();
        if let Some(replaced) = LayerSlot::find(&plan, self.policy.as_deref(), name)?.settings() {
            if let Some(key) = key.as_ref().filter(|_| !table.contains("key")) {
                table.set("key", &key.to_string());
            }
            table = table.inherit(replaced);
        }
        Ok((Grid::new(table, self.vary.clone(), key)?, plan))
    }

    fn on_logs(&self, table: Table) -> anyhow::Result<(Grid, Plan)> {
        ensure!(
            !self.inputs.iter().any(|file| is_scenario(file)),
            "give one scenario, or else only logs"
        );
        ensure!(
            self.policy.is_none(),
            "--policy is for a scenario, whose name ends in .toml"
        );
        let log = LogInput::new(TraceConfig {
            file: self.inputs.clone(),
            ..self.log.clone()
        });
        let grid = Grid::new(table, self.vary.clone(), Some(log.default_key.clone()))?;
        let limiters = self.limiters(&grid, Some(&log.default_key))?;
        let mut plan = log.plan(&limiters);
        plan.set_service_time(self.service_time)?;
        Ok((grid, plan))
    }

    /// What the candidates were simulated on, and what they count by.
    fn introduction(&self, scenario: &Scenario, grid: &Grid) -> Vec<String> {
        let limiter = grid.first();
        let place = match (&scenario.plan.file, &self.policy) {
            (None, _) => return replay::introduction(scenario),
            (_, None) => "takes the place of the scenario's limiters".into(),
            (_, Some(policy)) => {
                let layers = scenario.plan.policies[0].layer_names().join(", ");
                format!("is `{}` in the policy {policy}: {layers}", limiter.name)
            }
        };
        vec![format!(
            "Each candidate, keyed by {}, {place}.",
            limiter.key
        )]
    }
}

pub fn run(options: &Options, job: &Job<'_>) -> anyhow::Result<Printout> {
    let zone = options
        .zone
        .as_ref()
        .map(|zone| zone.read(&options.vary))
        .transpose()?;
    let (grid, mut plan, slot) = options.prepare(zone.as_ref())?;
    plan.seed = options.seed.unwrap_or(plan.seed);
    plan.expectations.clear();
    plan.policies = vec![slot.policy(&grid.first())?];
    ensure_backend(&plan)?;
    let files = FILES
        .into_iter()
        .chain([SWEEP, REQUIREMENTS])
        .chain(zone.as_ref().map(|_| PATCH));
    let folder = job.open(&plan.name, &plan.files(), files)?;
    let scenario = LogInput::load(plan, false)?;
    job.console.notes(&scenario.notes);
    job.console.notes(grid.note.as_slice());

    let goal = options.goal.clone().checked(&scenario, &grid)?;
    let scope = slot.scope(&grid.first(), &scenario.traffic);
    let scope = Some(scope).filter(|scope| !options.all_requests && !scope.is_everything());
    let evaluator = Evaluator {
        scenario,
        grid: &grid,
        goal: &goal,
        slot: &*slot,
        scope,
        is_goal_only: false,
    };
    let progress = job.console.start_progress();
    let sweep = Sweep::run(&evaluator, &progress)?;
    let (best, has_winner) = ([grid.limiter(&sweep.best)], sweep.has_winner());
    let scenario = evaluator.scenario_with(&best, None)?;
    let results = scenario.run(Default::default()).with_context(|| {
        format!(
            "cannot finish even the best candidate, {}",
            grid.label(&sweep.best)
        )
    })?;
    let run_in = |scope| {
        evaluator
            .scenario_with(&best, Some(scope))?
            .run(Default::default())
    };
    let in_scope = evaluator.scope.as_ref().map(run_in).transpose()?;
    let measured = &in_scope.as_ref().unwrap_or(&results).policies[0];
    ensure!(
        measured.counts().attempts() > 0,
        "the limiter applies to no request, so there is nothing to tune it on"
    );
    // In a log, a limiter cannot change what happens to a class that it never applies to.
    let is_unaffected = |required: &Requirement| {
        let offered = |class: &String| OFFERED.for_class(class).of(measured);
        required.metric.class.as_ref().and_then(offered) == Some(Value::Count(0))
    };
    ensure!(
        scenario.plan.file.is_some() || !goal.requirements.iter().all(is_unaffected),
        "the limiter applies to no request of the required classes, so any limit would qualify"
    );
    let holdout = has_winner.then(|| holdout(&sweep)).transpose()?;
    let config = has_winner.then(|| match &zone {
        Some(zone) => zone.write_patch(&best[0], &folder.staging),
        None => snippet::section(&sweep, &options.server_fields),
    });
    let config = config.transpose()?;
    drop(progress);

    let mut spec = match &options.zone {
        Some(zone) => zone.name.clone(),
        None => shareable_spec(&options.limiter, &scenario.traffic),
    };
    for (key, value) in grid.values(&sweep.best) {
        spec = spec_with(&spec, key, Some(&value.text));
    }
    let mut verdict = advice(&sweep, &spec, measured);
    verdict.extend(zone.and_then(|zone| zone.dry_run));
    verdict.extend(holdout.iter().flat_map(|section| section.lines.clone()));
    let overview = Section {
        title: "The sweep".into(),
        lines: options.introduction(&scenario, &grid),
        table: Some(sweep.shortlist()),
        picture: Some(heat_map(&sweep, &folder.font)),
        ..Section::default()
    };
    let table = sweep.table();
    write_table(&folder.staging, SWEEP, &table)?;
    write_table(&folder.staging, REQUIREMENTS, &sweep.requirements())?;
    let mut printout = Printout::new(table, Status::of_check(has_winner));
    printout.text(verdict.clone());
    printout.section(&overview);
    config.iter().for_each(|config| printout.section(config));

    let mut report = folder.report(&scenario, &results);
    if let Some(in_scope) = &in_scope {
        report.lead_with(in_scope);
    }
    report.finding.splice(0..0, verdict);
    report
        .sections
        .extend([Some(overview), holdout, config].into_iter().flatten());
    printout
        .footer
        .push(folder.save(&report, Kind::Simulation)?);
    Ok(printout)
}
