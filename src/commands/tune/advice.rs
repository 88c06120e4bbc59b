//! The verdict of a sweep, in a few sentences.

use std::cmp::Ordering;

use itertools::Itertools;

use super::Goal;
use super::evaluator::Evaluation;
use super::sweep::Sweep;
use crate::output::table::Cell;
use crate::units::{Nanos, counted, grouped, percent};

/// The requirements that an evaluation misses, each with its value.
pub(super) fn misses(goal: &Goal, evaluation: &Evaluation) -> String {
    if evaluation.measured.is_overrun {
        return "every requirement, as its backlog runs away".into();
    }
    let (measured, how) = match &evaluation.spread_none {
        Some(measured) => (measured, " with spread none"),
        None => (&evaluation.measured, ""),
    };
    let pairs = goal.requirements.iter().zip(&measured.values);
    let mut missed = pairs
        .filter(|(required, value)| !required.holds_for(value.number()))
        .map(|(required, value)| match value {
            Cell::Empty => format!("{required} (it is empty: there was nothing to measure)"),
            value => format!("{required} (it is {})", value.readable()),
        });
    format!("{}{how}", missed.join(" and "))
}

/// The recommendation or the nearest miss, whose SPEC is `spec`.
pub fn advice(sweep: &Sweep<'_>, spec: &str) -> Vec<String> {
    let (goal, (_, pick)) = (sweep.evaluator.goal, sweep.pick());
    let count =
        |test: fn(&&Evaluation) -> bool| sweep.evaluations.iter().filter(test).count() as u64;
    let tried = sweep.evaluations.len() as u64;
    let mut lines = Vec::new();
    if sweep.has_winner() {
        let why = match &goal.objective {
            None => "is the strictest".into(),
            Some(wanted) if wanted.better == Ordering::Less => {
                format!("has the lowest {}", wanted.metric)
            }
            Some(wanted) => format!("has the highest {}", wanted.metric),
        };
        lines.push(format!("Recommended: {spec}"));
        lines.extend(effect(sweep));
        lines.push(format!(
            "Of {}, {} met every requirement, and this one {why}.",
            counted(tried, "candidate"),
            grouped(count(|it| it.meets()))
        ));
    } else {
        lines.push(format!(
            "No candidate qualifies, of {} tried. The nearest miss: {spec}",
            grouped(tried)
        ));
        lines.push(format!("It misses {}.", misses(goal, pick)));
    }
    if let ruled_out @ 1.. = count(|it| it.spread_none.is_some() && !it.meets()) {
        lines.push(format!(
            "The stamps are whole seconds, so spread none is checked too. That ruled out {}.",
            counted(ruled_out, "candidate")
        ));
    }
    if let overruns @ 1.. = count(|it| it.measured.is_overrun) {
        lines.push(format!(
            "The backlog of {} ran away, which leaves no figures.",
            counted(overruns, "candidate")
        ));
    }
    lines.extend((0..sweep.grid.axes.len()).filter_map(|axis| edge(sweep, axis)));
    lines
}

/// What the pick does to the requests that were measured.
fn effect(sweep: &Sweep<'_>) -> Option<String> {
    let figure = |column| sweep.evaluator.cell(sweep.pick().1, column).number();
    let count = |column| figure(column).map(|count| count as u64);
    let (attempts, rejected) = (count("attempts")?, count("rejected")?);
    let noun = if attempts == count("offered")? {
        "request"
    } else {
        "attempt"
    };
    let scope = sweep
        .evaluator
        .scope
        .as_ref()
        .map(|_| " that it applies to");
    let delays = match count("delayed")? {
        0 => String::new(),
        delayed => format!(
            " It delays {}, and the slowest answer takes {}.",
            counted(delayed, noun),
            Nanos((figure("max_ms")? * 1e6) as u64).rounded()
        ),
    };
    let clients = match count("clients")? {
        0 | 1 => String::new(),
        all => format!(
            ", and hits {} of {}",
            grouped(count("clients_hit")?),
            counted(all, "client")
        ),
    };
    Some(format!(
        "It rejects {} of {}{} ({}){clients}.{delays}",
        grouped(rejected),
        counted(attempts, noun),
        scope.unwrap_or_default(),
        percent(rejected as f64 / attempts as f64)
    ))
}

/// Advice to extend the sweep, if the pick has the first or last value of `axis` and the
/// candidates get better towards that end.
fn edge(sweep: &Sweep<'_>, axis: usize) -> Option<String> {
    let (grid, (pick, _)) = (sweep.grid, sweep.pick());
    let tried = grid.candidates.iter().map(|&own| grid.places(own)[axis]);
    let (lowest, highest) = tried.minmax().into_option().filter(|(a, b)| a != b)?;
    let (key, value) = grid.values(pick).nth(axis)?;
    let mut neighbour = grid.places(pick);
    let (end, beyond);
    (end, beyond, neighbour[axis]) = match (neighbour[axis], value.size?) {
        (place, size) if place == lowest && size > 0.0 => ("lowest", "lower", place + 1),
        (place, _) if place == highest => ("highest", "higher", place - 1),
        _ => return None,
    };
    sweep.is_better(pick, grid.at(&neighbour)).then(|| {
        format!(
            "It lies on the edge of the sweep: {key}={} is the {end} tried. Try {beyond} values too.",
            value.text
        )
    })
}
