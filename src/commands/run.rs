//! `limsim run`: what each limiter does to a scenario's traffic.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::workflow::{Block, Checks, Job, Printout, Status, ensure_backend};
use crate::config::Override;
use crate::output::answer::Answer;
use crate::output::folder::{Kind, file_stem};
use crate::output::report::{files, write_table};
use crate::output::section::Section;
use crate::output::seeds;
use crate::output::summary::summary;
use crate::output::table::Table;
use crate::scenario::{Plan, Scenario};
use crate::sim;
use crate::units::{counted, grouped};

/// The most seeds times policies, since the summary of each stays in memory.
const MAX_SUMMARY_ROWS: u64 = 200_000;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub scenarios: Vec<PathBuf>,
    /// Changes to the keys of each scenario.
    pub set: Vec<Override>,
    /// Replaces each scenario's own seed.
    pub seed: Option<u64>,
    /// How many seeds to run in a row.
    pub seeds: Option<u64>,
    /// Whether to write `decisions.csv`.
    pub decisions: bool,
}

/// Reads all scenarios, and then runs each when its printout is asked for. With several, the last
/// printout has the CSV or JSON data of them all, and the others have none.
pub fn run(
    options: &Options,
    job: &Job<'_>,
) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Printout>>> {
    let paths = &options.scenarios;
    let read = |path: &PathBuf| {
        anyhow::Ok(Plan::parse_with(
            path,
            Plan::read_text(path)?,
            &options.set,
        )?)
    };
    let plans: Vec<Plan> = paths.iter().map(read).try_collect()?;
    let mut duplicates = plans.iter().duplicates_by(|plan| plan.name.to_lowercase());
    if let Some(plan) = duplicates.next() {
        bail!(
            "two scenarios are called `{}`, and would share a result folder: give one another `name`",
            plan.name
        );
    }
    plans.iter().try_for_each(ensure_backend)?;
    let inputs = plans.iter().flat_map(Plan::files).collect_vec();
    let load = |plan: Plan| plan.load_keeping_paths(options.decisions);
    let mut together = Table::default();
    let run_next = move |(index, mut plan): (usize, Plan)| {
        let (name, mut job) = (plan.name.clone(), job.clone());
        job.command.files = vec![paths[index].clone()];
        plan.seed = options.seed.unwrap_or(plan.seed);
        if paths.len() == 1 {
            return run_one(&load(plan)?, options, &job, &inputs);
        }
        job.out = job.out.map(|out| out.join(file_stem(&name)));
        let mut printout = run_one(&load(plan)?, options, &job, &inputs)?;
        together.append("scenario", &name, &printout.data.unwrap_or_default());
        printout.data = (index + 1 == paths.len()).then(|| together.clone());
        printout.blocks.insert(0, Block::Heading(name));
        Ok(printout)
    };
    Ok(plans.into_iter().enumerate().map(run_next))
}

fn run_one(
    scenario: &Scenario,
    options: &Options,
    job: &Job<'_>,
    inputs: &[PathBuf],
) -> anyhow::Result<Printout> {
    let (plan, count) = (&scenario.plan, options.seeds.unwrap_or(1));
    ensure!(
        count * plan.policies.len() as u64 <= MAX_SUMMARY_ROWS,
        "--seeds times the number of policies can be at most {}",
        grouped(MAX_SUMMARY_ROWS)
    );
    let mut checks = Checks::new(scenario, count);
    job.console.notes(&scenario.notes);
    let folder = job.open(&plan.name, inputs, files(plan, options.decisions))?;
    let failure = || format!("cannot finish {}", job.command.files[0].display());

    let mut results = folder.simulate(scenario).with_context(failure)?;
    checks.check(&results).with_context(failure)?;
    let mut summaries = vec![(plan.seed, summary(scenario, &results))];
    let verdict_of = |results: &_| Answer::new(scenario, results).verdict.remove(0);
    let mut seed_verdicts = Vec::from_iter((count > 1).then(|| verdict_of(&results)));
    let mut collapses = seeds::Collapses::default();
    collapses.add(&results);
    let progress = job.console.start_progress();
    for index in 1..count {
        progress(index as f64 / count as f64);
        let seed = plan.seed.wrapping_add(index);
        let results = scenario.run(sim::Options {
            seed: Some(seed),
            ..sim::Options::default()
        });
        let results = results.with_context(failure)?;
        checks.check(&results).with_context(failure)?;
        summaries.push((seed, summary(scenario, &results)));
        seed_verdicts.push(verdict_of(&results));
        collapses.add(&results);
    }
    drop(progress);

    // The report describes only the first seed. If `checks` has judged the availability target over
    // all seeds, the target is removed so that the report does not judge it again.
    let verdicts = checks.target_verdicts();
    if !verdicts.is_empty() {
        for policy in &mut results.policies {
            policy.settings.target.availability = None;
        }
    }
    let mut report = folder.report(scenario, &results);
    report.summary.clone_from(&summaries[0].1);
    report.target_verdicts.clone_from(&verdicts);

    let mut answer = Answer::new(scenario, &results);
    let mut printout = Printout::new(report.summary.clone(), Status::Success);
    if options.seeds.is_some() {
        let ranges = seeds::ranges(&summaries);
        write_table(&folder.staging, "seeds.csv", &seeds::by_seed(&summaries))?;
        write_table(&folder.staging, "ranges.csv", &ranges)?;
        printout.data = Some(ranges);
        answer.table = seeds::overview(&summaries, &report.headline.columns);
        let title = format!("Across {}", counted(count, "seed"));
        report
            .sections
            .push(Section::new(title, Vec::new(), Some(answer.table.clone())));
    }
    // The page lists every problem by its kind, so it takes only the verdicts from here.
    let mut lines = [answer.verdict.clone(), verdicts.clone()].concat();
    let mut printed = [answer.verdict, answer.problems, verdicts.clone()].concat();
    if count > 1 {
        let counts = seed_verdicts.iter().counts();
        let usual = seed_verdicts.iter().max_by_key(|verdict| counts[verdict]);
        let usual = usual.expect("there are several seeds");
        let usual = format!("In {} of {count} seeds: {usual}", counts[usual]);
        lines = [vec![usual], collapses.sentences(), verdicts].concat();
        printed.clone_from(&lines);
        let which = format!("With seed {}, the first of {count}:", plan.seed);
        report.finding.insert(0, which);
    }
    report.finding.splice(0..0, lines);
    printout.wrapped_text(&printed);
    printout.table_for_screen(&answer.table);

    printout.status = Status::of_check(checks.failures.is_empty());
    if !checks.failures.is_empty() {
        printout.text(checks.failures.clone());
        report
            .sections
            .push(Section::new("Expectations", checks.failures, None));
    } else if !plan.expectations.is_empty() {
        let expectations = counted(plan.expectations.len() as u64, "expectation");
        printout.text([format!("{expectations} held.")]);
    }
    let saved = folder.save(&report, Kind::Simulation)?;
    printout.footer.push(saved);
    Ok(printout)
}
