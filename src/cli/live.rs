//! The flags of `limsim live`.

use std::path::PathBuf;

use super::choices::choices;
use super::job::Destination;
use super::print::Output;
use crate::commands::live::{self, Align, Headers};
use crate::commands::workflow::{CommandLine, Status};
use crate::units::{Period, Share};

/// Send a scenario's traffic to a real server: does it behave like the model?
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  limsim live scenarios/live/lua-counter.toml
  limsim live limit.toml --url http://127.0.0.1:8080/ --key-header X-Api-Key")]
pub struct Args {
    /// A scenario file, in TOML
    #[arg(value_name = "SCENARIO")]
    scenario: PathBuf,

    /// Where to send GET requests [default: a built-in server with the scenario's first limiter]
    #[arg(long)]
    url: Option<String>,

    #[command(flatten)]
    destination: Destination,

    /// The seed to use in place of the scenario's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Send to a host that is not loopback without asking
    #[arg(long, short)]
    yes: bool,

    /// The header that carries each client's key
    #[arg(long, value_name = "NAME", default_value = "X-Client")]
    key_header: String,

    /// A header for every request, as 'Name: value'. It is never written to the results
    #[arg(long, short = 'H', value_name = "HEADER")]
    header: Vec<String>,

    /// The statuses that mean a rejection. 444 is a connection closed without a response, as in nginx
    #[arg(long, value_name = "STATUS", value_delimiter = ',', default_value = "429,503",
          value_parser = clap::value_parser!(u16).range(200..600))]
    rejected: Vec<u16>,

    /// Ask for a trace's own paths, below the URL
    #[arg(long)]
    trace_paths: bool,

    /// The most connections open at once. Each request in flight needs one
    #[arg(long, value_name = "N", default_value_t = 256,
          value_parser = clap::value_parser!(u16).range(1..))]
    connections: u16,

    /// How long a request may take [default: the scenario's, or 10s more than any model takes]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,

    /// Do not stop for sustained errors, timeouts or lateness
    #[arg(long)]
    keep_going: bool,

    /// Whether to wait for the edge of a window that follows the clock
    #[arg(long, value_name = "WHEN", value_parser = choices::<Align>(), default_value = "auto")]
    align: Align,

    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,

    /// Exit with 1 unless some model agrees with the server on this share of all requests sent, such as 95%
    #[arg(long, value_name = "SHARE")]
    min_agreement: Option<Share>,

    /// Also write decisions.csv, with the server's and each model's verdict on every request
    #[arg(long)]
    decisions: bool,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self, command: CommandLine) -> anyhow::Result<Status> {
        let options = live::Options {
            scenario: self.scenario,
            target: self.url.as_deref().map(str::parse).transpose()?,
            headers: Headers::read(&self.key_header, &self.header)?,
            seed: self.seed,
            yes: self.yes,
            rejected: self.rejected,
            trace_paths: self.trace_paths,
            connections: self.connections.into(),
            timeout: self.timeout,
            keep_going: self.keep_going,
            align: self.align,
            ca_cert: self.ca_cert,
            min_agreement: self.min_agreement,
            decisions: self.decisions,
        };
        let job = self.destination.job(command);
        self.output.print(live::run(&options, job)?)
    }
}
