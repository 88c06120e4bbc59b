//! Changing the values of one zone, both in the model and in the text.

use anyhow::Context;

use super::limits::{Allowance, Limits, Line};
use crate::gateway::change::Change;
use crate::gateway::patch::Edit;
use crate::gateway::sources::Span;
use crate::limiter::{AlgorithmConfig, nginx};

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
