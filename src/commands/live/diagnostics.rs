//! How the sending went and what came back, as tables and in plain words.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::error_monitor::WINDOW;
use super::prepare::POLICY;
use super::recording::{Response, Stop};
use super::settings::SendSettings;
use super::verdicts::{ResponseClass, ServerVerdicts, is_success};
use crate::metrics::Results;
use crate::output::phrases::{amount, times};
use crate::output::table::{Cell, Table};
use crate::units::{Nanos, counted, grouped, percent};

/// The generator has fallen behind if more than 1% of its sends were this late.
const LATE: Nanos = Nanos::from_millis(10);

pub struct Diagnostics<'a> {
    verdicts: ServerVerdicts<'a>,
    settings: &'a SendSettings,
    responses: BTreeMap<Response, u64>,
}

impl<'a> Diagnostics<'a> {
    pub fn new(verdicts: ServerVerdicts<'a>, settings: &'a SendSettings) -> Self {
        let responses = verdicts
            .recording
            .records
            .iter()
            .map(|record| record.response);
        let responses = responses
            .counts()
            .into_iter()
            .map(|(response, count)| (response, count as u64));
        Self {
            verdicts,
            settings,
            responses: responses.collect(),
        }
    }

    fn total(&self) -> u64 {
        self.verdicts.recording.records.len() as u64
    }

    pub fn statuses(&self) -> Table {
        let mut table = Table::new(["status", "counted_as", "requests", "share"]);
        for (&response, &count) in &self.responses {
            let class = match self.verdicts.classify(response) {
                ResponseClass::Succeeded => "succeeded",
                ResponseClass::Rejected => "rejected",
                ResponseClass::Failed => "error",
                ResponseClass::NoVerdict => "unanswered",
            };
            table.push([
                response.to_string().into(),
                class.into(),
                count.into(),
                Cell::share(count, self.total()),
            ]);
        }
        table
    }

    fn lateness(&self, quantile: f64) -> Option<Nanos> {
        self.verdicts.recording.lateness.quantile(quantile)
    }

    fn fell_behind(&self) -> bool {
        self.lateness(0.99) > Some(LATE)
    }

    /// Requests a second, from the start to the last send.
    fn rate(&self) -> Option<f64> {
        let recording = self.verdicts.recording;
        let last = recording.records.iter().map(|record| record.sent).max()?;
        Some(recording.lateness.count() as f64 / last.as_secs_f64())
    }

    pub fn sends(&self) -> Table {
        let recording = self.verdicts.recording;
        let slowest = recording
            .records
            .iter()
            .map(|record| record.ended - record.due);
        let mut table = Table::default();
        table.push_named([
            ("sent", recording.lateness.count().into()),
            ("sent_per_s", self.rate().map(Cell::Real).into()),
            ("late_p50_ms", Cell::milliseconds(self.lateness(0.5))),
            ("late_p99_ms", Cell::milliseconds(self.lateness(0.99))),
            ("late_max_ms", Cell::milliseconds(self.lateness(1.0))),
            ("fell_behind", Cell::Flag(self.fell_behind())),
            ("slowest_ms", Cell::milliseconds(slowest.max())),
            ("connections", recording.connections_opened.into()),
            ("held_back", recording.held_back.into()),
        ]);
        table
    }

    /// What happened, whether or not anything went wrong.
    pub fn sentences(&self) -> Vec<String> {
        let responses = self.responses.iter();
        let mut responses =
            responses.map(|(&response, &count)| format!("{} × {response}", grouped(count)));
        let mut lines = vec![format!("Answers: {}.", responses.join(", "))];
        if let [Some(median), Some(p99), Some(most)] = [0.5, 0.99, 1.0].map(|at| self.lateness(at))
        {
            lines.push(format!(
                "Sends were late by {} at the median, {} at p99 and {} at most.",
                median.rounded(),
                p99.rounded(),
                most.rounded()
            ));
        }
        lines.extend(self.verdicts.delayed_over.map(|time| {
            format!(
                "A response that took over {} counts as delayed.",
                time.rounded()
            )
        }));
        lines
    }

    /// Why the run ended early, if it did.
    fn stop(&self) -> Option<String> {
        let (stop, end) = self.verdicts.recording.stop?;
        let why = match stop {
            Stop::Interrupted => "it was interrupted".into(),
            Stop::Errors => format!(
                "most requests met errors or timeouts for {WINDOW} or more (--keep-going goes on)"
            ),
            Stop::Behind(behind) => format!(
                "sends had fallen {} behind (--keep-going goes on)",
                behind.rounded()
            ),
        };
        let end = end.rounded();
        Some(format!(
            "These results are partial: the run stopped at {end}, because {why}."
        ))
    }

    /// Reasons to distrust the results.
    pub fn warnings(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.stop());
        if self.verdicts.is_empty() {
            lines.push(
                "No response was a success or a rejection, so the run has measured nothing.".into(),
            );
        }
        lines.extend(self.behind());
        let warned = self
            .responses
            .iter()
            .filter_map(|(&response, &count)| Some((self.warning(response)?, count)));
        let counts: BTreeMap<String, u64> = warned.into_grouping_map().sum().into_iter().collect();
        for (warning, count) in counts {
            let share = percent(count as f64 / self.total() as f64);
            lines.push(format!("{} ({share}) {warning}", counted(count, "request")));
        }
        lines
    }

    /// What to say of the requests that got `response`, if it casts doubt on the results.
    fn warning(&self, response: Response) -> Option<String> {
        Some(match (response, self.verdicts.classify(response)) {
            (Response::ConnectionError, _) => {
                let causes = self.verdicts.recording.causes.iter().join("; ");
                format!("met a connection error, and so no verdict: {causes}.")
            }
            (Response::Timeout, _) => {
                let timeout = self.settings.timeout.rounded();
                format!("got no verdict within the --timeout of {timeout}.")
            }
            (_, ResponseClass::Failed) => {
                "got an error status, which counts as admitted and failed. \
                 If the limiter answers that way, list the status in --rejected."
                    .into()
            }
            (Response::Status(_), ResponseClass::NoVerdict) => {
                "got a redirect or an error status from a server that rejected nothing, \
                 and so no verdict: check the URL and --rejected."
                    .into()
            }
            (Response::Status(status), ResponseClass::Succeeded) if !is_success(status) => {
                "got a redirect, which is not followed and may have come before the limiter.".into()
            }
            _ => return None,
        })
    }

    fn behind(&self) -> Option<String> {
        let p99 = self.lateness(0.99).filter(|_| self.fell_behind())?;
        let cause = match self.verdicts.recording.held_back {
            0 => "This machine was too busy, or new connections were slow to open.".into(),
            count => format!(
                "{} waited for a connection: if the server is slow or holds requests, raise --connections from {}.",
                counted(count, "request"),
                grouped(self.settings.connections as u64),
            ),
        };
        Some(format!(
            "The generator fell behind: 1% of sends were at least {} late, so the server did not meet the scenario's timing. {cause}",
            p99.rounded()
        ))
    }
}

/// The server's worst burst, against the limit of the first model that has one.
pub fn worst_burst(results: &Results) -> Option<String> {
    let live = results.policies.last()?;
    let (model, limit) = (results.policies.iter())
        .find_map(|policy| Some((&policy.name, policy.limit_usage.terms.limit?)))?;
    let (terms, peak) = (
        &live.limit_usage.terms,
        live.limit_peak().filter(|peak| peak.amount > 0)?,
    );
    let amount = amount(peak.amount, terms.in_cost);
    let whose = terms.key.iter().map(|(_, name)| format!(" for {name}"));
    Some(format!(
        "{POLICY} let at most {amount}{} through in {}, {} the limit of {model}.",
        whose.format(""),
        terms.window,
        times(peak.amount as f64 / f64::try_from(limit.count).ok()?)
    ))
}
