//! Stick tables, and what they store.

use std::fmt;

use super::reader::Reader;
use super::syntax::{Line, call, comma_separated};
use crate::gateway::sources::{Position, Span};
use crate::gateway::values::MemoId;
use crate::gateway::word::Word;
use crate::units::Nanos;

pub type TableId = usize;

/// The size of HAProxy's arrays of `gpc` and `gpt`.
const MAX_ARRAY: u8 = 100;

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

/// A number and a unit, which is milliseconds by default. HAProxy rounds up to a millisecond.
fn duration(text: &str) -> Option<Nanos> {
    let unit = if text.ends_with(|c: char| c.is_ascii_digit()) {
        "ms"
    } else {
        ""
    };
    let nanos: Nanos = format!("{text}{unit}").parse().ok()?;
    let millis = nanos.0.div_ceil(Nanos::MILLISECOND.0);
    (millis <= i32::MAX as u64).then(|| Nanos::from_millis(millis))
}

impl Reader<'_> {
    /// `options` are the words after `stick-table`.
    pub fn table(&mut self, name: String, line: &Line, options: &[Word]) -> anyhow::Result<Table> {
        let at = line.at;
        if let Some(unknown) = line.guard {
            return Err(unknown.error(self.sources, &self.inputs));
        }
        let all = |name: &'static str| {
            let pairs = options.windows(2).filter(move |pair| pair[0].text == name);
            pairs.map(|pair| &pair[1])
        };
        let text = |name| all(name).next().map(|word| word.text.as_str());
        let number = |text: &str| text.parse::<u16>().ok().map(usize::from);
        let length = text("len")
            .map(|text| self.value(text, at, "a length", number))
            .transpose()?;
        let key_type = self.value(
            text("type").unwrap_or_default(),
            at,
            "the table's type",
            |name| {
                Some(match name {
                    "ip" | "ipv4" => KeyType::Ipv4,
                    "ipv6" => KeyType::Ipv6,
                    "integer" => KeyType::Integer,
                    "string" => KeyType::Text(length.unwrap_or(31)),
                    "binary" => KeyType::Binary(length.unwrap_or(32)),
                    _ => return None,
                })
            },
        )?;
        let expire = match all("expire").next() {
            Some(word) => Some((
                self.value(&word.text, at, "a duration", duration)?,
                word.span.clone(),
            )),
            None => None,
        };
        let mut stores = Vec::new();
        for word in all("store") {
            let mut end = 0;
            for item in comma_separated(&word.text) {
                end += item.len() + 1;
                self.add_stores(item, word, end - 1, at, &mut stores)?;
            }
        }
        Ok(Table {
            name,
            key_type,

            expire: expire.filter(|(expire, _)| *expire > Nanos::ZERO),
            stores,
            at,
            memos: self.constants.memos(2),
        })
    }

    /// `item` is a part of `word` that ends at `end`.
    fn add_stores(
        &self,
        item: &str,
        word: &Word,
        end: usize,
        at: Position,
        stores: &mut Vec<Store>,
    ) -> anyhow::Result<()> {
        let (name, arguments) = call(item);
        let is_array = ["gpc", "gpc_rate", "gpt"].contains(&name);
        let count = arguments
            .first()
            .filter(|_| is_array)
            .and_then(|count| count.parse().ok());
        for counter in (0..count.unwrap_or(1).min(MAX_ARRAY))
            .filter_map(|index| Counter::named(name, || Some(index)))
            .filter(|&counter| counter != Counter::Unmodelled)
        {
            let mut period = None;
            if let Counter::Rate(_) = counter {
                let text = arguments.last().copied().unwrap_or_default();
                let positive = |text| duration(text).filter(|&period| period > Nanos::ZERO);
                let length = self.value(text, at, "a period such as 10s", positive)?;
                let opening_quote = usize::from(word.span.bytes.len() > word.text.len());
                let close = word.span.bytes.start + opening_quote + end - 1;
                let span = Span {
                    file: at.file,
                    bytes: close.saturating_sub(text.len())..close,
                };
                period = Some((length, span));
            }
            stores.push(Store { counter, period });
        }
        Ok(())
    }
}
