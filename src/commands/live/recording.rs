//! What was measured about each request.

use std::collections::BTreeSet;
use std::fmt;

use hyper::StatusCode;

use crate::metrics::Latency;
use crate::units::Nanos;

/// The status that nginx logs when it closes a connection without a response.
pub const CLOSED: u16 = 444;

/// What came back for a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Response {
    /// A whole response, or [`CLOSED`].
    Status(StatusCode),
    ConnectionError,
    Timeout,
    /// The run was stopped before a response came.
    CutOff,
}

impl Response {
    pub fn status(self) -> Option<StatusCode> {
        match self {
            Self::Status(status) => Some(status),
            _ => None,
        }
    }

    /// Whether the response suggests that the server is failing. A 404 does not.
    pub fn is_server_failure(self, rejections: &[StatusCode]) -> bool {
        match self {
            Self::Status(status) => status.is_server_error() && !rejections.contains(&status),
            _ => true,
        }
    }
}

impl fmt::Display for Response {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Status(status) => status.as_str(),
            Self::ConnectionError => "connection error",
            Self::Timeout => "timeout",
            Self::CutOff => "cut off",
        })
    }
}

/// One request. Times count from the start of the run.
#[derive(Debug, Clone, Copy)]
pub struct Record {
    pub due: Nanos,
    /// When the request was written to a connection. If it never was, this is when a connection
    /// became free for it.
    pub sent: Nanos,
    pub ended: Nanos,
    pub response: Response,
}

impl Record {
    pub fn cut_off(due: Nanos, at: Nanos) -> Self {
        Self {
            due,
            sent: at,
            ended: at,
            response: Response::CutOff,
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
    /// A record for each request, in the order in which they were due.
    pub(super) records: Vec<Record>,
    /// The time from when each request was due until it was written.
    pub(super) lateness: Latency,
    /// The requests that were due at a time when every connection was busy.
    pub(super) held_back: u64,
    pub(super) connections_opened: u64,
    /// The first few causes of connection errors.
    pub(super) causes: BTreeSet<String>,
    /// If the run was cut short, the reason and the time at which its traffic ended.
    pub stop: Option<(Stop, Nanos)>,
}

impl Recording {
    const MAX_CAUSES: usize = 5;

    /// Whether the server answered any request with a status.
    pub fn has_status(&self) -> bool {
        (self.records.iter()).any(|record| record.response.status().is_some())
    }

    pub(super) fn add_cause(&mut self, cause: String) {
        if self.causes.len() < Self::MAX_CAUSES {
            self.causes.insert(cause);
        }
    }
}
