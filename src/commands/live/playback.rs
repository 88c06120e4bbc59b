//! Plays a recording through the engine as one more policy, beside the models.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use anyhow::ensure;

use super::agreement::Agreements;
use super::prepare::POLICY;
use super::recording::Response;
use super::verdicts::{ResponseClass, ServerVerdicts};
use crate::commands::workflow::ResultFolder;
use crate::metrics::{Event, EventBuffer, Recorder, Results};
use crate::request::{Batch, ClientId, EntryId, Request, RequestTable};
use crate::scenario::{Policy, Scenario};
use crate::sim::{Decision, Driver, FinalVerdict, Log, Options};
use crate::units::Nanos;

/// Runs the models beside the recording.
pub fn play_back(
    scenario: &Scenario,
    verdicts: ServerVerdicts<'_>,
    folder: &ResultFolder<'_>,
) -> anyhow::Result<(Results, Agreements)> {
    let mut with_server = scenario.clone();
    with_server.plan.policies.push(Policy {
        name: POLICY.into(),
        layers: Vec::new(),
        ..scenario.plan.policies[0].clone()
    });
    let mut agreements = Agreements::new(scenario);
    let results = folder.with_decision_logs(&with_server, |files| {
        let mut logs = files.map_or_else(Vec::new, |files| files.logs(&with_server));
        let playback = Playback {
            verdicts,
            table: &scenario.traffic.table,
            log: logs.pop(),
            events: EventBuffer::default(),
            unreleased: BinaryHeap::new(),
        };
        scenario.run(Options {
            logs: agreements.logs(verdicts, logs),
            observed: vec![(POLICY.into(), Box::new(playback))],
            ..Options::default()
        })
    })?;
    Ok((results, agreements))
}

struct Playback<'a> {
    verdicts: ServerVerdicts<'a>,
    table: &'a RequestTable,
    log: Option<Log<'a>>,
    events: EventBuffer,
    /// The time, age, client and entry of each coming release, since they are recorded in time order.
    unreleased: BinaryHeap<Reverse<(Nanos, Nanos, ClientId, EntryId)>>,
}

impl Playback<'_> {
    fn play(&mut self, request: Request, duration: Nanos) -> anyhow::Result<()> {
        let record = self.verdicts.record(request);
        let verdict = self.verdicts.verdict(request);
        ensure!(
            record.due == request.at,
            "request {} is not the one that was sent",
            request.number
        );
        let (sent, ended) = (request.seen_at(record.sent), request.seen_at(record.ended));
        let mut record_event = |event: Event, request| self.events.record(event, request);
        match verdict {
            None => record_event(Event::Unanswered, request),
            Some(FinalVerdict::Reject(_)) => record_event(Event::Rejected, sent),
            Some(FinalVerdict::Admit(wait)) => {
                record_event(Event::Admitted, sent);
                if wait > Nanos::ZERO {
                    record_event(Event::Delayed, sent);
                    if ended.at >= duration {
                        record_event(Event::Backlogged, ended);
                    }
                }
                // Only its response shows when a request was let through.
                (self.unreleased).push(Reverse((ended.at, ended.age, ended.client, ended.entry)));
            }
        }
        let class = self.verdicts.classify(record.response);
        match (record.response, class) {
            (Response::Timeout, _) => record_event(Event::TimedOut, ended),
            (Response::CutOff, _) | (_, ResponseClass::Succeeded | ResponseClass::Rejected) => {}
            _ => record_event(Event::Errored, ended),
        }
        match class {
            ResponseClass::Succeeded => record_event(Event::Succeeded, ended),
            _ => record_event(Event::Failed, ended),
        }
        if let (Some(log), Some(verdict), Response::Status(status)) =
            (&mut self.log, verdict, record.response)
        {
            log(&Decision {
                key: None,
                request,
                attempt: 0,
                cost: self.table.costs.get(request.entry as usize),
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
            self.play(request, recorder.duration())?;
        }
        while let Some(next) = self.unreleased.peek_mut().filter(|next| next.0.0 <= until) {
            let Reverse((at, age, client, entry)) = PeekMut::pop(next);
            self.events.record(
                Event::Released,
                Request {
                    at,
                    age,
                    number: 0,
                    client,
                    entry,
                },
            );
        }
        self.events.flush(recorder);
        Ok(())
    }
}
