//! `limsim bench`: what each algorithm costs in a real process.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::machine::{self, Machine, Observer};
use super::schedule::{Options, Schedule};
use super::{DEFAULT_LIMITERS, NamedLimiter, Row, Sharing, chart, most_threads, tables};
use crate::commands::workflow::{Block, Job, Printout};
use crate::commands::worst::read_limiter;
use crate::config::{SpecError, unique_names};
use crate::limiter::AlgorithmConfig;
use crate::output::folder::Kind;
use crate::output::report::write_table;
use crate::units::{Nanos, counted, significant};

const TABLE: &str = "bench.csv";
const MACHINE: &str = "machine.json";

/// Keys that act around an algorithm, not in it.
const UNTIMED_KEYS: &str = "key when unless paths except_paths except_clients counts ban";

pub fn run(options: &Options, job: &Job<'_>) -> anyhow::Result<Printout> {
    ensure!(
        options.time.get() <= Nanos::HOUR,
        "--time must be at most 1h"
    );
    let options = Options {
        limiters: or_default(&options.limiters, &DEFAULT_LIMITERS.map(String::from)),
        sharing: ascending(or_default(&options.sharing, &Sharing::ALL)),
        threads: ascending(or_default(&options.threads, &[1, 2, machine::cores()])),
        keys: ascending(options.keys.clone()),
        time: options.time,
    };
    let limiters = named_limiters(&options.limiters, job)?;
    let schedule = Schedule::new(&limiters, &options)?;
    let folder = job.open("bench", &[], [TABLE, MACHINE, chart::FILE])?;
    job.console.notes(&schedule.notes);

    let observer = Observer::start().context("cannot describe this machine")?;
    let rows = schedule.run(job.console.start_progress())?;
    let machine = observer.finish(&rows);

    let (table, staging) = (tables::complete(&rows), &folder.staging);
    write_table(staging, TABLE, &table)?;
    staging.write(MACHINE, serde_json::to_string_pretty(&machine)? + "\n")?;
    let picture = chart::draw(&rows, &machine, &folder.font);
    staging.write(&picture.file, &picture.png)?;

    let mut printout = summarise(&rows, &machine);
    printout.data = Some(table);
    printout.footer.push(folder.commit(Kind::Timing)?);
    for warning in &machine.warnings {
        printout.footer.push(format!("warning: {warning}"));
    }
    Ok(printout)
}

fn named_limiters(specs: &[String], job: &Job<'_>) -> anyhow::Result<Vec<NamedLimiter>> {
    let limiters: Vec<_> = specs.iter().map(|spec| read(spec, job)).try_collect()?;
    let given = limiters
        .iter()
        .map(|(name, config)| (name.as_deref(), config.name()));
    let names = unique_names(given);
    if let Some(name) = names.iter().duplicates().next() {
        bail!("two limiters are named `{name}`");
    }
    let named = |(name, (_, config))| NamedLimiter { name, config };
    Ok(names.into_iter().zip(limiters).map(named).collect())
}

fn summarise(rows: &[Row], machine: &Machine) -> Printout {
    let threads = most_threads(rows);
    let shared = format!(
        "Shared by {}, on the real clock: millions of decisions a second",
        counted(threads.into(), "thread")
    );
    let sections = [
        ("One thread, with the time passed in", tables::alone(rows)),
        (&shared, tables::contended(rows, threads)),
    ];
    let mut printout = Printout::default();
    for (title, table) in sections {
        if !table.rows.is_empty() {
            printout.blocks.push(Block::Heading(title.into()));
            printout.table(table);
        }
    }
    printout.text([format!(
        "On {machine}, each p99 and each shared decision includes {} ns for reading the clock.",
        significant(machine.clock_reading_ns, 2)
    )]);
    printout
}

/// A SPEC's own name, if it has one, and its limiter.
fn read(spec: &str, job: &Job<'_>) -> Result<(Option<String>, AlgorithmConfig), SpecError> {
    let (stage, config) = read_limiter(spec, "bench")?;
    if let Some(key) = UNTIMED_KEYS
        .split(' ')
        .find(|key| stage.table.contains(key))
    {
        let name = config.name();
        job.console.notes(&[format!("only {name}'s own decision is timed, without its `{key}`; --keys says how many keys there are")]);
    }
    Ok((stage.table.contains("name").then_some(stage.name), config))
}

fn or_default<T: Clone>(given: &[T], default: &[T]) -> Vec<T> {
    if given.is_empty() { default } else { given }.to_vec()
}

fn ascending<T: Ord>(values: Vec<T>) -> Vec<T> {
    values.into_iter().sorted().dedup().collect()
}
