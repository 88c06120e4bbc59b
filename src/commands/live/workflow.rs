//! `limsim live`, from its options to the last request.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, bail, ensure};
use hyper::StatusCode;
use itertools::Itertools;

use super::clock::{Align, StartTime};
use super::connection::Connector;
use super::prepare::{
    MAX_REQUESTS, PlannedLoad, cut_short, keep_server_expectations, remove_retries,
    rename_live_policy,
};
use super::recording::Recording;
use super::report::{Measurement, files};
use super::request::{Headers, RequestBuilder};
use super::sender::Sender;
use super::server::Server;
use super::settings::SendSettings;
use super::target::Target;
use crate::commands::workflow::{
    Checks, Console, Job, Printout, Status, ensure_at_most, ensure_backend,
};
use crate::output::folder::on_interrupt;
use crate::request::Field;
use crate::scenario::{Plan, Scenario};
use crate::units::{Nanos, Period, Share, counted, grouped};

/// The default timeout is this much longer than any model takes over a request.
const TIMEOUT_MARGIN: Nanos = Nanos::from_secs(10);

/// The most connections that are opened before the start.
const MAX_EARLY_CONNECTIONS: usize = 1_000;

pub struct Options {
    pub scenario: PathBuf,
    /// Without a target, requests go to the built-in server.
    pub target: Option<Target>,
    pub headers: Headers,
    /// Replaces the scenario's own seed.
    pub seed: Option<u64>,
    /// Whether a host that is not loopback gets the load without a question.
    pub yes: bool,
    /// The statuses that mean a rejection. There must be at least one.
    pub rejected: Vec<u16>,
    /// Whether the requests of a trace ask for their own paths.
    pub trace_paths: bool,
    /// The most connections that are open at once.
    pub connections: usize,
    pub timeout: Option<Period>,
    /// Whether to go on in spite of sustained errors and lateness.
    pub keep_going: bool,
    pub align: Align,
    /// A PEM file of certificates to trust besides the system's.
    pub ca_cert: Option<PathBuf>,
    /// The share of requests on which some model must agree with the server.
    pub min_agreement: Option<Share>,
    /// Whether to write `decisions.csv`.
    pub decisions: bool,
}

pub fn run(options: &Options, mut job: Job<'_>) -> anyhow::Result<Printout> {
    let console = job.console;
    let mut scenario = options.load()?;
    ensure_at_most(MAX_REQUESTS, &scenario, "a live run")?;
    let failures = check_models(&scenario)?;
    keep_server_expectations(&mut scenario.plan);
    scenario.notes.extend(remove_retries(&mut scenario.plan));
    console.notes(&scenario.notes);

    job.command.url = options.target.as_ref().map(Target::to_string);
    let plan = &scenario.plan;
    let inputs = [plan.files(), Vec::from_iter(options.ca_cert.clone())].concat();
    let folder = job.open(&plan.name, &inputs, files(plan, options.decisions))?;

    let load = PlannedLoad::of(&scenario)?;
    ensure!(load.requests > 0, "the scenario has no request to send");
    let destination = (job.command.url.clone()).unwrap_or_else(|| Server::describe(&scenario));
    console.tell(&format!(
        "This sends {} in {}, at most {} in a second, to {destination}",
        counted(load.requests, "GET request"),
        scenario.settings.duration(),
        grouped(load.peak),
    ));
    let is_loopback = options.target.as_ref().is_none_or(Target::is_loopback);
    if !is_loopback && !options.yes {
        let question = "That host is not loopback. Type yes if you may send it this load.";
        match console.confirm(question)? {
            Some(is_yes) => ensure!(is_yes, "not confirmed, so nothing was sent"),
            None => bail!(
                "that host is not loopback, so nothing was sent: add --yes if you may send it this load"
            ),
        }
    }

    let mut settings = options.settings(&scenario, load)?;
    let note = settings.fit_open_files(options.target.is_none())?;
    console.notes(note.as_slice());
    scenario.notes.extend(note);
    let recording = options.send(&mut scenario, &settings, load, console)?;
    if let Some((_, end)) = recording.stop {
        if recording.records.is_empty() {
            return Ok(Printout {
                footer: vec!["Stopped before any request was sent.".into()],
                status: Status::Interrupted,
                ..Printout::default()
            });
        }
        cut_short(&mut scenario, end);
    }
    let measurement = Measurement {
        scenario,
        recording,
        settings,
        destination,
        failures,
    };
    measurement.save(folder, options.min_agreement)
}

/// Checks the models' expectations as `limsim run` does, before the scenario is fitted to the
/// real run. Returns the failures.
fn check_models(scenario: &Scenario) -> anyhow::Result<Vec<String>> {
    let mut checks = Checks::new(scenario, 1);
    if !scenario.plan.expectations.is_empty() {
        checks.check(&scenario.run(Default::default())?)?;
    }
    Ok(checks.failures)
}

impl Options {
    fn load(&self) -> anyhow::Result<Scenario> {
        let mut plan = Plan::read(&self.scenario)?;
        ensure_backend(&plan)?;
        plan.seed = self.seed.unwrap_or(plan.seed);
        let renamed = rename_live_policy(&mut plan);
        let mut scenario = plan.load_keeping_paths(self.trace_paths)?;
        scenario.notes.extend(renamed);
        let has_paths = scenario
            .traffic
            .traces()
            .any(|trace| trace.field(&Field::Path).is_some());
        ensure!(
            has_paths || !self.trace_paths,
            "--trace-paths needs a trace with paths, and the scenario has none"
        );
        if has_paths && !self.trace_paths && self.target.is_some() {
            let line =
                "The trace's requests all go to the URL itself: --trace-paths sends their paths.";
            scenario.notes.push(line.into());
        }
        Ok(scenario)
    }

    fn settings(&self, scenario: &Scenario, load: PlannedLoad) -> anyhow::Result<SendSettings> {
        let timeout = self.timeout.or(scenario.plan.client.timeout);
        let rejections = self.rejected.iter().map(|&code| StatusCode::from_u16(code));
        Ok(SendSettings {
            connections: self.connections,
            timeout: timeout.map_or(TIMEOUT_MARGIN + load.slowest, Period::get),
            rejections: rejections.try_collect()?,
            keep_going: self.keep_going,
        })
    }

    fn send(
        &self,
        scenario: &mut Scenario,
        settings: &SendSettings,
        load: PlannedLoad,
        console: &dyn Console,
    ) -> anyhow::Result<Recording> {
        let (target, server) = match &self.target {
            Some(target) => (target.clone(), None),
            None => {
                let server = Server::bind().context("cannot start the built-in server")?;
                (server.target.clone(), Some(server))
            }
        };
        let sender = Sender {
            connector: Connector::probe(&target, self.ca_cert.as_deref())?,
            settings: settings.clone(),
            early_connections: (load.burst as usize)
                .min(settings.connections)
                .min(MAX_EARLY_CONNECTIONS),
            interrupted: Arc::new(AtomicBool::new(false)),
        };
        let start = match server {
            Some(_) => StartTime::after(sender.lead()),
            None => self.wait_for_edge(scenario, sender.lead(), console),
        };
        let (start, scenario) = (start.instant(), &*scenario);
        let mut requests = RequestBuilder::new(scenario, &target, self.headers.clone())?;
        (requests.sends_trace_paths, requests.sends_id) = (self.trace_paths, server.is_some());
        let interrupted = sender.interrupted.clone();
        on_interrupt(move || interrupted.store(true, Ordering::Relaxed));
        let send = || sender.send(scenario, requests, start, &console.start_progress());
        Ok(match server {
            Some(server) => server.during(scenario, start, settings.rejections[0], send),
            None => send(),
        }?)
    }

    /// Returns when the start is only `lead` away.
    fn wait_for_edge(
        &self,
        scenario: &mut Scenario,
        lead: Nanos,
        console: &dyn Console,
    ) -> StartTime {
        let start = StartTime::aligned(scenario, self.align, lead);
        let note = start.shifts.map(|window| format!(
            "The run does not wait for the edge of the {window} window (--align always does). The models follow the real clock, so they can differ from `limsim run`."
        ));
        console.notes(note.as_slice());
        scenario.notes.extend(note);
        if let Some(window) = start.waits_for {
            console.tell(&format!(
                "Waiting {} to start in step with the {window} window (--align never starts at once)",
                start.remaining().rounded()
            ));
        }
        start.sleep_until(lead);
        start
    }
}
