//! The flags of `limsim bench`.

use clap::value_parser;

use super::choices::choices;
use super::job::Destination;
use super::print::Output;
use crate::commands::bench::{self, Sharing};
use crate::commands::workflow::{CommandLine, Status};
use crate::units::Period;

const MAX_THREADS: i64 = 1_024;
const MAX_KEYS: i64 = 20_000_000;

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
          value_parser = value_parser!(u32).range(1..=MAX_THREADS))]
    threads: Vec<u32>,

    /// How many keys the requests are spread over
    #[arg(long, value_name = "N,...", value_delimiter = ',', allow_negative_numbers = true,
          default_value = "1,1000,1000000", value_parser = value_parser!(u32).range(1..=MAX_KEYS))]
    keys: Vec<u32>,

    /// How threads share a limiter [default: every way]
    #[arg(long, value_name = "WAY,...", value_delimiter = ',', value_parser = choices::<Sharing>())]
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
    pub fn execute(self, command: CommandLine) -> anyhow::Result<Status> {
        let options = bench::Options {
            limiters: self.limiters,
            threads: self.threads,
            keys: self.keys,
            sharing: self.sharing,
            time: self.time,
        };
        let job = self.destination.job(command);
        self.output.print(bench::run(&options, &job)?)
    }
}
