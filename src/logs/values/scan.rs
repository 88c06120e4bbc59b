//! Searching a line 64 bytes at a time.
//!
//! The values in a log are short and vary in length, so a loop over their bytes, or a call to
//! `memchr`, ends in a mispredicted branch. Comparing a whole window at once avoids that. The
//! functions are always inlined so that the bytes searched for are constants.

use std::ops::Range;

use wide::u8x16;

const WINDOW: usize = 64;

/// A bit for each byte of `window` that is one of `needles`.
#[inline(always)]
fn matches<const N: usize>(window: &[u8; WINDOW], needles: [u8; N]) -> u64 {
    let mut bits = 0;
    for (index, lane) in window.as_chunks::<16>().0.iter().enumerate() {
        let lane = u8x16::from_array(*lane);
        let hits = needles.map(|needle| lane.simd_eq(u8x16::splat(needle)));
        let hits = hits.into_iter().fold(u8x16::splat(0), |all, hit| all | hit);
        bits |= u64::from(hits.to_bitmask()) << (16 * index);
    }
    bits
}

/// As [`matches`], for the window at `at`, which may reach past the end of `text`.
#[inline(always)]
fn matches_at<const N: usize>(text: &[u8], at: usize, needles: [u8; N]) -> u64 {
    match (text[at..].first_chunk(), text.last_chunk()) {
        (Some(window), _) => matches(window, needles),
        (None, Some(last)) => matches(last, needles) >> (at + WINDOW - text.len()),
        (None, None) => {
            let mut padded = [0; WINDOW];
            padded[..text.len()].copy_from_slice(text);
            matches(&padded, needles) >> at
        }
    }
}

/// The first position `within` the `text` that holds one of `needles`, or else `within.end`.
#[inline(always)]
pub fn find_within<const N: usize>(text: &[u8], within: Range<usize>, needles: [u8; N]) -> usize {
    let mut at = within.start;
    while at < within.end {
        let bits = matches_at(text, at, needles);
        if bits != 0 {
            return within.end.min(at + bits.trailing_zeros() as usize);
        }
        at += WINDOW;
    }
    within.end
}

/// The positions of a byte that is frequent in a text.
pub struct Positions<'a> {
    text: &'a [u8],
    needle: u8,
    /// The end of the window that `bits` describes.
    seen: usize,
    bits: u64,
}

impl<'a> Positions<'a> {
    pub fn of(needle: u8, text: &'a [u8]) -> Self {
        Self {
            text,
            needle,
            seen: 0,
            bits: 0,
        }
    }
}

impl Iterator for Positions<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            if self.seen >= self.text.len() {
                return None;
            }
            self.bits = matches_at(self.text, self.seen, [self.needle]);
            self.seen += WINDOW;
        }
        let place = self.seen - WINDOW + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(place)
    }
}

/// The first `needle` at or after `from`.
#[inline]
pub fn find(text: &[u8], from: usize, needle: u8) -> Option<usize> {
    Some(find_within(text, from..text.len(), [needle])).filter(|&at| at < text.len())
}

/// The text from `from` to the next space.
#[inline]
pub fn word(line: &[u8], from: usize) -> Range<usize> {
    from.min(line.len())..find_within(line, from..line.len(), [b' '])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_search_at_every_offset() {
        for len in [0, 5, 63, 64, 65, 150] {
            for mark in 0..=len {
                let text: Vec<u8> = (0..len).map(|at| u8::from(at == mark)).collect();
                assert!(Positions::of(1, &text).eq((mark < len).then_some(mark)));
                for within in (0..=len).flat_map(|at| [at..len, at..(at + len) / 2]) {
                    let expected = if within.contains(&mark) {
                        mark
                    } else {
                        within.end
                    };
                    assert_eq!(find_within(&text, within, [1, 2]), expected);
                }
            }
        }
    }
}
