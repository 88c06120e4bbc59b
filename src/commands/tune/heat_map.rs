//! `sweep.png`: a metric over the first two varied keys, with the qualifying region outlined.

use std::ops::Range;

use itertools::Itertools;

use super::evaluator::Evaluation;
use super::sweep::Sweep;
use super::sweep::around;
use super::vary::Vary;
use crate::output::chart::colour::{self, Colour};
use crate::output::chart::{Align, Area, Canvas, Font, Picture, Style, Swatch};
use crate::output::table::Cell;

const MOST_PANELS: usize = 6;
const ROW_HEIGHT: i32 = 36;
const TALLEST: i32 = 360;
const LABEL_HEIGHT: i32 = 24;
const OUTLINE: i32 = 3;

fn outline_colour() -> Colour {
    colour::policy(1)
}

/// One panel for each of the goal's metrics or, with more than two varied keys, the first metric
/// for several values of the others.
pub fn heat_map(sweep: &Sweep<'_>, font: &Font) -> Picture {
    let (grid, (pick, _)) = (sweep.grid, sweep.pick());
    let (title, marked) = match sweep.has_winner() {
        true => ("Which limits qualify", "Recommended"),
        false => ("No limit qualifies", "Nearest miss"),
    };
    let subtitle = format!(
        "Required: {}.",
        sweep.evaluator.goal.requirements.iter().join(", ")
    );
    let mut canvas = Canvas::new(font, title, &subtitle);
    let qualifies = match sweep.evaluator.checks_spread_none() {
        true => "Meets every requirement, with spread none too",
        false => "Meets every requirement",
    };
    let mut legend = vec![(
        Swatch::Dot(colour::ALARM),
        format!("{marked}: {}", grid.label(pick)),
    )];
    legend.extend(
        sweep
            .has_winner()
            .then(|| (Swatch::Line(outline_colour()), qualifies.into())),
    );
    canvas.legend(legend);

    let further = |places: Vec<usize>| places.into_iter().skip(2).collect_vec();
    let slices = grid.candidates.iter().map(|&own| further(grid.places(own)));
    let slices = slices.unique().sorted().collect_vec();
    let centre = slices.partition_point(|slice| *slice < further(grid.places(pick)));
    let metrics = sweep.evaluator.goal.distinct_metrics();
    for (metric, name) in metrics.take((MOST_PANELS / slices.len()).max(1)) {
        let scale = Scale::of(sweep, metric);
        for slice in around(&slices, centre, MOST_PANELS) {
            let fixed = grid.axes.iter().skip(2).zip(slice);
            let fixed =
                fixed.map(|(axis, &place)| format!(", {}={}", axis.key, axis.values[place].text));
            canvas.paragraph(&format!("{name}{}", fixed.format("")), Style::HEADING);
            Panel::new(sweep, slice, &scale).draw(&mut canvas);
        }
        canvas.legend(scale.legend(sweep));
    }
    if slices.len() > MOST_PANELS {
        let remark = format!(
            "{MOST_PANELS} of {} panels are shown; sweep.csv has every candidate.",
            slices.len()
        );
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
        let values = || {
            sweep
                .evaluations
                .iter()
                .map(|evaluation| &evaluation.measured.values[metric])
        };
        let numbers = values()
            .filter_map(Cell::number)
            .filter(|number| number.is_finite());
        let (least, most) = numbers.minmax().into_option().unwrap_or_default();
        let is_share = values().any(|value| matches!(value, Cell::Share(_)));
        Self {
            metric,
            least,
            most,
            is_share,
        }
    }

    fn colour(&self, value: Option<f64>) -> Colour {
        let width = (self.most - self.least).max(f64::MIN_POSITIVE);
        value.map_or(colour::BACKDROP, |value| {
            colour::heat((value - self.least) / width)
        })
    }

    fn legend(&self, sweep: &Sweep<'_>) -> Vec<(Swatch, String)> {
        let entry = |quarter: u8| {
            let value = self.least + (self.most - self.least) * f64::from(quarter) / 4.0;
            let cell = if self.is_share {
                Cell::Share(value)
            } else {
                Cell::Real(value)
            };
            (
                Swatch::Block(self.colour(Some(value))),
                cell.readable().into_owned(),
            )
        };
        let is_empty =
            |evaluation: &Evaluation| evaluation.measured.values[self.metric] == Cell::Empty;
        let has_gaps = sweep.grid.note.is_some() || sweep.evaluations.iter().any(is_empty);
        let gaps = has_gaps.then(|| (Swatch::Block(colour::BACKDROP), "No figure".into()));
        (0..=4)
            .map(entry)
            .dedup_by(|a, b| a.1 == b.1)
            .chain(gaps)
            .collect()
    }
}

/// The pixels of the `index`-th of `count` equal parts; at least one.
fn part_of(whole: Range<i32>, count: usize, index: usize) -> Range<i32> {
    let edge = |index: usize| whole.start + (whole.len() * index / count) as i32;
    edge(index)..edge(index + 1).max(edge(index) + 1)
}

/// Columns go with whichever of the first two keys has more values, and rows with the other.
struct Panel<'a> {
    sweep: &'a Sweep<'a>,
    scale: &'a Scale,
    /// The places on the further axes.
    slice: &'a [usize],
    across: usize,
    up: Option<&'a Vary>,
}

impl<'a> Panel<'a> {
    fn new(sweep: &'a Sweep<'a>, slice: &'a [usize], scale: &'a Scale) -> Self {
        let axes = &sweep.grid.axes;
        let across = usize::from(
            axes.get(1)
                .is_some_and(|second| second.values.len() >= axes[0].values.len()),
        );
        let up = axes.get(1 - across);
        Self {
            sweep,
            scale,
            slice,
            across,
            up,
        }
    }

    fn columns(&self) -> &Vary {
        &self.sweep.grid.axes[self.across]
    }

    fn size(&self) -> (usize, usize) {
        (
            self.columns().values.len(),
            self.up.map_or(1, |axis| axis.values.len()),
        )
    }

    fn places(&self, column: usize, row: usize) -> Vec<usize> {
        let mut places = [row, row];
        places[self.across] = column;
        [&places[..self.sweep.grid.axes.len().min(2)], self.slice].concat()
    }

    fn evaluation(&self, column: usize, row: usize) -> Option<&Evaluation> {
        let is_inside = column < self.size().0 && row < self.size().1;
        let candidate = is_inside.then(|| self.sweep.grid.at(&self.places(column, row)))?;
        self.sweep.evaluation_of(candidate)
    }

    /// The lowest row is at the bottom.
    fn cell(&self, map: Area, column: usize, row: usize) -> Area {
        let (columns, rows) = self.size();
        Area::new(
            part_of(map.left..map.right, columns, column),
            part_of(map.top..map.bottom, rows, rows - 1 - row),
        )
    }

    fn draw(&self, canvas: &mut Canvas) {
        let (columns, rows) = self.size();
        let texts = self.up.iter().flat_map(|axis| {
            axis.values
                .iter()
                .map(|value| &value.text)
                .chain([&axis.key])
        });
        let gutter = canvas.widest(texts, Style::SMALL).min(160);
        let mut above = canvas.band(self.up.map_or(6, |_| LABEL_HEIGHT));
        let mut map = canvas.band((rows as i32 * ROW_HEIGHT).min(TALLEST));
        canvas.band(OUTLINE);
        if let Some(axis) = self.up {
            canvas.text(
                above.take_left(gutter),
                Align::Right,
                &axis.key,
                Style::SMALL.coloured(colour::INK),
            );
            let labels = map.take_left(gutter);
            map.take_left(10);
            let step = (rows * LABEL_HEIGHT as usize).div_ceil(map.height() as usize);
            for (row, value) in axis.values.iter().enumerate().step_by(step) {
                let Area { top, bottom, .. } = self.cell(map, 0, row);
                canvas.text(
                    Area {
                        top,
                        bottom,
                        ..labels
                    },
                    Align::Right,
                    &value.text,
                    Style::SMALL,
                );
            }
        }
        let cells = || (0..columns).cartesian_product(0..rows);
        cells().for_each(|(column, row)| self.fill(canvas, map, column, row));
        cells().for_each(|(column, row)| self.outline(canvas, map, column, row));
        let pick = self.sweep.grid.places(self.sweep.pick().0);
        if let Some((column, row)) = cells().find(|&(column, row)| self.places(column, row) == pick)
        {
            let cell = self.cell(map, column, row);
            // In a cell with room for its figure, the mark stands aside.
            let centre = (
                cell.left + (cell.width() / 2).min(14),
                cell.top + cell.height() / 2,
            );
            canvas.dot(centre, 8, colour::PAPER);
            canvas.dot(centre, 6, colour::ALARM);
        }
        self.label_columns(canvas, map);
    }

    fn fill(&self, canvas: &mut Canvas, map: Area, column: usize, row: usize) {
        let value = self
            .evaluation(column, row)
            .map(|evaluation| &evaluation.measured.values[self.scale.metric]);
        let (cell, shade) = (
            self.cell(map, column, row),
            self.scale.colour(value.and_then(Cell::number)),
        );
        canvas.fill(cell, shade);
        if let Some(value) = value.filter(|_| cell.width() >= 104 && cell.height() >= 22) {
            let style = Style::SMALL.coloured(colour::text_on(shade));
            canvas.text(cell, Align::Centre, &value.readable(), style);
        }
    }

    /// Draws the sides of a qualifying cell that have no qualifying neighbour.
    fn outline(&self, canvas: &mut Canvas, map: Area, column: usize, row: usize) {
        let meets = |column, row| self.evaluation(column, row).is_some_and(Evaluation::meets);
        if !meets(column, row) {
            return;
        }
        let Area {
            left,
            top,
            right,
            bottom,
        } = self.cell(map, column, row);
        let line = |from: i32, to: i32| from - OUTLINE / 2..to + OUTLINE - OUTLINE / 2;
        for (is_inner, side) in [
            (
                meets(column.wrapping_sub(1), row),
                Area::new(line(left, left), line(top, bottom)),
            ),
            (
                meets(column + 1, row),
                Area::new(line(right, right), line(top, bottom)),
            ),
            (
                meets(column, row + 1),
                Area::new(line(left, right), line(top, top)),
            ),
            (
                meets(column, row.wrapping_sub(1)),
                Area::new(line(left, right), line(bottom, bottom)),
            ),
        ] {
            if !is_inner {
                canvas.fill(side, outline_colour());
            }
        }
    }

    fn label_columns(&self, canvas: &mut Canvas, map: Area) {
        let axis = self.columns();
        let widest = canvas
            .widest(axis.values.iter().map(|value| &value.text), Style::SMALL)
            .min(160);
        let fewest = (axis.values.len() * (widest as usize + 24)).div_ceil(map.width() as usize);
        let mut round = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)));
        let step = round.find(|&step| step >= fewest).unwrap_or(fewest);
        let (band, below) = (canvas.band(LABEL_HEIGHT + 4), canvas.band(LABEL_HEIGHT));
        for (column, value) in axis.values.iter().enumerate().step_by(step) {
            let cell = self.cell(map, column, 0);
            let middle = cell.left + cell.width() / 2;
            canvas.fill(
                Area::new(middle..middle + 1, band.top + 2..band.top + 6),
                colour::MUTED,
            );
            let label = Area::new(
                middle - widest / 2 - 1..middle + widest / 2 + 1,
                band.top + 4..band.bottom,
            );
            canvas.text(label, Align::Centre, &value.text, Style::SMALL);
        }
        let title = Area {
            left: map.left,
            ..below
        };
        canvas.text(
            title,
            Align::Centre,
            &axis.key,
            Style::SMALL.coloured(colour::INK),
        );
    }
}
