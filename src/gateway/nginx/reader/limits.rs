//! Reads zones, and the `limit_req` and `limit_conn` lines that use them.

use super::Reader;
use crate::gateway::inputs::Input;
use crate::gateway::nginx::ids::BlockId;
use crate::gateway::nginx::limits::{Allowance, Level, LimitKind, Line, Zone, no_zone};
use crate::gateway::nginx::syntax::Directive;
use crate::gateway::nginx::variables::Template;
use crate::limiter::{LimiterConfig, nginx};
use crate::units::Rate;

fn size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let shift = match text[digits.len()..].to_ascii_lowercase().as_str() {
        "" => 0,
        "k" => 10,
        "m" => 20,
        _ => return None,
    };
    Some(u64::from(digits.parse::<u32>().ok()?) << shift)
}

fn rate(text: &str) -> Option<Rate> {
    let (count, unit) = text.split_once("r/").unwrap_or((text, "s"));
    let count = count.parse::<u32>().ok().filter(|&count| count > 0)?;
    ["s", "m"]
        .contains(&unit)
        .then(|| format!("{count}/{unit}").parse().ok())?
}

impl Reader<'_> {
    pub fn zone(&mut self, directive: &Directive) -> anyhow::Result<()> {
        let at = directive.at;
        let option = |name: &str| {
            let mut words = directive.args.iter().skip(1);
            words.find_map(|word| Some((word.text.strip_prefix(name)?, word)))
        };
        let (named, _) = option("zone=").unzip();
        let named = named.unwrap_or_default();
        let parse_zone = |text: &str| {
            let (name, bytes) = text.split_once(':')?;
            Some((name.to_owned(), size(bytes)?))
        };
        let (name, bytes) = self.value(named, at, "a zone such as zone=NAME:10m", parse_zone)?;
        let rate = match (directive.name.as_str(), option("rate=")) {
            ("limit_conn_zone", _) => None,
            (_, Some((text, word))) => Some((
                self.value(text, at, "a whole rate such as 10r/s or 30r/m", rate)?,
                word.span.clone(),
            )),
            (_, None) => return Err(self.sources.error(at, "the zone has no rate=")),
        };
        if self
            .zone_places
            .insert(name.clone(), self.limits.zones.len())
            .is_some()
        {
            return Err(self
                .sources
                .error(at, format!("zone {name} is defined twice")));
        }
        let key = self.template(self.argument(directive, 0)?, at)?;
        self.limits.zones.push(Zone {
            name,
            key,
            bytes,
            rate,
            is_defined: true,
            at,
        });
        Ok(())
    }

    /// Stands in for a zone of another file, so that a fragment can be checked without it.
    fn add_undefined_zone(&mut self, name: &str, kind: LimitKind, directive: &Directive) {
        let (at, span) = (directive.at, directive.args[0].span.clone());
        self.zone_places
            .insert(name.into(), self.limits.zones.len());
        self.limits.zones.push(Zone {
            name: name.into(),
            key: Template {
                parts: Vec::new(),
                at,
            },
            bytes: 0,
            rate: rate("1r/s").zip((kind == LimitKind::Requests).then_some(span)),
            is_defined: false,
            at,
        });
    }

    /// The block's own limits of a kind, which replace all inherited ones if there are any.
    pub fn level(
        &mut self,
        kind: LimitKind,
        directives: &[Directive],
        block: BlockId,
        inherited: &Level,
    ) -> anyhow::Result<Level> {
        let (start, mut level) = (self.limits.lines.len(), inherited.clone());
        for directive in directives {
            match directive.name.strip_prefix(kind.directive()) {
                Some("_dry_run") => level.is_dry_run = self.flag(directive)?,
                Some("") => {
                    if kind == LimitKind::Connections {
                        self.inputs.mark_used(Input::DURATION);
                    }
                    let line = self.line(kind, directive, block)?;
                    if (self.limits.lines[start..].iter()).any(|other| other.zone == line.zone) {
                        let message = "this block already has a limit with that zone";
                        return Err(self.sources.error(line.at, message));
                    }
                    self.limits.lines.push(line);
                    level.lines = start..self.limits.lines.len();
                }
                _ => {}
            }
        }
        Ok(level)
    }

    fn line(
        &mut self,
        kind: LimitKind,
        directive: &Directive,
        block: BlockId,
    ) -> anyhow::Result<Line> {
        let (at, words) = (directive.at, directive.texts());
        let name = match kind {
            LimitKind::Requests => words.iter().find_map(|word| word.strip_prefix("zone=")),
            LimitKind::Connections => words.first().copied(),
        };
        let name = self.value(name.unwrap_or_default(), at, "the name of a zone", |name| {
            Some(name).filter(|name| !name.is_empty() && !name.contains(['$', '{', '<']))
        })?;
        if self.is_fragment && !self.zone_places.contains_key(name) {
            self.add_undefined_zone(name, kind, directive);
        }
        let zone = self.zone_places.get(name).copied();
        let Some(zone) = zone.filter(|&zone| self.limits.zones[zone].kind() == kind) else {
            return Err(self.sources.error(at, no_zone(kind, name)));
        };
        let count = |text| self.value(text, at, "a whole number", |text| text.parse::<u32>().ok());
        let allowance = match self.limits.zones[zone].rate {
            None => Allowance::Connections(count(self.argument(directive, 1)?)?),
            Some((rate, _)) => {
                let mut config = nginx::Config {
                    rate,
                    burst: 0,
                    nodelay: false,
                    delay: 0,
                };
                for word in words {
                    match word.split_once('=').unwrap_or((word, "")) {
                        ("zone", _) => {}
                        ("burst", text) => config.burst = count(text)?.into(),
                        // Of `delay` and `nodelay`, nginx keeps the last.
                        ("delay", text) => {
                            (config.delay, config.nodelay) = (count(text)?.into(), false)
                        }
                        ("nodelay", "") => (config.delay, config.nodelay) = (0, true),
                        _ => self.value(word, at, "zone=, burst=, delay= or nodelay", |_| None)?,
                    }
                }
                config
                    .validate()
                    .map_err(|invalid| self.sources.error(at, invalid))?;
                Allowance::Requests(config)
            }
        };
        Ok(Line {
            zone,
            allowance,
            words: directive.args.clone(),
            block,
            at,
        })
    }
}
