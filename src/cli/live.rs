//! `limsim live`: whether a real server behaves like the models.

mod partial;
mod report;

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, bail, ensure};
use hyper::StatusCode;
use itertools::Itertools;

use self::partial::stage_partial;
use super::Status;
use super::print::{Output, note};
use super::simulate::{Destination, Progress, print_notes};
use crate::commands::live::{
    self, Align, Consent, Dialer, Headers, Limits, Messages, Recording, Sender, Server, Start,
    Stop, Survey, Target,
};
use crate::output::folder::{Kind, Staging, on_interrupt};
use crate::output::metric::Expectations;
use crate::scenario::{Plan, Scenario};
use crate::units::{Nanos, Period, Share, counted, grouped};

/// The default timeout, on top of the longest that a model takes.
const PATIENCE: Nanos = Nanos::from_secs(10);

/// The most connections that are opened before the start.
const MOST_WARM: usize = 1_000;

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

    /// The statuses that mean a rejection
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
    #[arg(long, value_enum, value_name = "WHEN", default_value_t)]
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

/// A run that is over.
struct Measured {
    recording: Recording,
    limits: Limits,
    /// Where the requests went, in words.
    place: String,
    /// The same as arguments, without anything secret.
    url: Option<String>,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let target: Option<Target> = self.url.as_deref().map(str::parse).transpose()?;
        let headers = Headers::read(&self.key_header, &self.header)?;
        let mut scenario = self.load()?;
        let mut folder = self.destination.folder(&scenario.plan.name);
        let files = self.files(&scenario);
        let mut staging = Staging::begin(&folder)?.reserve(&files)?;
        let measured = self.measure(&mut scenario, target, headers)?;
        let stop = measured.recording.stop;
        if let Some((_, end)) = stop {
            if measured.recording.is_empty() {
                note("Stopped before any request was sent.");
                return Ok(Status::Interrupted);
            }
            live::cut_short(&mut scenario, end);
        }
        let is_whole = stop.is_none() && measured.recording.has_response();
        if !is_whole {
            scenario.plan.expectations.clear();
            (folder, staging) = stage_partial(&folder, &files)?;
        }
        let kind = if is_whole {
            Kind::Timing
        } else {
            Kind::Partial
        };
        let status = self.report(&scenario, &measured, staging, kind)?;
        note(format_args!("Results are in {}", folder.display()));
        match stop {
            None if is_whole => Ok(status),
            None => bail!("the server answered no request"),
            Some((Stop::Interrupted, _)) => Ok(Status::Interrupted),
            Some((Stop::Errors, _)) => bail!("sustained errors or timeouts stopped the run"),
            Some((Stop::Behind(_), _)) => bail!("the generator fell too far behind to go on"),
        }
    }

    fn load(&self) -> anyhow::Result<Scenario> {
        let mut plan = Plan::read(&self.scenario)?;
        plan.seed = self.seed.unwrap_or(plan.seed);
        let notes = live::adapt(&mut plan);
        let mut scenario = plan.load_keeping_paths(self.trace_paths)?;
        scenario.notes.extend(notes);
        let has_paths = scenario.traffic.traces().any(|trace| trace.paths.is_some());
        ensure!(
            has_paths || !self.trace_paths,
            "--trace-paths needs a trace with paths, and the scenario has none"
        );
        if has_paths && !self.trace_paths && self.url.is_some() {
            let line =
                "The trace's requests all go to the URL itself: --trace-paths sends their paths.";
            scenario.notes.push(line.into());
        }
        Expectations::of(&scenario)?;
        print_notes(&scenario);
        Ok(scenario)
    }

    fn measure(
        &self,
        scenario: &mut Scenario,
        target: Option<Target>,
        headers: Headers,
    ) -> anyhow::Result<Measured> {
        let survey = Survey::of(scenario)?;
        ensure!(survey.requests > 0, "the scenario has no request to send");
        let (target, server) = match target {
            Some(target) => (target, None),
            None => {
                let server = Server::bind().context("cannot start the built-in server")?;
                (server.target.clone(), Some(server))
            }
        };
        let url = server.is_none().then(|| target.to_string());
        let place = url.clone().unwrap_or_else(|| built_in(scenario));
        note(format_args!(
            "This sends {} in {}, at most {} in a second, to {place}",
            counted(survey.requests, "GET request"),
            scenario.settings.duration(),
            grouped(survey.peak),
        ));
        self.get_consent(&target)?;

        let mut limits = self.limits(scenario, survey)?;
        if let Some(line) = limits.fit_open_files(server.is_some())? {
            note(format_args!("note: {line}"));
            scenario.notes.push(line);
        }
        let sender = Sender {
            dialer: Dialer::reach(&target, self.ca_cert.as_deref())?,
            limits: limits.clone(),
            warm: (survey.burst as usize)
                .min(limits.connections)
                .min(MOST_WARM),
            interrupted: Arc::new(AtomicBool::new(false)),
        };
        let start = match server {
            Some(_) => Start::after(sender.lead()),
            None => self.wait_for_edge(scenario, sender.lead()),
        };
        let (start, scenario) = (start.instant(), &*scenario);
        let mut messages = Messages::new(scenario, &target, headers)?;
        (messages.sends_trace_paths, messages.is_labelled) = (self.trace_paths, server.is_some());
        let (interrupted, progress) = (sender.interrupted.clone(), Progress::new());
        on_interrupt(move || interrupted.store(true, Ordering::Relaxed));
        let send = || sender.send(scenario, messages, start, &|done| progress.show(done));
        let recording = match server {
            Some(server) => server.during(scenario, start, limits.rejections[0], send),
            None => send(),
        }?;
        Ok(Measured {
            recording,
            limits,
            place,
            url,
        })
    }

    fn limits(&self, scenario: &Scenario, survey: Survey) -> anyhow::Result<Limits> {
        let timeout = self.timeout.or(scenario.plan.client.timeout);
        let rejections = self.rejected.iter().map(|&code| StatusCode::from_u16(code));
        Ok(Limits {
            connections: self.connections.into(),
            timeout: timeout.map_or(PATIENCE + survey.slowest, Period::get),
            rejections: rejections.try_collect()?,
            keep_going: self.keep_going,
        })
    }

    fn get_consent(&self, target: &Target) -> anyhow::Result<()> {
        match target.consent(self.yes, stdin().is_terminal()) {
            Consent::Given => {}
            Consent::Missing => bail!(
                "that host is not loopback, so nothing was sent: add --yes if you may send it this load"
            ),
            Consent::Ask => {
                note("That host is not loopback. Type yes if you may send it this load.");
                let mut answer = String::new();
                stdin().read_line(&mut answer)?;
                let is_yes = ["y", "yes"].contains(&&*answer.trim().to_lowercase());
                ensure!(is_yes, "not confirmed, so nothing was sent");
            }
        }
        Ok(())
    }

    /// Returns when the start is only `lead` away.
    fn wait_for_edge(&self, scenario: &mut Scenario, lead: Nanos) -> Start {
        let start = Start::aligned(scenario, self.align, lead);
        if let Some(window) = start.shifts {
            let line = format!(
                "The run does not wait for the edge of the {window} window (--align always does). The models follow the real clock, so they can differ from `limsim run`."
            );
            note(format_args!("note: {line}"));
            scenario.notes.push(line);
            live::drop_expectations(&mut scenario.plan)
                .inspect(|line| note(format_args!("note: {line}")));
        }
        if let Some(window) = start.waits_for {
            note(format_args!(
                "Waiting {} to start in step with the {window} window (--align never starts at once)",
                start.remaining().rounded()
            ));
        }
        start.sleep_until(lead);
        start
    }
}

fn built_in(scenario: &Scenario) -> String {
    let names =
        Server::limiter(scenario).map(|parts| parts.iter().map(|part| &part.name).join("+"));
    format!(
        "the built-in server, which runs {} and no backend",
        names.as_deref().unwrap_or("no limiter")
    )
}
