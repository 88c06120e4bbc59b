//! Plays a recording through the engine as one more policy, beside the models.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use anyhow::ensure;
use hyper::StatusCode;

use super::recording::{Answer, Meaning, Record};
use super::{Agreements, POLICY, Recording};
use crate::metrics::{Event, EventBuffer, Recorder, Results};
use crate::output::decisions::DecisionFiles;
use crate::output::folder::Staging;
use crate::request::{Batch, ClientId, Kind, Request};
use crate::scenario::{Policy, Scenario};
use crate::sim::{Decision, Driver, FinalVerdict, Log, Options};
use crate::traffic::Catalog;
use crate::units::Nanos;

/// A response that takes this much longer than the quickest was probably held by the limiter.
const HELD: Nanos = Nanos::from_millis(20);

/// A recording, and what its answers mean.
#[derive(Debug, Clone, Copy)]
pub struct Reading<'a> {
    pub(super) recording: &'a Recording,
    pub(super) rejections: &'a [StatusCode],
    /// An admitted request that took longer counts as delayed. None does, if no model can delay.
    pub(super) delayed_over: Option<Nanos>,
    quickest: Nanos,
}

impl<'a> Reading<'a> {
    pub fn new(
        recording: &'a Recording,
        rejections: &'a [StatusCode],
        scenario: &Scenario,
    ) -> Self {
        let records = recording.records.iter();
        let answered = records.filter(|record| matches!(record.answer, Answer::Status(_)));
        let quickest = answered.map(|record| record.ended - record.sent).min();
        let can_delay = scenario.plan.stages().any(|stage| stage.can_delay());
        Self {
            recording,
            rejections,
            delayed_over: quickest.filter(|_| can_delay).map(|time| time + HELD),
            quickest: quickest.unwrap_or_default(),
        }
    }

    /// A stopped run may have sent only some of the requests that were due at its last instant.
    fn record(&self, request: Request) -> Record {
        let record = self.recording.records.get(request.number as usize).copied();
        record.unwrap_or(Record::cut_off(request.at, request.at))
    }

    /// The server's verdict, if it gave one.
    pub(super) fn verdict(&self, request: Request) -> Option<FinalVerdict> {
        let record = self.record(request);
        let took = record.ended - record.sent;
        match record.answer.meaning(self.rejections) {
            Meaning::Unanswered => None,
            Meaning::Rejected => Some(FinalVerdict::Reject(None)),
            _ if self.delayed_over.is_some_and(|most| took > most) => {
                Some(FinalVerdict::Admit(took - self.quickest))
            }
            _ => Some(FinalVerdict::Admit(Nanos::ZERO)),
        }
    }
}

/// Runs the models beside the recording. `decisions` gets `decisions.csv`.
pub fn replay(
    scenario: &Scenario,
    reading: Reading<'_>,
    decisions: Option<&Staging>,
) -> anyhow::Result<(Results, Agreements)> {
    let mut with_server = scenario.clone();
    with_server.plan.policies.push(Policy {
        name: POLICY.into(),
        layers: Vec::new(),
        ..scenario.plan.policies[0].clone()
    });
    let files = decisions.map(|staging| DecisionFiles::new(&with_server, staging));
    let mut files = files.transpose()?;
    let mut logs = (files.as_mut()).map_or_else(Vec::new, |files| files.logs(&with_server));
    let playback = Playback {
        reading,
        catalog: &scenario.traffic.catalog,
        log: logs.pop(),
        events: EventBuffer::default(),
        unreleased: BinaryHeap::new(),
    };
    let mut agreements = Agreements::new(scenario);
    let options = Options {
        logs: agreements.logs(reading, logs),
        observed: vec![(POLICY.into(), Box::new(playback))],
        ..Options::default()
    };
    let results = scenario.run(options)?;
    if let Some((files, staging)) = files.zip(decisions) {
        files.join(staging)?;
    }
    Ok((results, agreements))
}

struct Playback<'a> {
    reading: Reading<'a>,
    catalog: &'a Catalog,
    log: Option<Log<'a>>,
    events: EventBuffer,
    /// Releases must be told in time order: each one's time and age, client and kind.
    unreleased: BinaryHeap<Reverse<(Nanos, Nanos, ClientId, Kind)>>,
}

impl Playback<'_> {
    fn play(&mut self, request: Request, duration: Nanos) -> anyhow::Result<()> {
        let (record, verdict) = (self.reading.record(request), self.reading.verdict(request));
        ensure!(
            record.due == request.at,
            "request {} is not the one that was sent",
            request.number
        );
        let (sent, ended) = (request.seen_at(record.sent), request.seen_at(record.ended));
        let mut note = |event: Event, request| self.events.note(event, request);
        match verdict {
            None => note(Event::Unanswered, request),
            Some(FinalVerdict::Reject(_)) => note(Event::Rejected, sent),
            Some(FinalVerdict::Admit(wait)) => {
                note(Event::Admitted, sent);
                if wait > Nanos::ZERO {
                    note(Event::Delayed, sent);
                    if ended.at >= duration {
                        note(Event::Backlogged, ended);
                    }
                }
                // Only its response shows when a request was let through.
                (self.unreleased).push(Reverse((ended.at, ended.age, ended.client, ended.kind)));
            }
        }
        let meaning = record.answer.meaning(self.reading.rejections);
        match (record.answer, meaning) {
            (Answer::Timeout, _) => note(Event::TimedOut, ended),
            (Answer::ConnectionError, _) | (_, Meaning::Failed) => note(Event::Errored, ended),
            _ => {}
        }
        match meaning {
            Meaning::Succeeded => note(Event::Succeeded, ended),
            _ => note(Event::Failed, ended),
        }
        if let (Some(log), Some(verdict), Answer::Status(status)) =
            (&mut self.log, verdict, record.answer)
        {
            log(Decision {
                request,
                attempt: 0,
                cost: self.catalog.costs.get(request.kind as usize),
                verdict,
                layer: None,
                reason: format!(
                    "status {} after {}, sent {} late",
                    status.as_str(),
                    (record.ended - record.sent).rounded(),
                    sent.age.rounded()
                ),
            })?;
        }
        Ok(())
    }
}

impl Driver for Playback<'_> {
    fn advance(
        &mut self,
        arrivals: &Batch,
        until: Nanos,
        recorder: &mut Recorder,
    ) -> anyhow::Result<()> {
        for request in arrivals.iter() {
            self.play(request, recorder.settings.duration())?;
        }
        while let Some(next) = self.unreleased.peek_mut().filter(|next| next.0.0 <= until) {
            let Reverse((at, age, client, kind)) = PeekMut::pop(next);
            self.events.note(
                Event::Released,
                Request {
                    at,
                    age,
                    number: 0,
                    client,
                    kind,
                },
            );
        }
        self.events.flush(recorder);
        Ok(())
    }
}
