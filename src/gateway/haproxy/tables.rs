//! Stick tables, and what they store.

use std::fmt;

use crate::gateway::sources::{Position, Span};
use crate::gateway::values::MemoId;
use crate::units::Nanos;

pub type TableId = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Connection,
    Session,
    Request,
    /// A 4xx answer.
    Error,
    /// A 5xx answer.
    Failure,
    /// `gpc0` and the other counters that rules raise.
    Custom(u8),
    /// `gpt0` and the other tags that rules set.
    Tag(u8),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Total(Event),
    Rate(Event),
    OpenConnections,
    /// Bytes, and the other things that a table can count and limsim does not.
    Unmodelled,
}

const EVENTS: [(&str, Event); 5] = [
    ("conn", Event::Connection),
    ("sess", Event::Session),
    ("http_req", Event::Request),
    ("http_err", Event::Error),
    ("http_fail", Event::Failure),
];

impl Counter {
    /// `index` is the place in an array, for `gpc` and `gpt` without a digit.
    pub fn named(name: &str, index: impl FnOnce() -> Option<u8>) -> Option<Self> {
        if name == "conn_cur" {
            return Some(Self::OpenConnections);
        }
        if ["bytes_", "kbytes_", "glitch_", "trackers", "updt_"]
            .iter()
            .any(|start| name.starts_with(start))
        {
            return Some(Self::Unmodelled);
        }
        let rated = name.strip_suffix("_rate");
        let event = match rated.or(name.strip_suffix("_cnt")).unwrap_or(name) {
            "gpc0" => Event::Custom(0),
            "gpc1" => Event::Custom(1),
            "gpt0" => Event::Tag(0),
            "gpc" => Event::Custom(index()?),
            "gpt" => Event::Tag(index()?),
            name => EVENTS.iter().find(|(known, _)| *known == name)?.1,
        };
        Some(rated.map_or(Self::Total(event), |_| Self::Rate(event)))
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (event, ending) = match *self {
            Self::OpenConnections => return out.write_str("conn_cur"),
            Self::Unmodelled => return out.write_str("a counter"),
            Self::Total(event @ (Event::Custom(_) | Event::Tag(_))) => (event, ""),
            Self::Total(event) => (event, "_cnt"),
            Self::Rate(event) => (event, "_rate"),
        };
        match (event, EVENTS.iter().find(|(_, known)| *known == event)) {
            (Event::Custom(index), _) => write!(out, "gpc{index}{ending}"),
            (Event::Tag(index), _) => write!(out, "gpt{index}"),
            (_, known) => write!(out, "{}{ending}", known.map_or("", |(name, _)| name)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyType {
    Ipv4,
    Ipv6,
    Integer,
    /// Each with the length at which keys are cut.
    Text(usize),
    Binary(usize),
}

#[derive(Debug, Clone)]
pub struct Store {
    pub counter: Counter,
    /// A rate's period, and where it is written.
    pub period: Option<(Nanos, Span)>,
}

#[derive(Debug, Clone)]
pub struct Table {
    pub name: String,
    pub key_type: KeyType,

    pub expire: Option<(Nanos, Span)>,
    pub stores: Vec<Store>,
    pub at: Position,
    /// Two memos of keys: from texts, and from addresses.
    pub memos: MemoId,
}

impl Table {
    pub fn counts_statuses(&self) -> bool {
        self.stores.iter().any(|store| {
            matches!(store.counter, Counter::Total(event) | Counter::Rate(event) if matches!(event, Event::Error | Event::Failure))
        })
    }

    pub fn store(&self, counter: Counter) -> Option<&Store> {
        self.stores.iter().find(|store| store.counter == counter)
    }
}

impl Store {
    pub fn period_ms(&self) -> u64 {
        self.period
            .as_ref()
            .map_or(1, |(period, _)| period.0 / Nanos::MILLISECOND.0)
    }
}

/// A reading of a table that an expression makes, itself or through a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TableUse {
    /// The `track-sc` slot that gives the key.
    pub slot: Option<usize>,
    /// The slot's own table, if there is none.
    pub table: Option<TableId>,
    pub counter: Option<Counter>,
}
