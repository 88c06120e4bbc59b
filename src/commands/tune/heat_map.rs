//! `sweep.png`: a metric over the first two varied keys, with the qualifying region outlined.

use itertools::{Itertools, iproduct};

use super::evaluation::Evaluation;
use super::sweep::{Sweep, around};
use super::vary::Vary;
use crate::metrics::Requirement;
use crate::output::chart::colour::{self, Colour};
use crate::output::chart::{Align, Axis, Canvas, Font, Picture, Style, Swatch};
use crate::output::table::Cell;

const MAX_PANELS: usize = 6;
const ROW_HEIGHT: usize = 36;
const TALLEST: usize = 360;
const OUTLINE: Colour = colour::TEXT;

/// The palest and the deepest colour of the values that meet a metric's requirements, and of those
/// that miss them.
const BLUES: [Colour; 2] = [Colour(222, 236, 249), Colour(60, 130, 195)];
const ORANGES: [Colour; 2] = [Colour(253, 219, 160), Colour(222, 128, 20)];
/// The steps from the palest colour to the deepest, which are few enough for a palette.
const SHADES: f64 = 12.0;

/// One panel for each of the goal's metrics or, with more than two varied keys, the first metric
/// for several values of the others.
pub fn heat_map(sweep: &Sweep<'_>, font: &Font) -> Picture {
    let (grid, best) = (sweep.grid, &sweep.best);
    let (title, marked) = if sweep.has_winner() {
        ("Which limits qualify", "Recommended")
    } else {
        ("No limit qualifies", "Nearest miss")
    };
    let requirements = sweep.evaluator.goal.requirements.iter().join(", ");
    let mut canvas = Canvas::new(font, title, &format!("Required: {requirements}."));
    let label = format!("{marked}: {}", grid.label(best));
    canvas.legend(Swatch::Dot(colour::ALARM), &label);
    if sweep.has_winner() {
        let mut label = String::from("Meets every requirement");
        if sweep.evaluator.checks_spread_none() {
            label += ", even if each second's requests come at once";
        }
        canvas.legend(Swatch::Line(OUTLINE), &label);
    }

    // A slice is a choice of values for the keys after the first two.
    let further = |candidate: &Vec<usize>| candidate.iter().copied().skip(2).collect_vec();
    let slices = grid.candidates.iter().map(further);
    let slices = slices.unique().sorted().collect_vec();
    let centre = slices.partition_point(|slice| *slice < further(best));
    let metrics = sweep.evaluator.goal.distinct_metrics();
    for (metric, name) in metrics.take((MAX_PANELS / slices.len()).max(1)) {
        let scale = Scale::of(sweep, metric);
        for slice in around(&slices, centre, MAX_PANELS) {
            let fixed = grid.axes.iter().skip(2).zip(slice);
            let fixed =
                fixed.map(|(axis, &place)| format!(", {}={}", axis.key, axis.values[place].text));
            canvas.paragraph(&format!("{name}{}", fixed.format("")), Style::HEADING);
            draw_panel(&mut canvas, sweep, slice, &scale);
        }
        scale.legend(&mut canvas, sweep);
    }
    if slices.len() > MAX_PANELS {
        let all = slices.len();
        let remark = format!("{MAX_PANELS} of {all} panels are shown; sweep.csv has them all.");
        canvas.paragraph(&remark, Style::SMALL);
    }
    canvas.finish("sweep.png")
}

/// The colours of one of the goal's metrics. Values that meet its requirements never share a colour
/// with values that miss them, however close they are.
struct Scale<'a> {
    metric: usize,
    requirements: Vec<&'a Requirement>,
    /// The values that meet the requirements, and those that miss them. Each list starts with the
    /// value that is nearest to a threshold.
    meeting: Vec<(f64, &'a Cell)>,
    missing: Vec<(f64, &'a Cell)>,
}

impl<'a> Scale<'a> {
    fn of(sweep: &'a Sweep<'_>, metric: usize) -> Self {
        let goal = sweep.evaluator.goal;
        let is_about =
            |required: &&Requirement| goal.metrics().nth(metric) == Some(&required.metric);
        let mut scale = Self {
            metric,
            requirements: goal.requirements.iter().filter(is_about).collect(),
            meeting: Vec::new(),
            missing: Vec::new(),
        };
        let cells = (sweep.evaluations.values()).map(|one| &one.measured.values[metric]);
        let finite = cells.filter(|cell| cell.number().is_some_and(f64::is_finite));
        let distances = finite.filter_map(|cell| Some((scale.distance(cell.number()?), cell)));
        (scale.meeting, scale.missing) = distances
            .sorted_by(|a, b| a.0.total_cmp(&b.0))
            .partition(|(_, cell)| scale.meets(cell));
        scale
    }

    fn meets(&self, value: &Cell) -> bool {
        (self.requirements.iter()).all(|required| required.holds_for(value.number()))
    }

    /// How far a value is from the nearest threshold, or from 0 if there is none.
    fn distance(&self, value: f64) -> f64 {
        let distances = (self.requirements.iter()).map(|own| (value - own.threshold).abs());
        distances.reduce(f64::min).unwrap_or(value)
    }

    fn colour(&self, value: &Cell) -> Colour {
        let Some(number) = value.number() else {
            return colour::NEUTRAL;
        };
        let (alike, [palest, deepest]) = if self.meets(value) {
            (&self.meeting, BLUES)
        } else {
            (&self.missing, ORANGES)
        };
        let [least, most] = [alike.first(), alike.last()].map(|end| end.map_or(0.0, |end| end.0));
        let share = (self.distance(number) - least) / (most - least).max(f64::MIN_POSITIVE);
        // Rounding up leaves the palest colour to the nearest value alone.
        colour::blend(palest, deepest, (share.min(1.0) * SHADES).ceil() / SHADES)
    }

    /// Lists a few of the values that were measured, with their colours.
    fn legend(&self, canvas: &mut Canvas, sweep: &Sweep<'_>) {
        for (values, verb) in [(&self.meeting, " meets it"), (&self.missing, " misses it")] {
            let Some(((least, _), (most, _))) = values.first().zip(values.last()) else {
                continue;
            };
            let at = |share: f64| {
                let wanted = least + (most - least) * share;
                values[values
                    .partition_point(|own| own.0 < wanted)
                    .min(values.len() - 1)]
                .1
            };
            let mut verb = (!self.requirements.is_empty()).then_some(verb);
            let shown = [0.0, 0.33, 0.67, 1.0].map(at).into_iter();
            for value in shown.dedup_by(|a, b| a.readable() == b.readable()) {
                let label = format!("{}{}", value.readable(), verb.take().unwrap_or_default());
                canvas.legend(self.colour(value), &label);
            }
        }
        let is_empty = |one: &Evaluation| one.measured.values[self.metric] == Cell::Empty;
        if sweep.grid.note.is_some() || sweep.evaluations.values().any(is_empty) {
            canvas.legend(colour::NEUTRAL, "No figure");
        }
    }
}

fn axis(vary: &Vary) -> Axis {
    Axis::categories(vary.values.iter().map(|value| value.text.as_str()))
}

/// Draws one panel. Its columns are the values of whichever of the first two keys has more, and its
/// rows those of the other.
fn draw_panel(canvas: &mut Canvas, sweep: &Sweep<'_>, slice: &[usize], scale: &Scale<'_>) {
    let keys = &sweep.grid.axes;
    let across = usize::from(keys.len() > 1 && keys[1].values.len() >= keys[0].values.len());
    let (x_key, y_key) = (&keys[across], keys.get(1 - across));
    let (columns, rows) = (x_key.values.len(), y_key.map_or(1, |key| key.values.len()));
    let candidate = |column: usize, row: usize| {
        let mut places = vec![row; keys.len().min(2)];
        places[across] = column;
        (column < columns && row < rows).then(|| [&places, slice].concat())
    };
    let evaluation = |column, row| sweep.evaluations.get(&candidate(column, row)?);
    let meets = |column, row| evaluation(column, row).is_some_and(Evaluation::meets);

    let style = Style::SMALL.coloured(colour::TEXT);
    canvas.paragraph(y_key.map_or("", |key| &key.key), style);
    let y = y_key.map_or(Axis::plain(0.0..1.0), axis);
    let plot = canvas.plot((rows * ROW_HEIGHT).min(TALLEST) as i32, &axis(x_key), &y);
    canvas.band(24).text(Align::Center, &x_key.key, style);
    let cells = iproduct!(0..columns, 0..rows).map(|(column, row)| {
        let (x, y) = (column as f64, row as f64);
        (column, row, plot.part(x..x + 1.0, y..y + 1.0))
    });
    for (column, row, cell) in cells.clone() {
        let value = evaluation(column, row).map(|one| &one.measured.values[scale.metric]);
        let shade = scale.colour(value.unwrap_or(&Cell::Empty));
        cell.mark(shade);
        if let Some(value) = value.filter(|_| cell.width() >= 104 && cell.height() >= 22) {
            let style = style.coloured(colour::text_on(shade));
            cell.text(Align::Center, &value.readable(), style);
        }
    }
    // The outline is the sides of qualifying cells that have no qualifying neighbour.
    for (column, row, cell) in cells.clone().filter(|cell| meets(cell.0, cell.1)) {
        let (right, bottom) = (cell.width() - 1, cell.height() - 1);
        let sides = [
            (meets(column.wrapping_sub(1), row), (0, 0), (0, bottom)),
            (meets(column + 1, row), (right, 0), (right, bottom)),
            (meets(column, row + 1), (0, 0), (right, 0)),
            (
                meets(column, row.wrapping_sub(1)),
                (0, bottom),
                (right, bottom),
            ),
        ];
        for (_, from, to) in sides.into_iter().filter(|(is_inner, ..)| !is_inner) {
            cell.line(from, to, 3, OUTLINE);
        }
    }
    let best = Some(sweep.best.clone());
    for (_, _, mut cell) in cells.filter(|cell| candidate(cell.0, cell.1) == best) {
        // The dot stays on the left, clear of the cell's figure.
        cell.take_left(28).mark(Swatch::Dot(colour::ALARM));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_does_not_look_like_a_value_that_qualifies() {
        let required: Requirement = "rejected<=0".parse().unwrap();
        let [none, one, many] = [0, 1, 379].map(Cell::Count);
        let scale = Scale {
            metric: 0,
            requirements: vec![&required],
            meeting: vec![(0.0, &none)],
            missing: vec![(1.0, &one), (379.0, &many)],
        };
        let colours = [&none, &one, &many].map(|value| scale.colour(value));
        assert_eq!(colours, [BLUES[0], ORANGES[0], ORANGES[1]]);
    }
}
