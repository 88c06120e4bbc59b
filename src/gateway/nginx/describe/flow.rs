//! Where every request of a block goes, as far as that shows without a request.

use crate::gateway::http::split_query;
use crate::gateway::nginx::Config;
use crate::gateway::nginx::blocks::{BlockKind, Found, find_location};
use crate::gateway::nginx::ids::BlockId;
use crate::gateway::nginx::instructions::{AfterRewrite, Instruction, Return, Rewrite};
use crate::gateway::nginx::settings::Target;
use crate::gateway::nginx::variables::{Definition, Part, Template};

impl Config {
    /// Whether a rewrite matches every path that comes to a block.
    fn always_matches(&self, rewrite: &Rewrite, block: BlockId) -> bool {
        let matches = |path: &str| rewrite.regex.is_match(path.as_bytes()) == Ok(true);
        let prefix = match &self.blocks[block].kind {
            BlockKind::Exact(path) => return matches(path),
            BlockKind::Prefix { path, .. } => path,
            _ => "/",
        };
        // What matches a prefix matches all that follows it, unless it looks ahead or for the end.
        let pattern = rewrite.regex.pattern.as_str();
        let mut any_end = ["(.*)$", ".*$"].into_iter();
        let start = any_end.find_map(|end| pattern.strip_suffix(end));
        let looks_further = ["$", "(?!", "(?=", r"\b", r"\B", r"\z", r"\Z"]
            .iter()
            .any(|mark| start.unwrap_or(pattern).contains(mark));
        !looks_further && matches(prefix)
    }

    /// The instructions of a block up to the first that can keep a request there.
    fn instructions_before_break(&self, block: BlockId) -> impl Iterator<Item = &Instruction> {
        let is_server = self.blocks[block].kind == BlockKind::Server;
        let breaks = move |instruction: &Instruction| match instruction {
            Instruction::Rewrite(rewrite) => {
                rewrite.then == AfterRewrite::Break
                    || is_server && rewrite.then == AfterRewrite::Last
            }
            instruction => matches!(instruction, Instruction::Break),
        };
        (self.blocks[block].instructions.iter()).take_while(move |instruction| match instruction {
            Instruction::If { block, .. } => !self.blocks[*block].instructions.iter().any(breaks),
            instruction => !breaks(instruction),
        })
    }

    /// The answer that a block gives to every request before any limit applies, if it does.
    pub fn always_returns(&self, block: BlockId) -> Option<Return> {
        self.instructions_before_break(block)
            .find_map(|instruction| match instruction {
                Instruction::Return(answer) => Some(*answer),
                Instruction::Rewrite(rewrite)
                    if let AfterRewrite::Redirect(status) = rewrite.then
                        && self.always_matches(rewrite, block) =>
                {
                    Some(Return {
                        status,
                        is_final: false,
                        at: rewrite.regex.at,
                    })
                }
                _ => None,
            })
    }

    /// The `rewrite ... last` that takes every request out of a location before its limits apply.
    pub fn always_leaves(&self, block: BlockId) -> Option<&Rewrite> {
        self.instructions_before_break(block)
            .find_map(|instruction| match instruction {
                Instruction::Rewrite(rewrite)
                    if rewrite.then == AfterRewrite::Last
                        && self.always_matches(rewrite, block) =>
                {
                    Some(&**rewrite)
                }
                _ => None,
            })
    }

    /// The location that `try_files` or `error_page` leads to, if no request changes that.
    pub fn destination(&self, from: BlockId, target: &Target) -> Option<BlockId> {
        match target {
            Target::Uri(uri) => self.location_for(from, uri),
            Target::Status(_) => None,
        }
    }

    /// The same for the URI of any internal redirect.
    pub fn location_for(
        &self,
        from: BlockId,
        Template { parts, .. }: &Template,
    ) -> Option<BlockId> {
        let (Part::Text(start), rest) = parts.split_first().map(|(first, rest)| (*first, rest))?
        else {
            return None;
        };
        let (server, (path, query)) = (
            self.server_of(from),
            split_query(self.constants.text(start)),
        );
        if path.starts_with(b"@") {
            return self.blocks[server]
                .locations
                .named
                .get(std::str::from_utf8(path).ok()?)
                .copied();
        }
        let starts_query = |part: &Part| matches!(part, Part::Variable(id) if matches!(self.definitions[*id], Definition::IsArgs));
        let is_fixed =
            path.starts_with(b"/") && (query.is_some() || rest.first().is_none_or(starts_query));
        match find_location(&self.blocks, server, path)
            .ok()
            .filter(|_| is_fixed)?
        {
            Found::Redirected(_) => None,
            found => Some(found.block()),
        }
    }
}
