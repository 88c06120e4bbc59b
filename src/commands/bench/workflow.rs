//! `limsim bench`: what each algorithm costs in a real process.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use crate::commands::bench::machine::{self, Machine, Observer};
use crate::commands::bench::{
    DEFAULT_LIMITERS, Plan, Row, Schedule, Sharing, Subject, chart, most_threads, tables,
};
use crate::commands::workflow::{Block, Job, Printout};
use crate::config::{self, SpecError, unique_names};
use crate::limiter::AlgorithmConfig;
use crate::output::folder::Kind;
use crate::output::report::write_table;
use crate::units::{Nanos, Period, counted, significant};

const TABLE: &str = "bench.csv";
const MACHINE: &str = "machine.json";

/// What to measure. An empty list stands for its default.
#[derive(Debug, Clone)]
pub struct Options {
    /// A SPEC for each limiter.
    pub limiters: Vec<String>,
    pub threads: Vec<u32>,
    pub keys: Vec<u32>,
    pub sharing: Vec<Sharing>,
    /// About how long the whole benchmark takes.
    pub time: Period,
}

pub fn run(options: &Options, job: &Job<'_>) -> anyhow::Result<Printout> {
    let plan = options.plan()?;
    let schedule = Schedule::new(&plan)?;
    let folder = job.open("bench", &[], [TABLE, MACHINE, chart::FILE])?;
    job.console.notes(&schedule.notes);

    let observer = Observer::start().context("cannot describe this machine")?;
    let rows = schedule.run(job.console.start_progress())?;
    let machine = observer.finish(&rows);

    let (table, staging) = (tables::complete(&rows), &folder.staging);
    write_table(staging, TABLE, &table)?;
    staging.write(MACHINE, serde_json::to_string_pretty(&machine)? + "\n")?;
    let picture = chart::draw(&rows, &machine);
    staging.write(&picture.file, &picture.png)?;

    let mut printout = summarise(&rows, &machine);
    printout.data = Some(table);
    printout.footer.push(folder.commit(Kind::Timing)?);
    for warning in &machine.warnings {
        printout.footer.push(format!("warning: {warning}"));
    }
    Ok(printout)
}

impl Options {
    fn plan(&self) -> anyhow::Result<Plan> {
        ensure!(self.time.get() <= Nanos::HOUR, "--time must be at most 1h");
        let specs = or_default(&self.limiters, &DEFAULT_LIMITERS.map(String::from));
        let limiters: Vec<_> = specs.iter().map(|spec| read(spec)).try_collect()?;
        let names = unique_names(
            limiters
                .iter()
                .map(|(name, rule)| (name.as_deref(), rule.name())),
        );
        if let Some(name) = names.iter().duplicates().next() {
            bail!("two limiters are named `{name}`");
        }
        let subject = |(name, (_, rule))| Subject { name, rule };
        Ok(Plan {
            subjects: names.into_iter().zip(limiters).map(subject).collect(),
            sharings: ascending(or_default(&self.sharing, &Sharing::ALL)),
            threads: ascending(or_default(&self.threads, &[1, 2, machine::cores()])),
            keys: ascending(self.keys.clone()),
            time: self.time.get(),
        })
    }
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

/// A SPEC's own name, if it has one, and its rule.
fn read(spec: &str) -> Result<(Option<String>, AlgorithmConfig), SpecError> {
    let mut table = config::Table::from_spec("algorithm", spec)?;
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
