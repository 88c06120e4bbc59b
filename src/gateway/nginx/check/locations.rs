//! The mistakes by which a request ends up under another location's limit.

use itertools::Itertools;

use super::Checker;
use crate::gateway::findings::MistakeKind;
use crate::gateway::nginx::blocks::{Block, BlockKind, Content, find_location};
use crate::gateway::nginx::ids::BlockId;
use crate::gateway::nginx::limits::Line;
use crate::gateway::nginx::settings::Target;

/// What may follow a prefix in a request that an application answers.
const SCRIPT_ENDINGS: [&str; 7] = ["x", "/x", "1", "x.php", "x.json", "x.cgi", "x.jsp"];

/// The same for a file. Exempting these from an application's limit is deliberate.
const FILE_ENDINGS: [&str; 8] = [
    "x.css", "x.png", "x.jpg", "x.js", "x.html", "x.zip", "x.pdf", "x.mp4",
];

impl Checker<'_> {
    pub(super) fn shadowing_regex(&mut self, id: BlockId) {
        let (config, own) = (self.config, self.own_lines(id));
        let (
            BlockKind::Prefix {
                path,
                beats_regexes: false,
            },
            Some(first),
        ) = (&config.blocks[id].kind, own.first())
        else {
            return;
        };
        for regex in self.shadows(id, path) {
            let settings = &config.blocks[regex].settings;
            let is_closed = config.always_returns(regex).is_some()
                || settings.is_internal
                || settings
                    .access
                    .as_ref()
                    .is_some_and(|access| access.denies_the_rest);
            if !is_closed && self.is_stricter(own, self.lines(regex)) {
                let effect = format!(
                    "The location {} takes requests under {path} ({}), so the zone {} does not limit them.",
                    config.label(regex),
                    self.line_of(config.blocks[id].at),
                    self.zone_of(first).name
                );
                let fix = format!(
                    "Repeat the limit_req in it, or write `location ^~ {path}` if those requests need not go there."
                );
                self.found.push(MistakeKind::RegexShadowsLimit.found(
                    config.blocks[regex].at,
                    self.subject(id, first),
                    effect,
                    fix,
                ));
            }
        }
    }

    /// The regular expressions that take requests which a prefix was written for. Nearly any two
    /// locations share some path, so only typical paths are tried.
    fn shadows(&self, id: BlockId, path: &str) -> Vec<BlockId> {
        let config = self.config;
        let (block, server) = (&config.blocks[id], config.server_of(id));
        let taker = |ending: &str| {
            let found = find_location(&config.blocks, server, format!("{path}{ending}").as_bytes())
                .ok()?
                .block();
            let outwards = std::iter::successors(Some(found), |&inner| {
                (inner != server).then(|| config.blocks[inner].parent)
            });
            (matches!(config.blocks[found].kind, BlockKind::Regex(_))
                && !outwards.into_iter().contains(&id))
            .then_some(found)
        };
        let of_files = FILE_ENDINGS.into_iter().filter_map(taker).collect_vec();
        let of_scripts = SCRIPT_ENDINGS
            .into_iter()
            .filter_map(taker)
            .filter(|regex| !of_files.contains(regex));
        // A location for some paths with a limit of its own is deliberate. So is one under `/`.
        let is_unlimited = |regex: &BlockId| self.own_lines(*regex).is_empty();
        if path == "/" {
            return of_scripts.filter(is_unlimited).unique().collect();
        }
        let has_fallback = block
            .try_files
            .as_ref()
            .is_some_and(|tried| config.destination(id, &tried.fallback).is_some());
        let serves_files = block.content == Content::Files && !has_fallback;
        let beside = &config.blocks[block.parent].locations.regexes;
        let anchored = format!("^{path}");
        let under = (0..beside.entries.len())
            .filter(|&place| beside.regexes.get(place).pattern.starts_with(&anchored));
        let partial = under
            .map(|place| beside.entries[place].1)
            .chain(of_files.iter().copied().filter(|_| serves_files));
        taker("")
            .into_iter()
            .chain(of_scripts)
            .chain(partial.filter(is_unlimited))
            .unique()
            .collect()
    }

    pub(super) fn skipped_limit(&mut self, id: BlockId) {
        let (config, lines) = (self.config, self.lines(id));
        let block = &config.blocks[id];
        if lines.is_empty()
            || block.kind == BlockKind::Server && block.locations.covers_every_path()
        {
            return;
        }
        let tried = block
            .try_files
            .iter()
            .map(|tried| ("try_files", &tried.fallback, tried.at));
        let pages = block
            .settings
            .error_pages
            .iter()
            .filter(|page| can_answer(block, &page.statuses));
        for (directive, target, at) in tried
            .chain(pages.map(|page| ("error_page", &page.target, page.at)))
            .collect_vec()
        {
            let Some(next) = config
                .destination(id, target)
                .filter(|&next| config.always_returns(next).is_none())
            else {
                continue;
            };
            // A general limit is only missed if it is stricter, and never for an error's page.
            let is_general = next == config.server_of(id)
                || matches!(&config.blocks[next].kind, BlockKind::Prefix { path, .. } if path == "/");
            let is_meant = |line: &Line| {
                let is_stricter = self.is_stricter(std::slice::from_ref(line), lines);
                line.block == next && !is_general || is_stricter && directive == "try_files"
            };
            let is_skipped =
                |line: &&Line| lines.iter().all(|seen| seen.zone != line.zone) && is_meant(line);
            if let Some(skipped) = self.lines(next).iter().find(is_skipped) {
                let (name, from) = (&self.zone_of(skipped).name, config.label(id));
                let effect = format!(
                    "{directive} leads from {from} to {}, but nginx limits a request only once, so the zone {name} ({}) is skipped.",
                    config.label(next),
                    self.line_of(skipped.at)
                );
                let fix = format!("Repeat that limit_req in {from}, or take the limit off {from}.");
                let subject = self.subject(id, skipped);
                self.found
                    .push(MistakeKind::LimitAfterRedirect.found(at, subject, effect, fix));
            }
        }
    }
}

/// Whether a request that has passed the block's limits can end in one of these statuses.
/// A page for a rejection or an outage does not count.
fn can_answer(block: &Block, statuses: &[u16]) -> bool {
    let settings = &block.settings;
    let fallback = block.try_files.as_ref().map(|tried| &tried.fallback);
    statuses.iter().any(|&status| match (status, fallback) {
        (_, Some(Target::Status(own))) if *own == status => true,
        (429 | 500.., _) => false,
        (404 | 405, None) if block.content == Content::Files => true,
        (401 | 403, _)
            if settings.access.is_some()
                || settings.has_auth_basic
                || settings.auth_request.is_some() =>
        {
            true
        }
        _ => block.content == Content::Upstream && settings.intercepts_errors.is_some(),
    })
}
