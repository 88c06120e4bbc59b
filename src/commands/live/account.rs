//! How the sending went and what came back, as tables and in plain words.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::recording::{Answer, Meaning};
use super::tripwire::SPELL;
use super::{Limits, POLICY, Reading, Stop};
use crate::metrics::Results;
use crate::output::figures::{milliseconds, share};
use crate::output::finding::times;
use crate::output::table::{Cell, Table};
use crate::units::{Nanos, counted, grouped, percent};

/// The generator has fallen behind if more than 1% of its sends were this late.
const LATE: Nanos = Nanos::from_millis(10);

pub struct Account<'a> {
    reading: Reading<'a>,
    limits: &'a Limits,
    answers: BTreeMap<Answer, u64>,
}

impl<'a> Account<'a> {
    pub fn new(reading: Reading<'a>, limits: &'a Limits) -> Self {
        let mut answers = BTreeMap::new();
        for record in &reading.recording.records {
            *answers.entry(record.answer).or_default() += 1;
        }
        Self {
            reading,
            limits,
            answers,
        }
    }

    fn total(&self) -> u64 {
        self.reading.recording.records.len() as u64
    }

    fn count(&self, is_wanted: impl Fn(Answer) -> bool) -> u64 {
        let wanted = self
            .answers
            .iter()
            .filter(|(answer, _)| is_wanted(**answer));
        wanted.map(|(_, count)| count).sum()
    }

    fn meaning(&self, answer: Answer) -> Meaning {
        answer.meaning(self.reading.rejections)
    }

    fn name(answer: Answer) -> String {
        match answer {
            Answer::Status(status) => status.as_str().into(),
            Answer::ConnectionError => "connection error".into(),
            Answer::Timeout => "timeout".into(),
            Answer::CutOff => "cut off".into(),
        }
    }

    pub fn statuses(&self) -> Table {
        let mut table = Table::new(["status", "counted_as", "requests", "share"]);
        for (&answer, &count) in &self.answers {
            let meaning = match self.meaning(answer) {
                Meaning::Succeeded => "succeeded",
                Meaning::Rejected => "rejected",
                Meaning::Failed => "error",
                Meaning::Unanswered => "unanswered",
            };
            let name = Self::name(answer);
            table.push([
                name.into(),
                meaning.into(),
                count.into(),
                share(count, self.total()),
            ]);
        }
        table
    }

    fn lateness(&self, quantile: f64) -> Option<Nanos> {
        self.reading.recording.lateness.quantile(quantile)
    }

    fn fell_behind(&self) -> bool {
        self.lateness(0.99) > Some(LATE)
    }

    /// Requests a second, from the start to the last send.
    fn rate(&self) -> Option<f64> {
        let recording = self.reading.recording;
        let last = recording.records.iter().map(|record| record.sent).max()?;
        Some(recording.lateness.count() as f64 / last.as_secs_f64())
    }

    pub fn sends(&self) -> Table {
        let recording = self.reading.recording;
        let slowest = recording
            .records
            .iter()
            .map(|record| record.ended - record.due);
        let (columns, row): (Vec<&str>, Vec<Cell>) = [
            ("sent", recording.lateness.count().into()),
            ("sent_per_s", self.rate().map(Cell::Real).into()),
            ("late_p50_ms", milliseconds(self.lateness(0.5))),
            ("late_p99_ms", milliseconds(self.lateness(0.99))),
            ("late_max_ms", milliseconds(self.lateness(1.0))),
            ("fell_behind", Cell::Flag(self.fell_behind())),
            ("slowest_ms", milliseconds(slowest.max())),
            ("connections", recording.connections_opened.into()),
            ("held_back", recording.held_back.into()),
        ]
        .into_iter()
        .unzip();
        let mut table = Table::new(columns);
        table.push(row);
        table
    }

    /// What happened, whether or not anything went wrong.
    pub fn sentences(&self) -> Vec<String> {
        let answers = self.answers.iter();
        let mut answers =
            answers.map(|(&answer, &count)| format!("{} × {}", grouped(count), Self::name(answer)));
        let mut lines = vec![format!("Answers: {}.", answers.join(", "))];
        if let [Some(median), Some(p99), Some(most)] = [0.5, 0.99, 1.0].map(|at| self.lateness(at))
        {
            lines.push(format!(
                "Sends were late by {} at the median, {} at p99 and {} at most.",
                median.rounded(),
                p99.rounded(),
                most.rounded()
            ));
        }
        lines.extend(self.reading.delayed_over.map(|time| {
            format!(
                "A response that took over {} counts as delayed.",
                time.rounded()
            )
        }));
        lines
    }

    /// The server's worst burst, against the limit of the first model that has one.
    pub fn burst(results: &Results) -> Option<String> {
        let live = results.recorders.last()?;
        let (model, limit) = (results.recorders.iter())
            .find_map(|recorder| Some((&recorder.name, recorder.limit_usage.subject.limit?)))?;
        let (subject, peak) = (
            &live.limit_usage.subject,
            live.limit_peak().filter(|peak| peak.amount > 0)?,
        );
        let amount = match subject.in_cost {
            true => format!("a cost of {}", grouped(peak.amount)),
            false => counted(peak.amount, "request"),
        };
        let whose = subject.key.iter().map(|(_, name)| format!(" for {name}"));
        Some(format!(
            "{POLICY} let at most {amount}{} through in {}, {} the limit of {model}.",
            whose.format(""),
            subject.window,
            times(peak.amount as f64 / f64::try_from(limit.count).ok()?)
        ))
    }

    /// Says so if no response came from a limiter at work, as when the URL is wrong.
    pub fn nothing_to_compare(&self) -> Option<String> {
        let is_verdict =
            |answer| matches!(self.meaning(answer), Meaning::Succeeded | Meaning::Rejected);
        (self.count(is_verdict) == 0).then(|| {
            "No response was a success or a rejection, so --min-agreement is not met: check the URL and --rejected.".into()
        })
    }

    /// Why the run ended early, if it did.
    pub fn stop(&self) -> Option<String> {
        let (stop, end) = self.reading.recording.stop?;
        let why = match stop {
            Stop::Interrupted => "it was interrupted".into(),
            Stop::Errors => format!(
                "most requests met errors or timeouts for {SPELL} or more (--keep-going goes on)"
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

    /// Reasons to distrust the comparison.
    pub fn warnings(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.behind());
        let of_all = |count: u64| {
            let share = percent(count as f64 / self.total() as f64);
            format!("{} ({share})", counted(count, "request"))
        };
        let mut warn = |count: u64, what: String| {
            lines.extend((count > 0).then(|| format!("{} {what}", of_all(count))));
        };
        let causes = self.reading.recording.causes.keys().join("; ");
        warn(
            self.count(|answer| answer == Answer::ConnectionError),
            format!("met a connection error, and so no verdict: {causes}."),
        );
        warn(
            self.count(|answer| answer == Answer::Timeout),
            format!(
                "got no verdict within the --timeout of {}.",
                self.limits.timeout.rounded()
            ),
        );
        warn(
            self.count(|answer| self.meaning(answer) == Meaning::Failed),
            "got an error status, which counts as admitted and failed. If the limiter answers that way, list the status in --rejected.".into(),
        );
        let is_redirect =
            |answer| matches!(answer, Answer::Status(status) if status.is_redirection());
        warn(
            self.count(|answer| is_redirect(answer) && self.meaning(answer) == Meaning::Succeeded),
            "got a redirect, which is not followed and may have come before the limiter.".into(),
        );
        lines
    }

    fn behind(&self) -> Option<String> {
        let p99 = self.lateness(0.99).filter(|_| self.fell_behind())?;
        let cause = match self.reading.recording.held_back {
            0 => "This machine was too busy, or new connections were slow to open.".into(),
            count => format!(
                "{} waited for a connection: if the server is slow or holds requests, raise --connections from {}.",
                counted(count, "request"),
                grouped(self.limits.connections as u64),
            ),
        };
        Some(format!(
            "The generator fell behind: 1% of sends were at least {} late, so the server did not meet the scenario's timing. {cause}",
            p99.rounded()
        ))
    }
}
