//! A table in which a column can hold horizontal bars, each with its figure beside it.

use super::area::{Align, Area, Swatch};
use super::axis::Axis;
use super::canvas::Canvas;
use super::colour;
use super::font::Style;
use super::plot::Plot;

const ROW_HEIGHT: i32 = 34;
const GAP: i32 = 28;
const FIGURE_GAP: i32 = 8;
const WIDEST_TEXT: i32 = 280;

/// One cell of [`Bars`].
#[derive(Debug, Clone, Default)]
pub struct Bar {
    /// Lengths, stacked from the left.
    parts: Vec<(f64, Swatch)>,
    figure: String,
}

impl Bar {
    /// A cell with only its figure, until [`Self::part`] adds to it.
    pub fn new(figure: impl Into<String>) -> Self {
        Self {
            parts: Vec::new(),
            figure: figure.into(),
        }
    }

    pub fn part(mut self, length: f64, swatch: impl Into<Swatch>) -> Self {
        self.parts
            .extend((length > 0.0).then(|| (length, swatch.into())));
        self
    }

    /// Draws the bar. `row` is its place from the bottom of the plot.
    fn draw(&self, plot: &Plot, row: f64) {
        let part = |start, end| plot.part(start..end, row + 0.15..row + 0.83);
        let mut end = 0.0;
        for &(length, swatch) in &self.parts {
            part(end, end + length).mark(swatch);
            end += length;
        }
        let tip = part(end, end);
        let width = tip.text_width(&self.figure, Style::BODY).min(WIDEST_TEXT);
        let mut figure = tip.part(1..1 + FIGURE_GAP + width, 0..tip.height());
        figure.mark(colour::BACKGROUND);
        figure.take_left(FIGURE_GAP);
        figure.text(Align::Left, &self.figure, Style::BODY);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Bars {
    columns: Vec<(String, Option<Axis>)>,
    /// A row without cells is the heading of a group.
    rows: Vec<(String, Vec<Bar>)>,
}

impl Bars {
    /// Adds a column. Those with an axis share the width that the columns of plain text leave.
    pub fn column(&mut self, heading: impl Into<String>, axis: impl Into<Option<Axis>>) {
        self.columns.push((heading.into(), axis.into()));
    }

    pub fn row(&mut self, label: impl Into<String>, cells: impl IntoIterator<Item = Bar>) {
        self.rows.push((label.into(), cells.into_iter().collect()));
    }

    /// Adds a heading for the rows that follow.
    pub fn group(&mut self, heading: impl Into<String>) {
        self.row(heading, []);
    }

    fn cells(&self, column: usize) -> impl DoubleEndedIterator<Item = Option<&Bar>> {
        self.rows.iter().map(move |(_, cells)| cells.get(column))
    }

    /// The width of a column's figures, and of its heading if it has no bars.
    fn text_width(&self, table: &Area, column: usize) -> i32 {
        let (heading, axis) = &self.columns[column];
        let figures = self.cells(column).flatten().map(|cell| &cell.figure);
        let texts = figures.chain(axis.is_none().then_some(heading));
        table.widest(texts, Style::BODY).min(WIDEST_TEXT)
    }

    /// Adds the table at the bottom of the canvas.
    pub fn draw(&self, canvas: &mut Canvas) {
        let mut table = canvas.band((self.rows.len() as i32 + 1) * ROW_HEIGHT);
        canvas.band(Plot::LABEL_HEIGHT + 6);
        let labels = self.rows.iter().map(|(label, _)| label);
        let mut labels = table.take_left(table.widest(labels, Style::HEADING).min(WIDEST_TEXT));
        labels.take_top(ROW_HEIGHT);
        let has_groups = self.rows.iter().any(|(_, cells)| cells.is_empty());
        for (label, cells) in &self.rows {
            let mut style = Style::HEADING;
            style.is_bold = !has_groups || cells.is_empty();
            labels.take_top(ROW_HEIGHT).text(Align::Left, label, style);
        }

        let widths = Vec::from_iter((0..self.columns.len()).map(|at| self.text_width(&table, at)));
        let taken: i32 = widths.iter().map(|width| width + GAP).sum();
        let plotted = self.columns.iter().filter(|(_, axis)| axis.is_some());
        let bar_width = ((table.width() - taken) / plotted.count().max(1) as i32).max(40);
        let muted = Style::BODY.coloured(colour::MUTED);
        for (index, (heading, axis)) in self.columns.iter().enumerate() {
            table.take_left(GAP);
            if let Some(axis) = axis {
                let mut column = table.take_left(widths[index] + bar_width);
                column
                    .take_top(ROW_HEIGHT)
                    .text(Align::Left, heading, muted);
                let rows = Axis::plain(0.0..self.rows.len() as f64);
                let plot = Plot::new(column.take_left(bar_width - FIGURE_GAP), axis, &rows);
                for (row, cell) in self.cells(index).rev().enumerate() {
                    cell.inspect(|cell| cell.draw(&plot, row as f64));
                }
            } else {
                let mut column = table.take_left(widths[index]);
                column
                    .take_top(ROW_HEIGHT)
                    .text(Align::Right, heading, muted);
                for cell in self.cells(index) {
                    let figure = cell.map_or("", |cell| &cell.figure);
                    (column.take_top(ROW_HEIGHT)).text(Align::Right, figure, Style::BODY);
                }
            }
        }
    }
}
