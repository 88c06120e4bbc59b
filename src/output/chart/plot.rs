//! A panel with two axes, and the series that go in it.

use std::ops::Range;

use itertools::Itertools;
use plotters::prelude::*;

use super::area::{Align, Area, INFALLIBLE, Swatch};
use super::axis::Axis;
use super::bitmap::Bitmap;
use super::colour::{self, Colour};
use super::font::Style;

const TICK: i32 = 4;
const DIGIT_HEIGHT: i32 = 10;

/// How far a label may reach beyond the end of its axis.
const OVERHANG: i32 = 25;

/// Values that each hold for an equal step along the horizontal axis.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Steps {
    pub start: f64,
    pub step: f64,
    pub values: Vec<f64>,
}

impl Steps {
    pub fn max(&self) -> f64 {
        self.values.iter().copied().fold(0.0, f64::max)
    }

    pub fn map(mut self, change: impl Fn(f64) -> f64) -> Self {
        (self.values.iter_mut()).for_each(|value| *value = change(*value));
        self
    }

    /// The start of each step, and its value.
    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        let starts = (0..).map(|index| self.start + f64::from(index) * self.step);
        starts.zip(self.values.iter().copied())
    }
}

pub struct Plot {
    area: Area,
    chart: DrawingArea<Bitmap, Cartesian2d<Axis, Axis>>,
}

impl Plot {
    /// The room that labels need under a plot.
    pub const LABEL_HEIGHT: i32 = 28;

    /// The room that the labels of a vertical axis need on the left of a plot.
    pub fn label_width(area: &Area, y: &Axis) -> i32 {
        area.widest(y.ticks.iter().map(|(_, label)| label), Style::SMALL) + 2 * TICK
    }

    /// Draws the grid in `area`, and the labels outside it, in room that the caller has left.
    pub fn new(area: Area, x: &Axis, y: &Axis) -> Self {
        let (width, height) = (area.width(), area.height());
        let x = x.thinned(width, OVERHANG, |label| {
            area.text_width(label, Style::SMALL)
        });
        let y = y.thinned(height, OVERHANG, |_| DIGIT_HEIGHT);
        let left = Self::label_width(&area, &y);
        let with_labels = area.part(-left..width, 0..height + Self::LABEL_HEIGHT);
        let mut chart = ChartBuilder::on(&with_labels.0)
            .y_label_area_size(left)
            .x_label_area_size(Self::LABEL_HEIGHT)
            .build_cartesian_2d(x, y)
            .expect(INFALLIBLE);
        // The vertical axis has labels but no line, so the horizontal one needs a second pass.
        for axis_style in [colour::MUTED.stroke_width(0), colour::MUTED.stroke_width(1)] {
            let mut mesh = chart.configure_mesh();
            mesh.label_style(Style::SMALL.aligned(Align::Left))
                .bold_line_style(colour::GRID)
                .axis_style(axis_style)
                .set_all_tick_mark_size(TICK);
            match axis_style.stroke_width {
                0 => mesh.disable_x_axis(),
                _ => mesh.disable_y_axis().disable_mesh(),
            };
            mesh.draw().expect(INFALLIBLE);
        }
        let chart = chart.plotting_area().clone();
        Self { area, chart }
    }

    /// The pixels between these values, which are at least one in each direction.
    pub fn part(&self, x: Range<f64>, y: Range<f64>) -> Area {
        let origin = self.chart.get_base_pixel();
        let (left, top) = self.chart.map_coordinate(&(x.start, y.end));
        let (right, bottom) = self.chart.map_coordinate(&(x.end, y.start));
        let columns = left - origin.0..right - origin.0 + 1;
        self.area
            .part(columns, top - origin.1..bottom - origin.1 + 1)
    }

    /// Marks a stretch of the full height.
    pub fn vertical(&self, x: Range<f64>, swatch: impl Into<Swatch>) {
        self.part(x, self.chart.get_y_range()).mark(swatch);
    }

    pub fn horizontal(&self, y: f64, swatch: Swatch) {
        self.part(self.chart.get_x_range(), y..y).mark(swatch);
    }

    pub fn dot(&self, (x, y): (f64, f64), colour: Colour) {
        self.part(x..x, y..y).mark(Swatch::Dot(colour));
    }

    pub fn line(&self, points: impl IntoIterator<Item = (f64, f64)>, colour: Colour) {
        let line = PathElement::new(Vec::from_iter(points), colour.stroke_width(2));
        self.chart.draw(&line).expect(INFALLIBLE);
    }

    /// A line along the steps. It is left out at zero, so that a little can be told from nothing.
    pub fn step_line(&self, steps: &Steps, colour: Colour) {
        let corners = (steps.points()).flat_map(|(x, y)| [(x, y), (x + steps.step, y)]);
        for (from, to) in corners.tuple_windows() {
            if from.1 > 0.0 || to.1 > 0.0 {
                self.line([from, to], colour);
            }
        }
    }

    /// Fills from `floor` up to the steps. A step narrower than a pixel still shows.
    pub fn fill(&self, steps: &Steps, floor: f64, colour: Colour) {
        for (x, y) in steps.points().filter(|point| point.1 > floor) {
            let block = Rectangle::new([(x, y), (x + steps.step, floor)], colour.filled());
            self.chart.draw(&block).expect(INFALLIBLE);
        }
    }

    /// A column for each step, with gaps between them.
    pub fn columns(&self, steps: &Steps, colour: Colour) {
        for (x, y) in steps.points().filter(|point| point.1 > 0.0) {
            let column = self.part(x..x + steps.step, 0.0..y);
            (column.part(0..(column.width() - 2).max(1), 0..column.height())).mark(colour);
        }
    }
}
