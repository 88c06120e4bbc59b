//! The value of a metric.

use rust_decimal::Decimal;

use crate::units::Nanos;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value {
    Count(u64),
    /// A number that is reported with every digit.
    Exact(Decimal),
    /// An exact time, in seconds.
    Seconds(Nanos),
    /// A measured quantity.
    Real(f64),
    /// From 0 to 1.
    Share(f64),
}

impl Value {
    /// The significant digits of a measured quantity in a result file.
    pub const REAL_DIGITS: i32 = 6;
    /// Enough digits that one failure in the longest run is not rounded away.
    pub const SHARE_DIGITS: i32 = 12;

    /// `None` if the whole is zero.
    pub fn share(part: u64, whole: u64) -> Option<Self> {
        (whole > 0).then(|| Self::Share(part as f64 / whole as f64))
    }

    pub fn milliseconds(time: Option<Nanos>) -> Option<Self> {
        time.map(|time| Self::Real(time.0 as f64 / 1e6))
    }

    /// The number as result files have it, so that a threshold copied from one is met exactly.
    pub fn number(self) -> f64 {
        match self {
            Self::Count(count) => count as f64,
            Self::Exact(number) => nearest(number),
            Self::Seconds(time) => nearest(time.as_secs_decimal()),
            Self::Real(number) => rounded(number, Self::REAL_DIGITS),
            Self::Share(share) => rounded(share, Self::SHARE_DIGITS),
        }
    }
}

/// One division rounds once, and so gives the number that the same digits would be read as.
fn nearest(number: Decimal) -> f64 {
    number.mantissa() as f64 / 10u128.pow(number.scale()) as f64
}

/// Rounds to `digits` significant digits, but never into the whole part.
fn rounded(number: f64, digits: i32) -> f64 {
    let places = f64::from(digits - 1) - libm::log10(number.abs()).floor();
    Decimal::from_f64_retain(number).map_or(number, |exact| nearest(exact.round_dp(places as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::significant;

    #[test]
    fn a_number_is_the_one_that_a_result_file_shows() {
        let milliseconds = (0..3_000).map(|step| f64::from(step * 7_919 + 5) / 1e6);
        for number in milliseconds.chain([0.0, 5.0 / 9.0, 12_345_678.9, f64::INFINITY]) {
            let shown = |digits| significant(number, digits).parse::<f64>().unwrap();
            assert_eq!(Value::Real(number).number(), shown(Value::REAL_DIGITS));
            assert_eq!(Value::Share(number).number(), shown(Value::SHARE_DIGITS));
        }
    }
}
