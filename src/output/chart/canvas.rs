//! A page with a title, to put rectangles, text and legends on.

use std::ops::Range;

use plotters::style::Color;
use plotters_backend::DrawingBackend;

use super::Picture;
use super::colour::{self, Colour};
use super::font::{Font, Style, Typesetter};
use super::raster::{Raster, SHADES, WIDTH};

const MARGIN: i32 = 32;

/// A rectangle of pixels. `right` and `bottom` lie just outside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Area {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

impl Area {
    pub fn new(columns: Range<i32>, rows: Range<i32>) -> Self {
        Self {
            left: columns.start,
            top: rows.start,
            right: columns.end,
            bottom: rows.end,
        }
    }

    pub fn width(self) -> i32 {
        self.right - self.left
    }

    pub fn height(self) -> i32 {
        self.bottom - self.top
    }

    /// Cuts a strip off the left side, and gives it.
    pub fn take_left(&mut self, width: i32) -> Self {
        self.left += width;
        Self::new(self.left - width..self.left, self.top..self.bottom)
    }

    pub fn take_right(&mut self, width: i32) -> Self {
        self.right -= width;
        Self::new(self.right..self.right + width, self.top..self.bottom)
    }

    pub fn take_top(&mut self, height: i32) -> Self {
        self.top += height;
        Self::new(self.left..self.right, self.top - height..self.top)
    }

    /// Smaller by so much on each side.
    pub fn inset(self, x: i32, y: i32) -> Self {
        Self::new(self.left + x..self.right - x, self.top + y..self.bottom - y)
    }

    /// Equal panels from left to right.
    pub fn columns(mut self, count: usize, gap: i32) -> impl Iterator<Item = Self> {
        let width = (self.width() + gap) / count.max(1) as i32 - gap;
        (0..count).map(move |_| self.take_left(width + gap).take_left(width))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Centre,
    Right,
}

/// A way to mark an area: in a legend, or as part of a bar.
#[derive(Debug, Clone, Copy)]
pub enum Swatch {
    Block(Colour),
    Line(Colour),
    Dashes(Colour),
    /// An upright dotted line.
    Marker(Colour),
    Dot(Colour),
    /// Slanted stripes, which need no colour vision to tell from a pale block.
    Hatch,
    /// Stands for each policy's own colour, by showing those of the first few.
    Policies {
        count: usize,
        is_pale: bool,
    },
}

impl From<Colour> for Swatch {
    fn from(colour: Colour) -> Self {
        Self::Block(colour)
    }
}

pub struct Canvas {
    pub(super) raster: Raster,
    setter: Typesetter,
    caption: String,
}

impl Canvas {
    /// The title and subtitle also make the picture's caption.
    pub fn new(font: &Font, title: &str, subtitle: &str) -> Self {
        let mut canvas = Self {
            raster: Raster::new(),
            setter: Typesetter::new(font),
            caption: format!("{title}. {subtitle}"),
        };
        canvas.band(22);
        let is_long = canvas.width(title, Style::TITLE) > WIDTH - 2 * MARGIN;
        let size = if is_long { 22 } else { Style::TITLE.size };
        canvas.paragraph(
            title,
            Style {
                size,
                ..Style::TITLE
            },
        );
        canvas.paragraph(subtitle, Style::BODY.coloured(colour::MUTED));
        canvas.band(10);
        canvas
    }

    /// Adds an empty strip at the bottom, and gives the part of it between the margins.
    pub fn band(&mut self, height: i32) -> Area {
        let top = self.raster.height();
        self.raster.grow(height);
        Area::new(MARGIN..WIDTH - MARGIN, top..top + height)
    }

    /// Adds as many lines as the text needs.
    pub fn paragraph(&mut self, text: &str, style: Style) {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace() {
            match lines.last_mut() {
                Some(line)
                    if self.width(&format!("{line} {word}"), style) <= WIDTH - 2 * MARGIN =>
                {
                    *line += &format!(" {word}");
                }
                _ => lines.push(word.into()),
            }
        }
        for line in lines {
            let band = self.band(style.line_height());
            self.text(band, Align::Left, &line, style);
        }
    }

    /// Adds a legend in bands of its own, where it covers nothing.
    pub fn legend(&mut self, entries: impl IntoIterator<Item = (Swatch, impl AsRef<str>)>) {
        let style = Style::SMALL.coloured(colour::INK);
        let mut line = self.band(26);
        for (swatch, label) in entries {
            let width = self.width(label.as_ref(), style).min(420);
            if 30 + width > line.width() {
                line = self.band(26);
            }
            self.swatch(line.take_left(22).inset(0, 6), swatch);
            line.take_left(8);
            self.text(line.take_left(width), Align::Left, label.as_ref(), style);
            line.take_left(24);
        }
        self.band(10);
    }

    pub fn swatch(&mut self, area: Area, swatch: Swatch) {
        let (x, y) = (area.left + area.width() / 2, area.top + area.height() / 2);
        let level = Area::new(area.left..area.right, y - 1..y + 1);
        match swatch {
            Swatch::Block(colour) => self.fill(area, colour),
            Swatch::Line(colour) => self.fill(level, colour),
            Swatch::Dashes(colour) => {
                for left in (area.left..area.right).step_by(13) {
                    let right = (left + 9).min(area.right);
                    self.fill(
                        Area {
                            left,
                            right,
                            ..level
                        },
                        colour,
                    );
                }
            }
            Swatch::Marker(colour) => {
                for top in (area.top..area.bottom - 2).step_by(5) {
                    self.fill(Area::new(x - 1..x + 1, top..top + 2), colour);
                }
            }
            Swatch::Dot(colour) => self.dot((x, y), 5, colour),
            Swatch::Hatch => {
                self.fill(area, colour::GRID);
                let ink = self
                    .raster
                    .ink(colour::blend(colour::GRID, colour::MUTED, 0.45));
                for y in area.top..area.bottom {
                    for x in (area.left + (area.bottom - y) % 7..area.right).step_by(7) {
                        self.raster.dab((x, y), ink, SHADES);
                    }
                }
            }
            Swatch::Policies { count, is_pale } => {
                for (index, stripe) in area.columns(count.min(3), 0).enumerate() {
                    let own = colour::policy(index);
                    self.fill(stripe, if is_pale { colour::pale(own) } else { own });
                }
            }
        }
    }

    pub fn fill(&mut self, area: Area, colour: Colour) {
        let ink = self.raster.ink(colour);
        (self.raster).fill(area.left..area.right, area.top..area.bottom, ink);
    }

    /// A frame of this thickness, just inside the area.
    pub fn outline(&mut self, area: Area, thickness: i32, colour: Colour) {
        let inner = area.inset(thickness, thickness);
        self.fill(
            Area {
                right: inner.left,
                ..area
            },
            colour,
        );
        self.fill(
            Area {
                left: inner.right,
                ..area
            },
            colour,
        );
        self.fill(
            Area {
                bottom: inner.top,
                ..area
            },
            colour,
        );
        self.fill(
            Area {
                top: inner.bottom,
                ..area
            },
            colour,
        );
    }

    pub fn dot(&mut self, centre: (i32, i32), radius: u32, colour: Colour) {
        (self.raster)
            .draw_circle(centre, radius, &colour.filled(), true)
            .expect("a raster takes any pixel");
    }

    pub fn width(&mut self, text: &str, style: Style) -> i32 {
        self.setter.width(text, style)
    }

    /// The width of the longest text.
    pub fn widest(
        &mut self,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        style: Style,
    ) -> i32 {
        let widths = texts
            .into_iter()
            .map(|text| self.width(text.as_ref(), style));
        widths.max().unwrap_or(0)
    }

    /// One line, half way up the area, and shortened if the area is too narrow for it.
    pub fn text(&mut self, area: Area, align: Align, text: &str, style: Style) {
        let text = self.setter.fit(text, style, area.width());
        let spare = area.width() - self.width(&text, style);
        let left = match align {
            Align::Left => area.left,
            Align::Centre => area.left + spare / 2,
            Align::Right => area.left + spare,
        };
        let middle = area.top + area.height() / 2;
        (self.setter).draw(&mut self.raster, &text, style, left, middle);
    }

    pub fn finish(mut self, file: &str) -> Picture {
        self.band(22);
        Picture {
            file: file.into(),
            png: (self.raster.png()).expect("the pixels fill the size, and go to memory"),
            caption: self.caption,
        }
    }
}
