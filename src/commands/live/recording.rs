//! What was measured about each request.

use std::collections::BTreeMap;

use hyper::StatusCode;

use crate::metrics::Latency;
use crate::units::Nanos;

/// What came back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    /// A whole response.
    Status(StatusCode),
    ConnectionError,
    Timeout,
    /// The run was stopped first.
    CutOff,
}

/// What an answer counts as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Succeeded,
    Rejected,
    /// It got past the limiter, to an error status.
    Failed,
    /// The limiter's verdict is not known.
    Unanswered,
}

impl Answer {
    pub fn meaning(self, rejections: &[StatusCode]) -> Meaning {
        match self {
            Self::Status(status) if rejections.contains(&status) => Meaning::Rejected,
            Self::Status(status) if status.is_success() || status.is_redirection() => {
                Meaning::Succeeded
            }
            Self::Status(_) => Meaning::Failed,
            Self::ConnectionError | Self::Timeout | Self::CutOff => Meaning::Unanswered,
        }
    }

    /// Whether it suggests that the server is in trouble. A 404 does not.
    pub fn is_trouble(self, rejections: &[StatusCode]) -> bool {
        match self {
            Self::Status(status) => status.is_server_error() && !rejections.contains(&status),
            _ => true,
        }
    }
}

/// One request. Times count from the start of the run.
#[derive(Debug, Clone, Copy)]
pub struct Record {
    pub due: Nanos,
    /// When it was written, or else when its turn came.
    pub sent: Nanos,
    pub ended: Nanos,
    pub answer: Answer,
}

impl Record {
    pub fn cut_off(due: Nanos, at: Nanos) -> Self {
        Self {
            due,
            sent: at,
            ended: at,
            answer: Answer::CutOff,
        }
    }
}

/// Why a run ended before its traffic did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Interrupted,
    Errors,
    /// Sends had fallen this far behind.
    Behind(Nanos),
}

#[derive(Debug, Default)]
pub struct Recording {
    /// In the order of arrival.
    pub(super) records: Vec<Record>,
    /// From when each request was due until it was written.
    pub(super) lateness: Latency,
    /// The requests that were due at a time when every connection was busy.
    pub(super) held_back: u64,
    pub(super) connections_opened: u64,
    /// The first few causes of connection errors, and how often each came.
    pub(super) causes: BTreeMap<String, u64>,
    /// If it was cut short: why, and the time before which requests were due.
    pub stop: Option<(Stop, Nanos)>,
}

impl Recording {
    const MOST_CAUSES: usize = 5;

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn has_response(&self) -> bool {
        (self.records.iter()).any(|record| matches!(record.answer, Answer::Status(_)))
    }

    pub(super) fn note_cause(&mut self, cause: String) {
        if self.causes.len() < Self::MOST_CAUSES || self.causes.contains_key(&cause) {
            *self.causes.entry(cause).or_default() += 1;
        }
    }
}
