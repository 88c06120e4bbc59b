//! Checks the recommended candidate on traffic that was not used to choose it.

use itertools::{Itertools, chain};

use super::Goal;
use super::advice::{misses, misses_of};
use super::evaluation::Evaluation;
use super::evaluator::{Evaluator, Measurement};
use super::grid::Candidate;
use super::sweep::Sweep;
use crate::metrics::metric::*;
use crate::output::section::Section;
use crate::output::table::{Cell, Table};
use crate::scenario::Scenario;
use crate::units::Nanos;

const SEEDS: u64 = 10;
/// Student's t for a 95% interval around the mean of [`SEEDS`] values.
const T_95: f64 = 2.262;

/// Checks the winner of a sweep. The section's lines say whether it held.
pub fn holdout(sweep: &Sweep<'_>) -> anyhow::Result<Section> {
    let requirements = &sweep.evaluator.goal.requirements;
    let names = requirements.iter().map(ToString::to_string);
    let mut table = Table::new(chain(["traffic".into()], names));
    let add_row = |traffic: &str, values: &[Cell]| {
        table.push(chain(
            [traffic.into()],
            values[..requirements.len()].to_vec(),
        ));
    };
    let verdict = match sweep.evaluator.scenario.traffic.traces().next() {
        Some(_) => on_later_half(sweep, add_row)?,
        None => on_other_seeds(sweep, add_row)?,
    };
    let verdict = format!("Hold-out check: {verdict}.");
    let lines = verdict.lines().map_into().collect();
    let table = Some(table).filter(|table| !table.rows.is_empty());
    Ok(Section::new("Hold-out check", lines, table))
}

fn on_other_seeds(
    sweep: &Sweep<'_>,
    mut add_row: impl FnMut(&str, &[Cell]),
) -> anyhow::Result<String> {
    let (best, mut evaluator) = (&sweep.best_evaluation().measured, sweep.evaluator.clone());
    let mut runs = Vec::new();
    for _ in 0..SEEDS {
        evaluator.scenario.plan.seed = evaluator.scenario.plan.seed.wrapping_add(1);
        runs.extend(evaluator.measure(std::slice::from_ref(&sweep.best), None, &drop)?);
    }
    if runs.iter().all(|run| run.summary == best.summary) {
        return Ok(format!(
            "not possible, as {SEEDS} other seeds give the very same figures"
        ));
    }
    add_row("the seed that it was picked on", &best.values);
    for (name, margins) in [
        ("mean of the other seeds", 0.0),
        ("95% confidence interval, from", -1.0),
        ("95% confidence interval, to", 1.0),
    ] {
        let estimate = |(index, own): (usize, &Cell)| {
            let values: Option<Vec<_>> =
                runs.iter().map(|run| run.values[index].number()).collect();
            let (mean, margin) = mean_and_margin(&values?);
            let value = (mean + margins * margin).max(0.0);
            Some(match own {
                Cell::Share(_) => Cell::Share(value.min(1.0)),
                _ => Cell::Real(value),
            })
        };
        add_row(
            name,
            &best
                .values
                .iter()
                .enumerate()
                .map(estimate)
                .map_into()
                .collect_vec(),
        );
    }
    let qualifies = |run: &&Measurement| evaluator.goal.shortfall(&run.values) == 0.0;
    let met = runs.iter().filter(qualifies).count() as u64;
    if met == SEEDS {
        return Ok(format!("it held on all {SEEDS} other seeds"));
    }
    let shortfall = |run: &&Measurement| evaluator.goal.shortfall(&run.values);
    let worst = (runs.iter()).max_by(|a, b| shortfall(a).total_cmp(&shortfall(b)));
    let missed = misses_of(evaluator.goal, worst.expect("there are runs"), "");
    Ok(format!(
        "it did not hold, so leave more room. It qualifies on {met} of {SEEDS} other seeds.\n\
         On the worst, its {}",
        missed.join(".\nIts ")
    ))
}

/// The mean of [`SEEDS`] values, and half the width of its 95% confidence interval.
fn mean_and_margin(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|it| (it - mean) * (it - mean)).sum();
    (mean, T_95 * (squares / (count - 1.0) / count).sqrt())
}

fn on_later_half(
    sweep: &Sweep<'_>,
    mut add_row: impl FnMut(&str, &[Cell]),
) -> anyhow::Result<String> {
    let evaluator = sweep.evaluator;
    let measured = &evaluator.scenario.settings.measured;
    let Some(split) = halfway(&evaluator.scenario) else {
        return Ok("not possible, as the log is too short to split".into());
    };
    let goal = for_half_the_traffic(evaluator.goal);
    let half = |span| Evaluator {
        goal: &goal,
        ..evaluator.within(span)
    };
    let Some((earlier_best, earlier)) = winner(&half(measured.start..split))? else {
        return Ok("not possible, as no candidate qualifies on the earlier half of the log".into());
    };
    let label = evaluator.grid.label(&earlier_best);
    let room = with_room(sweep, &earlier_best).map(|wider| {
        let wider = evaluator.grid.label(&wider);
        format!(".\nIn case other days differ as much again, consider {wider}")
    });
    let room = room.unwrap_or_default();
    let later = &half(split..measured.end).evaluate(&[earlier_best], &drop)?[0];
    for (half, evaluation) in [("earlier half", &earlier), ("later half", later)] {
        add_row(half, &evaluation.measured.values);
        if let Some(again) = &evaluation.spread_none {
            add_row(&format!("{half}, spread none"), &again.values);
        }
    }
    if later.meets() {
        return Ok(
            "it held. The pick on the earlier half of the log qualifies on the later half".into(),
        );
    }
    Ok(format!(
        "it did not hold, so leave more room.\n\
         The earlier half of the log alone would pick {label}.\n\
         On the later half, its {}{room}",
        misses(&goal, later).join(".\nIts ")
    ))
}

/// The candidate that lies as far beyond the recommended one as that lies beyond the `earlier`
/// one, if it was tried and qualifies.
fn with_room(sweep: &Sweep<'_>, earlier: &Candidate) -> Option<Candidate> {
    let places = sweep.best.iter().zip(earlier);
    let wider = places.map(|(&now, &earlier)| (2 * now).checked_sub(earlier));
    let wider: Candidate = wider.collect::<Option<_>>()?;
    let is_wider = sweep.grid.leniency(&wider) > sweep.grid.leniency(&sweep.best);
    (is_wider && sweep.evaluations.get(&wider)?.meets()).then_some(wider)
}

/// The same goal, with each bound on a number of requests halved.
fn for_half_the_traffic(goal: &Goal) -> Goal {
    let mut halved = goal.clone();
    for required in &mut halved.requirements {
        let metric = &required.metric;
        let is_clients = metric.is_any(&[
            CLIENTS,
            CLIENTS_HIT,
            CLIENTS_CHALLENGED,
            CLIENTS_BANNED,
            CLIENTS_DIVERTED,
        ]);
        if metric.unit == Unit::Count && metric.is_by_class() && !is_clients {
            required.threshold /= 2.0;
        }
    }
    halved
}

/// The whole second that comes nearest to halving the measured requests, if some lie on each side.
fn halfway(
    Scenario {
        traffic, settings, ..
    }: &Scenario,
) -> Option<Nanos> {
    let measured = &settings.measured;
    let [first, last] = [measured.start, measured.end].map(|time| traffic.expected(time));
    let before = |second: u64| traffic.expected(Nanos::from_secs(second).min(measured.end));
    let (mut low, mut high) = (0, measured.end.0.div_ceil(Nanos::SECOND.0));
    while high - low > 1 {
        match low.midpoint(high) {
            middle if before(middle) < first.midpoint(last) => low = middle,
            middle => high = middle,
        }
    }
    let splits = |&second: &u64| first < before(second) && before(second) < last;
    [high, low].into_iter().find(splits).map(Nanos::from_secs)
}

/// The winner of a sweep, found without evaluating the candidates that rank far below it.
fn winner(evaluator: &Evaluator<'_>) -> anyhow::Result<Option<(Candidate, Evaluation)>> {
    let Evaluator { grid, goal, .. } = evaluator;
    let mut best_first = grid.candidates.clone();
    best_first.sort_by_cached_key(|candidate| grid.leniency(candidate));
    if goal.objective.is_some() {
        let measured = evaluator.measure(&best_first, None, &drop)?;
        let passed = measured
            .iter()
            .zip(best_first)
            .filter(|(it, _)| goal.shortfall(&it.values) == 0.0);
        let ranked =
            passed.sorted_by(|a, b| goal.rank(&a.0.values).total_cmp(&goal.rank(&b.0.values)));
        best_first = ranked.map(|(_, candidate)| candidate).collect();
    }
    let mut tried = 0;
    while tried < best_first.len() {
        let next = &best_first[tried..best_first.len().min(2 * tried + 2)];
        let mut pairs = next.iter().cloned().zip(evaluator.evaluate(next, &drop)?);
        if let Some(winner) = pairs.find(|(_, evaluation)| evaluation.meets()) {
            return Ok(Some(winner));
        }
        tried += next.len();
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_is_students() {
        // The standard error of 1 to 10 is 0.9574.
        let values: Vec<f64> = (1..=10).map(f64::from).collect();
        let (mean, margin) = super::mean_and_margin(&values);
        assert_eq!(mean, 5.5);
        assert!((margin - 2.166).abs() < 0.001, "{margin}");
    }
}
