//! Shares, and numbers as people read and write them.

use std::str::FromStr;

use super::UnitError;

/// A part of a whole, from 0 to 1. Written `0.5` or `50%`.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Share(f64);

impl Share {
    pub const NONE: Self = Self(0.0);

    pub const fn new(share: f64) -> Option<Self> {
        if share >= 0.0 && share <= 1.0 {
            Some(Self(share))
        } else {
            None
        }
    }

    #[inline]
    pub const fn get(self) -> f64 {
        self.0
    }
}

/// Parses a number such as `0.999`, or a percentage such as `99.9%`.
pub fn number_or_percentage(text: &str) -> Option<f64> {
    match text.trim().strip_suffix('%') {
        // Shifting the exponent rounds once, so 99.9% is the same number as 0.999.
        Some(percent) => format!("{}e-2", percent.trim()).parse().ok(),
        None => text.trim().parse().ok(),
    }
}

impl FromStr for Share {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        number_or_percentage(text)
            .and_then(Self::new)
            .ok_or_else(|| {
                UnitError(format!(
                    "`{text}` is not a share from 0 to 1, or from 0% to 100%"
                ))
            })
    }
}

crate::spelled_as_text!(Share, "A share from 0 to 1, or a percentage such as 50%.");

/// A count with thousands separators: `12,345`.
pub fn grouped(count: u64) -> String {
    // This runs for each row of `decisions.csv`, where a general formatter would take most of the
    // time.
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(count);
    let mut text = String::with_capacity(64);
    let (first, mut rest) = digits.split_at((digits.len() - 1) % 3 + 1);
    text += first;
    while let Some((group, later)) = rest.split_at_checked(3) {
        text.push(',');
        text += group;
        rest = later;
    }
    text
}

/// Appends `digits` with the last `places` of them after a decimal point, less trailing zeros.
#[inline]
pub fn push_decimal(text: &mut String, digits: &str, places: usize) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    *text += if whole.is_empty() { "0" } else { whole };
    if let Some(last) = fraction.bytes().rposition(|digit| digit != b'0') {
        text.push('.');
        text.extend(std::iter::repeat_n('0', places - fraction.len()));
        *text += &fraction[..=last];
    }
}

/// A count with its noun, as in `1 request` or `1,200 requests`.
pub fn counted(count: u64, thing: &str) -> String {
    format!(
        "{} {thing}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// A number to at least `digits` significant digits, without trailing zeros or an exponent.
pub fn significant(number: f64, digits: i32) -> String {
    if number == 0.0 || !number.is_finite() {
        return number.to_string();
    }
    let decimals = (digits - 1 - libm::log10(number.abs()).floor() as i32).max(0) as usize;
    let text = format!("{number:.decimals$}");
    if decimals == 0 {
        text
    } else {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

/// A share as a percentage that never rounds to 0% or 100% unless it is exactly that.
pub fn percent(share: f64) -> String {
    let nearest_end = share.abs().min((1.0 - share).abs()) * 100.0;
    if nearest_end == 0.0 {
        return format!("{:.0}%", share * 100.0);
    }
    let decimals = (1 - libm::log10(nearest_end).floor() as i32).max(1) as usize;
    // Near 100%, rounding up could claim a level of service that was not reached.
    let scale = libm::exp10(decimals as f64);
    let floor = (share * 100.0 * scale + 1e-6).floor() / scale;
    let shown = if (0.89..1.0).contains(&share) {
        floor
    } else {
        share * 100.0
    };
    let text = format!("{shown:.decimals$}");
    format!("{}%", text.trim_end_matches('0').trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentages_do_not_flatter() {
        assert_eq!(percent(1.0), "100%");
        assert_eq!(percent(0.999_999), "99.9999%");
        assert_eq!(percent(0.000_012), "0.0012%");
        assert_eq!(
            [0.998_96, 0.999, 0.899_9].map(percent),
            ["99.89%", "99.9%", "89.9%"]
        );
        assert_eq!(percent(0.505), "50.5%");
        assert_eq!(percent(0.5), "50%");
    }

    #[test]
    fn significant_digits_keep_the_whole_part() {
        assert_eq!(significant(123_456.7, 3), "123457");
        assert_eq!(significant(0.012_345, 3), "0.0123");
        assert_eq!(significant(20.0, 4), "20");
    }

    #[test]
    fn shares_are_fractions_or_percentages() {
        assert_eq!("99.9%".parse::<Share>(), "0.999".parse());
        for text in ["50", "-0.1", "nan", "101%"] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
    }
}
