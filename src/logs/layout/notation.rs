//! How a file writes its times and numbers. Where it could mean two things, the user is asked.

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::sample::Sample;
use crate::logs::config::{DecimalMark, Spread, TraceConfig, setting};
use crate::logs::syntax::columns::folded;
use crate::logs::values::number::Number;
use crate::logs::values::stamp::{FIRST_EPOCH_SECOND, Notation, StampReader, find_time_of_day};

/// Spreadsheets' day numbers for the years 2000 to 2063.
const LIKELY_DAY_NUMBERS: std::ops::Range<u64> = 36_526..60_000;
/// A table with fewer rows was probably written by hand.
const MIN_RECORDED_ROWS: usize = 10;

/// The notation of `times`, which are the values of `column`. The values of the columns
/// `numbers` can also show the decimal mark.
pub fn find(
    sample: Sample,
    (column, times): (usize, &[Vec<u8>]),
    numbers: &[usize],
    config: &TraceConfig,
) -> anyhow::Result<Notation> {
    let mut notation = Notation {
        unit: (config.time_unit).or_else(|| sample.schema.columns.unit(column)),
        order: config.date_order,
        mark: match config.decimal_mark {
            Some(mark) => mark,
            None => decimal_mark(sample, times, numbers)?,
        },
    };
    let mut reader = StampReader::new(notation);
    let proven = |time: &Vec<u8>| reader.read(time).ok().and(reader.proven_order());
    notation.order = notation.order.or_else(|| times.iter().find_map(proven));
    if notation.unit.is_none() {
        let name = folded(&sample.schema.columns[column]);
        ensure_unit_is_clear(times, notation.mark, &name)?;
    }
    Ok(notation)
}

/// The mark that most numbers show, or else the usual one for the table's delimiter.
fn decimal_mark(
    sample: Sample,
    times: &[Vec<u8>],
    numbers: &[usize],
) -> anyhow::Result<DecimalMark> {
    let Some(table) = sample.schema.table() else {
        return Ok(DecimalMark::Point);
    };
    let mut times = times.iter().filter(|time| find_time_of_day(time).is_none());
    let others = numbers.iter().flat_map(|&column| sample.values(column));
    let values = times.clone().cloned().chain(others);
    let shown = values.filter_map(|value| DecimalMark::shown_by(&value));
    let (commas, points): (Vec<_>, Vec<_>) = shown.partition(|&mark| mark == DecimalMark::Comma);
    if commas.len() > points.len() {
        return Ok(DecimalMark::Comma);
    } else if !points.is_empty() {
        return Ok(DecimalMark::Point);
    }
    let (usual, other) = match table.delimiter {
        b';' => (DecimalMark::Comma, b'.'),
        _ => (DecimalMark::Point, b','),
    };
    match times.find(|time| time.contains(&other) && Number::read(time, usual).is_ok()) {
        Some(time) => bail!(
            "the time `{}` is ambiguous, as its mark could be decimal or part thousands: \
             set {} to point or comma",
            String::from_utf8_lossy(time),
            setting("decimal_mark")
        ),
        None => Ok(usual),
    }
}

/// Refuses numbers that would pass for seconds, but are as likely to be in another unit.
fn ensure_unit_is_clear(times: &[Vec<u8>], mark: DecimalMark, name: &str) -> anyhow::Result<()> {
    let numbers = times.iter().map_while(|time| Number::read(time, mark).ok());
    let numbers = numbers.collect_vec();
    let wholes = || numbers.iter().map(|number| number.whole);
    let Some((least, most)) = wholes().minmax().into_option() else {
        return Ok(());
    };
    let is_fine = numbers.iter().any(|number| number.places >= 5);
    ensure!(
        !(wholes().all(|whole| LIKELY_DAY_NUMBERS.contains(&whole))
            && (is_fine || name.contains("date"))),
        "the time `{}` is ambiguous, as it could be seconds or a spreadsheet's date: \
         set {} to s or spreadsheet",
        String::from_utf8_lossy(&times[0]),
        setting("time_unit"),
    );
    // A column called `time` is in seconds if it was written by hand, or has a row in most of them.
    let (rows, span) = (numbers.len(), most - least);
    let are_seconds = name == "time" && (rows < MIN_RECORDED_ROWS || span <= 2 * rows as u64);
    let are_whole = numbers.iter().all(|number| number.places == 0);
    ensure!(
        are_seconds || !are_whole || span < 1_000 || numbers[0].whole >= FIRST_EPOCH_SECOND,
        "the times are whole numbers from {least} to {most}, and nothing shows their unit: \
         set {} to s, ms, us or ns",
        setting("time_unit"),
    );
    Ok(())
}

/// Refuses stamps such as `3/14/2026 13:05`, which is how a spreadsheet saves a date and time by
/// default. All the requests of a minute would arrive in its first second.
pub fn ensure_seconds_are_kept(times: &[Vec<u8>], config: &TraceConfig) -> anyhow::Result<()> {
    let lacks_seconds = |time: &Vec<u8>| {
        let clock = find_time_of_day(time).map(|start| &time[start..]);
        clock.is_some_and(|clock| {
            !matches!(clock, [_, _, _, _, b':', ..] | [_, _, _, _, _, b':', ..])
        })
    };
    ensure!(
        config.spread != Spread::Random
            || times.len() < MIN_RECORDED_ROWS
            || !times.iter().all(lacks_seconds)
            || times.iter().all_unique(),
        "its times have no seconds, as in `{}`, so each minute would become one burst. Export them \
         with seconds, or if the bursts are real, set {} to none",
        String::from_utf8_lossy(&times[0]),
        setting("spread"),
    );
    Ok(())
}
