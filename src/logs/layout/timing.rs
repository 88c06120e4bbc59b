//! Where a file has its times, and how a row's values give the time when its request began.

use anyhow::bail;
use itertools::Itertools;

use super::notation;
use super::sample::{MAX_COLUMNS_LISTED, Sample};
use crate::config::printable;
use crate::logs::config::{DecimalMark, TimeUnit, TraceConfig, setting};
use crate::logs::formats::{Format, Time};
use crate::logs::syntax::Row;
use crate::logs::syntax::columns::{Columns, END_TIMES, START_TIMES, folded};
use crate::logs::values::error::{Cause, LineError};
use crate::logs::values::number::Number;
use crate::logs::values::stamp::{Clock, Notation, Stamp, StampReader, clock_of, find_time_of_day};
use crate::units::Nanos;

/// No request takes this long.
const MAX_DURATION: Nanos = Nanos::from_secs(30 * 86_400);
/// nginx logs these when a request ends.
const NGINX_TIMES: &str = "msec time_iso8601 time_local";
const CLEAR_TIMES: &str = "timestamp time";
/// Beside one of the [`CLEAR_TIMES`], these are more often an offset or a duration.
const VAGUE_TIMES: &str = "start msec";

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub column: usize,
    /// The column of dates, if `column` has only times of day.
    pub date_column: Option<usize>,
    pub notation: Notation,
    pub clock: Clock,
    /// The first stamp in the file.
    pub first: Option<Nanos>,
    /// Whether the first stamps have fractions of a second.
    precise: bool,
    pub duration: Option<DurationColumn>,
}

#[derive(Debug, Clone, Copy)]
pub struct DurationColumn {
    pub column: usize,
    unit: TimeUnit,
    /// Whether a stamp is the end of a request, so that the duration is subtracted from it.
    ends_at_stamp: bool,
}

impl Timing {
    /// `numbers` are the other columns that hold numbers. What the user should know about the
    /// choice is added to `notes`.
    pub fn find(
        sample: Sample,
        format: &Format,
        numbers: &[usize],
        config: &TraceConfig,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Self> {
        let columns = &sample.schema.columns;
        let declared = match format.time {
            Time::Start(names) | Time::End(names) => columns.first_of(names),
            Time::ByName => None,
        };
        let column = match (&config.time_column, declared) {
            (Some(name), _) => sample.named(name)?,
            (None, Some(column)) => column,
            (None, None) => time_column(sample, notes)?,
        };
        sample.ensure_unique(column)?;
        let dates = || first_columns(columns).find(|&column| holds(sample, column, is_date));
        let date_column = holds(sample, column, is_time_of_day).then(dates).flatten();
        let times = sample.rows(date_column.into_iter().chain([column]).collect());
        let times = times.map(|parts| parts.join(&b' ')).collect_vec();
        let numbers = [numbers, &columns.all_of(format.duration)].concat();
        let notation = notation::find(sample, (column, &times), &numbers, config)?;
        notation::ensure_seconds_are_kept(&times, config)?;

        let mut reader = StampReader::new(notation);
        let stamps = times.iter().filter_map(|time| reader.read(time).ok());
        let (relative, dated): (Vec<_>, Vec<_>) = stamps.partition(|s| s.clock == Clock::Relative);
        let stamps = if relative.len() > dated.len() {
            relative
        } else {
            dated
        };
        let mut timing = Self {
            column,
            date_column,
            notation,
            clock: stamps.first().map_or(Clock::Calendar, |stamp| stamp.clock),
            first: stamps.first().map(|stamp| stamp.time),
            precise: stamps.iter().any(|stamp| stamp.precise),
            duration: None,
        };
        timing.duration = match format.time {
            Time::ByName => timing.duration_by_name(sample, notes),
            time => columns
                .first_of(format.duration)
                .map(|duration| DurationColumn {
                    column: duration,
                    unit: (format.duration_unit)(
                        &sample.values(duration).next().unwrap_or_default(),
                    ),
                    ends_at_stamp: matches!(time, Time::End(_)) && declared == Some(column),
                }),
        };
        Ok(timing)
    }

    /// The column `request_time`, or `duration` if the stamp is known to be the end.
    fn duration_by_name(&self, sample: Sample, notes: &mut Vec<String>) -> Option<DurationColumn> {
        let columns = &sample.schema.columns;
        let is_among = |list| {
            columns
                .with_units(list)
                .iter()
                .any(|own| own.0 == self.column)
        };
        let is_end = is_among(END_TIMES) || is_among(NGINX_TIMES);
        let names = if is_end {
            "request_time duration"
        } else {
            "request_time"
        };
        let mut named = columns.with_units(names).into_iter();
        let (column, unit) = named.find(|&(column, _)| column != self.column)?;
        let ends_at_stamp = !is_among(START_TIMES);
        let holds_durations = self.holds_durations(sample, column, unit);
        let (time, name) = (
            printable(&columns[self.column]),
            printable(&columns[column]),
        );
        if ends_at_stamp && !holds_durations {
            notes.push(format!(
                "`{name}` does not look like seconds, so `{time}` is taken as each request's \
                 start. If it is in milliseconds, call it `{name}_ms`."
            ));
        } else if ends_at_stamp && sample.schema.table().is_some() {
            notes.push(format!(
                "`{time}` is read as a request's end, and its start as `{name}` earlier."
            ));
        }
        holds_durations.then_some(DurationColumn {
            column,
            unit: unit.unwrap_or(TimeUnit::S),
            ends_at_stamp,
        })
    }

    /// Whether a column holds durations in `unit`, or without one, in seconds. Whole numbers are
    /// seconds only if the stamps are whole too, and the numbers are mostly 0 or 1.
    fn holds_durations(&self, sample: Sample, column: usize, unit: Option<TimeUnit>) -> bool {
        let values = sample.values(column).take(200).collect_vec();
        let read = |value: &Vec<u8>| self.read_duration(value, unit.unwrap_or(TimeUnit::S));
        let durations = values.iter().filter_map(read).collect_vec();
        let are_whole = values.iter().flatten().all(u8::is_ascii_digit);
        let above = |limit| durations.iter().filter(|&&own| own > limit).count();
        let are_too_long = above(Nanos::MINUTE) > 0
            || above(Nanos::SECOND) * 2 > durations.len()
            || (self.precise && above(Nanos::ZERO) > 0);
        durations.len() * 2 >= values.len() && !(unit.is_none() && are_whole && are_too_long)
    }

    /// Reads a number of `unit`, or a duration that has its own unit, such as `1.5ms`.
    #[inline]
    fn read_duration(&self, text: &[u8], unit: TimeUnit) -> Option<Nanos> {
        let number = text.strip_suffix(b"s").filter(|_| unit == TimeUnit::S);
        let duration = match Number::read(number.unwrap_or(text), self.notation.mark) {
            Ok(number) => number.times(unit.length()),
            Err(_) => str::from_utf8(text).ok()?.parse().ok()?,
        };
        (duration <= MAX_DURATION).then_some(duration)
    }

    /// The logged duration of a row's request.
    pub fn duration(&self, row: Row) -> Option<Nanos> {
        let DurationColumn { column, unit, .. } = self.duration?;
        self.read_duration(row.cell(column), unit)
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let subtracted = self.duration.filter(|duration| duration.ends_at_stamp);
        let others = [self.date_column, subtracted.map(|duration| duration.column)];
        others.into_iter().flatten().chain([self.column])
    }

    pub fn reader<'a>(&self, columns: &'a Columns) -> StartReader<'a> {
        StartReader {
            timing: *self,
            columns,
            stamps: StampReader::new(self.notation),
            joined: Vec::new(),
        }
    }
}

/// Reads the time when each row's request began.
pub struct StartReader<'a> {
    timing: Timing,
    columns: &'a Columns,
    stamps: StampReader,
    /// The date and the time of day, if they are in two columns.
    joined: Vec<u8>,
}

impl StartReader<'_> {
    #[inline]
    pub fn read(&mut self, row: Row) -> Result<Stamp, Box<LineError>> {
        let timing = &self.timing;
        let mut text = row.cell(timing.column);
        if let Some(date) = timing.date_column {
            self.joined.clear();
            for part in [row.cell(date), b" ", text] {
                self.joined.extend_from_slice(part);
            }
            text = &self.joined;
        }
        let stamp = (self.stamps.read_on(timing.clock, text))
            .map_err(|cause| cause.in_column(&self.columns[timing.column], text))?;
        let Some(DurationColumn {
            column,
            unit,
            ends_at_stamp: true,
        }) = timing.duration
        else {
            return Ok(stamp);
        };
        let text = row.cell(column);
        if matches!(text, b"" | b"-") {
            return Ok(stamp);
        }
        let error = |cause| Cause::Unreadable(cause).in_column(&self.columns[column], text);
        let duration = timing.read_duration(text, unit);
        let mut duration = duration.ok_or_else(|| error("is not the duration of a request"))?;
        if duration > stamp.time {
            return Err(error("puts the start before time 0"));
        }
        if !timing.precise && !stamp.precise {
            // The start is then a whole second too: the likeliest one.
            duration = Nanos::from_secs((duration.0 + Nanos::SECOND.0 / 2) / Nanos::SECOND.0);
        }
        let time = stamp.time.saturating_sub(duration);
        Ok(Stamp { time, ..stamp })
    }
}

fn first_columns(columns: &Columns) -> std::ops::Range<usize> {
    0..columns.len().min(MAX_COLUMNS_LISTED)
}

/// Whether one of the first few values of a column passes `test`.
fn holds(sample: Sample, column: usize, test: fn(&[u8]) -> bool) -> bool {
    sample.values(column).take(5).any(|value| test(&value))
}

fn is_date(value: &[u8]) -> bool {
    clock_of(value) == Some(Clock::Calendar)
}

fn is_date_and_time(value: &[u8]) -> bool {
    is_date(value) && find_time_of_day(value).is_some()
}

fn is_time_of_day(value: &[u8]) -> bool {
    find_time_of_day(value) == Some(0)
}

/// The column of a request's time in a format that does not declare it.
fn time_column(sample: Sample, notes: &mut Vec<String>) -> anyhow::Result<usize> {
    let columns = &sample.schema.columns;
    let named = sample.common(columns.times());
    let holds_stamps = |&column: &usize| match &*folded(&columns[column]) {
        "date" => holds(sample, column, is_date_and_time),
        _ => holds(sample, column, |value| {
            is_date(value) || is_time_of_day(value)
        }),
    };
    let vague = columns.all_of(VAGUE_TIMES);
    let clear = columns
        .first_of(CLEAR_TIMES)
        .filter(|clear| named.contains(clear));
    let by_name = named
        .first()
        .map(|first| clear.filter(|_| vague.contains(first)).unwrap_or(*first));
    let only = |test| {
        let columns = first_columns(columns).filter(|&column| holds(sample, column, test));
        columns.exactly_one().ok()
    };
    let advice = format!(" Name it with {}.", setting("time_column"));
    let column = match (named.iter().copied().find(holds_stamps), by_name) {
        (Some(stamps), _) => stamps,
        (None, None) => only(is_date).ok_or_else(|| sample.lacks("for the time", &advice))?,
        // Beside dates, plain numbers are durations, unless they are in order as times would be.
        (None, Some(numbers)) => match only(is_date_and_time) {
            None => numbers,
            Some(dates) if !is_ascending(sample, numbers) => dates,
            Some(dates) => bail!(
                "the time could be `{}` or `{}`.{advice}",
                printable(&columns[numbers]),
                printable(&columns[dates])
            ),
        },
    };
    let mut others = columns.all_of(CLEAR_TIMES).into_iter().chain(vague);
    if let (Some(other), Some(_)) = (others.find(|&own| own != column), sample.schema.table()) {
        notes.push(format!(
            "The time is read from `{}`, not `{}`; {} chooses another column.",
            printable(&columns[column]),
            printable(&columns[other]),
            setting("time_column")
        ));
    }
    Ok(column)
}

fn is_ascending(sample: Sample, column: usize) -> bool {
    let number = |value: Vec<u8>| Number::read(&value, DecimalMark::Point).ok();
    (sample.values(column).filter_map(number).map(Number::as_f64)).is_sorted()
}
