//! The rules of a frontend or a backend.

use super::conditions::Condition;
use super::expressions::{Expression, Format};
use super::tables::{Counter, Event, TableId};
use crate::gateway::inputs::Input;
use crate::gateway::sources::Position;

/// A list of rules, in the order in which HAProxy runs them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Connection,
    Session,
    Content,
    Monitor,
    Request,
    Redirect,
    Switch,
    Response,
}

#[derive(Debug)]
pub struct Rule {
    pub phase: Phase,
    pub action: Action,
    pub condition: Condition,
    pub at: Position,
    /// Whether a verdict can depend on its condition. If not, an unknown answer does no harm.
    pub matters: bool,
    /// Whether it applies while a count is low, so that a high count steers a request past it.
    pub favours_low_counts: bool,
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
    Track {
        slot: usize,
        key: Expression,
        table: TableId,
    },
    Increment {
        slot: usize,
        event: Event,
    },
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
    /// A header, the address or the method gets a new value, or one that is not known.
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
