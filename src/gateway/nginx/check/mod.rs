//! The mistakes in an nginx config that pass `nginx -t`.

mod keys;
mod locations;

use std::collections::HashSet;

use super::Config;
use super::blocks::BlockKind;
use super::ids::BlockId;
use super::instructions::Return;
use super::keys::{Keys, Reach};
use super::limits::{Allowance, LimitKind, Line, Zone};
use super::variables::Definition;
use crate::gateway::findings::{Mistake, MistakeKind};
use crate::gateway::sources::Position;
use crate::units::{Rate, grouped};

/// A zone for clients is too small below this. It then holds fewer than a thousand.
const SMALL_ZONE_BYTES: u64 = 128 << 10;

struct Checker<'a> {
    config: &'a Config,
    keys: Keys<'a>,
    /// By zone: whether any line names it.
    is_used: Vec<bool>,
    /// The limits in servers that do more than answer. An included file can be in both kinds.
    served: HashSet<Position>,
    found: Vec<Mistake>,
}

pub fn mistakes(config: &Config) -> Vec<Mistake> {
    let mut is_used = vec![false; config.limits.zones.len()];
    (config.limits.lines.iter()).for_each(|line| is_used[line.zone] = true);
    let is_served = |line: &&Line| {
        config
            .always_returns(config.server_of(line.block))
            .is_none()
    };
    let served = config.limits.lines.iter().filter(is_served);
    let mut checker = Checker {
        served: served.map(|line| line.at).collect(),
        config,
        keys: Keys::of(config),
        is_used,
        found: Vec::new(),
    };
    (0..config.limits.zones.len()).for_each(|zone| checker.zone(zone));
    config
        .limits
        .lines
        .iter()
        .for_each(|line| checker.no_burst(line));
    for id in 0..config.blocks.len() {
        checker.replaced_limit(id);
        checker.early_return(id);
        checker.early_rewrite(id);
        let is_route = !matches!(
            config.blocks[id].kind,
            BlockKind::Http | BlockKind::If | BlockKind::LimitExcept
        );
        let is_answered = [id, config.server_of(id)].map(|id| config.always_returns(id).is_some());
        if is_route && !is_answered.contains(&true) {
            checker.real_ip(id);
            checker.empty_key(id);
            checker.shadowing_regex(id);
            checker.skipped_limit(id);
        }
    }
    checker.found
}

fn per_second(zone: &Zone) -> f64 {
    zone.rate
        .as_ref()
        .map_or(f64::INFINITY, |(rate, _)| Rate::per_second(*rate))
}

impl<'a> Checker<'a> {
    fn line_of(&self, at: Position) -> String {
        self.config.sources.short_name(at)
    }

    /// The `limit_req` lines that apply in a block.
    fn lines(&self, block: BlockId) -> &'a [Line] {
        &self.config.limits.lines[self.config.blocks[block]
            .level(LimitKind::Requests)
            .lines
            .clone()]
    }

    /// The same, if the block has them itself.
    fn own_lines(&self, block: BlockId) -> &'a [Line] {
        Some(self.lines(block))
            .filter(|lines| lines.iter().any(|line| line.block == block))
            .unwrap_or_default()
    }

    fn zone_of(&self, line: &Line) -> &'a Zone {
        &self.config.limits.zones[line.zone]
    }

    /// Whether some limits are known to have a lower rate than all of some others.
    fn is_stricter(&self, lines: &[Line], others: &[Line]) -> bool {
        let zone = |line| self.zone_of(line);
        let is_below = |own: &Zone, other: &Zone| {
            own.is_defined && other.is_defined && per_second(own) < per_second(other)
        };
        (lines.iter().map(zone))
            .any(|own| others.iter().map(zone).all(|other| is_below(own, other)))
    }

    fn zone(&mut self, place: usize) {
        let zone = &self.config.limits.zones[place];
        let (name, directive) = (&zone.name, zone.kind().directive());
        if !self.is_used[place] {
            // Where servers may be missing, other files may use the zone.
            if self.config.has_servers && self.config.missing_folders.is_empty() {
                let effect = format!("No {directive} names the zone {name}, so it limits nothing.");
                let fix = format!(
                    "Add a {directive} with it to a server or location, or delete the zone."
                );
                self.found
                    .push(MistakeKind::ZoneUnused.found(zone.at, [name], effect, fix));
            }
            return;
        }
        if zone.bytes < SMALL_ZONE_BYTES
            && zone.rate.is_some()
            && self.keys.is_per_client(&zone.key)
        {
            let effect = format!(
                "The zone {name} holds about {} clients. With more, nginx forgets the oldest, whose limit starts afresh.",
                grouped(zone.capacity(4).into())
            );
            let fix = format!("Write zone={name}:10m, which holds 80,000.");
            self.found
                .push(MistakeKind::ZoneTooSmall.found(zone.at, [name], effect, fix));
        }
        for variable in self.keys.variables(&zone.key, Reach::Carried) {
            let Definition::Geo(geo) = &self.config.definitions[variable] else {
                continue;
            };
            self.found.extend(geo.literal_variables.iter().map(|&at| {
                let effect = format!("A geo value is plain text and never a variable, so all these clients share one key in the zone {name}.");
                let fix = "Let geo give 0 or 1, and turn that into the key with a map.";
                MistakeKind::GeoValueIsLiteral.found(at, [name], effect, fix)
            }));
        }
    }

    fn no_burst(&mut self, line: &Line) {
        let Allowance::Requests(config) = &line.allowance else {
            return;
        };
        if config.burst == 0 {
            let gap = if self.zone_of(line).is_defined {
                format!("within {} of", config.rate.time_for(1).rounded())
            } else {
                "soon after".into()
            };
            let effect = format!(
                "Without burst=, a request that comes {gap} the one before is rejected, however few there are."
            );
            let burst = (config.rate.per_second() as u64).max(5);
            let fix = format!("Add a burst, such as burst={burst} nodelay.");
            let subject = self.subject(line.block, line);
            self.found
                .push(MistakeKind::NoBurst.found(line.at, subject, effect, fix));
        }
    }

    /// Names a limit in a block, in a way that adding servers or locations does not change.
    fn subject(&self, block: BlockId, line: &Line) -> [String; 3] {
        [
            self.config.label(self.config.server_of(block)),
            self.config.label(block),
            self.zone_of(line).name.clone(),
        ]
    }

    fn replaced_limit(&mut self, id: BlockId) {
        let (own, parent) = (self.own_lines(id), self.config.blocks[id].parent);
        let is_idle = self.config.blocks[parent]
            .level(LimitKind::Requests)
            .is_dry_run
            || self.config.always_returns(id).is_some();
        if own.is_empty() || is_idle {
            return;
        }
        let mut inherited = self.lines(parent).iter();
        let is_dropped = |line: &&Line| self.is_stricter(std::slice::from_ref(line), own);
        if let Some(dropped) = inherited.find(is_dropped) {
            let (name, label) = (&self.zone_of(dropped).name, self.config.label(id));
            let effect = format!(
                "A limit_req replaces all inherited ones, so the stricter zone {name} ({}) no longer applies in {label}.",
                self.line_of(dropped.at)
            );
            let fix =
                format!("Repeat that limit_req here, or move it into the blocks that need {name}.");
            let subject = self.subject(id, dropped);
            self.found
                .push(MistakeKind::InheritedLimitReplaced.found(own[0].at, subject, effect, fix));
        }
    }

    /// Whether a location's limits apply in a location within it.
    fn is_inherited(&self, id: BlockId) -> bool {
        let inherits =
            |inner| self.own_lines(inner).is_empty() && self.config.always_returns(inner).is_none();
        self.config.blocks[id].locations.blocks().any(inherits)
    }

    fn early_return(&mut self, id: BlockId) {
        let (config, Some(first)) = (self.config, self.own_lines(id).first()) else {
            return;
        };
        let server = config.server_of(id);
        // An `error_page` can take a server's answer to a location.
        let ends_request = |answer: &Return| {
            let mut pages = config.blocks[server].settings.error_pages.iter();
            answer.is_final || !pages.any(|page| page.statuses.contains(&answer.status))
        };
        let (answering, answer) = match (config.always_returns(server), config.always_returns(id)) {
            (Some(answer), _) if ends_request(&answer) && !self.served.contains(&first.at) => {
                (server, answer)
            }
            (_, Some(answer)) if id != server && !self.is_inherited(id) => (id, answer),
            _ => return,
        };
        let effect = format!(
            "{} answers {} ({}) before limit_req runs, so nothing is limited.",
            config.label(answering),
            answer.status,
            self.line_of(answer.at)
        );
        let fix = "Move the answer to a named location and reach it with `try_files /none @name;`, or delete the limit.";
        let subject = self.subject(id, first);
        (self.found).push(MistakeKind::ReturnBeforeLimit.found(first.at, subject, effect, fix));
    }

    fn early_rewrite(&mut self, id: BlockId) {
        let config = self.config;
        let Some(rewrite) = config.always_leaves(id).filter(|_| !self.is_inherited(id)) else {
            return;
        };
        let next = config.location_for(id, &rewrite.path);
        let repeated = next.map_or(&[][..], |next| self.lines(next));
        let is_lost = |line: &&Line| repeated.iter().all(|other| other.zone != line.zone);
        if let Some(lost) = self.own_lines(id).iter().find(is_lost) {
            let effect = format!(
                "`rewrite ... last` ({}) takes every request out of {} before limit_req runs, so this line limits nothing.",
                self.line_of(rewrite.regex.at),
                config.label(id)
            );
            let fix = "Use try_files in place of the rewrite, or move the limit to where the rewrite leads.";
            let subject = self.subject(id, lost);
            (self.found).push(MistakeKind::ReturnBeforeLimit.found(lost.at, subject, effect, fix));
        }
    }
}
