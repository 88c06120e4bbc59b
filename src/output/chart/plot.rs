//! A panel with two axes, and the marks that go in it.

use std::ops::Range;

use super::colour::{self, Colour};
use super::raster::shade;
use super::{Align, Area, Axis, Canvas, Style, Swatch};

/// Half the thickness of a line, in pixels.
const PEN: f64 = 1.0;

/// Marks are kept inside `area`. Labels go outside it, into room that the caller has left.
pub struct Plot<'a> {
    pub canvas: &'a mut Canvas,
    pub area: Area,
    x: &'a Axis,
    y: &'a Axis,
}

impl Canvas {
    pub fn plot<'a>(&'a mut self, area: Area, x: &'a Axis, y: &'a Axis) -> Plot<'a> {
        Plot {
            canvas: self,
            area,
            x,
            y,
        }
    }

    /// The room that an upright axis needs on the left of a plot.
    pub fn gutter(&mut self, axis: &Axis) -> i32 {
        self.widest(axis.ticks.iter().map(|(_, label)| label), Style::SMALL) + 8
    }
}

impl Plot<'_> {
    /// The room that [`Self::label_x`] needs under a plot.
    pub const LABEL_HEIGHT: i32 = 28;

    pub fn column(&self, x: f64) -> i32 {
        self.area.left + (self.x.position(x) * f64::from(self.area.width())).round() as i32
    }

    pub fn row(&self, y: f64) -> i32 {
        self.exact_row(y).round() as i32
    }

    fn exact_row(&self, y: f64) -> f64 {
        f64::from(self.area.bottom) - self.y.position(y) * f64::from(self.area.height())
    }

    fn level_line(&mut self, row: i32, colour: Colour) {
        let line = Area::new(self.area.left..self.area.right, row..row + 1);
        self.canvas.fill(line, colour);
    }

    /// The ticks of the upright axis that have room for a label.
    fn spaced_rows(&self) -> Vec<(i32, String)> {
        let stride = (self.y.ticks.len() * 22).div_ceil(self.area.height() as usize + 22);
        let ticks = self.y.ticks.iter().step_by(stride.max(1));
        ticks
            .map(|(y, label)| (self.row(*y), label.clone()))
            .collect()
    }

    /// A line across at each tick, and the baseline.
    pub fn grid(&mut self) {
        for (row, _) in self.spaced_rows() {
            self.level_line(row, colour::GRID);
        }
        self.level_line(self.area.bottom, colour::MUTED);
    }

    /// An upright line at each tick.
    pub fn grid_x(&mut self) {
        for (x, _) in &self.x.ticks {
            self.shade(*x..*x, colour::GRID);
        }
    }

    pub fn label_y(&mut self) {
        for (row, label) in self.spaced_rows() {
            let area = Area::new(0..self.area.left - 7, row..row);
            self.canvas.text(area, Align::Right, &label, Style::SMALL);
        }
    }

    /// Labels stay within the plot's width, so those of its neighbours never touch them.
    pub fn label_x(&mut self) {
        let Area {
            left,
            right,
            bottom,
            ..
        } = self.area;
        let mut labels: Vec<(Area, &str)> = Vec::new();
        for (x, label) in &self.x.ticks {
            let (column, width) = (self.column(*x), self.canvas.width(label, Style::SMALL));
            let tick = Area::new(column..column + 1, bottom..bottom + 5);
            self.canvas.fill(tick, colour::MUTED);
            let start = (column - width / 2).min(right + 8 - width).max(left - 8);
            let area = Area::new(
                start..start + width,
                bottom + 6..bottom + Self::LABEL_HEIGHT,
            );
            labels.push((area, label));
        }
        // Of the ways to thin them out, the one with the shortest labels has the roundest.
        let thinned = |stride: usize| {
            let choices = (0..stride).map(|skipped| labels.iter().skip(skipped).step_by(stride));
            choices
                .filter(|kept| kept.clone().is_sorted_by(|a, b| a.0.right + 10 <= b.0.left))
                .min_by_key(|kept| {
                    kept.clone().map(|label| label.1.len() * 60).sum::<usize>() / kept.len().max(1)
                })
        };
        for &(area, label) in (1..).find_map(thinned).into_iter().flatten() {
            self.canvas.text(area, Align::Left, label, Style::SMALL);
        }
    }

    /// A rectangle, which is at least a pixel wide and, unless it is empty, a pixel high.
    pub fn block(&mut self, x: Range<f64>, y: Range<f64>, swatch: impl Into<Swatch>) {
        if y.end > y.start {
            let left = self.column(x.start).min(self.area.right - 1);
            let bottom = self.row(y.start);
            let columns = left..self.column(x.end).max(left + 1);
            let rows = self.row(y.end).min(bottom - 1)..bottom;
            self.canvas.swatch(Area::new(columns, rows), swatch.into());
        }
    }

    /// A stretch of the full height.
    pub fn shade(&mut self, x: Range<f64>, swatch: impl Into<Swatch>) {
        self.block(x, self.y.range.clone(), swatch);
    }

    /// A dashed line across.
    pub fn level(&mut self, y: f64, colour: Colour) {
        let row = self.row(y);
        let area = Area::new(self.area.left..self.area.right, row..row);
        self.canvas.swatch(area, Swatch::Dashes(colour));
    }

    /// A dotted upright line.
    pub fn marker(&mut self, x: f64, colour: Colour) {
        let column = self.column(x);
        let area = Area::new(column..column, self.area.top..self.area.bottom);
        self.canvas.swatch(area, Swatch::Marker(colour));
    }

    pub fn dot(&mut self, x: f64, y: f64, colour: Colour) {
        let centre = (self.column(x), self.row(y));
        self.canvas.dot(centre, 4, colour);
    }

    /// Fills from `floor` up to `values`, of which there is one for each column of pixels.
    pub fn fill(&mut self, values: &[f64], floor: f64, colour: Colour) {
        let (ink, bottom) = (self.canvas.raster.ink(colour), self.row(floor));
        for (column, &value) in (self.area.left..self.area.right).zip(values) {
            if value > floor {
                let rows = self.row(value).min(bottom - 1)..bottom;
                self.canvas.raster.fill(column..column + 1, rows, ink);
            }
        }
    }

    /// A line through `values`, of which there is one for each column of pixels. It is drawn a
    /// column at a time, so it has no joints that could overshoot and look like spikes.
    pub fn line(&mut self, values: &[f64], colour: Colour) {
        self.stroke(values, colour, true);
    }

    /// The same, but not along the baseline, so that a little can be told from nothing.
    pub fn line_above_zero(&mut self, values: &[f64], colour: Colour) {
        self.stroke(values, colour, false);
    }

    fn stroke(&mut self, values: &[f64], colour: Colour, shows_zero: bool) {
        let ink = self.canvas.raster.ink(colour);
        let rows: Vec<f64> = values.iter().map(|&value| self.exact_row(value)).collect();
        for (column, index) in (self.area.left..self.area.right).zip(0..rows.len()) {
            let near = &rows[index.saturating_sub(1)..rows.len().min(index + 2)];
            if !shows_zero && near.iter().all(|&row| row == f64::from(self.area.bottom)) {
                continue;
            }
            let top = near.iter().copied().fold(f64::MAX, f64::min) - PEN;
            let bottom = near.iter().copied().fold(f64::MIN, f64::max) + PEN;
            for row in top.floor() as i32..bottom.ceil() as i32 {
                let coverage = bottom.min(f64::from(row + 1)) - top.max(row.into());
                self.canvas.raster.dab((column, row), ink, shade(coverage));
            }
        }
    }
}
