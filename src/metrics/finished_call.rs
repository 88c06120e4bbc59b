//! The record of one call that a service has answered.

use crate::units::Nanos;

/// How a service answered a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CallResult {
    #[default]
    Succeeded,
    /// It succeeded without the answer to an optional call, or with a lesser one.
    Degraded,
    /// Its own work failed, or a call that it made did.
    Error,
    /// Its queue turned the call away, or it skipped the call because nobody waited for it.
    Dropped,
    /// A limiter in front of it turned the call away.
    Rejected,
}

/// One call that a service has answered.
#[derive(Debug, Clone, Copy, Default)]
pub struct FinishedCall {
    /// The index of the service.
    pub service: u16,
    pub result: CallResult,
    /// When the user's request arrived, which decides whether the call is measured.
    pub request_arrived: Nanos,
    /// When it reached the service, when it got a worker, and when it was answered.
    pub arrived: Nanos,
    pub started: Nanos,
    pub ended: Nanos,
    pub work: Nanos,
    /// Whether it kept a worker busy from `started` to `ended`.
    pub held_worker: bool,
    /// Whether the caller had stopped waiting.
    pub abandoned: bool,
    /// Whether the caller sent it as a retry or a hedge.
    pub is_retry: bool,
    /// Whether it, or any call further up that led to it, was a retry or a hedge.
    pub is_repeat: bool,
}

impl FinishedCall {
    /// Whether it was a first try that got a full answer in time, as most calls are.
    #[inline]
    pub(super) fn is_routine(&self) -> bool {
        self.result == CallResult::Succeeded && !(self.abandoned | self.is_repeat)
    }
}
