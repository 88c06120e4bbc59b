//! What the server's responses say about its limiter.

use hyper::StatusCode;

use super::recording::{Record, Recording, Response};
use crate::request::Request;
use crate::scenario::Scenario;
use crate::sim::FinalVerdict;
use crate::units::Nanos;

/// A response that takes this much longer than the quickest was probably held by the limiter.
const DELAY_THRESHOLD: Nanos = Nanos::from_millis(20);

/// What a response counts as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResponseClass {
    Succeeded,
    Rejected,
    /// The request got past the limiter, to an error status.
    Failed,
    /// The limiter's verdict is not known.
    NoVerdict,
}

/// Reads the limiter's verdicts from a recording.
#[derive(Debug, Clone, Copy)]
pub struct ServerVerdicts<'a> {
    pub recording: &'a Recording,
    rejections: &'a [StatusCode],
    /// Whether redirects and error statuses are taken to come from behind the limiter.
    ///
    /// A gateway may also send them before its limiter sees the request, as when it redirects to
    /// HTTPS. So they count only if the server rejected something, or if most responses succeeded.
    trusts_other_statuses: bool,
    /// An admitted request that took longer counts as delayed. None does, if no model can delay.
    pub delayed_over: Option<Nanos>,
    quickest: Nanos,
}

pub fn is_success(status: StatusCode) -> bool {
    status.is_success() || status == StatusCode::NOT_MODIFIED
}

impl<'a> ServerVerdicts<'a> {
    pub fn new(
        recording: &'a Recording,
        rejections: &'a [StatusCode],
        scenario: &Scenario,
    ) -> Self {
        let answered =
            (recording.records.iter()).filter(|record| record.response.status().is_some());
        let statuses = answered
            .clone()
            .filter_map(|record| record.response.status());
        let successes = statuses
            .clone()
            .filter(|&status| is_success(status))
            .count();
        let has_rejection = statuses.clone().any(|status| rejections.contains(&status));
        let quickest = answered.map(|record| record.ended - record.sent).min();
        let can_delay = scenario.plan.stages().any(|stage| stage.can_delay());
        Self {
            recording,
            rejections,
            trusts_other_statuses: has_rejection || 2 * successes >= statuses.count(),
            delayed_over: (quickest.filter(|_| can_delay)).map(|time| time + DELAY_THRESHOLD),
            quickest: quickest.unwrap_or_default(),
        }
    }

    pub fn classify(&self, response: Response) -> ResponseClass {
        match response.status() {
            Some(status) if self.rejections.contains(&status) => ResponseClass::Rejected,
            Some(status) if is_success(status) => ResponseClass::Succeeded,
            Some(_) if !self.trusts_other_statuses => ResponseClass::NoVerdict,
            Some(status) if status.is_redirection() => ResponseClass::Succeeded,
            Some(_) => ResponseClass::Failed,
            None => ResponseClass::NoVerdict,
        }
    }

    /// Whether the run has measured nothing, because no response shows a verdict.
    pub fn is_empty(&self) -> bool {
        (self.recording.records.iter())
            .all(|record| self.classify(record.response) == ResponseClass::NoVerdict)
    }

    /// The record of a request. A stopped run may have sent only some of the requests that were due
    /// at its last instant, and the others count as cut off.
    pub fn record(&self, request: Request) -> Record {
        let record = self.recording.records.get(request.number as usize).copied();
        record.unwrap_or(Record::cut_off(request.at, request.at))
    }

    /// The server's verdict, if it gave one.
    pub fn verdict(&self, request: Request) -> Option<FinalVerdict> {
        let record = self.record(request);
        let took = record.ended - record.sent;
        match self.classify(record.response) {
            ResponseClass::NoVerdict => None,
            ResponseClass::Rejected => Some(FinalVerdict::Reject(None)),
            _ if self.delayed_over.is_some_and(|most| took > most) => {
                Some(FinalVerdict::Admit(took - self.quickest))
            }
            _ => Some(FinalVerdict::Admit(Nanos::ZERO)),
        }
    }
}
