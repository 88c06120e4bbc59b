//! What the engine has yet to do for an attempt, at once or when a timer fires.

use super::numbering::Numbering;
use super::place::{MAX_LAYERS, StageId};
use super::timers::Rank;
use super::{Outcome, Response};
use crate::request::ClientId;
use crate::units::Nanos;

/// What a timer stands for. Timers for one instant fire in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimerKind {
    /// A server finishes its work.
    Completion,
    /// A layer releases an attempt. The layer with the fewest stages after it goes first.
    Release { height: u8 },
    /// An attempt has waited in a queue for as long as it may.
    Expiry,
    /// A caller stops waiting.
    Deadline,
    /// A client sends another attempt.
    Retry,
    /// A client of a closed loop sends its next request.
    Arrival,
}

impl TimerKind {
    #[inline]
    pub(super) fn rank(self) -> Rank {
        const LAST_RELEASE: Rank = 4 * MAX_LAYERS as Rank;
        match self {
            Self::Completion => 0,
            Self::Release { height } => height,
            Self::Expiry => LAST_RELEASE + 1,
            Self::Deadline => LAST_RELEASE + 2,
            Self::Retry => LAST_RELEASE + 3,
            Self::Arrival => LAST_RELEASE + 4,
        }
    }
}

/// What the engine does for an attempt when a timer fires.
#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Wake {
    /// Tells this replica that its own work for the attempt is done.
    WorkDone(StageId),
    /// Brings it to this stage.
    Request(StageId),
    /// Sends back its response.
    Response { outcome: Outcome, degraded: bool },
    /// Calls this stage's `on_timer` with a tag.
    Stage(StageId, u32),
    /// Ends the backoff of a retry: its client stage, and its place among the waiting retries.
    Retry(StageId, u32),
    /// Looks at the first of the deadlines that this stage has set.
    Deadlines(StageId),
    /// Gives up on it, if it is still waited for.
    #[default]
    Deadline,
    /// Sends the next request of this client of a closed loop.
    Arrival(ClientId),
}

/// One of the calls that a service makes for each attempt.
#[derive(Debug, Clone, Copy)]
pub(super) struct Outgoing {
    pub client: StageId,
    pub numbering: Numbering,
}

/// What a stage has asked for. The engine does it as soon as the stage returns.
#[derive(Debug, Clone, Copy)]
pub(super) enum Task {
    /// Brings the attempt to the stage after this one.
    Forward(StageId),
    /// Makes a call for it.
    Call(Outgoing),
    /// Gives the answer to such a call to the replica that serves it.
    Answer(Response),
    /// Releases it from a stage whose limit with this index has held it.
    Resume {
        from: StageId,
        limit: u16,
        waited: Nanos,
    },
    Reject {
        from: StageId,
        limit: u16,
    },
    Respond(Response),
    /// Responds with a full success now. This is the commonest response, and the quickest.
    Succeed,
}
