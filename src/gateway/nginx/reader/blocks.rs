//! Reads servers, locations and the blocks within them.

use super::Reader;
use crate::gateway::findings::{Fingerprint, hash};
use crate::gateway::nginx::blocks::{Block, BlockKind, Content, Locations, TryFiles};
use crate::gateway::nginx::ids::BlockId;
use crate::gateway::nginx::instructions::FileKind;
use crate::gateway::nginx::limits::LimitKind;
use crate::gateway::nginx::syntax::Directive;
use crate::gateway::sources::Position;

const ROUTING: [&str; 17] = [
    "listen",
    "server_name",
    "set_real_ip_from",
    "real_ip_header",
    "real_ip_recursive",
    "merge_slashes",
    "set",
    "if",
    "rewrite",
    "return",
    "break",
    "valid_referers",
    "internal",
    "auth_request",
    "try_files",
    "error_page",
    "index",
];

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
            self.add_server(server, &[]);
        }
        for directive in servers {
            let names = directive
                .children()
                .iter()
                .filter(|own| own.name == "server_name");
            self.server_names = names.flat_map(Directive::texts).map(String::from).collect();
            let server = self.block(BlockKind::Server, http, directive.children(), directive.at)?;
            self.contents(server, directive.children())?;
            self.add_server(server, directive.children());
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

    /// Keeps the directives of a block that decide which limit a request meets, and with which key.
    /// `Config::fingerprints` completes them.
    fn add_fingerprints(&mut self, block: BlockId, directives: &[Directive]) {
        for directive in directives {
            let (name, mut words) = (directive.name.as_str(), directive.texts());
            let last = words.last().copied().unwrap_or_default();
            let name = match name {
                "map" | "geo" | "split_clients" => {
                    words.extend(directive.children().iter().flat_map(Directive::words));
                    format!("{name} {}", last.to_ascii_lowercase())
                }
                "limit_req_zone" | "limit_conn_zone" => {
                    words.retain(|word| !word.starts_with("rate="));
                    name.into()
                }
                "location" if words.first().is_some_and(|word| word.starts_with('~')) => {
                    "regex locations".into()
                }
                _ if ROUTING.contains(&name) || name.contains("_by_lua") => name.into(),
                _ => continue,
            };
            let fingerprint = Fingerprint {
                name,
                within: None,
                limits: Vec::new(),
                at: directive.at,
                hash: hash(words),
            };
            self.fingerprints.push((block, fingerprint));
        }
    }
}
