//! PNG files compared by pixel, and a picture of where they differ.

use std::path::Path;

use anyhow::Context;
use png::{ColorType, Transformations};

use super::difference::{Change, Difference};
use super::files::{FilePair, open, unreadable};
use crate::output::folder::{Staging, file_stem};

/// The most pixels in a picture. That is several times any chart, and two such pictures fit in
/// memory.
const MAX_PIXELS: u64 = 25_000_000;

/// Vermilion, which stands out from grey for every kind of colour vision.
const CHANGED: [u8; 3] = [213, 94, 0];

struct Picture {
    size: (u32, u32),
    /// Red, green, blue and alpha, however the file stores them.
    pixels: Vec<[u8; 4]>,
}

impl Picture {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let mut decoder = png::Decoder::new(open(path)?);
        decoder.set_transformations(Transformations::normalize_to_color8());
        let mut reader = decoder.read_info()?;
        let size = reader.info().size();
        let length = (reader.output_buffer_size())
            .filter(|_| u64::from(size.0) * u64::from(size.1) <= MAX_PIXELS)
            .context("it is over the limit of 25 million pixels")?;
        let mut bytes = vec![0; length];
        let frame = reader.next_frame(&mut bytes)?;
        let widen = |samples: &[u8]| match *samples {
            [grey] => [grey, grey, grey, u8::MAX],
            [grey, alpha] => [grey, grey, grey, alpha],
            [red, green, blue] => [red, green, blue, u8::MAX],
            _ => [samples[0], samples[1], samples[2], samples[3]],
        };
        let pixels = bytes.chunks_exact(frame.color_type.samples()).map(widen);
        let pixels = pixels.collect();
        Ok(Self { size, pixels })
    }

    fn dimensions(&self) -> String {
        format!("{}x{}", self.size.0, self.size.1)
    }

    /// A faint grey copy, with the pixels that `other` has changed in a strong colour.
    fn marked(&self, other: &Self) -> Result<Vec<u8>, png::EncodingError> {
        let mark = |(old, new): (&[u8; 4], &[u8; 4])| {
            let faint = 192 + old[0] / 12 + old[1] / 12 + old[2] / 12;
            if old == new { [faint; 3] } else { CHANGED }
        };
        let pixels: Vec<[u8; 3]> = self.pixels.iter().zip(&other.pixels).map(mark).collect();
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.size.0, self.size.1);
        encoder.set_color(ColorType::Rgb);
        encoder
            .write_header()?
            .write_image_data(pixels.as_flattened())?;
        Ok(file)
    }
}

pub fn compare(pair: &FilePair, pictures: Option<&Staging>) -> anyhow::Result<Option<Difference>> {
    let read = |path| Picture::read(path).with_context(unreadable(path));
    let (baseline, candidate) = (read(&pair.paths[0])?, read(&pair.paths[1])?);
    if baseline.size != candidate.size {
        let change = Change::text([baseline.dimensions(), candidate.dimensions()]);
        return Ok(Some(Difference::new(&pair.name, change)));
    }
    let both = baseline.pixels.iter().zip(&candidate.pixels);
    let changed = both.filter(|(old, new)| old != new).count() as u64;
    if changed == 0 {
        return Ok(None);
    }
    if let Some(pictures) = pictures {
        let stem = pair.name.trim_end_matches(".png").replace('/', "--");
        let picture = baseline.marked(&candidate)?;
        pictures.write(&format!("{}-diff.png", file_stem(&stem)), picture)?;
    }
    let total = baseline.pixels.len() as u64;
    let change = Change::Pixels { changed, total };
    Ok(Some(Difference::new(&pair.name, change)))
}
