//! nginx's phases, as far as they decide which limits a request meets and with which keys.

mod content;
mod rewriting;

use super::blocks::{Block, BlockKind, Found, find_location};
use super::ids::BlockId;
use super::limits::LimitKind;
use super::request::Request;
use super::servers::Listener;
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Feature, Known, Unknown};
use crate::gateway::values::Value;

/// How often nginx lets a request change its URI.
const MAX_URI_CHANGES: u8 = 10;

/// Where a request goes. Many requests share one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Route {
    /// The first block whose limits it meets, or else the block that answers it.
    pub block: u32,
    /// In order, each kind of limit that sees it and the block where that happens.
    pub checks: [Option<(LimitKind, u32)>; 2],
    /// A test of a file that was taken to be missing, before any limit saw the request.
    pub missing_file: Option<Position>,
    /// Whether no `server_name` matched its host.
    pub is_unknown_host: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub route: Route,
    /// The key for each line of each check.
    pub keys: Vec<Value>,
    /// The status and the line of a `return` or a redirect that answered it.
    pub returned: Option<(u16, Position)>,
    pub first_location: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
enum Phase {
    ServerRewrite,
    FindLocation,
    LocationRewrite,
    Limits,
    Access,
    TryFiles,
    Content,
    /// nginx is about to answer with this status, unless an `error_page` takes the request.
    Error(u16),
    Done,
}

/// How a list of instructions ended early.
enum Exit {
    /// No more instructions run.
    Stop,
    To(Phase),
}

/// One pass of a request through the phases.
pub struct Pass<'r, 'a> {
    request: &'r mut Request<'a>,
    blocks: &'a [Block],
    outcome: &'r mut Outcome,
    /// The answers to assume, in order, to questions that the log leaves open.
    assumptions: &'r mut Vec<(Unknown, bool)>,
    assumptions_used: usize,
    server: BlockId,
    block: BlockId,
    uri_changes: u8,
    /// The rewrite that changed the URI since the location was chosen.
    rewritten_at: Option<Position>,
    is_internal: bool,
    has_error_page: bool,
    has_real_ip: bool,
    is_subrequest: bool,
    has_redirected: bool,
}

impl<'r, 'a> Pass<'r, 'a> {
    pub fn run(
        request: &'r mut Request<'a>,
        listener: Listener,
        assumptions: &'r mut Vec<(Unknown, bool)>,
        outcome: &'r mut Outcome,
    ) -> Known<()> {
        let config = request.config;
        let server = config.servers.list[listener.server].block;
        outcome.keys.clear();
        (outcome.returned, outcome.first_location) = (None, None);
        outcome.route = Route {
            block: server as u32,
            is_unknown_host: !listener.is_named,
            ..Route::default()
        };
        if !request.begin(listener)? {
            return Ok(());
        }
        let mut pass = Self {
            request,
            blocks: &config.blocks,
            outcome,
            assumptions,
            assumptions_used: 0,
            server,
            block: server,
            uri_changes: 0,
            rewritten_at: None,
            is_internal: false,
            has_error_page: false,
            has_real_ip: false,
            is_subrequest: false,
            has_redirected: false,
        };
        pass.real_ip();
        pass.phases()?;
        let route = &mut pass.outcome.route;
        route.block = route.checks[0].map_or(pass.block as u32, |(_, block)| block);
        route.missing_file = route.missing_file.filter(|_| route.checks[0].is_some());
        Ok(())
    }

    fn here(&self) -> &'a Block {
        &self.blocks[self.block]
    }

    /// The answer to a question that the log leaves open. The caller tries both.
    fn assume(&mut self, question: Unknown) -> bool {
        if self.assumptions_used == self.assumptions.len() {
            self.assumptions.push((question, false));
        }
        self.assumptions_used += 1;
        self.assumptions[self.assumptions_used - 1].1
    }

    fn phases(&mut self) -> Known<()> {
        // nginx refuses these as soon as it has read the request.
        let mut phase = if self.has_method(&["TRACE", "CONNECT"]) == Ok(true) {
            Phase::Error(405)
        } else {
            Phase::ServerRewrite
        };
        loop {
            phase = match phase {
                Phase::ServerRewrite => {
                    self.block = self.server;
                    self.request.referers = self.here().settings.referers.as_deref();
                    match self.instructions(&self.here().instructions)? {
                        Some(Exit::To(phase)) => phase,
                        _ => Phase::FindLocation,
                    }
                }
                Phase::FindLocation => self.find_location()?,
                Phase::LocationRewrite => self.location_rewrite()?,
                Phase::Limits => self.limits()?,
                Phase::Access => self.access()?,
                Phase::TryFiles => self.try_files()?,
                Phase::Content => self.content()?,
                Phase::Error(status) => self.error_page(status)?,
                Phase::Done => return Ok(()),
            }
        }
    }

    fn real_ip(&mut self) {
        let (proxies, request) = (&self.here().settings.real_ip.proxies, &mut *self.request);
        if let (Some(proxies), Ok(peer), false) = (proxies, request.address, self.has_real_ip) {
            request.address = proxies.client(peer, request.id, &mut request.values);
            self.has_real_ip = request.address != Ok(peer);
        }
    }

    fn find_location(&mut self) -> Known<Phase> {
        let (blocks, server, uri) = (self.blocks, self.server, self.request.uri);
        let found = self
            .request
            .values
            .try_memo(blocks[server].memo, uri, |values| {
                let found = find_location(blocks, server, &values.text(uri))?;
                Ok(2 * found.block() as u32 + u32::from(matches!(found, Found::Redirected(_))))
            })?;
        (self.block, self.rewritten_at) = (found as usize / 2, None);
        self.outcome.first_location.get_or_insert(found / 2);
        self.take_captures(self.block);
        self.limit_except()?;
        Ok(if self.here().settings.is_internal && !self.is_internal {
            Phase::Error(404)
        } else if found % 2 == 1 {
            Phase::Error(301)
        } else {
            Phase::LocationRewrite
        })
    }

    /// Takes the captures of the regular expressions that led to a location, outermost first.
    fn take_captures(&mut self, location: BlockId) {
        let Block { kind, parent, .. } = &self.blocks[location];
        if location != self.server && *parent != self.server {
            self.take_captures(*parent);
        }
        if let BlockKind::Regex(place) = *kind {
            let choices = &self.blocks[*parent].locations.regexes;
            self.request
                .matched_choice(choices, place, self.request.uri);
        }
    }

    fn has_method(&self, methods: &[impl AsRef<[u8]>]) -> Known<bool> {
        let method = self.request.method(self.here().at)?;
        let method = self.request.values.text(method);
        Ok(methods.iter().any(|listed| listed.as_ref() == &*method))
    }

    fn limit_except(&mut self) -> Known<()> {
        if let Some((methods, others)) = &self.here().limit_except
            && !self
                .has_method(methods)
                .unwrap_or_else(|unknown| self.assume(unknown))
        {
            self.block = *others;
        }
        Ok(())
    }

    fn location_rewrite(&mut self) -> Known<Phase> {
        self.request.referers = self.here().settings.referers.as_deref();
        if self.block != self.server
            && let Some(Exit::To(phase)) = self.instructions(&self.here().instructions)?
        {
            return Ok(phase);
        }
        let Some(at) = self.rewritten_at else {
            return Ok(Phase::Limits);
        };
        let sources = &self.request.config.sources;
        match self.changing_uri(Phase::FindLocation) {
            // After `try_files`, the loop may come only from taking a file to be missing.
            Phase::Done if !self.has_redirected && !sources.skipped.contains_key(&at) => {
                Err(Cause::RewriteLoop.at(at))
            }
            phase => Ok(phase),
        }
    }

    fn changing_uri(&mut self, next: Phase) -> Phase {
        self.uri_changes += 1;
        if self.uri_changes > MAX_URI_CHANGES {
            Phase::Done
        } else {
            next
        }
    }

    /// Each kind of limit sees a request once, in the first block that has a key for it.
    fn limits(&mut self) -> Known<Phase> {
        let (block, config) = (self.here(), self.request.config);
        if let Some(&script) = block.settings.scripts.iter().flatten().next() {
            return Err(Feature::Script.at(script));
        }
        self.real_ip();
        let mut is_pending = false;
        for kind in LimitKind::ALL {
            let Outcome { route, keys, .. } = &mut *self.outcome;
            if !config.has_limits[kind as usize]
                || route.checks.iter().flatten().any(|(seen, _)| *seen == kind)
            {
                continue;
            }
            let start = keys.len();
            for line in config.limits.lines_of(block.level(kind)) {
                keys.push(self.request.text(&config.limits.zones[line.zone].key)?);
            }
            if keys[start..].iter().all(|&key| key == Value::EMPTY) {
                keys.truncate(start);
                is_pending = true;
            } else {
                route.checks[usize::from(route.checks[0].is_some())] =
                    Some((kind, self.block as u32));
            }
        }
        Ok(if is_pending {
            Phase::Access
        } else {
            Phase::Done
        })
    }
}
