//! Servers, locations and the blocks within them, each with the settings that it inherits.

use foldhash::HashMap;
use std::sync::Arc;

use super::instructions::{FileKind, Instruction};
use super::limits::{Level, LimitKind};
use super::reader::Reader;
use super::settings::{Settings, Target};
use super::syntax::Directive;
use super::variables::{Choices, Template};
use crate::gateway::lookup::Prefixes;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::MemoId;

pub type BlockId = usize;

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
    exact: HashMap<Vec<u8>, BlockId>,
    prefixes: Prefixes,
    /// `/api` for a proxied `/api/`, which nginx redirects to it.
    redirected: HashMap<Vec<u8>, BlockId>,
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

impl Reader<'_> {
    /// A fragment without a server stands for one.
    pub fn http(&mut self, directives: &[Directive], at: Position) -> anyhow::Result<()> {
        let http = self.block(BlockKind::Http, 0, directives, at)?;
        let mut servers = directives
            .iter()
            .filter(|child| child.name == "server")
            .peekable();
        if servers.peek().is_none() {
            let server = self.block(BlockKind::Server, http, &[], at)?;
            self.contents(server, directives)?;
            return self.add_server(server, &[]);
        }
        for directive in servers {
            let names = directive
                .children()
                .iter()
                .filter(|own| own.name == "server_name");
            self.server_names = names.flat_map(Directive::texts).map(String::from).collect();
            let server = self.block(BlockKind::Server, http, directive.children(), directive.at)?;
            self.contents(server, directive.children())?;
            self.add_server(server, directive.children())?;
        }
        Ok(())
    }

    /// Adds a block with its limits and settings.
    pub fn block(
        &mut self,
        kind: BlockKind,
        parent: BlockId,
        directives: &[Directive],
        at: Position,
    ) -> anyhow::Result<BlockId> {
        let (id, outer) = (self.blocks.len(), self.blocks.get(parent));
        let mut levels = outer.map(|outer| outer.levels.clone()).unwrap_or_default();
        let settings = outer
            .map(|outer| outer.settings.clone())
            .unwrap_or_default();
        let mut content = match (&kind, outer) {
            (BlockKind::If | BlockKind::LimitExcept, Some(outer)) => outer.content,
            _ => Content::Files,
        };
        for (kind, level) in LimitKind::ALL.into_iter().zip(&mut levels) {
            *level = self.level(kind, directives, id, level)?;
        }
        for directive in directives {
            match directive.name.as_str() {
                name if name.ends_with("_pass") => content = Content::Upstream,
                name if name.starts_with("content_by_") => content = Content::Generated,
                "empty_gif" | "stub_status" | "js_content" | "perl" | "echo" => {
                    content = Content::Generated;
                }
                _ => {}
            }
        }
        let settings = self.settings(directives, settings)?;
        self.add_fingerprints(id, directives);
        self.blocks.push(Block {
            kind,
            parent,
            at,
            levels,
            settings,
            instructions: Vec::new(),
            try_files: None,
            content,
            limit_except: None,
            locations: Locations::default(),
            memo: self.constants.memo(),
        });
        Ok(id)
    }

    /// Reads what a block does with a request, and the blocks within it.
    pub fn contents(&mut self, id: BlockId, directives: &[Directive]) -> anyhow::Result<()> {
        let (mut locations, mut prefixes) = (Locations::default(), Vec::new());
        for directive in directives {
            let (at, children) = (directive.at, directive.children());
            match directive.name.as_str() {
                "location" => self.location(id, directive, &mut locations, &mut prefixes)?,
                "try_files" => self.blocks[id].try_files = Some(self.try_files(directive)?),
                "limit_except" => {
                    let listed = directive.texts().into_iter().map(str::to_ascii_uppercase);
                    let mut methods: Vec<String> = listed.collect();
                    if methods.iter().any(|method| method == "GET") {
                        methods.push("HEAD".into());
                    }
                    let block = self.block(BlockKind::LimitExcept, id, children, at)?;
                    self.blocks[id].limit_except = Some((methods, block));
                }
                _ => {
                    let instruction = self.instruction(directive, id)?;
                    self.blocks[id].instructions.extend(instruction);
                }
            }
        }
        // nginx never looks for a plain path within a regular expression's location.
        if matches!(self.blocks[id].kind, BlockKind::Regex(_)) {
            prefixes.clear();
            locations.exact.clear();
        }
        let paths = (prefixes.iter().map(|(path, block)| (path, block))).chain(&locations.exact);
        for (path, &block) in paths {
            if let (Some(bare), Content::Upstream) =
                (path.strip_suffix(b"/"), self.blocks[block].content)
            {
                locations.redirected.insert(bare.into(), block);
            }
        }
        for (path, _) in &prefixes {
            locations.redirected.remove(path);
        }
        locations.prefixes = prefixes.into_iter().collect();
        self.blocks[id].locations = locations;
        Ok(())
    }

    fn location(
        &mut self,
        parent: BlockId,
        directive: &Directive,
        locations: &mut Locations,
        prefixes: &mut Vec<(Vec<u8>, BlockId)>,
    ) -> anyhow::Result<()> {
        let (at, id) = (directive.at, self.blocks.len());
        let (modifier, path) = match directive.texts()[..] {
            [modifier, path] => (modifier, path),
            [joined] => {
                let mut modifiers = ["=", "~*", "~", "^~"].into_iter();
                let modifier = modifiers.find(|modifier| joined.starts_with(modifier));
                joined.split_at(modifier.map_or(0, str::len))
            }
            _ => ("?", ""),
        };
        let path = self.literal(path, at)?;
        let kind = match modifier {
            "=" => {
                locations.exact.entry(path.into()).or_insert(id);
                BlockKind::Exact(path.into())
            }
            "~" | "~*" => {
                locations
                    .regexes
                    .push(self.regex(path, modifier == "~*", at), id);
                BlockKind::Regex(locations.regexes.entries.len() - 1)
            }
            "" if path.starts_with('@') => {
                locations.named.entry(path.into()).or_insert(id);
                BlockKind::Named(path.into())
            }
            "" | "^~" => {
                prefixes.push((path.into(), id));
                BlockKind::Prefix {
                    path: path.into(),
                    beats_regexes: modifier == "^~",
                }
            }
            _ => {
                return Err(self
                    .sources
                    .error(at, "a location is a path after =, ^~, ~, ~* or nothing"));
            }
        };
        self.block(kind, parent, directive.children(), at)?;
        self.contents(id, directive.children())
    }

    fn try_files(&mut self, directive: &Directive) -> anyhow::Result<TryFiles> {
        self.argument(directive, 1)?;
        let (at, mut words) = (directive.at, directive.texts());
        let fallback = self.target(words.pop().unwrap_or_default(), at)?;
        let files = words.into_iter().map(|file| {
            let folder = file.strip_suffix('/');
            let kind = folder.map_or(FileKind::File, |_| FileKind::Folder);
            Ok((self.template(folder.unwrap_or(file), at)?, kind))
        });
        Ok(TryFiles {
            files: files.collect::<anyhow::Result<_>>()?,
            fallback,
            at,
        })
    }
}
