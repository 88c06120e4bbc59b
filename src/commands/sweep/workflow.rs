//! `limsim sweep`, from its options to its results.

use std::path::PathBuf;

use itertools::Itertools;

use super::chart;
use super::grid::{self, Loads, Varied};
use super::simulate::Sweep;
use super::tables::Findings;
use crate::commands::workflow::{Job, Printout, Status};
use crate::config::{Override, printable};
use crate::metrics::Requirement;
use crate::output::folder::Kind;
use crate::output::html;
use crate::output::report::write_table;
use crate::output::section::Section;
use crate::traffic::Load;
use crate::units::grouped;

const SWEEP: &str = "sweep.csv";
const CAPACITY: &str = "capacity.csv";
const PAGE: &str = "report.html";

const DEFAULT_LOADS: &str = "0.5..2:0.1";
/// The width of the verdict on the terminal.
const COLUMNS: usize = 100;
/// The most rows of the table on the terminal.
const MAX_PRINTED: usize = 24;

#[derive(Debug, Clone)]
pub struct Options {
    pub scenario: PathBuf,
    /// By default a range around 1, or just 1 if a key is varied.
    pub loads: Option<Loads>,
    pub vary: Vec<Varied>,
    pub set: Vec<Override>,
    pub requirements: Vec<Requirement>,
    /// Replaces the scenario's own seed.
    pub seed: Option<u64>,
}

pub fn run(options: &Options, job: &Job<'_>) -> anyhow::Result<Printout> {
    let Loads(loads) = match &options.loads {
        Some(loads) => loads.clone(),
        None if options.vary.is_empty() => DEFAULT_LOADS.parse()?,
        None => Loads(vec![Load::ONE]),
    };
    let mut variants = grid::variants(&options.scenario, &options.set, &options.vary)?;
    if !options.vary.iter().any(|key| key.path == "seed") {
        for variant in &mut variants {
            variant.plan.seed = options.seed.unwrap_or(variant.plan.seed);
        }
    }
    let name = &variants[0].plan.name;
    let inputs = variants.iter().flat_map(|variant| variant.plan.files());
    let capacity = (!options.requirements.is_empty()).then_some(CAPACITY);
    let files = [SWEEP, chart::FILE, PAGE].into_iter().chain(capacity);
    let folder = job.open(
        &format!("{name}-sweep"),
        &inputs.unique().collect_vec(),
        files,
    )?;

    let traffic = grid::traffic(&variants, &options.vary)?;
    let mut base = variants[0].plan.clone().over(traffic[0].clone())?;
    // A setting that the first variant does not use may be there for another.
    let unused = Vec::from_iter(
        variants
            .iter()
            .map(|variant| variant.plan.unused_settings()),
    );
    (base.notes).retain(|note| unused.iter().map(|own| own.contains(note)).all_equal());
    job.console.notes(&base.notes);
    let sweep = Sweep {
        base: &base,
        variants: &variants,
        traffic: &traffic,
        loads: &loads,
        requirements: &options.requirements,
    };
    sweep.check()?;
    let curves = sweep.run(&job.console.start_progress())?;
    let findings = Findings {
        curves,
        paths: options.vary.iter().map(|key| key.path.clone()).collect(),
        metrics: base.metrics(),
        requirements: &options.requirements,
        is_batch_job: base.settings.is_batch_job,
    };

    let (verdict, table, mut overview) =
        (findings.verdict(), findings.sweep(), findings.overview());
    let picture = chart::draw(&findings, name, &folder.font);
    write_table(&folder.staging, SWEEP, &table)?;
    if let Some(file) = capacity {
        write_table(&folder.staging, file, &findings.capacity())?;
    }
    folder.staging.write(&picture.file, &picture.png)?;
    let mut columns = vec!["load"];
    columns.extend(findings.paths.iter().map(String::as_str));
    columns.extend([
        "policy",
        "offered",
        "goodput",
        "good_rate",
        "p50_ms",
        "p99_ms",
        "job_finish_s",
        "job_rejections",
        "runs_away",
        "meets",
        "collapses_within_s",
    ]);
    let sections = [
        Section {
            title: "Summary".into(),
            table: Some(overview.clone()),
            picture: Some(picture),
            ..Section::default()
        },
        Section {
            title: "Each load".into(),
            table: Some(table.select(&columns)),
            ..Section::default()
        },
    ];
    let page = html::page_of_sections(&base, &job.command.arguments(&base), &verdict, &sections);
    folder.staging.write(PAGE, page)?;

    let mut printout = Printout {
        data: Some(table),
        status: Status::of_check(capacity.is_none() || findings.can_meet()),
        ..Printout::default()
    };
    let wrapped = verdict
        .iter()
        .map(|line| textwrap::fill(&printable(line), COLUMNS));
    printout.text(wrapped.collect_vec().join("\n").lines().map(String::from));
    let left_out = overview.rows.len().saturating_sub(MAX_PRINTED) as u64;
    overview.rows.truncate(MAX_PRINTED);
    printout.table(overview);
    printout.text((left_out > 0).then(|| format!("{PAGE} has {} more.", grouped(left_out))));
    printout.footer.push(folder.commit(Kind::Simulation)?);
    Ok(printout)
}
