//! The mistakes in an nginx config that pass `nginx -t`.

mod locations;

use itertools::Itertools;

use super::Config;
use super::blocks::{Block, BlockId, BlockKind};
use super::keys::{Keys, Reach};
use super::limits::{Allowance, LimitKind, Line, Zone};
use super::rules::{Condition, Rule};
use super::variables::{Definition, Part, VariableId};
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
    found: Vec<Mistake>,
}

pub fn mistakes(config: &Config) -> Vec<Mistake> {
    let mut is_used = vec![false; config.limits.zones.len()];
    (config.limits.lines.iter()).for_each(|line| is_used[line.zone] = true);
    let mut checker = Checker {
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

    fn lowest_rate(&self, lines: &[Line]) -> f64 {
        lines
            .iter()
            .map(|line| per_second(self.zone_of(line)))
            .fold(f64::INFINITY, f64::min)
    }

    fn zone(&mut self, place: usize) {
        let zone = &self.config.limits.zones[place];
        let (name, directive) = (&zone.name, zone.kind().directive());
        if !self.is_used[place] {
            // A file of zones alone is used by other files.
            if !self.config.is_fragment || self.config.has_servers {
                let effect = format!("No {directive} names the zone {name}, so it limits nothing.");
                let fix = format!(
                    "Add a {directive} with it to a server or location, or delete the zone."
                );
                self.found
                    .push(MistakeKind::ZoneUnused.found(zone.at, name, effect, fix));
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
                .push(MistakeKind::ZoneTooSmall.found(zone.at, name, effect, fix));
        }
        for variable in self.keys.variables(&zone.key, Reach::Carried) {
            let Definition::Geo(geo) = &self.config.definitions[variable] else {
                continue;
            };
            self.found.extend(geo.literal_variables.iter().map(|&at| {
                let effect = format!("A geo value is plain text and never a variable, so all these clients share one key in the zone {name}.");
                let fix = "Let geo give 0 or 1, and turn that into the key with a map.";
                MistakeKind::GeoValueIsLiteral.found(at, name, effect, fix)
            }));
        }
    }

    fn no_burst(&mut self, line: &Line) {
        let Allowance::Requests(config) = &line.allowance else {
            return;
        };
        if config.burst == 0 {
            let gap = config.rate.time_for(1).rounded();
            let effect = format!(
                "Without burst=, a request that comes within {gap} of the one before is rejected, however few there are."
            );
            let burst = (config.rate.per_second() as u64).max(5);
            let fix = format!("Add a burst, such as burst={burst} nodelay.");
            let subject = format!("{} {}", self.subject(line.block), self.zone_of(line).name);
            self.found
                .push(MistakeKind::NoBurst.found(line.at, &subject, effect, fix));
        }
    }

    /// Names a block in a way that adding servers or locations does not change.
    fn subject(&self, block: BlockId) -> String {
        format!(
            "{} {}",
            self.config.label(self.config.server_of(block)),
            self.config.label(block)
        )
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
        let is_dropped = |line: &&Line| per_second(self.zone_of(line)) < self.lowest_rate(own);
        if let Some(dropped) = inherited.find(is_dropped) {
            let (name, label) = (&self.zone_of(dropped).name, self.config.label(id));
            let effect = format!(
                "A limit_req replaces all inherited ones, so the stricter zone {name} ({}) no longer applies in {label}.",
                self.line_of(dropped.at)
            );
            let fix =
                format!("Repeat that limit_req here, or move it into the blocks that need {name}.");
            let subject = format!("{} {name}", self.subject(id));
            self.found
                .push(MistakeKind::InheritedLimitReplaced.found(own[0].at, &subject, effect, fix));
        }
    }

    fn early_return(&mut self, id: BlockId) {
        let (block, Some(first)) = (&self.config.blocks[id], self.own_lines(id).first()) else {
            return;
        };
        let Some(answer) = self.config.always_returns(id) else {
            return;
        };
        // The limit may be there for the locations that inherit it.
        let is_inherited = if block.kind == BlockKind::Server {
            let mut pages = block.settings.error_pages.iter();
            !answer.is_final && pages.any(|page| page.statuses.contains(&answer.status))
        } else {
            let inherits = |inner| {
                self.own_lines(inner).is_empty() && self.config.always_returns(inner).is_none()
            };
            block.locations.blocks().any(inherits)
        };
        if !is_inherited {
            let effect = format!(
                "{} answers {} ({}) before limit_req runs, so nothing is limited.",
                self.config.label(id),
                answer.status,
                self.line_of(answer.at)
            );
            let fix = "Move the answer to a named location and reach it with `try_files /none @name;`, or delete the limit.";
            self.found.push(MistakeKind::ReturnBeforeLimit.found(
                first.at,
                &self.subject(id),
                effect,
                fix,
            ));
        }
    }

    fn real_ip(&mut self, id: BlockId) {
        let block = &self.config.blocks[id];
        let (real_ip, proxy_protocol) = (
            &block.settings.real_ip,
            self.config.server(id).proxy_protocol,
        );
        let sign = real_ip
            .header
            .as_ref()
            .map(|(_, at)| *at)
            .or(proxy_protocol);
        let Some(at) = sign.filter(|_| real_ip.proxies.is_none()) else {
            return;
        };
        let lines = block
            .levels
            .iter()
            .flat_map(|level| &self.config.limits.lines[level.lines.clone()]);
        if let Some(zone) = lines
            .map(|line| self.zone_of(line))
            .find(|zone| self.keys.has_address(&zone.key))
        {
            let effect = format!(
                "Requests come through a proxy, but no set_real_ip_from trusts it, so all its clients share one key in the zone {}.",
                zone.name
            );
            let fix = "Add set_real_ip_from with the proxy's network, beside real_ip_header.";
            self.found
                .push(MistakeKind::RealIpMissing.found(at, &zone.name, effect, fix));
        }
    }

    fn empty_key(&mut self, id: BlockId) {
        let (block, lines) = (&self.config.blocks[id], self.lines(id));
        if block.kind == BlockKind::Server && block.locations.covers_every_path() {
            return;
        }
        let is_optional = |part: &Part| matches!(part, Part::Variable(variable) if self.keys.is_optional(*variable));
        for zone in lines.iter().map(|line| self.zone_of(line)).collect_vec() {
            let parts = &zone.key.parts;
            if parts.is_empty() || !parts.iter().all(is_optional) {
                continue;
            }
            let variables = zone.key.variables().collect_vec();
            // Another limit may be there for the requests that leave the key out.
            let is_covered = lines.iter().map(|line| self.zone_of(line)).any(|other| {
                let consulted = self.keys.variables(&other.key, Reach::Consulted);
                let is_fallback = variables
                    .iter()
                    .any(|variable| consulted.contains(variable));
                !other.key.parts.iter().all(is_optional)
                    && (is_fallback || per_second(other) <= per_second(zone))
            });
            let is_required = [id, self.config.server_of(id)]
                .into_iter()
                .any(|id| self.requires(&self.config.blocks[id], &variables));
            if !is_covered && !is_required {
                let key = variables
                    .iter()
                    .map(|&variable| format!("${}", self.config.variables[variable]))
                    .join(" and ");
                let effect = format!(
                    "A request without {key} has an empty key, so the zone {} does not limit it.",
                    zone.name
                );
                let fix = "Fall back on $binary_remote_addr with a map, or refuse such requests.";
                self.found
                    .push(MistakeKind::EmptyKey.found(zone.at, &zone.name, effect, fix));
            }
        }
    }

    /// Whether a block answers requests by what one of these variables is.
    fn requires(&self, block: &Block, variables: &[VariableId]) -> bool {
        block.rules.iter().any(|rule| {
            let Rule::If {
                condition, block, ..
            } = rule
            else {
                return false;
            };
            let (Condition::IsSet(tested)
            | Condition::Equals(tested, _)
            | Condition::Matches(tested, ..)
            | Condition::Exists(tested, _)) = &**condition;
            let consulted = self.keys.variables(tested, Reach::Consulted);
            self.config.always_returns(*block).is_some()
                && variables
                    .iter()
                    .any(|variable| consulted.contains(variable))
        })
    }
}
