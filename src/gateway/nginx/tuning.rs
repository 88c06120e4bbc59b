//! Changing the values of one zone, both in the model and in the text.

use anyhow::Context;
use itertools::Itertools;

use super::Config;
use super::limits::{Allowance, Level, LimitKind, Limits, Line};
use crate::gateway::change::Change;
use crate::gateway::patch::Edit;
use crate::gateway::sources::Span;
use crate::limiter::{AlgorithmConfig, nginx};

impl Config {
    /// See [`crate::gateway::Gateway::enforce`].
    pub fn enforce(&mut self, zone: usize) -> Option<String> {
        let has_zone = |level: &Level| {
            let mut lines = self.limits.lines_of(level).iter();
            lines.any(|line| line.zone == zone)
        };
        let level = |id: usize| self.blocks[id].level(LimitKind::Requests);
        let (dry, enforced): (Vec<_>, Vec<_>) = (0..self.blocks.len())
            .filter(|&id| has_zone(level(id)) && self.is_route(id))
            .filter(|&id| self.always_returns(id).is_none())
            .partition(|&id| level(id).is_dry_run);
        let (name, first) = (&self.limits.zones[zone].name, self.blocks[*dry.first()?].at);
        if !enforced.is_empty() {
            return Some(format!(
                "The zone {name} is in dry run in some locations, such as {}, so their requests count as admitted.",
                self.sources.short_name(first)
            ));
        }
        for block in &mut self.blocks {
            let level = &mut block.levels[LimitKind::Requests as usize];
            level.is_dry_run &= !has_zone(level);
        }
        Some(format!(
            "The zone {name} is in dry run. These figures are for `limit_req_dry_run off`, which the patch leaves to you."
        ))
    }

    /// A warning if a change gives one burst to lines that had several.
    pub fn side_effect(&self, zone: usize, change: Change<'_>) -> Option<String> {
        let bursts = self
            .limits
            .lines
            .iter()
            .filter_map(|line| match &line.allowance {
                Allowance::Requests(config) if line.zone == zone => Some((config.burst, line.at)),
                _ => None,
            });
        let ((least, strictest), (most, loosest)) = bursts.minmax().into_option()?;
        let [strictest, loosest] = [strictest, loosest].map(|at| self.sources.short_name(at));
        (change.has("burst") && least < most).then(|| {
            format!(
                "It gives one burst to lines that had from {least} ({strictest}) to {most} ({loosest}). To keep a line strict, give it a zone of its own."
            )
        })
    }
}

impl Limits {
    /// The zone's first `limit_req`.
    pub fn settings(&self, zone: usize) -> anyhow::Result<AlgorithmConfig> {
        let first = self.lines.iter().find_map(|line| match &line.allowance {
            Allowance::Requests(config) if line.zone == zone => Some(config.clone()),
            _ => None,
        });
        let name = &self.zones[zone].name;
        first.map(AlgorithmConfig::Nginx).with_context(|| {
            format!("no limit_req uses the zone {name}, so there is nothing to tune")
        })
    }

    /// Sets the zone's rate, and the burst and delay of all its lines.
    pub fn change(&mut self, zone: usize, change: Change<'_>) -> Vec<Edit> {
        let (AlgorithmConfig::Nginx(wanted), mut edits) = (change.values, Vec::new()) else {
            return Vec::new();
        };
        if let Some((rate, span)) = self.zones[zone]
            .rate
            .as_mut()
            .filter(|(rate, _)| *rate != wanted.rate)
        {
            *rate = wanted.rate;
            let (span, text) = (span.clone(), format!("rate={}", wanted.rate_text()));
            edits.push(Edit { span, text });
        }
        for line in self.lines.iter_mut().filter(|line| line.zone == zone) {
            let Allowance::Requests(old) = &line.allowance else {
                continue;
            };
            let mut new = nginx::Config {
                rate: wanted.rate,
                ..old.clone()
            };
            if change.has("burst") {
                new.burst = wanted.burst;
            }
            if change.has("delay") || change.has("nodelay") {
                (new.delay, new.nodelay) = (wanted.delay, wanted.nodelay);
            }
            edits.extend(line_edits(line, old, &new));
            line.allowance = Allowance::Requests(new);
        }
        edits
    }
}

/// nginx refuses `burst=0` and `delay=0`, so those words are left out.
fn line_edits(line: &Line, old: &nginx::Config, new: &nginx::Config) -> Vec<Edit> {
    let burst =
        |config: &nginx::Config| (config.burst > 0).then(|| format!("burst={}", config.burst));
    let delay = |config: &nginx::Config| match config.delay {
        _ if config.nodelay => Some("nodelay".to_owned()),
        delay => (delay > 0).then(|| format!("delay={delay}")),
    };
    let written = |part: &str| {
        line.words.iter().rposition(|word| {
            word.text
                .split('=')
                .next()
                .is_some_and(|name| name.ends_with(part))
        })
    };
    let after = |place: usize| {
        let Span { file, bytes } = &line.words[place].span;
        Span {
            file: *file,
            bytes: bytes.end..bytes.end,
        }
    };
    let mut edits: Vec<Edit> = Vec::new();
    let last_known = written("burst").or(written("zone")).unwrap_or_default();
    for (part, old, new) in [
        ("burst", burst(old), burst(new)),
        ("delay", delay(old), delay(new)),
    ] {
        match (written(part), new) {
            (_, new) if new == old => {}
            (Some(place), Some(text)) => edits.push(Edit {
                span: line.words[place].span.clone(),
                text,
            }),
            (Some(place), None) => {
                let mut span = line.words[place].span.clone();
                // The one space before the word goes with it.
                if place > 0 && after(place - 1).bytes.end + 1 == span.bytes.start {
                    span.bytes.start -= 1;
                }
                edits.push(Edit {
                    span,
                    text: String::new(),
                });
            }
            (None, Some(text)) => match edits
                .last_mut()
                .filter(|edit| edit.span == after(last_known))
            {
                Some(added) => added.text += &format!(" {text}"),
                None => edits.push(Edit {
                    span: after(last_known),
                    text: format!(" {text}"),
                }),
            },
            (None, None) => {}
        }
    }
    edits
}
