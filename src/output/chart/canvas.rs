//! A picture with a title, which grows downwards.

use std::cell::RefCell;
use std::rc::Rc;

use super::area::{Area, Swatch};
use super::axis::Axis;
use super::bitmap::{Bitmap, WIDTH};
use super::colour;
use super::font::{Font, Style};
use super::plot::Plot;
use crate::config::printable;

const MARGIN: i32 = 32;

/// A chart, as a result file.
#[derive(Debug, Clone)]
pub struct Picture {
    /// The name of its file, such as `boundary.png`.
    pub file: String,
    /// What it shows, for a reader who cannot see it.
    pub caption: String,
    pub png: Vec<u8>,
}

pub struct Canvas {
    bitmap: Rc<RefCell<Bitmap>>,
    caption: String,
    /// What is left of the last band, if that holds a legend.
    legend: Option<Area>,
}

impl Canvas {
    /// The title and subtitle also make the picture's caption.
    pub fn new(font: &Font, title: &str, subtitle: &str) -> Self {
        let mut canvas = Self {
            bitmap: Rc::new(RefCell::new(Bitmap::new(font))),
            caption: format!("{title}. {subtitle}"),
            legend: None,
        };
        let (top, mut style) = (canvas.band(22), Style::TITLE);
        if top.text_width(title, style) > top.width() {
            style.size = 22;
        }
        canvas.paragraph(title, style);
        canvas.paragraph(subtitle, Style::BODY.coloured(colour::MUTED));
        canvas.band(10);
        canvas
    }

    /// Adds an empty strip at the bottom, and returns the part of it between the margins.
    pub fn band(&mut self, height: i32) -> Area {
        let top = self.bitmap.borrow().height();
        self.bitmap.borrow_mut().grow(height);
        self.legend = None;
        Area((&self.bitmap).into()).part(MARGIN..WIDTH - MARGIN, top..top + height)
    }

    /// Adds as many lines as the text needs.
    pub fn paragraph(&mut self, text: &str, style: Style) {
        let mut line = self.band(style.line_height());
        for word in printable(text).split_inclusive(' ') {
            let is_started = line.width() < WIDTH - 2 * MARGIN;
            if is_started && line.text_width(word, style) > line.width() {
                line = self.band(style.line_height());
            }
            line.take_text(word, style);
        }
    }

    /// Adds an entry to the legend, which has bands of its own so that it covers nothing.
    pub fn legend(&mut self, swatch: impl Into<Swatch>, label: &str) {
        let style = Style::SMALL.coloured(colour::TEXT);
        let has_room = |line: &Area| 30 + line.text_width(label, style) <= line.width();
        let mut line = match self.legend.take().filter(has_room) {
            Some(line) => line,
            None => self.band(34).take_top(26),
        };
        line.take_left(22).inset(0, 6).mark(swatch);
        line.take_left(8);
        line.take_text(label, style);
        line.take_left(24);
        self.legend = Some(line);
    }

    /// Adds a plot of the full width, with room for its labels.
    pub fn plot(&mut self, height: i32, x: &Axis, y: &Axis) -> Plot {
        let mut area = self.band(height + Plot::LABEL_HEIGHT).take_top(height);
        area.take_left(Plot::label_width(&area, y));
        Plot::new(area, x, y)
    }

    pub fn finish(mut self, file: &str) -> Picture {
        self.band(22);
        let png = self.bitmap.borrow().png();
        Picture {
            file: file.into(),
            png: png.expect("the pixels fill the size, and go to memory"),
            caption: self.caption,
        }
    }
}
