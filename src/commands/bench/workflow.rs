//! `limsim bench`: what each algorithm costs in a real process.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::machine::{self, Machine, Observer};
use super::schedule::{Options, Schedule};
use super::{DEFAULT_LIMITERS, Row, Sharing, Subject, chart, most_threads, tables};
use crate::commands::workflow::{Block, Job, Printout};
use crate::config::{SpecError, Table, unique_names};
use crate::limiter::AlgorithmConfig;
use crate::output::folder::Kind;
use crate::output::report::write_table;
use crate::units::{Nanos, counted, significant};

const TABLE: &str = "bench.csv";
const MACHINE: &str = "machine.json";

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
    let subjects = subjects(&options.limiters)?;
    let schedule = Schedule::new(&subjects, &options)?;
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

fn subjects(specs: &[String]) -> anyhow::Result<Vec<Subject>> {
    let limiters: Vec<_> = specs.iter().map(|spec| read(spec)).try_collect()?;
    let given = limiters
        .iter()
        .map(|(name, config)| (name.as_deref(), config.name()));
    let names = unique_names(given);
    if let Some(name) = names.iter().duplicates().next() {
        bail!("two limiters are named `{name}`");
    }
    let subject = |(name, (_, config))| Subject { name, config };
    Ok(names.into_iter().zip(limiters).map(subject).collect())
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
fn read(spec: &str) -> Result<(Option<String>, AlgorithmConfig), SpecError> {
    let mut table = Table::from_spec("algorithm", spec)?;
    let algorithm = table.choice("algorithm", AlgorithmConfig::NAMES)?;
    if table.contains("key") {
        let error = table
            .place_of("key")
            .error("`bench` makes up its own keys, so it takes no `key`");
        return Err(error.with_help("--keys says how many there are"));
    }
    Ok((table.name()?, AlgorithmConfig::read(algorithm, &mut table)?))
}

fn or_default<T: Clone>(given: &[T], default: &[T]) -> Vec<T> {
    if given.is_empty() { default } else { given }.to_vec()
}

fn ascending<T: Ord>(values: Vec<T>) -> Vec<T> {
    values.into_iter().sorted().dedup().collect()
}
