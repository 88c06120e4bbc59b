//! Sample expressions: a fetch, and the converters after it.

use super::patterns::{Method, Patterns};
use super::tables::{Counter, TableId};
use crate::gateway::inputs::Input;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Unknown;
use crate::gateway::values::{MemoId, Value};

/// The most `track-sc` slots that HAProxy can be given.
pub const MAX_SLOTS: usize = 100;

#[derive(Debug)]
pub struct Expression {
    pub fetch: Fetch,
    pub converters: Vec<Converter>,
    /// How an ACL matches its result, unless it says otherwise.
    pub method: Method,
    /// Without the arguments that could be secrets.
    pub shown: String,
    /// One memo for the fetch, then one for each converter.
    pub memos: MemoId,
    pub at: Position,
}

#[derive(Debug)]
pub enum Fetch {
    Text(Value),
    Number(i64),
    Input(Input),
    Source,
    Path,
    PathAndQuery,
    Query,
    /// The host and the path, or with `has_query` the whole target.
    Base {
        has_query: bool,
        is_hashed: bool,
        has_source: bool,
    },
    /// A header's comma-separated parts.
    Header {
        input: Input,
        occurrence: Option<i64>,
        reading: HeaderReading,
    },
    /// A log may have captured the cookie itself instead of the whole header.
    Cookie(String, Option<Input>),
    /// The number in an input such as `HTTP/1.1`.
    Version(Input),
    Parameter(String),
    Variable(usize),
    IsTls,
    Port,
    IsTracked(usize),
    /// A counter of the entry in a `track-sc` slot, or else of the source address.
    Counter {
        slot: Option<usize>,
        table: Option<TableId>,
        counter: Counter,
        effect: Effect,
    },
    Unknown(Unknown),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeaderReading {
    Text,
    Address,
    Count,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Read,
    Increment,
    Clear,
}

#[derive(Debug)]
pub enum Converter {
    Text(TextConverter),
    /// The prefix lengths for IPv4 and IPv6.
    Mask(u8, Option<u8>),
    Map {
        keys: Box<Patterns>,
        results: Vec<Value>,
        default: Option<Value>,
    },
    Arithmetic(fn(i64, i64) -> Option<i64>, Operand),
    Length,
    /// A text, a variable's value and another text, appended.
    Concat(Value, Option<usize>, Value),
    /// A counter of the entry with this key, or else whether there is such an entry.
    Table(TableId, Option<Counter>),
    Unknown(Unknown),
}

#[derive(Debug)]
pub enum TextConverter {
    Lower,
    Upper,
    UrlDecode,
    Hex,
    /// Stands for any hash that is only used as a key.
    Digest,
    /// `field`, or `word`, which skips empty ones.
    Field {
        index: i64,
        separators: Vec<u8>,
        skips_empty: bool,
    },
    Bytes(usize, usize),
}

#[derive(Debug, Clone, Copy)]
pub enum Operand {
    Number(i64),
    Variable(usize),
}

impl Expression {
    /// The input that its result depends on, if it depends on nothing else.
    pub fn only_input(&self) -> Option<Input> {
        let input = match self.fetch {
            Fetch::Input(input) | Fetch::Header { input, .. } => input,
            Fetch::Source => Input::PEER,
            Fetch::Path | Fetch::PathAndQuery | Fetch::Query | Fetch::Parameter(_) => Input::TARGET,
            Fetch::Cookie(_, None) => Input::COOKIES,
            _ => return None,
        };
        let is_fixed = |converter: &Converter| {
            matches!(
                converter,
                Converter::Text(_)
                    | Converter::Mask(..)
                    | Converter::Map { .. }
                    | Converter::Length
            )
        };
        self.converters.iter().all(is_fixed).then_some(input)
    }
}

/// A text with `%[expression]` in it.
pub type Format = Vec<Expression>;
