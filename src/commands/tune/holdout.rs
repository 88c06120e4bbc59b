//! Tries a pick on traffic that it was not picked on.

use itertools::Itertools;

use super::advice::misses;
use super::evaluator::Measurement;
use super::sweep::Sweep;
use crate::output::report::Section;
use crate::output::table::{Cell, Table};
use crate::units::Nanos;

const SEEDS: u64 = 10;
/// Student's t for a 95% interval around the mean of [`SEEDS`] values.
const T_95: f64 = 2.262;

/// For a sweep with a winner. The first line says whether it held.
pub fn holdout(sweep: &Sweep<'_>) -> anyhow::Result<Section> {
    let (lines, table) = match sweep.evaluator.scenario.traffic.traces().next() {
        Some(_) => on_later_part(sweep)?,
        None => on_other_seeds(sweep)?,
    };
    Ok(Section {
        title: "Hold-out check".into(),
        lines,
        table,
        ..Section::default()
    })
}

/// Sentences, and a table of the figures behind them.
type Outcome = (Vec<String>, Option<Table>);

fn on_other_seeds(sweep: &Sweep<'_>) -> anyhow::Result<Outcome> {
    let (goal, (winner, picked)) = (sweep.evaluator.goal, sweep.pick());
    let (mut evaluator, stage) = (sweep.evaluator.clone(), [sweep.grid.limiter(winner)]);
    let run = |step| {
        evaluator.scenario.plan.seed = sweep.evaluator.scenario.plan.seed.wrapping_add(step);
        evaluator.measure(&stage, None)
    };
    let runs: Vec<Measurement> = (1..=SEEDS).map(run).flatten_ok().try_collect()?;
    if runs
        .iter()
        .all(|run| run.summary == picked.measured.summary)
    {
        let line = format!(
            "Hold-out check: not possible, as {SEEDS} other seeds give the very same figures."
        );
        return Ok((vec![line], None));
    }
    let mut table = Table::new([
        "requirement",
        "picked on",
        "other seeds",
        "95% confidence interval",
        "met on",
    ]);
    for (index, required) in goal.requirements.iter().enumerate() {
        let (own, values) = (
            &picked.measured.values[index],
            runs.iter().map(|run| &run.values[index]),
        );
        let like_own = |value: f64| match own {
            Cell::Share(_) => Cell::Share(value.clamp(0.0, 1.0)),
            _ => Cell::Real(value.max(0.0)),
        };
        let numbers: Option<Vec<f64>> = values.clone().map(Cell::number).collect();
        let estimate = numbers.as_deref().map(mean_and_margin);
        let interval = estimate.map(|(mean, margin)| {
            let [low, high] = [mean - margin, mean + margin].map(like_own);
            format!("{} to {}", low.readable(), high.readable())
        });
        table.push([
            required.to_string().into(),
            own.clone(),
            estimate.map(|(mean, _)| like_own(mean)).into(),
            interval.into(),
            format!(
                "{} of {SEEDS}",
                values
                    .filter(|value| required.holds_for(value.number()))
                    .count()
            )
            .into(),
        ]);
    }
    let met = runs
        .iter()
        .filter(|run| goal.shortfall(&run.values) == 0.0)
        .count();
    let line = match met as u64 {
        SEEDS => format!("Hold-out check: it held on all {SEEDS} other seeds."),
        met => format!(
            "Hold-out check: it did not hold, so leave more room. It qualifies on {met} of {SEEDS} other seeds."
        ),
    };
    Ok((vec![line], Some(table)))
}

/// The mean of [`SEEDS`] values, and half the width of its 95% confidence interval.
fn mean_and_margin(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values
        .iter()
        .map(|value| (value - mean) * (value - mean))
        .sum();
    (mean, T_95 * (squares / (count - 1.0) / count).sqrt())
}

/// The whole second that comes nearest to halving the measured requests, if some lie on each side.
fn halfway(sweep: &Sweep<'_>) -> Option<Nanos> {
    let (evaluator, measured) = (sweep.evaluator, &sweep.evaluator.scenario.settings.measured);
    let (first, last) = (
        evaluator.requests(measured.start),
        evaluator.requests(measured.end),
    );
    let before = |second: u64| evaluator.requests(Nanos::from_secs(second).min(measured.end));
    let (mut low, mut high) = (0, measured.end.0.div_ceil(Nanos::SECOND.0));
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if before(middle) < first.midpoint(last) {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    let splits = |&second: &u64| first < before(second) && before(second) < last;
    [high, low].into_iter().find(splits).map(Nanos::from_secs)
}

fn on_later_part(sweep: &Sweep<'_>) -> anyhow::Result<Outcome> {
    let unchecked = |cause: &str| {
        Ok((
            vec![format!("Hold-out check: not possible, as {cause}.")],
            None,
        ))
    };
    let Some(split) = halfway(sweep) else {
        return unchecked("the log is too short to split");
    };
    let (goal, measured) = (
        sweep.evaluator.goal,
        &sweep.evaluator.scenario.settings.measured,
    );
    let earlier = sweep.evaluator.within(measured.start..split);
    let Some((pick, on_earlier)) = sweep.winner_on(&earlier)? else {
        return unchecked("no candidate qualifies on the earlier half of the log alone");
    };
    let later = sweep.evaluator.within(split..measured.end);
    let on_later = &later.evaluate(vec![sweep.grid.limiter(pick)])?[0];

    let label = sweep.grid.label(pick);
    let lines = if on_later.meets() {
        vec![format!(
            "Hold-out check: it held. The earlier half's pick, {label}, qualifies on the later half."
        )]
    } else {
        vec![
            format!(
                "Hold-out check: it did not hold, so leave more room. The earlier half's pick is {label}."
            ),
            format!("On the later half it misses {}.", misses(goal, on_later)),
        ]
    };
    let mut table = Table::new(["requirement", "spread", "earlier half", "later half"]);
    let spread_none = on_earlier
        .spread_none
        .as_ref()
        .zip(on_later.spread_none.as_ref());
    let runs = [("as chosen", (&on_earlier.measured, &on_later.measured))];
    for (spread, (earlier, later)) in runs
        .into_iter()
        .chain(spread_none.map(|both| ("none", both)))
    {
        for (index, required) in goal.requirements.iter().enumerate() {
            let values = [earlier, later].map(|figures| figures.values[index].clone());
            table.push(
                [required.to_string().into(), spread.into()]
                    .into_iter()
                    .chain(values),
            );
        }
    }
    if spread_none.is_none() {
        table = table.select(&["requirement", "earlier half", "later half"]);
    }
    Ok((lines, Some(table)))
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
