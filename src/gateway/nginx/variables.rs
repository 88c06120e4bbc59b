//! Variables, the texts that use them, and the blocks that define them.

use super::hosts::HostNames;
use super::ids::VariableId;
use super::real_ip::Proxies;
use crate::gateway::inputs::Input;
use crate::gateway::lookup::Networks;
use crate::gateway::regex::{Regex, RegexList};
use crate::gateway::sources::Position;
use crate::gateway::values::{MemoId, Value};

/// A text with variables in it.
#[derive(Debug, Clone)]
pub struct Template {
    pub parts: Vec<Part>,
    pub at: Position,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Text(Value),
    Variable(VariableId),
    /// `$1` to `$9`.
    Capture(usize),
}

impl Template {
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.parts.iter().filter_map(|part| match part {
            Part::Variable(id) => Some(*id),
            _ => None,
        })
    }
}

/// What a variable is until `set` or a named capture gives it a value.
#[derive(Debug)]
pub enum Definition {
    Constant(Value),
    /// The user's value, which nothing in the config replaces.
    Assumed(Value),
    /// `defined_at` is a directive that is not modelled, such as `set_by_lua`.
    Input {
        input: Input,
        defined_at: Option<Position>,
    },
    Address,
    Uri,
    Args,
    IsArgs,
    RequestUri,
    Method,
    Host,
    ServerName,
    ServerPort,
    Scheme,
    Https,
    InvalidReferer,
    Argument(String, MemoId),
    /// A log may have the cookie itself instead of the whole header.
    Cookie(String, Input, MemoId),
    Map(Box<Map>),
    Geo(Box<Geo>),
    Split(Box<Split>),
}

/// The capture groups of one regular expression.
#[derive(Debug)]
pub struct Groups {
    /// At least the number of groups.
    pub count: usize,
    /// One memo for the match, then one for each group.
    pub memos: MemoId,
    pub named: Vec<(VariableId, usize)>,
}

/// Regular expressions in order, each with its groups and what it selects.
#[derive(Debug, Default)]
pub struct Choices {
    pub regexes: RegexList,
    pub entries: Vec<(Groups, usize)>,
}

impl Choices {
    pub fn push(&mut self, (regex, groups): (Regex, Groups), selected: usize) {
        self.regexes.push(regex);
        self.entries.push((groups, selected));
    }
}

#[derive(Debug)]
pub struct Map {
    pub source: Template,
    pub names: HostNames,
    pub regexes: Choices,
    /// What `names` and `regexes` select from.
    pub results: Vec<Template>,
    pub default: Option<Template>,
    pub has_hostnames: bool,
    pub is_volatile: bool,
    pub memo: MemoId,
}

#[derive(Debug)]
pub struct Geo {
    /// The client's address, if there is none.
    pub source: Option<Template>,
    pub proxies: Option<Proxies>,
    /// Each network's result, as the number of a [`Value`].
    pub networks: Networks,
    pub default: Value,
    /// The entries whose result looks like a variable, which nginx takes as plain text.
    pub literal_variables: Vec<Position>,
    pub memo: MemoId,
}

/// `split_clients`, which chooses a value by the hash of a text.
#[derive(Debug)]
pub struct Split {
    pub source: Template,
    /// The variable itself, for a log that has it but not its source.
    pub logged: Input,
    /// Each result, for the hashes below its bound that no earlier one takes.
    pub shares: Vec<(u64, Value)>,
}

impl Split {
    pub fn result(&self, text: &[u8]) -> Value {
        let hash = u64::from(murmur_hash2(text));
        let share = self.shares.iter().find(|(bound, _)| hash < *bound);
        share.map_or(Value::EMPTY, |(_, result)| *result)
    }
}

/// MurmurHash2 with the seed 0.
fn murmur_hash2(text: &[u8]) -> u32 {
    let scramble = |number: u32| number.wrapping_mul(0x5bd1_e995);
    let (words, tail) = text.as_chunks();
    let mut hash = text.len() as u32;
    for &word in words {
        let word = scramble(u32::from_le_bytes(word));
        hash = scramble(hash) ^ scramble(word ^ (word >> 24));
    }
    if !tail.is_empty() {
        let word = (tail.iter().rev()).fold(0, |word, &byte| (word << 8) | u32::from(byte));
        hash = scramble(hash ^ word);
    }
    hash = scramble(hash ^ (hash >> 13));
    hash ^ (hash >> 15)
}
