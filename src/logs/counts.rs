//! A table of request counts per interval.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};

use super::config::TraceConfig;
use super::flaw::{Cause, Flaw};
use super::format::Format;
use super::input::Input;
use super::number::Number;
use super::sample::Sample;
use super::stamp::{Clock, StampReader};
use super::vocabulary;
use crate::config::printable;
use crate::units::Nanos;

const MAX_BYTES: usize = 256 << 20;

/// Each interval's start and its count, in time order. Dates and epoch numbers count from the
/// first row; plain seconds keep their own zero.
/// It goes by the `time_column`, `time_unit`, `date_order` and `decimal_mark` of `config`.
pub fn read_counts(path: &Path, config: &TraceConfig) -> anyhow::Result<Vec<(Nanos, f64)>> {
    counts(path, config).with_context(|| printable(&path.to_string_lossy()).into_owned())
}

fn counts(path: &Path, config: &TraceConfig) -> anyhow::Result<Vec<(Nanos, f64)>> {
    let mut input = Input::open(path)?;
    let format = Format::recognise(input.head()?, config)?;
    ensure!(
        format.delimiter().is_some(),
        "it is a {}, not a table of counts: replay it with `shape = \"trace\"`",
        format.title
    );
    input.look_ahead(MAX_BYTES)?;
    ensure!(
        input.has_ended(),
        "it is over the limit of 256 MB for a table of counts"
    );
    let text = input.head()?;
    let sample = Sample::new(&format, text);
    let columns = Vec::from_iter(0..format.fields.len().min(3));
    let named = vocabulary::first_of(&format.fields, vocabulary::COUNTS);
    let timing = sample.timing(config, &named.map_or(columns, |count| vec![count]))?;
    let is_spare = |&field: &usize| field != timing.field && Some(field) != timing.date_field;
    let spare: Vec<usize> = (0..format.fields.len()).filter(is_spare).collect();
    let count_field = match (named, &spare[..]) {
        (Some(field), _) | (None, &[field]) => field,
        _ => return Err(sample.lacks("for the count", " Call it `count`.")),
    };
    sample.ensure_unique(count_field)?;

    let (body, leading_lines) = format.body(text);
    let mut splitter = format.splitter(&[]);
    let mut cells = vec![0..0; format.fields.len()];
    let mut stamps = StampReader::new(timing.notation);
    let mut read_row = |line: &[u8]| -> Result<(Nanos, f64), Box<Flaw>> {
        let text = splitter
            .split(line, &mut cells)
            .map_err(|cause| cause.about(line))?;
        let cell = |field: usize| &text[cells[field].clone()];
        let mut joined = Vec::new();
        let time = timing.text(cell, &mut joined);
        let stamp = stamps
            .read_on(timing.clock, time)
            .map_err(|cause| cause.in_field(&format.fields[timing.field], time))?;
        let count = match cell(count_field) {
            b"" => Err(Cause::MISSING),
            count => Number::read(count, timing.notation.mark),
        };
        let count = count
            .map_err(|cause| cause.in_field(&format.fields[count_field], cell(count_field)))?;
        Ok((stamp.time, count.as_f64()))
    };
    let mut rows = Vec::new();
    for record in format.records(body) {
        let line = leading_lines + record.line + 1;
        match read_row(record.text) {
            Ok((time, count)) => rows.push((time, line, count)),
            Err(flaw) if flaw.cause == Cause::NotARequest => {}
            Err(flaw) => bail!("line {line}: {flaw}"),
        }
    }
    rows.sort_by_key(|&(time, ..)| time);
    if let Some([(_, a, _), (_, b, _)]) = rows.array_windows().find(|[a, b]| a.0 == b.0) {
        bail!("lines {a} and {b} have the same time: give each interval one row");
    }
    let first = rows.first().ok_or_else(|| anyhow!("it has no rows"))?.0;
    let zero = if timing.clock == Clock::Plain {
        Nanos::ZERO
    } else {
        first
    };
    ensure!(
        rows.iter().all(|row| row.0 - zero <= Nanos::HORIZON),
        "it spans more than the limit of 100 years"
    );
    Ok(rows
        .into_iter()
        .map(|(time, _, count)| (time - zero, count))
        .collect())
}
