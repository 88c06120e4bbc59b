//! The time of a request: plain seconds, an epoch number or a date-time.

use super::calendar::{Day, HalfDay, NOT_A_TIME};
use super::error::Cause;
use super::number::{NOT_A_NUMBER, Number, leading_digits, leading_fraction};
use crate::logs::config::{DateOrder, DecimalMark, TimeUnit};
use crate::units::Nanos;

/// A number of seconds from here on, which is in 1973, counts from the Unix epoch.
pub const FIRST_EPOCH_SECOND: u64 = 100_000_000;
/// The start of the year 2200, so that a stamp plus any span of a run fits in 64 bits.
const LAST_SECOND: u64 = 7_258_118_400;
/// 1970-01-01 as a spreadsheet's day number.
const SPREADSHEET_EPOCH: Nanos = Nanos::from_secs(25_569 * 86_400);
const OUT_OF_RANGE: Cause = Cause::Unreadable("is not a time between the years 1970 and 2199");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// Seconds since a start that the trace does not name.
    Relative,
    /// Seconds since the Unix epoch.
    Calendar,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub time: Nanos,
    pub clock: Clock,
    /// Whether the stamp has a fraction of a second.
    pub precise: bool,
}

/// How one file writes its times.
#[derive(Debug, Clone, Copy, Default)]
pub struct Notation {
    pub unit: Option<TimeUnit>,
    pub order: Option<DateOrder>,
    pub mark: DecimalMark,
}

/// Reads stamps. It remembers the text before and after the last time of day, which is the date
/// and the zone, because the next stamp nearly always has the same.
#[derive(Debug, Default)]
pub struct StampReader {
    notation: Notation,
    before: Vec<u8>,
    after: Vec<u8>,
    day: Option<Day>,
}

#[derive(Debug, Clone, Copy, Default)]
struct TimeOfDay {
    hour: u8,
    seconds_past: u32,
    billionths: u32,
    has_fraction: bool,
}

#[inline]
fn two_digits(text: &[u8]) -> Option<(u8, &[u8])> {
    match text {
        [a @ b'0'..=b'9', b @ b'0'..=b'9', rest @ ..] => Some(((a - b'0') * 10 + (b - b'0'), rest)),
        _ => None,
    }
}

impl TimeOfDay {
    /// Reads `H:MM`, `HH:MM:SS` or `HH:MM:SS.fff` from the start of `text`, and returns the rest.
    #[inline]
    fn read(text: &[u8]) -> Option<(Self, &[u8])> {
        let (hour, rest) = match text {
            [hour @ b'0'..=b'9', b':', ..] => (hour - b'0', &text[1..]),
            _ => two_digits(text)?,
        };
        let (minute, rest) = two_digits(rest.strip_prefix(b":")?)?;
        let (second, rest) = match rest {
            [b':', rest @ ..] => two_digits(rest)?,
            [b'.' | b',' | b'0'..=b'9', ..] => return None,
            _ => (0, rest),
        };
        let (billionths, after) = match rest {
            [b'.' | b',', digits @ ..] => leading_fraction(digits),
            _ => (0, rest),
        };
        let time = Self {
            hour,
            seconds_past: u32::from(minute) * 60 + u32::from(second),
            billionths,
            has_fraction: rest.len() - after.len() > 1,
        };
        (hour < 24 && minute < 60 && second <= 60).then_some((time, after))
    }

    #[inline]
    fn on(self, day: Day) -> Result<Stamp, Cause> {
        let hour = match (day.half, self.hour) {
            (None, hour) => hour,
            (Some(HalfDay::Am), hour @ ..=12) => hour % 12,
            (Some(HalfDay::Pm), hour @ 1..=12) => hour % 12 + 12,
            _ => return Err(NOT_A_TIME),
        };
        let second = day.midnight + i64::from(hour) * 3_600 + i64::from(self.seconds_past);
        match u64::try_from(second) {
            Ok(second @ ..LAST_SECOND) => Ok(Stamp {
                time: Nanos::from_secs(second) + Nanos(self.billionths.into()),
                clock: Clock::Calendar,
                precise: self.has_fraction,
            }),
            _ => Err(OUT_OF_RANGE),
        }
    }
}

/// Where the time of day starts: at the first colon after one or two digits.
pub fn find_time_of_day(text: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b':', text).find_map(|colon| {
        let digits = text[..colon]
            .iter()
            .rev()
            .take_while(|c| c.is_ascii_digit());
        let digits = digits.take(3).count();
        matches!(digits, 1 | 2).then(|| colon - digits)
    })
}

/// The clock that `text` is on, if it is a time in any notation.
pub fn clock_of(text: &[u8]) -> Option<Clock> {
    [DecimalMark::Point, DecimalMark::Comma]
        .into_iter()
        .find_map(|mark| {
            let notation = Notation {
                mark,
                ..Notation::default()
            };
            match StampReader::new(notation).read(text) {
                Ok(stamp) => Some(stamp.clock),
                Err(cause) => (cause == Cause::AmbiguousDate).then_some(Clock::Calendar),
            }
        })
}

impl StampReader {
    pub fn new(notation: Notation) -> Self {
        Self {
            notation,
            ..Self::default()
        }
    }

    /// The order of day and month that the last date proved.
    pub fn proven_order(&self) -> Option<DateOrder> {
        self.day?.proves
    }

    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Result<Stamp, Cause> {
        if let Some(day) = self.day
            && let Some(rest) = text.strip_prefix(&self.before[..])
            && let Some((time, after)) = TimeOfDay::read(rest)
            && after.iter().eq(&self.after)
        {
            return time.on(day);
        }
        self.read_uncached(text)
    }

    /// Refuses a stamp that is not on the `clock` of the file's other stamps.
    #[inline]
    pub fn read_on(&mut self, clock: Clock, text: &[u8]) -> Result<Stamp, Cause> {
        match (self.read(text)?, clock) {
            (stamp, _) if stamp.clock == clock => Ok(stamp),
            (_, Clock::Relative) => Err(Cause::Unreadable("is a date among plain seconds")),
            (_, Clock::Calendar) => Err(Cause::Unreadable("is plain seconds among dates")),
        }
    }

    fn read_uncached(&mut self, text: &[u8]) -> Result<Stamp, Cause> {
        if let Some(at) = find_time_of_day(text) {
            let (time, after) = TimeOfDay::read(&text[at..]).ok_or(NOT_A_TIME)?;
            let day = Day::read(&text[..at], after, self.notation.order)?;
            text[..at].clone_into(&mut self.before);
            after.clone_into(&mut self.after);
            self.day = Some(day);
            return time.on(day);
        }
        match Number::read(text, self.notation.mark) {
            // As milliseconds since the epoch, 20260304120000 would lie centuries ahead.
            Ok(Number { whole, .. })
                if whole / 10u64.pow(12) == 20
                    && text.len() == 14
                    && self.notation.unit.is_none() =>
            {
                self.read_compact(&text[..8], &text[8..])
            }
            Ok(number) => self.read_number(number),
            Err(NOT_A_NUMBER) if text.get(8) == Some(&b'T') => {
                self.read_compact(&text[..8], &text[9..])
            }
            Err(NOT_A_NUMBER) if text.is_empty() => Err(Cause::MISSING),
            Err(NOT_A_NUMBER) => match Day::read(text, b"", self.notation.order) {
                Ok(day) => {
                    // No stamp ends in a line break, so the next one will not match this cache.
                    (self.before, self.after, self.day) = (text.into(), vec![b'\n'], Some(day));
                    TimeOfDay::default().on(day)
                }
                Err(Cause::Unreadable(_)) => Err(NOT_A_TIME),
                Err(cause) => Err(cause),
            },
            Err(cause) => Err(cause),
        }
    }

    /// Reads a date and a time without separators, such as `20260304` and `120000Z`.
    fn read_compact(&mut self, date: &[u8], time: &[u8]) -> Result<Stamp, Cause> {
        match leading_digits(time) {
            Some((_, rest)) if time.len() - rest.len() == 6 => {
                self.read(&[date, b" ", &time[..2], b":", &time[2..4], b":", &time[4..]].concat())
            }
            _ => Err(NOT_A_TIME),
        }
    }

    fn read_number(&self, number: Number) -> Result<Stamp, Cause> {
        let unit = match (self.notation.unit, number.whole.checked_ilog10()) {
            (Some(unit), _) => unit,
            (None, Some(11..=14)) => TimeUnit::Ms,
            (None, Some(15..=17)) => TimeUnit::Us,
            (None, Some(18..)) => TimeUnit::Ns,
            (None, _) => TimeUnit::S,
        };
        let mut time = number.times(unit.length());
        if unit == TimeUnit::Spreadsheet {
            // A spreadsheet keeps milliseconds; the digits past them are rounding.
            let nanos = time.0.checked_sub(SPREADSHEET_EPOCH.0);
            let step = Nanos::MILLISECOND.0;
            time = Nanos(nanos.ok_or(OUT_OF_RANGE)?.saturating_add(step / 2) / step * step);
        } else if time < Nanos::from_secs(FIRST_EPOCH_SECOND) {
            return Ok(Stamp {
                time,
                clock: Clock::Relative,
                precise: true,
            });
        }
        if time >= Nanos::from_secs(LAST_SECOND) {
            return Err(OUT_OF_RANGE);
        }
        if number.places < 0
            && unit.length().0 > Nanos::SECOND.0 / 10u64.pow(number.places.unsigned_abs().min(10))
        {
            return Err(Cause::Unreadable(
                "has lost digits, as when a spreadsheet shortens a long number",
            ));
        }
        Ok(Stamp {
            time,
            clock: Clock::Calendar,
            precise: !time.0.is_multiple_of(Nanos::SECOND.0)
                || (unit == TimeUnit::S && number.places > 0),
        })
    }
}
