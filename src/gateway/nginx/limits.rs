//! Zones, and the `limit_req` and `limit_conn` lines that use them.

use std::ops::Range;

use super::ids::BlockId;
use super::variables::Template;
use crate::gateway::sources::{Position, Span, Word};
use crate::limiter::{LimiterConfig, nginx};
use crate::units::Rate;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum LimitKind {
    Requests,
    Connections,
}

impl LimitKind {
    /// In the order in which nginx checks them.
    pub const ALL: [Self; 2] = [Self::Requests, Self::Connections];

    pub fn directive(self) -> &'static str {
        match self {
            Self::Requests => "limit_req",
            Self::Connections => "limit_conn",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Zone {
    pub name: String,
    pub key: Template,
    pub bytes: u64,
    /// The rate and its word. A zone of connections has none.
    pub rate: Option<(Rate, Span)>,
    /// If not, a fragment uses it at `at`, and only its name and kind mean anything.
    pub is_defined: bool,
    pub at: Position,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Allowance {
    Requests(nginx::Config),
    Connections(u32),
}

/// One `limit_req` or `limit_conn`.
#[derive(Debug, Clone)]
pub struct Line {
    pub zone: usize,
    pub allowance: Allowance,
    pub words: Vec<Word>,
    pub block: BlockId,
    pub at: Position,
}

/// All that `tune` can change without changing where a request goes.
#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub zones: Vec<Zone>,
    pub lines: Vec<Line>,
}

/// The limits of one kind that apply in a block.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Level {
    /// Places in [`Limits::lines`].
    pub lines: Range<usize>,
    pub is_dry_run: bool,
}

impl Limits {
    pub fn lines_of(&self, level: &Level) -> &[Line] {
        &self.lines[level.lines.clone()]
    }

    pub fn can_delay(&self) -> bool {
        (self.lines.iter()).any(
            |line| matches!(&line.allowance, Allowance::Requests(config) if config.can_delay()),
        )
    }
}

impl Zone {
    pub fn kind(&self) -> LimitKind {
        match self.rate {
            Some(_) => LimitKind::Requests,
            None => LimitKind::Connections,
        }
    }

    /// How many keys of this length the zone holds, with 64-bit pointers and pages of 4 KB.
    pub fn capacity(&self, key_bytes: usize) -> u32 {
        // Each page has a descriptor of 24 bytes. The zone's own records take two more pages.
        let pages = (self.bytes.saturating_sub(4096) / (4096 + 24)).saturating_sub(2);
        let state_bytes = (80 + key_bytes as u64).next_power_of_two();
        (pages * 4096 / state_bytes).clamp(1, u32::MAX.into()) as u32
    }
}

pub fn no_zone(kind: LimitKind, name: &str) -> String {
    format!(
        "no {}_zone defines the zone {name}. If another file does, pass the whole config or the \
         output of `nginx -T`",
        kind.directive()
    )
}
