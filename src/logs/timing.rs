//! From a row's fields to the time when its request began.

use super::config::TimeUnit;
use super::number::Number;
use super::stamp::{Clock, Notation, Stamp};
use crate::units::Nanos;

/// No request takes this long.
const MAX_DURATION: Nanos = Nanos::from_secs(30 * 86_400);

/// Where a file has its times, and how to read them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Timing {
    pub field: usize,
    /// The column of dates, where `field` has only times of day.
    pub date_field: Option<usize>,
    pub notation: Notation,
    pub clock: Clock,
    pub first: Option<Nanos>,
    /// Whether the first stamps have fractions of a second.
    pub precise: bool,
}

impl Timing {
    /// Reads a number of `unit`, or a duration that has its own, such as `1.5ms`.
    #[inline]
    pub fn duration(&self, text: &[u8], unit: TimeUnit) -> Option<Nanos> {
        let duration = match Number::read(text, self.notation.mark) {
            Ok(number) => number.times(unit.length()),
            Err(_) => str::from_utf8(text).ok()?.parse().ok()?,
        };
        (duration <= MAX_DURATION).then_some(duration)
    }

    /// When a request began that took until `end`. Among whole seconds, it is the likeliest one.
    #[inline]
    pub fn start_before(&self, end: Stamp, duration: Nanos) -> Stamp {
        let second = Nanos::SECOND.0;
        let back = match self.precise || end.precise {
            true => duration,
            false => Nanos((duration.0 + second / 2) / second * second),
        };
        Stamp {
            time: end.time.saturating_sub(back),
            ..end
        }
    }

    /// The text of a row's time, put together in `joined` if it is in two columns.
    #[inline]
    pub fn text<'a>(&self, cell: impl Fn(usize) -> &'a [u8], joined: &'a mut Vec<u8>) -> &'a [u8] {
        let Some(date) = self.date_field else {
            return cell(self.field);
        };
        joined.clear();
        joined.extend([cell(date), b" ", cell(self.field)].into_iter().flatten());
        joined
    }
}
