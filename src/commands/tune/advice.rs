//! What `tune` recommends, in a few sentences.

use std::cmp::Ordering;

use itertools::Itertools;

use super::Goal;
use super::evaluation::Evaluation;
use super::evaluator::Measurement;
use super::grid::with_index;
use super::sweep::Sweep;
use crate::metrics::{Event, PolicyResults, Requirement};
use crate::output::table::Cell;
use crate::units::{counted, grouped, percent};

/// A clause for each requirement that a candidate misses, such as `rejected is 6, but must be at
/// most 0`.
pub(super) fn misses(goal: &Goal, evaluation: &Evaluation) -> Vec<String> {
    match &evaluation.spread_none {
        Some(measured) => misses_of(goal, measured, " with spread none"),
        None => misses_of(goal, &evaluation.measured, ""),
    }
}

/// The same for one run. `how` tells that run from the usual one.
pub(super) fn misses_of(goal: &Goal, measured: &Measurement, how: &str) -> Vec<String> {
    if measured.rejected.is_none() {
        return vec!["backlog runs away, which misses every requirement".into()];
    }
    let pairs = goal.requirements.iter().zip(&measured.values);
    let missed = pairs.filter(|(required, value)| !required.holds_for(value.number()));
    let clause = |(required, value): (&Requirement, &Cell)| {
        let value = match value {
            Cell::Empty => "empty, as there was nothing to measure".into(),
            value => value.readable(),
        };
        let (metric, bound) = (&required.metric, required.bound());
        format!("{metric} is {value}{how}, but must be {bound}")
    };
    missed.map(clause).collect()
}

/// Describes the recommended candidate or, if none qualifies, the nearest miss. `spec` is its SPEC,
/// and `results` are those of its run.
pub fn advice(sweep: &Sweep<'_>, spec: &str, results: &PolicyResults) -> Vec<String> {
    let goal = sweep.evaluator.goal;
    let count =
        |test: fn(&&Evaluation) -> bool| sweep.evaluations.values().filter(test).count() as u64;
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
        lines.extend(inherited_settings(sweep));
        lines.extend(effect(results));
        lines.push(format!(
            "Of {}, {} qualified, and this one {why}.",
            counted(tried, "candidate"),
            grouped(count(|it| it.meets()))
        ));
    } else {
        lines.push(format!(
            "No candidate qualifies, of {} tried.",
            grouped(tried)
        ));
        lines.push(format!("The nearest miss: {spec}"));
        lines.extend(inherited_settings(sweep));
        let missed = misses(goal, sweep.best_evaluation());
        lines.extend(missed.iter().map(|miss| format!("Its {miss}.")));
    }
    if let ruled_out @ 1.. = count(|it| it.spread_none.is_some() && !it.meets()) {
        lines.push(format!(
            "The stamps are whole seconds, so spread none is checked too. That ruled out {}.",
            counted(ruled_out, "candidate")
        ));
    }
    if let overruns @ 1.. = count(|it| it.measured.rejected.is_none()) {
        lines.push(format!(
            "The backlog of {} ran away, which leaves no figures.",
            counted(overruns, "candidate")
        ));
    }
    lines.extend((0..sweep.grid.axes.len()).filter_map(|axis| edge_advice(sweep, axis)));
    lines
}

/// The settings that the chosen candidate took from the limiter that it replaces. Its SPEC lacks
/// them, although they were simulated.
fn inherited_settings(sweep: &Sweep<'_>) -> Option<String> {
    let table = sweep.grid.limiter(&sweep.best).table;
    let setting = |key| match table.text(key) {
        // Results may have to hide the names of clients.
        Some(value) if key != "except_clients" => format!("`{key}={value}`"),
        _ => format!("`{key}`"),
    };
    let settings = table.inherited_keys().map(setting).join(", ");
    (!settings.is_empty()).then(|| format!("It keeps the scenario's {settings}."))
}

/// What the chosen candidate does to the requests that were measured.
fn effect(results: &PolicyResults) -> Vec<String> {
    let (total, counts) = (&results.total, results.counts());
    let noun = if counts[Event::Retried] == 0 {
        "request"
    } else {
        "attempt"
    };
    let scope = results
        .settings
        .scopes
        .get(&results.name)
        .map(|_| " that it applies to");
    let hit = (total.clients > 1).then(|| {
        format!(
            ", and hits {} of {}",
            grouped(total.clients_hit),
            counted(total.clients, "client")
        )
    });
    let rejections = format!(
        "It rejects {} of {}{} ({}){}.",
        grouped(counts[Event::Rejected]),
        counted(counts.attempts(), noun),
        scope.unwrap_or_default(),
        percent(counts[Event::Rejected] as f64 / counts.attempts() as f64),
        hit.unwrap_or_default()
    );
    let slowest = total
        .latency
        .quantile(1.0)
        .filter(|_| counts[Event::Delayed] > 0);
    let delays = slowest.map(|slowest| {
        let delayed = counted(counts[Event::Delayed], noun);
        format!(
            "It delays {delayed}, and the slowest answer takes {}.",
            slowest.rounded()
        )
    });
    let is_idle = counts[Event::Rejected] + counts[Event::Delayed] == 0;
    let idle = is_idle.then(|| {
        "So it stops nobody here, and guards only against traffic that is heavier than this.".into()
    });
    [rejections].into_iter().chain(delays).chain(idle).collect()
}

/// Advice to try more values, if the chosen candidate has the first or last value of the varied key
/// `axis`, and a value beyond that could give a better candidate.
fn edge_advice(sweep: &Sweep<'_>, axis: usize) -> Option<String> {
    let (grid, best) = (sweep.grid, &sweep.best);
    let tried = grid.candidates.iter().map(|candidate| candidate[axis]);
    let (lowest, highest) = tried.minmax().into_option().filter(|(a, b)| a != b)?;
    let (key, value) = grid.values(best).nth(axis)?;
    let (end, beyond, inward) = match (best[axis], value.size?) {
        (index, size) if index == lowest && size > 0.0 => ("lowest", "lower", index + 1),
        (index, _) if index == highest => ("highest", "higher", index - 1),
        _ => return None,
    };
    let neighbour = with_index(best, axis, inward);
    let could_improve = if sweep.has_winner() && sweep.evaluator.goal.objective.is_none() {
        // Keys are made strict in the order of their `--vary`, so a more lenient value of a later
        // key can let an earlier one be stricter.
        axis > 0 || grid.leniency(best) < grid.leniency(&neighbour)
    } else {
        sweep.score(sweep.best_evaluation()) < sweep.score(sweep.evaluations.get(&neighbour)?)
    };
    could_improve.then(|| {
        format!(
            "It lies on the edge of the sweep: {key}={} is the {end} tried. Try {beyond} values too.",
            value.text
        )
    })
}
