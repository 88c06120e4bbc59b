//! `sweep.png`: a metric over the first two varied keys, with the qualifying region outlined.

use itertools::{Itertools, iproduct};

use super::evaluator::Evaluation;
use super::sweep::Sweep;
use super::sweep::around;
use super::vary::Vary;
use crate::output::chart::colour::{self, Colour};
use crate::output::chart::{Align, Axis, Canvas, Font, Picture, Style, Swatch};
use crate::output::table::Cell;

const MAX_PANELS: usize = 6;
const ROW_HEIGHT: usize = 36;
const TALLEST: usize = 360;
const OUTLINE: Colour = Colour(230, 159, 0);

/// One panel for each of the goal's metrics or, with more than two varied keys, the first metric
/// for several values of the others.
pub fn heat_map(sweep: &Sweep<'_>, font: &Font) -> Picture {
    let (grid, pick) = (sweep.grid, &sweep.pick);
    let (title, marked) = if sweep.has_winner() {
        ("Which limits qualify", "Recommended")
    } else {
        ("No limit qualifies", "Nearest miss")
    };
    let requirements = sweep.evaluator.goal.requirements.iter().join(", ");
    let mut canvas = Canvas::new(font, title, &format!("Required: {requirements}."));
    let label = format!("{marked}: {}", grid.label(pick));
    canvas.legend(Swatch::Dot(colour::ALARM), &label);
    if sweep.has_winner() {
        let mut label = String::from("Meets every requirement");
        if sweep.evaluator.checks_spread_none() {
            label += ", with spread none too";
        }
        canvas.legend(Swatch::Line(OUTLINE), &label);
    }

    // A slice is a choice of values for the keys after the first two.
    let further = |candidate: &Vec<usize>| candidate.iter().copied().skip(2).collect_vec();
    let slices = grid.candidates.iter().map(further);
    let slices = slices.unique().sorted().collect_vec();
    let centre = slices.partition_point(|slice| *slice < further(pick));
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

/// The colours of one of the goal's metrics.
struct Scale {
    metric: usize,
    least: f64,
    most: f64,
    is_share: bool,
}

impl Scale {
    fn of(sweep: &Sweep<'_>, metric: usize) -> Self {
        let values = (sweep.evaluations.values()).map(|one| &one.measured.values[metric]);
        let is_share = values.clone().any(|value| matches!(value, Cell::Share(_)));
        let numbers = (values.filter_map(Cell::number)).filter(|number| number.is_finite());
        let (least, most) = numbers.minmax().into_option().unwrap_or_default();
        Self {
            metric,
            least,
            most,
            is_share,
        }
    }

    fn colour(&self, value: Option<f64>) -> Colour {
        let width = (self.most - self.least).max(f64::MIN_POSITIVE);
        value.map_or(colour::NEUTRAL, |value| {
            colour::heat((value - self.least) / width)
        })
    }

    fn legend(&self, canvas: &mut Canvas, sweep: &Sweep<'_>) {
        let cell = if self.is_share {
            Cell::Share
        } else {
            Cell::Real
        };
        let entries = [0.0, 0.25, 0.5, 0.75, 1.0]
            .map(|share| self.least + (self.most - self.least) * share)
            .map(|value| (value, cell(value).readable().into_owned()));
        for (value, label) in entries.into_iter().dedup_by(|a, b| a.1 == b.1) {
            canvas.legend(self.colour(Some(value)), &label);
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
fn draw_panel(canvas: &mut Canvas, sweep: &Sweep<'_>, slice: &[usize], scale: &Scale) {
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
        let shade = scale.colour(value.and_then(Cell::number));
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
    let pick = Some(sweep.pick.clone());
    for (_, _, mut cell) in cells.filter(|cell| candidate(cell.0, cell.1) == pick) {
        // The dot stays on the left, clear of the cell's figure.
        cell.take_left(28).mark(Swatch::Dot(colour::ALARM));
    }
}
