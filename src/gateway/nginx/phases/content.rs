//! The phases after the limits, which matter where they lead to another location.

use itertools::Itertools;

use super::{Pass, Phase};
use crate::gateway::http::split_query;
use crate::gateway::inputs::Input;
use crate::gateway::nginx::blocks::Content;
use crate::gateway::nginx::config::Step;
use crate::gateway::nginx::instructions::FileKind;
use crate::gateway::nginx::settings::Target;
use crate::gateway::nginx::variables::Template;
use crate::gateway::unknown::Known;
use crate::gateway::values::Value;

impl<'a> Pass<'_, 'a> {
    fn logged_status(&self, input: Input) -> Option<u16> {
        let values = &self.request.values;
        values
            .number(values.optional_input(input, self.request.id)?)?
            .try_into()
            .ok()
    }

    /// Only the logged status can say whether a request had the right credentials.
    pub(super) fn access(&mut self) -> Known<Phase> {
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
        if !has_auth {
            return Ok(Phase::TryFiles);
        }
        let own = settings
            .auth_status
            .and_then(|input| self.logged_status(input));
        if let Some(status @ (401 | 403)) = own.or(self.logged_status(Input::STATUS)) {
            return Ok(Phase::Error(status));
        }
        for ((status, at), input) in settings
            .hidden_refusals()
            .cartesian_product(settings.auth_status)
        {
            if let Err(unknown) = self.request.input(input, at)
                && self.assume(unknown)
            {
                return Ok(Phase::Error(status));
            }
        }
        Ok(Phase::TryFiles)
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
    pub(super) fn existing(&mut self, path: &Template, kind: FileKind) -> Known<Option<Value>> {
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
        let files = &self.request.config.files;
        self.request.test(step, path, |path| {
            let mut path = path.to_vec();
            if kind == FileKind::Folder && !path.ends_with(b"/") {
                path.push(b'/');
            }
            let is_of_kind = path.ends_with(b"/") == (kind == FileKind::Folder);
            is_of_kind && files.iter().any(|files| files.is_match(&path))
        })
    }

    pub(super) fn try_files(&mut self) -> Known<Phase> {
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

    pub(super) fn content(&mut self) -> Known<Phase> {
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

    fn joined(&mut self, folder: Value, name: Value) -> Value {
        self.request.values.build(|values, out| {
            out.extend([values.text(folder), values.text(name)].concat());
        })
    }

    fn serve_file(&mut self) -> Known<Phase> {
        let (block, uri) = (self.here(), self.request.uri);
        if self.has_method(&["GET", "HEAD", "POST"]) == Ok(false) {
            return Ok(Phase::Error(405));
        }
        let has_files = self.request.config.files.is_some();
        if (self.request).test(Step::EndsWithSlash, uri, |uri| uri.ends_with(b"/")) {
            for index in block.settings.index.iter() {
                let name = self.request.text(index)?;
                let is_absolute = self.request.values.text(name).starts_with(b"/");
                // nginx gives up at the first missing index of a folder that does not exist.
                if !(is_absolute || has_files && self.exists(uri, FileKind::Folder)) {
                    let path = self.joined(uri, name);
                    if !has_files || !self.exists(path, FileKind::File) {
                        break;
                    }
                }
                let folder = if is_absolute { Value::EMPTY } else { uri };
                let path = self.joined(folder, name);
                if is_absolute || self.exists(path, FileKind::File) {
                    (self.request.uri, self.is_internal, self.has_redirected) = (path, true, true);
                    return Ok(self.changing_uri(Phase::ServerRewrite));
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

    pub(super) fn error_page(&mut self, status: u16) -> Known<Phase> {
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
        if matches!(next, Phase::ServerRewrite) && self.has_method(&["HEAD"]) == Ok(false) {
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
            return Ok(self.changing_uri(Phase::LocationRewrite));
        }
        if !text.starts_with(b"/") {
            return Ok(Phase::Done);
        }
        let text = text.into_owned();
        let (path, query) = split_query(&text);
        self.request.uri = values.intern(path);
        self.request.args = Some(Ok(values.intern(query.unwrap_or_default())));
        Ok(self.changing_uri(Phase::ServerRewrite))
    }
}
