//! `split_clients`, which chooses a value by the hash of a text.

use super::Template;
use crate::gateway::inputs::Input;
use crate::gateway::nginx::reader::Reader;
use crate::gateway::nginx::syntax::Directive;
use crate::gateway::values::Value;

#[derive(Debug)]
pub struct Split {
    pub source: Template,
    /// The variable itself, for a log that has it but not its source.
    pub logged: Input,
    /// Each result, for the hashes below its bound that no earlier one takes.
    shares: Vec<(u64, Value)>,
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

/// The number of hashes in a share such as `0.5%` or `*`.
fn hashes_in(share: &str) -> Option<u64> {
    if share == "*" {
        return Some(1 << 32);
    }
    let percent: f64 = share.strip_suffix('%')?.parse().ok()?;
    let is_valid = percent > 0.0 && percent <= 100.0;
    is_valid.then(|| (percent * 100.0).round() as u64 * u64::from(u32::MAX) / 10_000)
}

impl Reader<'_> {
    /// It is `None` if the source has a variable that the config defines. Such a variable may hold
    /// `$binary_remote_addr`, which limsim keeps as text, and so would give another hash.
    pub(super) fn split(&mut self, block: &Directive) -> anyhow::Result<Option<Split>> {
        let name = self.argument(block, 1)?.trim_start_matches('$');
        let source = self.template(&block.args[0].text, block.at)?;
        let is_defined =
            |id| self.assigned.contains(&id) || self.defining.contains_key(&self.variables[id]);
        if source.variables().any(is_defined) {
            return Ok(None);
        }
        let (mut shares, mut bound) = (Vec::new(), 0);
        for entry in block.children() {
            bound += self.value(&entry.name, entry.at, "a share such as 5% or *", hashes_in)?;
            let result = self.argument(entry, 0)?;
            shares.push((bound, self.constants.value(result)));
        }
        Ok(Some(Split {
            source,
            logged: self.inputs.named(&name.to_ascii_lowercase()),
            shares,
        }))
    }
}
