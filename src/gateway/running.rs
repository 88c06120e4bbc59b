//! What the stage asks of either product while it runs.

use std::borrow::Cow;

use super::lookup;
use super::sources::Position;
use super::unknown::Known;
use super::usage::Usage;
use super::values::RequestId;
use crate::privacy::{hide_credentials, short_hash};
use crate::units::Nanos;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The request passes after this wait.
    Admit(Nanos),
    Reject,
    /// The request waits, and then meets more limits.
    Wait(Nanos),
}

#[derive(Debug, Clone, Copy)]
pub struct Decision {
    pub verdict: Verdict,
    /// The zone or table that rejected or delayed the request.
    pub limit: Option<usize>,
    /// What to hand to [`Running::close`] when the request ends, if that matters.
    pub connection: Option<u64>,
}

impl Decision {
    pub const PASS: Self = Self {
        verdict: Verdict::Admit(Nanos::ZERO),
        limit: None,
        connection: None,
    };
}

pub trait Running: Send {
    /// `has_waited` says that the request is back from a [`Verdict::Wait`]. If there is a `reason`,
    /// the limits' own words for the verdict are added to it.
    fn decide(
        &mut self,
        request: RequestId,
        now: Nanos,
        has_waited: bool,
        reason: Option<&mut Vec<String>>,
    ) -> Known<Decision>;

    /// Brings what the next requests need into the processor's cache.
    fn fetch(&mut self, requests: &[RequestId]);

    fn close(&mut self, connection: u64, now: Nanos) -> Known<()>;

    /// After a rejection, how long the same request must wait to pass, if that can be told.
    fn retry_after(&self, _: RequestId, _: Nanos) -> Option<Nanos> {
        None
    }

    /// The key by which a zone or table has just delayed or rejected the request. It may hold a
    /// credential.
    fn key(&self, request: RequestId, limit: usize) -> Option<Cow<'_, [u8]>>;

    fn usage(&mut self) -> &mut Usage;
}

/// One step that a request takes through a config.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Step {
    /// Such as `server` or `zone login`.
    pub what: String,
    pub detail: String,
    pub at: Position,
}

/// A key as output shows it. `peer` is the request's address.
pub fn shown_key(key: &[u8], peer: &[u8], may_be_secret: bool) -> String {
    // A synthetic client has a name in place of an address.
    if key == peer && lookup::address(peer).is_none() {
        return "the client's address".into();
    }
    if may_be_secret {
        return short_hash(b"", key);
    }
    hide_credentials(&String::from_utf8_lossy(key)).into_owned()
}
