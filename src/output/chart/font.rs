//! Text as pixels: the built-in DejaVu Sans, and a user's font for the characters that it lacks.
//!
//! plotters' own text has one font for a whole string and draws every glyph afresh, which would be
//! most of the time that a chart takes.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use ab_glyph::{Font as _, FontArc, GlyphId, ScaleFont, point};
use anyhow::{Context, ensure};
use foldhash::HashMap;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontDesc, FontFamily, FontStyle, TextStyle};
use plotters_backend::BackendTextStyle;

use super::colour::{self, Colour};
use crate::config::printable;

/// The regular font, and then the bold one.
static BUILT_IN: LazyLock<[FontArc; 2]> = LazyLock::new(|| {
    [dejavu::sans::regular(), dejavu::sans::bold()]
        .map(|bytes| FontArc::try_from_slice(bytes).expect("DejaVu is a valid font"))
});

const MAX_BYTES: u64 = 256 << 20;

/// The typeface of charts. The default has no Chinese, Japanese or Korean characters.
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
        let is_known = |character| self.find(character, false).1 != GlyphId(0);
        printable(text).chars().all(is_known)
    }

    fn find(&self, character: char, is_bold: bool) -> (&FontArc, GlyphId) {
        let own = &BUILT_IN[usize::from(is_bold)];
        [own, &BUILT_IN[0]]
            .into_iter()
            .chain(&self.extra)
            .map(|face| (face, face.glyph_id(character)))
            .find(|(_, glyph)| *glyph != GlyphId(0))
            .unwrap_or((own, GlyphId(0)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Style {
    /// The font size, in pixels.
    pub size: u8,
    pub is_bold: bool,
    pub colour: Colour,
}

impl Style {
    pub const TITLE: Self = Self::new(25, true, colour::TEXT);
    pub const HEADING: Self = Self::new(16, true, colour::TEXT);
    pub const BODY: Self = Self::new(16, false, colour::TEXT);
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

    /// The style for plotters, for text that is centred vertically.
    pub(super) fn aligned(self, align: HPos) -> TextStyle<'static> {
        let weight = [FontStyle::Normal, FontStyle::Bold][usize::from(self.is_bold)];
        let font = FontDesc::new(FontFamily::SansSerif, self.size.into(), weight);
        font.color(&self.colour).pos(Pos::new(align, VPos::Center))
    }
}

pub(super) struct Glyph {
    pub advance: u32,
    /// Positions from the glyph's start on the baseline, each with its opacity.
    pub pixels: Vec<(i32, i32, f64)>,
}

/// The glyphs of a font, each drawn once for each size and weight.
pub(super) struct Glyphs {
    font: Font,
    cache: RefCell<HashMap<(char, u8, bool), Rc<Glyph>>>,
}

impl Glyphs {
    pub fn new(font: &Font) -> Self {
        Self {
            font: font.clone(),
            cache: RefCell::default(),
        }
    }

    pub fn get(&self, character: char, style: &impl BackendTextStyle) -> Rc<Glyph> {
        let (size, is_bold) = (style.size() as u8, matches!(style.style(), FontStyle::Bold));
        let mut cache = self.cache.borrow_mut();
        let glyph = cache.entry((character, size, is_bold));
        Rc::clone(glyph.or_insert_with(|| self.draw(character, size, is_bold).into()))
    }

    fn draw(&self, character: char, size: u8, is_bold: bool) -> Glyph {
        let (face, glyph) = self.font.find(character, is_bold);
        let scale = f32::from(size) * face.height_unscaled() / face.units_per_em().unwrap_or(1e3);
        let advance = face.as_scaled(scale).h_advance(glyph);
        // Every glyph starts on a whole pixel, and is centred in its rounded width.
        let position = point((advance.round() - advance) / 2.0, 0.0);
        let mut pixels = Vec::new();
        if let Some(outline) = face.outline_glyph(glyph.with_scale_and_position(scale, position)) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, opacity| {
                let (x, y) = (corner.x as i32 + x as i32, corner.y as i32 + y as i32);
                pixels.extend((opacity >= 0.1).then_some((x, y, opacity.into())));
            });
        }
        let advance = advance.round() as u32 + u32::from(character == ' ');
        Glyph { advance, pixels }
    }
}
