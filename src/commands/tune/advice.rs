//! What a sweep showed, in plain words.

use std::cmp::Ordering;

use itertools::Itertools;

use super::trial::Trial;
use super::vary::Value;
use super::{Goal, Sweep};
use crate::output::table::Cell;
use crate::units::{Nanos, counted, grouped};

/// A wait that a person notices.
const LONG_WAIT: Nanos = Nanos::SECOND;

/// The requirements that a trial misses, each with its value.
pub(super) fn misses(goal: &Goal, trial: &Trial) -> String {
    if trial.figures.ran_away {
        return "every requirement, as its backlog runs away".into();
    }
    let figures = trial.clumped.as_ref().unwrap_or(&trial.figures);
    let pairs = goal.requirements.iter().zip(&figures.values);
    let mut missed = pairs
        .filter(|(required, value)| !required.holds_for(value))
        .map(|(required, value)| match value {
            Cell::Empty => format!("{required} (it is empty: there was nothing to measure)"),
            value => format!("{required} (it is {})", value.readable()),
        });
    let how = if trial.clumped.is_some() {
        " with spread none"
    } else {
        ""
    };
    format!("{}{how}", missed.join(" and "))
}

/// The recommendation or the nearest miss, whose SPEC is `spec`, and what to beware of.
pub fn advice(sweep: &Sweep<'_>, spec: &str) -> Vec<String> {
    let (goal, (_, trial)) = (sweep.rig.goal, sweep.pick());
    let count =
        |is_such: fn(&Trial) -> bool| sweep.trials.iter().filter(|own| is_such(own)).count() as u64;
    let tried = counted(sweep.trials.len() as u64, "candidate");
    let mut lines = if sweep.has_winner() {
        let how = match &goal.objective {
            None => "is the strictest".into(),
            Some(objective) if objective.better == Ordering::Less => {
                format!("has the lowest {}", objective.metric)
            }
            Some(objective) => format!("has the highest {}", objective.metric),
        };
        let qualifying = grouped(count(Trial::meets));
        let mut lines = vec![format!("Recommended: {spec}")];
        lines.extend(long_waits(sweep));
        lines.push(format!(
            "Of {tried}, {qualifying} met every requirement, and this one {how}."
        ));
        lines
    } else {
        vec![
            format!(
                "No candidate qualifies, of {} tried. The nearest miss: {spec}",
                grouped(sweep.trials.len() as u64)
            ),
            format!("It misses {}.", misses(goal, trial)),
        ]
    };
    let clumped_out = count(|trial| trial.clumped.is_some() && !trial.meets());
    if clumped_out > 0 {
        lines.push(format!(
            "The stamps are whole seconds, so a candidate must also qualify with spread none, where each \
             second's requests come at once. That ruled out {}.",
            counted(clumped_out, "candidate")
        ));
    } else if trial.clumped.is_some() {
        lines.push("The stamps are whole seconds, and it qualifies with spread none too.".into());
    }
    lines.extend(edges(sweep));
    if goal.objective.is_none() && sweep.grid.axes.iter().any(|axis| axis.key == "window") {
        lines.push(
            "Strictest means the lowest value, but a shorter `window` lets more through. To find \
             the one that stops the most, add --maximize rejected."
                .into(),
        );
    }
    if sweep.has_winner() && !goal.covers_rejection(&sweep.rig.scenario) {
        lines.push(
            "No requirement limits rejections, so this may turn away far too many. Add one such as \
             --require 'acceptance_rate>=0.999'."
                .into(),
        );
    }
    let ran_away = count(|trial| trial.figures.ran_away);
    if ran_away > 0 {
        lines.push(format!(
            "The backlog of {} ran away, which leaves no figures.",
            counted(ran_away, "candidate")
        ));
    }
    lines
}

/// A warning, if the pick delays requests and some take seconds.
fn long_waits(sweep: &Sweep<'_>) -> Option<String> {
    let figure = |column| sweep.rig.figure(sweep.pick().1, column)?.number();
    let (delayed, longest) = (figure("delayed")?, Nanos((figure("max_ms")? * 1e6) as u64));
    (delayed > 0.0 && longest >= LONG_WAIT).then(|| {
        format!(
            "Warning: it delays {}, and the slowest answer takes {}. To rule such waits out, \
             bound them, as with --require 'max_ms<=500'.",
            counted(delayed as u64, "request"),
            longest.rounded()
        )
    })
}

/// A sentence for each varied quantity in which the pick has the lowest or highest value tried.
fn edges(sweep: &Sweep<'_>) -> Vec<String> {
    let (grid, (pick, _)) = (sweep.grid, sweep.pick());
    let edge = |(axis, (key, value)): (usize, (&str, &Value))| {
        let tried = grid
            .candidates
            .iter()
            .map(|&candidate| grid.places(candidate)[axis]);
        let (lowest, highest) = tried.minmax().into_option().filter(|(a, b)| a != b)?;
        let side = match (grid.places(pick)[axis], value.size?) {
            (place, 0.0) if place == lowest => "lowest there is.",
            (place, _) if place == lowest => "lowest tried. Try lower values too.",
            (place, _) if place == highest => "highest tried. Try higher values too.",
            _ => return None,
        };
        Some(format!(
            "It lies on the edge of the sweep: {key}={} is the {side}",
            value.text
        ))
    };
    grid.values(pick).enumerate().filter_map(edge).collect()
}
