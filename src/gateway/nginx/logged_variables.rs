//! Detects a log that lacks a variable which the config needs and has a similar one, such as `$uri`
//! in place of `$request_uri`.

use std::collections::HashSet;

use super::Config;
use super::blocks::{Block, BlockKind};
use super::instructions::{AfterRewrite, Instruction};
use super::keys::Keys;
use super::limits::{LimitKind, Zone};
use super::variables::Definition;
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::sources::Position;
use crate::logs::Trace;

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_name(c))
}

impl Config {
    /// The variables and the line of the `log_format` that names all of a log's columns.
    fn format_of(&self, log: &Trace) -> Option<(HashSet<&str>, Position)> {
        let fits = |(text, _): &&(String, Position)| {
            let own: HashSet<&str> = words(text).chain([""]).collect();
            let mut columns = log.field_names.iter().flat_map(|name| words(name));
            columns.all(|word| own.contains(word))
        };
        let formats = self.log_formats.iter().filter(fits);
        let (text, at) = formats.min_by_key(|(text, _)| text.matches('$').count())?;
        let variables = text.split('$').skip(1);
        let variables = variables.filter_map(|rest| words(rest.trim_start_matches('{')).next());
        Some((variables.collect(), *at))
    }

    /// Whether nginx can end a request under another `$uri` than it began with.
    fn changes_uris(&self) -> bool {
        let is_internal = |instruction: &Instruction| matches!(instruction, Instruction::Rewrite(rewrite) if !matches!(rewrite.then, AfterRewrite::Redirect(_)));
        self.blocks.iter().enumerate().any(|(id, block)| {
            let fallback = block.try_files.as_ref();
            let next = fallback.and_then(|tried| self.destination(id, &tried.fallback));
            block.instructions.iter().any(is_internal)
                || next.is_some_and(|next| !matches!(self.blocks[next].kind, BlockKind::Named(_)))
        })
    }

    /// Whether two requests to one server can meet other limits or keys because of their targets.
    fn limits_depend_on_target(&self) -> bool {
        let keys = Keys::of(self);
        let has_target = |zone: &Zone| keys.may_depend_on_target(&zone.key);
        let differs = |(id, block): (usize, &Block)| {
            let server = &self.blocks[self.server_of(id)];
            let has_other_limits = |kind| {
                let (own, other) = (block.level(kind), server.level(kind));
                (&own.lines, own.is_dry_run) != (&other.lines, other.is_dry_run)
            };
            let may_answer = |instruction: &Instruction| match instruction {
                Instruction::Rewrite(rewrite) => matches!(rewrite.then, AfterRewrite::Redirect(_)),
                Instruction::Return(_) => block.kind != BlockKind::Server,
                _ => false,
            };
            LimitKind::ALL.into_iter().any(has_other_limits)
                || block.settings.is_internal
                || block.instructions.iter().any(may_answer)
        };
        let mut within_servers = self.blocks.iter().enumerate().skip(1);
        self.limits.zones.iter().any(has_target) || within_servers.any(differs)
    }

    /// Fails if the log has only a similar variable and a verdict may depend on the difference.
    /// Returns a note if the difference is unlikely to matter.
    pub fn check_logged_variables(
        &self,
        log: &Trace,
        bindings: &[Binding],
    ) -> anyhow::Result<Option<String>> {
        let format = self.format_of(log);
        let Some((logged, at)) = format.filter(|(_, at)| !self.sources.skipped.contains_key(at))
        else {
            return Ok(None);
        };
        let lacks = |input: Input, names: &[&str]| {
            matches!(bindings[input.index()], Binding::Field(..))
                && !names.iter().any(|name| logged.contains(name))
        };
        let reads = |test: fn(&Definition) -> bool| self.definitions.iter().any(test);
        let reads_address = reads(|own| match own {
            Definition::Geo(geo) => geo.source.is_none(),
            own => matches!(own, Definition::Address),
        });
        let mut proxies = self
            .blocks
            .iter()
            .flat_map(|block| &block.settings.real_ip.proxies);
        let logs_real_ip = proxies.any(|proxies| logged.contains(self.inputs.name(proxies.header)));
        let reads_header = reads(|own| {
            matches!(
                own,
                Definition::Input {
                    input: Input::HOST,
                    ..
                }
            )
        });
        let mut names = self
            .servers
            .sockets
            .values()
            .flat_map(|socket| &socket.regexes.entries);
        let reads_host = reads_header
            || reads(|own| matches!(own, Definition::Host))
            || names.any(|(groups, _)| !groups.named.is_empty());

        let (wanted, found) = if reads_address
            && !logs_real_ip
            && lacks(Input::PEER, &["remote_addr", "realip_remote_addr"])
        {
            ("$remote_addr", "another address")
        } else if self.changes_uris()
            && logged.contains("uri")
            && self.limits_depend_on_target()
            && lacks(Input::TARGET, &["request", "request_uri"])
        {
            ("$request_uri", "$uri, which is the path after rewrites")
        } else if reads_host
            && logged.contains("server_name")
            && lacks(Input::HOST, &["host", "http_host"])
        {
            ("$host", "$server_name")
        } else {
            let place = self.sources.short_name(at);
            return Ok((reads_header && lacks(Input::HOST, &["http_host"])).then(|| {
                format!("{place}: the log has $host in place of $http_host, so a host with a port counts as the one without")
            }));
        };
        let message = format!(
            "a verdict depends on {wanted}, but this log_format has only {found}. Log {wanted}, or take the one for the other with --skip {}",
            self.sources.name(at)
        );
        Err(self.sources.error(at, message))
    }
}
