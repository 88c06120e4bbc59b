//! A plotters backend with one byte for each pixel, and its PNG file.
//!
//! Against plotters' own bitmap, a palette leaves a third of the bytes to fill and compress.

use std::convert::Infallible;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use plotters_backend::{BackendColor, BackendCoord, DrawingBackend, DrawingErrorKind};

use super::colour::{self, Colour};

pub const WIDTH: i32 = 1_280;

/// The steps from no ink to full ink at a smoothed edge. More would only make files larger.
pub const SHADES: u8 = 5;

/// Smoothed edges may fill the palette up to here. The rest is kept for solid colours.
const ROOM_FOR_EDGES: usize = 208;
const ROOM: usize = 256;

/// A place in the palette.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ink(u8);

pub struct Raster {
    pixels: Vec<u8>,
    palette: Vec<Colour>,
    /// What a shade of an ink makes of the pixel under it.
    edges: HashMap<(u8, Ink, u8), u8>,
}

pub fn shade(coverage: f64) -> u8 {
    (coverage.min(1.0) * f64::from(SHADES) + 0.5) as u8
}

impl Raster {
    pub fn new() -> Self {
        Self {
            pixels: Vec::with_capacity(WIDTH as usize * 1_000),
            palette: vec![colour::PAPER],
            edges: HashMap::new(),
        }
    }

    pub fn height(&self) -> i32 {
        (self.pixels.len() / WIDTH as usize) as i32
    }

    pub fn grow(&mut self, rows: i32) {
        self.pixels
            .resize((self.height() + rows) as usize * WIDTH as usize, 0);
    }

    /// The colour's place, or that of the nearest one if there is no room left.
    fn place(&mut self, colour: Colour, room: usize) -> u8 {
        if self.palette.len() < room && !self.palette.contains(&colour) {
            self.palette.push(colour);
        }
        let distance = |other: &Colour| {
            [
                (colour.0, other.0),
                (colour.1, other.1),
                (colour.2, other.2),
            ]
            .map(|(a, b)| u32::from(a.abs_diff(b)).pow(2))
            .into_iter()
            .sum::<u32>()
        };
        let nearest = (0..=u8::MAX)
            .zip(&self.palette)
            .min_by_key(|(_, other)| distance(other));
        nearest.map_or(0, |(place, _)| place)
    }

    pub fn ink(&mut self, colour: Colour) -> Ink {
        Ink(self.place(colour, ROOM))
    }

    pub fn fill(&mut self, columns: Range<i32>, rows: Range<i32>, ink: Ink) {
        let [left, right] = [columns.start, columns.end].map(|x| x.clamp(0, WIDTH) as usize);
        for y in rows.start.max(0)..rows.end.min(self.height()) {
            let row = &mut self.pixels[(y * WIDTH) as usize..];
            match &mut row[left..right.max(left)] {
                [pixel] => *pixel = ink.0,
                pixels => pixels.fill(ink.0),
            }
        }
    }

    #[inline]
    pub fn dab(&mut self, (x, y): BackendCoord, ink: Ink, shade: u8) {
        let index = (i64::from(y) * i64::from(WIDTH) + i64::from(x)) as usize;
        if shade == 0 || !(0..WIDTH).contains(&x) || index >= self.pixels.len() {
            return;
        }
        let key = (self.pixels[index], ink, shade);
        self.pixels[index] = match shade {
            SHADES.. => ink.0,
            _ => (self.edges.get(&key).copied()).unwrap_or_else(|| self.new_edge(key)),
        };
    }

    #[cold]
    fn new_edge(&mut self, key: (u8, Ink, u8)) -> u8 {
        let (under, ink, shade) = key;
        let mixed = colour::blend(
            self.palette[usize::from(under)],
            self.palette[usize::from(ink.0)],
            f64::from(shade) / f64::from(SHADES),
        );
        let place = self.place(mixed, ROOM_FOR_EDGES);
        self.edges.insert(key, place);
        place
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

impl DrawingBackend for Raster {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (WIDTH as u32, self.height() as u32)
    }

    fn ensure_prepared(&mut self) -> Result<(), DrawingErrorKind<Infallible>> {
        Ok(())
    }

    fn present(&mut self) -> Result<(), DrawingErrorKind<Infallible>> {
        Ok(())
    }

    fn draw_pixel(
        &mut self,
        point: BackendCoord,
        colour: BackendColor,
    ) -> Result<(), DrawingErrorKind<Infallible>> {
        let (red, green, blue) = colour.rgb;
        let ink = self.ink(Colour(red, green, blue));
        self.dab(point, ink, shade(colour.alpha));
        Ok(())
    }
}
