//! A plotters backend that can grow, with one byte for each pixel, and its PNG file.
//!
//! plotters' own bitmap has a fixed size, and three times the bytes to fill and compress.

use std::convert::Infallible;

use foldhash::HashMap;
use itertools::{Itertools, iproduct};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
    rasterizer,
};

use super::colour::{self, Colour};
use super::font::{Font, Glyphs};

pub const WIDTH: i32 = 1_280;

/// The levels of opacity above zero. More would only make files larger.
const OPAQUE: u8 = 5;

/// Smoothed edges may fill the palette up to here. The rest is kept for solid colours.
const COLOURS_FOR_EDGES: usize = 208;
const COLOURS: usize = 256;

/// An edge reuses a colour within this [distance](colour::distance), so that the palette lasts.
const EDGE_TOLERANCE: u32 = 500;

type Drawn<T = ()> = Result<T, DrawingErrorKind<Infallible>>;

pub struct Bitmap {
    pixels: Vec<u8>,
    palette: Vec<Colour>,
    /// The pixel that results from a pixel, a colour drawn over it, and that colour's opacity.
    blends: HashMap<(u8, [u8; 3], u8), u8>,
    glyphs: Glyphs,
}

impl Bitmap {
    pub fn new(font: &Font) -> Self {
        Self {
            pixels: Vec::with_capacity(WIDTH as usize * 1_000),
            palette: vec![colour::BACKGROUND],
            blends: HashMap::default(),
            glyphs: Glyphs::new(font),
        }
    }

    pub fn height(&self) -> i32 {
        (self.pixels.len() / WIDTH as usize) as i32
    }

    pub fn grow(&mut self, rows: i32) {
        (self.pixels).resize(((self.height() + rows) * WIDTH) as usize, 0);
    }

    /// The result of drawing over a pixel, or the nearest colour to that if the palette is full.
    fn blend(&mut self, under: u8, over: BackendColor) -> u8 {
        let opacity = (over.alpha.min(1.0) * f64::from(OPAQUE) + 0.5) as u8;
        let key = (under, over.rgb.into(), opacity);
        *self.blends.entry(key).or_insert_with(|| {
            let (red, green, blue) = over.rgb;
            let share = f64::from(opacity) / f64::from(OPAQUE);
            let under = self.palette[usize::from(under)];
            let mixed = colour::blend(under, Colour(red, green, blue), share);
            let (room, tolerance) = match opacity {
                OPAQUE => (COLOURS, 0),
                _ => (COLOURS_FOR_EDGES, EDGE_TOLERANCE),
            };
            let is_close = |&other| colour::distance(mixed, other) <= tolerance;
            if self.palette.len() < room && !self.palette.iter().any(is_close) {
                self.palette.push(mixed);
            }
            let distances = (self.palette.iter()).map(|&other| colour::distance(mixed, other));
            distances.position_min().unwrap_or(0) as u8
        })
    }

    pub fn png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, WIDTH as u32, self.height() as u32);
        let palette = self.palette.iter().flat_map(|rgb| [rgb.0, rgb.1, rgb.2]);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette.collect::<Vec<u8>>());
        encoder.set_filter(png::Filter::NoFilter);
        encoder.set_deflate_compression(png::DeflateCompression::Level(4));
        encoder.write_header()?.write_image_data(&self.pixels)?;
        Ok(file)
    }
}

impl DrawingBackend for Bitmap {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (WIDTH as u32, self.height() as u32)
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Drawn {
        if (0..WIDTH).contains(&x) && (0..self.height()).contains(&y) {
            let index = (y * WIDTH + x) as usize;
            self.pixels[index] = self.blend(self.pixels[index], colour);
        }
        Ok(())
    }

    /// Every rectangle is filled. It includes both corners, so a thin one stays visible.
    fn draw_rect<S: BackendStyle>(
        &mut self,
        (left, top): BackendCoord,
        (right, bottom): BackendCoord,
        style: &S,
        _: bool,
    ) -> Drawn {
        let pixel = self.blend(0, style.color());
        let [left, end] = [left, right + 1].map(|x| x.clamp(0, WIDTH) as usize);
        let rows = self.pixels.chunks_exact_mut(WIDTH as usize);
        for row in rows
            .take((bottom + 1).max(0) as usize)
            .skip(top.max(0) as usize)
        {
            row[left..end].fill(pixel);
        }
        Ok(())
    }

    /// Draws with a square pen, because plotters' thick lines have rough edges.
    fn draw_line<S: BackendStyle>(&mut self, a: BackendCoord, b: BackendCoord, style: &S) -> Drawn {
        let width = style.stroke_width() as i32;
        let (before, after) = (-(width / 2), (width - 1) / 2);
        if width > 0 && (a.0 == b.0 || a.1 == b.1) {
            let first = (a.0.min(b.0) + before, a.1.min(b.1) + before);
            let last = (a.0.max(b.0) + after, a.1.max(b.1) + after);
            return self.draw_rect(first, last, style, true);
        }
        iproduct!(before..before + width, before..before + width).try_for_each(|(x, y)| {
            rasterizer::draw_line(self, (a.0 + x, a.1 + y), (b.0 + x, b.1 + y), &style.color())
        })
    }

    /// Draws each segment alone, because plotters' joints overshoot and look like spikes.
    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Drawn {
        (path.into_iter().tuple_windows()).try_for_each(|(a, b)| self.draw_line(a, b, style))
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, at: BackendCoord) -> Drawn {
        let (width, height) = self.estimate_text_size(text, style)?;
        let mut left = match style.anchor().h_pos {
            HPos::Left => at.0,
            HPos::Center => at.0 - width as i32 / 2,
            HPos::Right => at.0 - width as i32,
        };
        let baseline = match style.anchor().v_pos {
            VPos::Top => at.1 + style.size() as i32,
            VPos::Center => at.1 + (height as i32 + 1) / 2,
            VPos::Bottom => at.1,
        };
        let colour = style.color();
        for character in text.chars() {
            let glyph = self.glyphs.get(character, style);
            for &(x, y, alpha) in &glyph.pixels {
                self.draw_pixel((left + x, baseline + y), BackendColor { alpha, ..colour })?;
            }
            left += glyph.advance as i32;
        }
        Ok(())
    }

    /// The height is that of a capital letter.
    fn estimate_text_size<S: BackendTextStyle>(&self, text: &str, style: &S) -> Drawn<(u32, u32)> {
        let advance = |character| self.glyphs.get(character, style).advance;
        Ok((text.chars().map(advance).sum(), style.size() as u32 * 3 / 4))
    }
}
