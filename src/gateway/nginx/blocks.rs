//! Servers, locations and the blocks within them, each with the settings that it inherits.

use std::sync::Arc;

use foldhash::HashMap;

use super::ids::BlockId;
use super::instructions::{FileKind, Instruction};
use super::limits::{Level, LimitKind};
use super::settings::{Settings, Target};
use super::variables::{Choices, Template};
use crate::gateway::lookup::Prefixes;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::MemoId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BlockKind {
    Http,
    Server,
    Exact(String),
    /// With `^~`, regular expressions beside it are not tried.
    Prefix {
        path: String,
        beats_regexes: bool,
    },
    /// Its place among the regular expressions of its parent.
    Regex(usize),
    Named(String),
    If,
    LimitExcept,
}

#[derive(Debug)]
pub struct Block {
    pub kind: BlockKind,
    /// The `http` block is its own parent.
    pub parent: BlockId,
    pub at: Position,
    /// By [`LimitKind`].
    pub levels: [Level; 2],
    pub settings: Arc<Settings>,
    pub instructions: Vec<Instruction>,
    pub try_files: Option<TryFiles>,
    pub content: Content,
    /// The methods that `limit_except` lists, and the block for all others.
    pub limit_except: Option<(Vec<String>, BlockId)>,
    pub locations: Locations,
    pub memo: MemoId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Files,
    /// `proxy_pass` and its kin.
    Upstream,
    /// nginx answers by itself, as with `stub_status`.
    Generated,
}

#[derive(Debug)]
pub struct TryFiles {
    pub files: Vec<(Template, FileKind)>,
    pub fallback: Target,
    pub at: Position,
}

/// The locations directly within a block.
#[derive(Debug, Default)]
pub struct Locations {
    pub exact: HashMap<Vec<u8>, BlockId>,
    pub prefixes: Prefixes,
    /// `/api` for a proxied `/api/`, which nginx redirects to it.
    pub redirected: HashMap<Vec<u8>, BlockId>,
    pub regexes: Choices,
    pub named: HashMap<String, BlockId>,
}

/// How a path came to its location.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    /// By a prefix or by nothing, so that an outer regular expression may still take it.
    ForNow(BlockId),
    Finally(BlockId),
    Redirected(BlockId),
}

/// nginx's search for the location of `path` within a block.
pub fn find_location(blocks: &[Block], within: BlockId, path: &[u8]) -> Known<Found> {
    let locations = &blocks[within].locations;
    if let Some(&exact) = locations.exact.get(path) {
        return Ok(Found::Finally(exact));
    }
    if let Some(&redirected) = locations.redirected.get(path) {
        return Ok(Found::Redirected(redirected));
    }
    let mut found = Found::ForNow(within);
    if let Some(prefix) = locations.prefixes.find(path) {
        found = find_location(blocks, prefix, path)?;
        let is_final = matches!(
            blocks[prefix].kind,
            BlockKind::Prefix {
                beats_regexes: true,
                ..
            }
        );
        if is_final || !matches!(found, Found::ForNow(_)) {
            return Ok(found);
        }
    }
    let Some(regex) = locations.regexes.regexes.first_match(path)? else {
        return Ok(found);
    };
    let (_, block) = locations.regexes.entries[regex];
    Ok(Found::Finally(find_location(blocks, block, path)?.block()))
}

impl Locations {
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> {
        let regexes = self.regexes.entries.iter().map(|(_, block)| *block);
        (self.exact.values().copied())
            .chain(self.prefixes.values())
            .chain(regexes)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks().next().is_none()
    }

    pub fn covers_every_path(&self) -> bool {
        self.prefixes.find(b"/").is_some()
    }
}

impl Found {
    pub fn block(self) -> BlockId {
        let (Self::ForNow(block) | Self::Finally(block) | Self::Redirected(block)) = self;
        block
    }
}

impl Block {
    pub fn level(&self, kind: LimitKind) -> &Level {
        &self.levels[kind as usize]
    }
}
