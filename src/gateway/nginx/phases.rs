//! nginx's phases, as far as they decide which limits a request meets and with which keys.

use super::blocks::{Block, BlockId, BlockKind, Content, Found, find_location};
use super::limits::LimitKind;
use super::request::{Request, Step};
use super::rules::{AfterRewrite, Condition, FileKind, Rewrite, Rule};
use super::servers::Listener;
use super::settings::Target;
use super::variables::Template;
use crate::gateway::http::split_query;
use crate::gateway::inputs::Input;
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Known, Unknown};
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
    pub is_stray: bool,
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
    ServerRules,
    FindLocation,
    LocationRules,
    Limits,
    Access,
    TryFiles,
    Content,
    /// nginx is about to answer with this status, unless an `error_page` takes the request.
    Error(u16),
    Done,
}

/// How a list of rules ended early.
enum Exit {
    /// No more rules run.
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
            is_stray: !listener.is_named,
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
        let mut phase = Phase::ServerRules;
        loop {
            phase = match phase {
                Phase::ServerRules => {
                    self.block = self.server;
                    match self.rules(&self.here().rules)? {
                        Some(Exit::To(phase)) => phase,
                        _ => Phase::FindLocation,
                    }
                }
                Phase::FindLocation => self.find_location()?,
                Phase::LocationRules => self.location_rules()?,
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
            Phase::LocationRules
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

    fn location_rules(&mut self) -> Known<Phase> {
        if self.block != self.server
            && let Some(Exit::To(phase)) = self.rules(&self.here().rules)?
        {
            return Ok(phase);
        }
        let Some(at) = self.rewritten_at else {
            return Ok(Phase::Limits);
        };
        match self.changing_uri(Phase::FindLocation) {
            // After `try_files`, the loop may come only from taking a file to be missing.
            Phase::Done if !self.has_redirected => Err(Cause::RewriteLoop.at(at)),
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

    fn rules(&mut self, rules: &'a [Rule]) -> Known<Option<Exit>> {
        for rule in rules {
            let exit = match rule {
                Rule::Set(variable, template) => {
                    let value = self.request.text(template);
                    self.request.set(*variable, value);
                    None
                }
                Rule::SetByScript(variable) => {
                    self.request.unset(*variable);
                    None
                }
                Rule::If {
                    condition,
                    is_negated,
                    block,
                } => self.branch(condition, *is_negated, *block)?,
                Rule::Rewrite(rewrite) => self.rewrite(rewrite)?,
                Rule::Return(answer) => {
                    self.outcome.returned = Some((answer.status, answer.at));
                    Some(Exit::To(if answer.is_final {
                        Phase::Done
                    } else {
                        Phase::Error(answer.status)
                    }))
                }
                Rule::Break => {
                    self.rewritten_at = None;
                    Some(Exit::Stop)
                }
            };
            if exit.is_some() {
                return Ok(exit);
            }
        }
        Ok(None)
    }

    fn branch(
        &mut self,
        condition: &'a Condition,
        is_negated: bool,
        block: BlockId,
    ) -> Known<Option<Exit>> {
        let body = &self.blocks[block];
        let holds = match self.test(condition) {
            Ok(holds) => holds != is_negated,
            Err(unknown) => {
                if let Condition::Matches(_, _, groups) = condition {
                    self.request.captures = Err(unknown);
                    (groups.named.iter())
                        .for_each(|&(variable, _)| self.request.set(variable, Err(unknown)));
                }
                // A block that only sets variables needs no second pass: they become unknown.
                let only_sets = body.rules.iter().all(|rule| matches!(rule, Rule::Set(..)));
                if only_sets
                    && self.here().try_files.is_none()
                    && body.content == self.here().content
                {
                    for rule in &body.rules {
                        if let Rule::Set(variable, _) = rule {
                            self.request.set(*variable, Err(unknown));
                        }
                    }
                    return Ok(None);
                }
                self.assume(unknown)
            }
        };
        if !holds {
            return Ok(None);
        }
        if body.parent != self.server {
            self.block = block;
        }
        self.rules(&body.rules)
    }

    fn test(&mut self, condition: &'a Condition) -> Known<bool> {
        let request = &mut *self.request;
        match condition {
            Condition::IsSet(variable) => {
                let value = request.text(variable)?;
                Ok(value != Value::EMPTY && *request.values.text(value) != *b"0")
            }
            Condition::Equals(left, right) => {
                let (left, right) = (request.text(left)?, request.text(right)?);
                Ok(left == right || request.values.text(left) == request.values.text(right))
            }
            Condition::Matches(subject, regex, groups) => {
                let subject = request.text(subject)?;
                request.matches(regex, groups, subject)
            }
            Condition::Exists(path, kind) => Ok(self.existing(path, *kind)?.is_some()),
        }
    }

    fn rewrite(&mut self, rewrite: &'a Rewrite) -> Known<Option<Exit>> {
        let request = &mut *self.request;
        if !request.matches(&rewrite.regex, &rewrite.groups, request.uri)? {
            return Ok(None);
        }
        if let AfterRewrite::Redirect(status) = rewrite.then {
            self.outcome.returned = Some((status, rewrite.regex.at));
            return Ok(Some(Exit::To(Phase::Error(status))));
        }
        let uri = request.text(&rewrite.path)?;
        let kept = if rewrite.keeps_query {
            request.args()
        } else {
            Ok(Value::EMPTY)
        };
        request.args = Some(
            match (
                rewrite.query.as_ref().map(|query| request.query(query)),
                kept,
            ) {
                (None, kept) => kept,
                (Some(new), Ok(Value::EMPTY)) => new,
                (Some(Ok(new)), Ok(kept)) => Ok(request.values.build(|values, out| {
                    out.extend([values.text(new), values.text(kept)].join(&b'&'));
                })),
                (Some(new), kept) => new.and(kept),
            },
        );
        request.uri = uri;
        self.is_internal = true;
        self.rewritten_at = (rewrite.then != AfterRewrite::Break).then_some(rewrite.regex.at);
        Ok(match rewrite.then {
            _ if uri == Value::EMPTY => Some(Exit::To(Phase::Error(500))),
            AfterRewrite::NextRule => None,
            _ => Some(Exit::Stop),
        })
    }

    /// Each kind of limit sees a request once, in the first block that has a key for it.
    fn limits(&mut self) -> Known<Phase> {
        let (block, config) = (self.here(), self.request.config);
        if let Some(&script) = block.settings.scripts.iter().flatten().next() {
            return Err(Cause::Unsupported.at(script));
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
            for line in &config.limits.lines[block.level(kind).lines.clone()] {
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

    fn logged_status(&self, input: Input) -> Option<u16> {
        let values = &self.request.values;
        values
            .number(values.optional_input(input, self.request.id)?)?
            .try_into()
            .ok()
    }

    /// Only the logged status can say whether a request had the right credentials.
    fn access(&mut self) -> Known<Phase> {
        let settings = &self.here().settings;
        if self.is_subrequest {
            return Ok(Phase::TryFiles);
        }
        let has_auth = settings.has_auth_basic || settings.auth_request.is_some();
        if let Some(access) = settings
            .access
            .as_ref()
            .filter(|_| !(has_auth && settings.satisfies_any))
        {
            let address = self.request.address?;
            let allowed = (self.request.values).choose(access.memo, address, |text| {
                Ok(access.allows(text).then_some(0))
            })?;
            if allowed.is_none() {
                return Ok(Phase::Error(403));
            }
        }
        if let Some(uri) = &settings.auth_request {
            self.subrequest(uri)?;
        }
        Ok(
            match self.logged_status(Input::STATUS).filter(|_| has_auth) {
                Some(status @ (401 | 403)) => Phase::Error(status),
                _ => Phase::TryFiles,
            },
        )
    }

    fn subrequest(&mut self, uri: &Template) -> Known<()> {
        let request = &mut *self.request;
        let outer = (
            request.uri,
            request.args,
            self.block,
            self.is_internal,
            self.has_error_page,
        );
        (request.uri, request.args) = (request.text(uri)?, Some(Ok(Value::EMPTY)));
        (self.is_subrequest, self.is_internal) = (true, true);
        self.phases()?;
        self.is_subrequest = false;
        (
            self.request.uri,
            self.request.args,
            self.block,
            self.is_internal,
            self.has_error_page,
        ) = outer;
        Ok(())
    }

    /// The path, if the user said that it exists.
    fn existing(&mut self, path: &Template, kind: FileKind) -> Known<Option<Value>> {
        if self.request.config.files.is_none() {
            if self.outcome.route.checks[0].is_none() {
                self.outcome.route.missing_file.get_or_insert(path.at);
            }
            return Ok(None);
        }
        let path = self.request.text(path)?;
        Ok(self.exists(path, kind).then_some(path))
    }

    fn exists(&mut self, path: Value, kind: FileKind) -> bool {
        let step = match kind {
            FileKind::File => Step::FileExists,
            FileKind::Folder => Step::FolderExists,
            FileKind::Either => {
                return self.exists(path, FileKind::File) || self.exists(path, FileKind::Folder);
            }
        };
        let (memo, files) = (self.request.memo(step), &self.request.config.files);
        let exists = self.request.values.memo(memo, path, |values| {
            let mut path = values.text(path).into_owned();
            if kind == FileKind::Folder && !path.ends_with(b"/") {
                path.push(b'/');
            }
            let is_of_kind = path.ends_with(b"/") == (kind == FileKind::Folder);
            (is_of_kind && files.iter().any(|files| files.is_match(&path))).into()
        });
        exists == 1
    }

    fn try_files(&mut self) -> Known<Phase> {
        let Some(try_files) = &self.here().try_files else {
            return Ok(Phase::Content);
        };
        for (file, kind) in &try_files.files {
            if let Some(path) = self.existing(file, *kind)? {
                self.request.uri = path;
                return Ok(Phase::Content);
            }
        }
        self.redirect(&try_files.fallback)
    }

    fn content(&mut self) -> Known<Phase> {
        let block = self.here();
        match (block.content, block.settings.intercepts_errors) {
            (Content::Files, _) => self.serve_file(),
            (Content::Upstream, Some(input)) => {
                if let Some(status) = self.logged_status(input) {
                    return Ok(Phase::Error(status));
                }
                for page in block
                    .settings
                    .error_pages
                    .iter()
                    .filter(|page| page.changes_status)
                {
                    if let Err(unknown) = self.request.input(input, page.at)
                        && let Some(&status) = page.statuses.first()
                        && self.assume(unknown)
                    {
                        return Ok(Phase::Error(status));
                    }
                }
                Ok(self
                    .logged_status(Input::STATUS)
                    .map_or(Phase::Done, Phase::Error))
            }
            _ => Ok(Phase::Done),
        }
    }

    fn serve_file(&mut self) -> Known<Phase> {
        let (block, uri) = (self.here(), self.request.uri);
        if self.has_method(&["GET", "HEAD", "POST"]) == Ok(false) {
            return Ok(Phase::Error(405));
        }
        let has_files = self.request.config.files.is_some();
        if self.request.values.text(uri).ends_with(b"/") {
            for index in block.settings.index.iter() {
                let name = self.request.text(index)?;
                let is_absolute = self.request.values.text(name).starts_with(b"/");
                if !is_absolute && !has_files {
                    continue;
                }
                let folder = if is_absolute { Value::EMPTY } else { uri };
                let path = self.request.values.build(|values, out| {
                    out.extend([values.text(folder), values.text(name)].concat());
                });
                if is_absolute || self.exists(path, FileKind::File) {
                    (self.request.uri, self.is_internal, self.has_redirected) = (path, true, true);
                    return Ok(self.changing_uri(Phase::ServerRules));
                }
            }
            if has_files && self.exists(uri, FileKind::Folder) {
                return Ok(Phase::Error(403));
            }
        } else if has_files && self.exists(uri, FileKind::File) {
            return Ok(if self.has_method(&["POST"]) == Ok(true) {
                Phase::Error(405)
            } else {
                Phase::Done
            });
        } else if has_files && self.exists(uri, FileKind::Folder) {
            return Ok(Phase::Error(301));
        }
        if !has_files && self.outcome.route.checks[0].is_none() {
            self.outcome.route.missing_file.get_or_insert(block.at);
        }
        Ok(Phase::Error(404))
    }

    fn error_page(&mut self, status: u16) -> Known<Phase> {
        let settings = &self.here().settings;
        let page = settings
            .error_pages
            .iter()
            .find(|page| page.statuses.contains(&status));
        // nginx closes the connection for these.
        let is_closed = [408, 444, 499].contains(&status);
        let Some(page) = page.filter(|_| !self.has_error_page && !is_closed) else {
            return Ok(Phase::Done);
        };
        self.has_error_page = !settings.has_recursive_error_pages;
        let next = self.redirect(&page.target)?;
        if matches!(next, Phase::ServerRules) && self.has_method(&["HEAD"]) == Ok(false) {
            self.request.method = Some(self.request.values.intern(b"GET"));
        }
        Ok(next)
    }

    fn redirect(&mut self, target: &Target) -> Known<Phase> {
        let target = match target {
            Target::Status(status) => return Ok(Phase::Error(*status)),
            Target::Uri(template) => self.request.text(template)?,
        };
        (self.is_internal, self.has_redirected, self.rewritten_at) = (true, true, None);
        let values = &mut self.request.values;
        let text = values.text(target);
        if text.starts_with(b"@") {
            let named = &self.blocks[self.server].locations.named;
            let Some(&block) = named.get(&*String::from_utf8_lossy(&text)) else {
                return Ok(Phase::Done);
            };
            self.block = block;
            self.limit_except()?;
            return Ok(self.changing_uri(Phase::LocationRules));
        }
        if !text.starts_with(b"/") {
            return Ok(Phase::Done);
        }
        let text = text.into_owned();
        let (path, query) = split_query(&text);
        self.request.uri = values.intern(path);
        self.request.args = Some(Ok(values.intern(query.unwrap_or_default())));
        Ok(self.changing_uri(Phase::ServerRules))
    }
}
