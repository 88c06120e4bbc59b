//! The rules of a frontend or a backend.

use super::conditions::Condition;
use super::expressions::{Expression, Format};
use super::tables::{Counter, Event, TableId};
use crate::gateway::inputs::Input;
use crate::gateway::sources::Position;

/// When a rule runs. HAProxy runs the phases in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// `tcp-request connection`
    Connection,
    /// `tcp-request session`
    Session,
    /// `tcp-request content`
    Content,
    /// `monitor-uri`
    Monitor,
    /// `http-request`
    Request,
    /// `redirect`
    Redirect,
    /// `use_backend`, and a proxy's own `set-var`
    Switch,
    /// `http-response`
    Response,
}

#[derive(Debug)]
pub struct Rule {
    pub phase: Phase,
    pub action: Action,
    pub condition: Condition,
    pub at: Position,
    /// Whether a verdict can depend on its condition. If not, the condition may be unknown.
    pub affects_verdict: bool,
    /// Whether it applies only while a count is low, as `allow if { sc_http_req_rate(0) lt 10 }` does.
    pub needs_low_count: bool,
}

#[derive(Debug)]
pub enum Action {
    /// No more rules of this phase run.
    Allow,
    /// The request ends here. `is_error` says that it adds to the error counters.
    End {
        name: String,
        is_error: bool,
    },
    /// `track-sc`: counts the request in the `table` under its `key`. Later rules name that entry
    /// by the number `slot`.
    Track {
        slot: usize,
        key: Expression,
        table: TableId,
    },
    /// `sc-inc-gpc`: adds to a general-purpose counter of a tracked entry.
    Increment {
        slot: usize,
        event: Event,
    },
    /// `sc-set-gpt`: sets a general-purpose tag of a tracked entry.
    SetTag {
        slot: usize,
        tag: Counter,
        value: Expression,
    },
    SetVariable {
        variable: usize,
        value: Format,
        only_if_unset: bool,
    },
    /// A header, the address or the method gets a new value, which is `None` if it is unknown.
    SetInput {
        input: Input,
        value: Option<Format>,
        appends: bool,
    },
    SetPath(Format),
    UseBackend(Format),
    /// Lua, or a change to a map.
    Unsupported,
}

impl Action {
    pub fn expressions(&self) -> &[Expression] {
        match self {
            Self::Track { key: one, .. } | Self::SetTag { value: one, .. } => {
                std::slice::from_ref(one)
            }
            Self::SetVariable { value: format, .. }
            | Self::SetInput {
                value: Some(format),
                ..
            }
            | Self::SetPath(format)
            | Self::UseBackend(format) => format,
            _ => &[],
        }
    }
}
