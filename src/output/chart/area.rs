//! A rectangle of a picture, and the text, boxes and lines that go in it.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
pub use plotters::style::text_anchor::HPos as Align;

use super::bitmap::Bitmap;
use super::colour::{self, Colour};
use super::font::Style;
use crate::config::printable;

/// More characters than fit across a chart.
const MAX_CHARACTERS: usize = 240;

pub(super) const INFALLIBLE: &str = "drawing on a bitmap in memory cannot fail";

/// A way to mark an area, in a plot and in its legend.
#[derive(Debug, Clone, Copy)]
pub enum Swatch {
    Block(Colour),
    Line(Colour),
    Dashes(Colour),
    /// A vertical dotted line.
    Marker(Colour),
    Dot(Colour),
    /// Slanted stripes, which need no colour vision to tell from a pale block.
    Hatch,
    /// The colours of this many policies, shown as stripes of the first few.
    Policies(usize),
    PalePolicies(usize),
}

impl From<Colour> for Swatch {
    fn from(colour: Colour) -> Self {
        Self::Block(colour)
    }
}

/// A rectangle of a picture. Positions are in pixels from its top left corner.
#[derive(Clone)]
pub struct Area(pub(super) DrawingArea<Bitmap, Shift>);

impl Area {
    pub fn width(&self) -> i32 {
        self.0.dim_in_pixel().0 as i32
    }

    pub fn height(&self) -> i32 {
        self.0.dim_in_pixel().1 as i32
    }

    /// A part of the area, which may reach outside it.
    pub fn part(&self, columns: Range<i32>, rows: Range<i32>) -> Self {
        let size = (columns.end - columns.start, rows.end - rows.start);
        Self(self.0.clone().shrink((columns.start, rows.start), size))
    }

    /// Cuts a strip off the left side, and returns it.
    pub fn take_left(&mut self, width: i32) -> Self {
        let (strip, rest) = self.0.split_horizontally(width.min(self.width()));
        self.0 = rest;
        Self(strip)
    }

    pub fn take_right(&mut self, width: i32) -> Self {
        let rest = self.take_left((self.width() - width).max(0));
        std::mem::replace(self, rest)
    }

    pub fn take_top(&mut self, height: i32) -> Self {
        let (strip, rest) = self.0.split_vertically(height.min(self.height()));
        self.0 = rest;
        Self(strip)
    }

    /// The area without a margin on each side.
    pub fn inset(&self, x: i32, y: i32) -> Self {
        self.part(x..self.width() - x, y..self.height() - y)
    }

    /// Equal panels from left to right.
    pub fn columns(mut self, count: usize, gap: i32) -> impl Iterator<Item = Self> {
        let width = (self.width() + gap) / count.max(1) as i32 - gap;
        (0..count).map(move |_| self.take_left(width + gap).take_left(width))
    }

    pub fn line(&self, from: (i32, i32), to: (i32, i32), width: u32, colour: Colour) {
        let line = PathElement::new([from, to], colour.stroke_width(width));
        self.0.draw(&line).expect(INFALLIBLE);
    }

    /// Fills the area, or draws a line or a dot through its middle.
    pub fn mark(&self, swatch: impl Into<Swatch>) {
        let (right, bottom) = (self.width() - 1, self.height() - 1);
        let (x, y) = (self.width() / 2, self.height() / 2);
        let dashed = |ends: [(i32, i32); 2], dash: i32, gap: i32, colour: Colour| {
            let line = DashedPathElement::new(ends, dash, gap, colour.stroke_width(2));
            self.0.draw(&line).expect(INFALLIBLE);
        };
        let stripes = |count: usize, shade: fn(Colour) -> Colour| {
            for (index, stripe) in self.clone().columns(count.min(3), 0).enumerate() {
                stripe.mark(shade(colour::policy(index)));
            }
        };
        match swatch.into() {
            Swatch::Block(colour) => {
                let block = Rectangle::new([(0, 0), (right, bottom)], colour.filled());
                self.0.draw(&block).expect(INFALLIBLE);
            }
            Swatch::Line(colour) => self.line((0, y), (right, y), 2, colour),
            Swatch::Dashes(colour) => dashed([(0, y), (right, y)], 7, 6, colour),
            Swatch::Marker(colour) => dashed([(x, 0), (x, bottom)], 1, 5, colour),
            Swatch::Dot(colour) => {
                for (radius, colour) in [(7, colour::BACKGROUND), (5, colour)] {
                    let dot = Circle::new((x, y), radius, colour.filled());
                    self.0.draw(&dot).expect(INFALLIBLE);
                }
            }
            Swatch::Hatch => {
                self.mark(colour::GRID);
                let stripe = colour::blend(colour::GRID, colour::MUTED, 0.45);
                for y in 0..=bottom {
                    for x in ((bottom - y) % 7..=right).step_by(7) {
                        self.0.draw_pixel((x, y), &stripe).expect(INFALLIBLE);
                    }
                }
            }
            Swatch::Policies(count) => stripes(count, |own| own),
            Swatch::PalePolicies(count) => stripes(count, colour::pale),
        }
    }

    pub fn text_width(&self, text: &str, style: Style) -> i32 {
        let size = (self.0).estimate_text_size(&printable(text), &style.aligned(Align::Left));
        size.expect(INFALLIBLE).0 as i32
    }

    /// The width of the longest text.
    pub fn widest(&self, texts: impl IntoIterator<Item = impl AsRef<str>>, style: Style) -> i32 {
        let widths = (texts.into_iter()).map(|text| self.text_width(text.as_ref(), style));
        widths.max().unwrap_or(0)
    }

    /// Writes one line, half way up the area. It is shortened if the area is too narrow for it.
    pub fn text(&self, align: Align, text: &str, style: Style) {
        let x = match align {
            Align::Left => 0,
            Align::Center => self.width() / 2,
            Align::Right => self.width(),
        };
        let text = self.fit(text, style);
        let at = (x, self.height() / 2);
        (self.0.draw_text(&text, &style.aligned(align), at)).expect(INFALLIBLE);
    }

    /// Writes on the left side, and cuts off the room that this takes.
    pub fn take_text(&mut self, text: &str, style: Style) {
        (self.take_left(self.text_width(text, style))).text(Align::Left, text, style);
    }

    fn fit(&self, text: &str, style: Style) -> String {
        let fits = |text: &str| self.text_width(text, style) <= self.width();
        if fits(text) {
            return printable(text).into();
        }
        let lengths = Vec::from_iter(1..MAX_CHARACTERS);
        shorten(
            text,
            lengths.partition_point(|&length| fits(&shorten(text, length))),
        )
    }
}

/// A user's text in at most `length` characters. It loses its middle, because names that are alike
/// tend to differ at their ends.
pub fn shorten(text: &str, length: usize) -> String {
    let mut characters = Vec::from_iter(printable(text).chars());
    if characters.len() > length {
        let middle = length / 2..characters.len() - length.saturating_sub(1) / 2;
        characters.splice(middle, (length > 0).then_some('…'));
    }
    characters.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::chart::{Canvas, Font};

    #[test]
    fn a_long_name_loses_its_middle() {
        let mut band = Canvas::new(&Font::default(), "", "").band(20);
        let area = band.take_left(150);
        let short = area.fit(&format!("token-{}-17", "a b".repeat(200)), Style::BODY);
        assert!(short.starts_with("token-") && short.ends_with("-17") && short.contains('…'));
        assert!((130..=150).contains(&area.text_width(&short, Style::BODY)));
        assert_eq!(area.fit("counter", Style::BODY), "counter");
        assert_eq!(band.take_left(0).fit("counter", Style::BODY), "");
    }
}
