//! A table in which a column can hold level bars, each with its figure beside it.

use super::{Align, Area, Axis, Canvas, Plot, Style, Swatch, colour};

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
    pub fn new(
        parts: impl IntoIterator<Item = (f64, impl Into<Swatch>)>,
        figure: impl Into<String>,
    ) -> Self {
        let parts = parts
            .into_iter()
            .map(|(length, swatch)| (length, swatch.into()));
        Self {
            parts: parts.collect(),
            figure: figure.into(),
        }
    }

    /// For a column without an axis.
    pub fn text(figure: impl Into<String>) -> Self {
        Self {
            parts: Vec::new(),
            figure: figure.into(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Bars {
    columns: Vec<(String, Option<Axis>)>,
    /// One without cells heads a group.
    rows: Vec<(String, Vec<Bar>)>,
}

impl Bars {
    /// Columns with an axis share the width that those of plain text leave.
    pub fn column(&mut self, heading: impl Into<String>, axis: Option<Axis>) {
        self.columns.push((heading.into(), axis));
    }

    pub fn row(&mut self, label: impl Into<String>, cells: impl IntoIterator<Item = Bar>) {
        self.rows.push((label.into(), cells.into_iter().collect()));
    }

    /// A heading for the rows that follow.
    pub fn group(&mut self, heading: impl Into<String>) {
        self.row(heading, []);
    }

    fn label_style(&self, cells: &[Bar]) -> Style {
        let has_groups = self.rows.iter().any(|(_, cells)| cells.is_empty());
        match has_groups && !cells.is_empty() {
            true => Style::BODY,
            false => Style::HEADING,
        }
    }

    /// The width of each column's figures, with the heading if that is all there is to it.
    fn text_widths(&self, canvas: &mut Canvas) -> Vec<i32> {
        let width = |(index, (heading, axis)): (usize, &(String, Option<Axis>))| {
            let cells = self.rows.iter().filter_map(|(_, cells)| cells.get(index));
            let figures = canvas.widest(cells.map(|cell| &cell.figure), Style::BODY);
            let heading = canvas.widest(axis.is_none().then_some(heading), Style::BODY);
            figures.max(heading).min(WIDEST_TEXT)
        };
        self.columns.iter().enumerate().map(width).collect()
    }

    /// Adds it at the bottom of the canvas.
    pub fn draw(&self, canvas: &mut Canvas) {
        let mut table = canvas.band((self.rows.len() as i32 + 1) * ROW_HEIGHT);
        canvas.band(Plot::LABEL_HEIGHT + 6);
        let labels = self.rows.iter().map(|(label, _)| label);
        let mut labels = table.take_left(canvas.widest(labels, Style::HEADING).min(WIDEST_TEXT));
        labels.take_top(ROW_HEIGHT);
        for (label, cells) in &self.rows {
            let style = self.label_style(cells);
            canvas.text(labels.take_top(ROW_HEIGHT), Align::Left, label, style);
        }

        let widths = self.text_widths(canvas);
        let taken: i32 = widths.iter().map(|width| width + GAP).sum();
        let plotted = self.columns.iter().filter(|(_, axis)| axis.is_some());
        let bar_width = ((table.width() - taken) / plotted.count().max(1) as i32).max(40);
        for (index, ((heading, axis), text_width)) in self.columns.iter().zip(widths).enumerate() {
            table.take_left(GAP);
            let mut column = table.take_left(text_width + axis.as_ref().map_or(0, |_| bar_width));
            let align = axis.as_ref().map_or(Align::Right, |_| Align::Left);
            let style = Style::BODY.coloured(colour::MUTED);
            canvas.text(column.take_top(ROW_HEIGHT), align, heading, style);
            let cells = self.rows.iter().map(|(_, cells)| cells.get(index));
            match axis {
                Some(axis) => draw_bars(canvas, column, bar_width - FIGURE_GAP, axis, cells),
                None => {
                    for figure in cells.map(|cell| cell.map_or("", |cell| &cell.figure)) {
                        canvas.text(column.take_top(ROW_HEIGHT), align, figure, Style::BODY);
                    }
                }
            }
        }
    }
}

/// The axis takes `width` of the area, which leaves room for a figure after the longest bar.
fn draw_bars<'a>(
    canvas: &mut Canvas,
    mut area: Area,
    width: i32,
    axis: &Axis,
    cells: impl Iterator<Item = Option<&'a Bar>>,
) {
    let upright = Axis::share();
    let plotted = |mut area: Area| area.take_left(width);
    let mut plot = canvas.plot(plotted(area), axis, &upright);
    plot.grid_x();
    plot.label_x();
    for cell in cells {
        let mut row = area.take_top(ROW_HEIGHT).inset(0, 5);
        let Some(Bar { parts, figure }) = cell else {
            continue;
        };
        let mut plot = canvas.plot(plotted(row), axis, &upright);
        let mut end = 0.0;
        for &(length, swatch) in parts.iter().filter(|part| part.0 > 0.0) {
            plot.shade(end..end + length, swatch);
            end += length;
        }
        row.left = plot.column(end) + FIGURE_GAP;
        row.right = row.right.min(row.left + canvas.width(figure, Style::BODY));
        canvas.fill(row, colour::PAPER);
        canvas.text(row, Align::Left, figure, Style::BODY);
    }
}
