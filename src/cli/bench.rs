//! `limsim bench`: what each algorithm costs in a real process.

use anyhow::{Context, bail, ensure};
use clap::{ValueEnum, value_parser};
use itertools::Itertools;

use super::Status;
use super::print::{Output, note};
use super::simulate::{Destination, Progress};
use crate::commands::bench::machine::{self, Machine, Observer};
use crate::commands::bench::{
    DEFAULT_LIMITERS, Plan, Row, Schedule, Sharing, Subject, chart, most_threads, tables,
};
use crate::config::{self, SpecError, unique_names};
use crate::limiter::AlgorithmConfig;
use crate::output::folder::{Kind, Staging};
use crate::output::table::Format;
use crate::units::{Nanos, Period, counted, significant};

const TABLE: &str = "bench.csv";
const MACHINE: &str = "machine.json";

const MOST_THREADS: i64 = 1_024;
const MOST_KEYS: i64 = 20_000_000;

/// Measure what each algorithm costs in time, contention and memory
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim bench
  limsim bench -l 'token-bucket rate=100/m' -l 'sliding-log limit=100 window=1m' --time 5s
  limsim bench --threads 1,8 --keys 1 --sharing mutex,atomic")]
#[command(mut_arg("out", |out| out.help("The folder for the result files [default: results/bench]")))]
pub struct Args {
    /// A limiter to measure; repeat it to compare several [default: every algorithm, at 10 a second]
    #[arg(short, long = "limiter", value_name = "SPEC")]
    limiters: Vec<String>,

    /// How many threads share a limiter [default: 1, 2 and all cores]
    #[arg(long, value_name = "N,...", value_delimiter = ',', allow_negative_numbers = true,
          value_parser = value_parser!(u32).range(1..=MOST_THREADS))]
    threads: Vec<u32>,

    /// How many keys the requests are spread over
    #[arg(long, value_name = "N,...", value_delimiter = ',', allow_negative_numbers = true,
          default_value = "1,1000,1000000", value_parser = value_parser!(u32).range(1..=MOST_KEYS))]
    keys: Vec<u32>,

    /// How threads share a limiter [default: every way]
    #[arg(
        long,
        value_name = "WAY,...",
        value_delimiter = ',',
        ignore_case = true
    )]
    sharing: Vec<Sharing>,

    /// About how long the whole benchmark takes
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "20s",
        allow_hyphen_values = true
    )]
    time: Period,

    #[command(flatten)]
    destination: Destination,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let plan = self.plan()?;
        let schedule = Schedule::new(&plan)?;
        let folder = self.destination.folder("bench");
        let staging = Staging::begin(&folder)?.reserve([TABLE, MACHINE, chart::FILE])?;
        for line in &schedule.notes {
            note(format_args!("note: {line}"));
        }

        let observer = Observer::start().context("cannot describe this machine")?;
        let progress = Progress::new();
        let rows = schedule.run(|done| progress.show(done))?;
        let machine = observer.finish(&rows);
        drop(progress);

        let table = tables::complete(&rows);
        table.write(Format::Csv, &mut staging.create(TABLE)?)?;
        staging.write(MACHINE, serde_json::to_string_pretty(&machine)? + "\n")?;
        let picture = chart::draw(&rows, &machine);
        staging.write(&picture.file, &picture.png)?;
        staging.commit(Kind::Timing)?;

        if self.output.format.is_for_people() {
            self.summarise(&rows, &machine)?;
        } else {
            self.output.table(&table)?;
        }
        note(format_args!("Wrote {}", folder.display()));
        for warning in &machine.warnings {
            note(format_args!("warning: {warning}"));
        }
        Ok(Status::Success)
    }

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
            sharings: ascending(or_default(&self.sharing, Sharing::value_variants())),
            threads: ascending(or_default(&self.threads, &[1, 2, machine::cores()])),
            keys: ascending(self.keys.clone()),
            time: self.time.get(),
        })
    }

    fn summarise(&self, rows: &[Row], machine: &Machine) -> anyhow::Result<()> {
        let threads = most_threads(rows);
        let shared = format!(
            "Shared by {}, on the real clock: millions of decisions a second",
            counted(threads.into(), "thread")
        );
        let sections = [
            ("One thread, with the time passed in", tables::alone(rows)),
            (&shared, tables::contended(rows, threads)),
        ];
        let filled = sections.iter().filter(|(_, table)| !table.rows.is_empty());
        for (place, (title, table)) in filled.enumerate() {
            self.output.say_heading(title, place == 0)?;
            self.output.table(table)?;
        }
        self.output.paragraph(&[format!(
            "On {machine}, each p99 and each shared decision includes {} ns for reading the clock.",
            significant(machine.clock_reading_ns, 2)
        )])
    }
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
