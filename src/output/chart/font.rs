//! Text as pixels: the built-in DejaVu Sans, and a user's font for the letters that it lacks.
//!
//! plotters' own text has one font for a whole string and draws every letter afresh, which
//! would be most of the time that a chart takes.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use ab_glyph::{Font as _, FontArc, GlyphId, ScaleFont, point};
use anyhow::{Context, ensure};
use foldhash::HashMap;

use super::colour::{self, Colour};
use super::raster::{Raster, shade};
use crate::config::printable;

/// Regular, then bold.
static BUILT_IN: LazyLock<[FontArc; 2]> = LazyLock::new(|| {
    [dejavu::sans::regular(), dejavu::sans::bold()]
        .map(|bytes| FontArc::try_from_slice(bytes).expect("DejaVu is a valid font"))
});

const MAX_BYTES: u64 = 256 << 20;

/// More letters than fit across a chart.
const MOST_LETTERS: usize = 240;

/// The typeface of charts. The default has no Chinese, Japanese or Korean letters.
#[derive(Debug, Clone, Default)]
pub struct Font {
    extra: Option<FontArc>,
}

impl Font {
    /// Adds a TrueType or OpenType file, or the first font of a collection, to the built-in one.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        let length = File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        ensure!(
            (length as u64) < MAX_BYTES,
            "the file is over the limit of 256 MB"
        );
        let extra = FontArc::try_from_vec(bytes).ok();
        Ok(Self {
            extra: Some(extra.context("not a TrueType or OpenType font")?),
        })
    }

    /// Whether `text` can be drawn without boxes.
    pub fn covers(&self, text: &str) -> bool {
        let is_known = |letter| self.find(letter, false).1 != GlyphId(0);
        printable(text).chars().all(is_known)
    }

    fn find(&self, letter: char, is_bold: bool) -> (&FontArc, GlyphId) {
        let own = &BUILT_IN[usize::from(is_bold)];
        [own, &BUILT_IN[0]]
            .into_iter()
            .chain(&self.extra)
            .map(|face| (face, face.glyph_id(letter)))
            .find(|(_, glyph)| *glyph != GlyphId(0))
            .unwrap_or((own, GlyphId(0)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Style {
    /// In pixels to the em.
    pub size: u8,
    pub is_bold: bool,
    pub colour: Colour,
}

impl Style {
    pub const TITLE: Self = Self::new(25, true, colour::INK);
    pub const HEADING: Self = Self::new(16, true, colour::INK);
    pub const BODY: Self = Self::new(16, false, colour::INK);
    /// For ticks, legends and remarks.
    pub const SMALL: Self = Self::new(14, false, colour::MUTED);

    const fn new(size: u8, is_bold: bool, colour: Colour) -> Self {
        Self {
            size,
            is_bold,
            colour,
        }
    }

    pub const fn coloured(self, colour: Colour) -> Self {
        Self { colour, ..self }
    }

    pub fn line_height(self) -> i32 {
        i32::from(self.size) * 3 / 2
    }
}

struct Letter {
    advance: i32,
    /// From the pen's place on the baseline, with their shades.
    dots: Vec<(i32, i32, u8)>,
}

/// Sets text, and keeps each letter that it has drawn.
pub(super) struct Typesetter {
    font: Font,
    letters: HashMap<(char, u8, bool), Letter>,
}

impl Typesetter {
    pub fn new(font: &Font) -> Self {
        Self {
            font: font.clone(),
            letters: HashMap::default(),
        }
    }

    fn letter(&mut self, letter: char, style: Style) -> &Letter {
        let key = (letter, style.size, style.is_bold);
        self.letters.entry(key).or_insert_with(|| {
            let (face, glyph) = self.font.find(letter, style.is_bold);
            let em = face.units_per_em().unwrap_or(1_000.0);
            let scale = f32::from(style.size) * face.height_unscaled() / em;
            let advance = face.as_scaled(scale).h_advance(glyph);
            // Every letter starts on a whole pixel, and is centred in its rounded width.
            let place = point((advance.round() - advance) / 2.0, 0.0);
            let mut dots = Vec::new();
            if let Some(outline) = face.outline_glyph(glyph.with_scale_and_position(scale, place)) {
                let corner = outline.px_bounds().min;
                outline.draw(|x, y, coverage| {
                    let (x, y) = (corner.x as i32 + x as i32, corner.y as i32 + y as i32);
                    dots.push((x, y, shade(coverage.into())));
                });
                dots.retain(|dot| dot.2 > 0);
            }
            Letter {
                advance: advance.round() as i32 + i32::from(letter == ' '),
                dots,
            }
        })
    }

    pub fn width(&mut self, text: &str, style: Style) -> i32 {
        (printable(text).chars().take(MOST_LETTERS))
            .map(|letter| self.letter(letter, style).advance)
            .sum()
    }

    /// Cuts from the middle, because names that are alike tend to differ at their ends.
    pub fn fit(&mut self, text: &str, style: Style, room: i32) -> String {
        let letters: Vec<char> = printable(text).chars().collect();
        if letters.len() <= MOST_LETTERS && self.width(text, style) <= room {
            return letters.into_iter().collect();
        }
        let cut = |kept: usize| -> String {
            let (head, tail) = (
                &letters[..kept - kept / 2],
                &letters[letters.len() - kept / 2..],
            );
            head.iter().chain(&['…']).chain(tail).collect()
        };
        let lengths: Vec<usize> = (0..letters.len().min(MOST_LETTERS)).collect();
        let fitting = lengths.partition_point(|&kept| self.width(&cut(kept), style) <= room);
        fitting.checked_sub(1).map(cut).unwrap_or_default()
    }

    /// `middle` is half way up a capital letter.
    pub fn draw(&mut self, raster: &mut Raster, text: &str, style: Style, left: i32, middle: i32) {
        let ink = raster.ink(style.colour);
        let (mut pen, baseline) = (left, middle + (i32::from(style.size) * 3 + 4) / 8);
        for letter in text.chars() {
            let letter = self.letter(letter, style);
            for &(x, y, shade) in &letter.dots {
                raster.dab((pen + x, baseline + y), ink, shade);
            }
            pen += letter.advance;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_loses_its_middle() {
        let mut setter = Typesetter::new(&Font::default());
        let name = format!("token-{}-17", "bucket".repeat(100));
        let short = setter.fit(&name, Style::BODY, 150);
        assert!(short.starts_with("token-") && short.ends_with("-17") && short.contains('…'));
        assert!((130..=150).contains(&setter.width(&short, Style::BODY)));
        assert_eq!(setter.fit("counter", Style::BODY, 150), "counter");
        assert_eq!(setter.fit("counter", Style::BODY, 0), "");
    }
}
