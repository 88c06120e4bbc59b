//! A table of request counts per interval.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use itertools::Itertools;

use super::config::{Spread, TraceConfig};
use super::formats::generic;
use super::layout::filter::RequestFilter;
use super::layout::intervals::COUNTS;
use super::layout::recognise::recognise;
use super::layout::sample::Sample;
use super::layout::timing::Timing;
use super::read::input::Input;
use super::syntax::Syntax;
use super::values::error::{Cause, LineError};
use super::values::number::Number;
use super::values::stamp::Clock;
use crate::config::printable;
use crate::units::Nanos;

const MAX_BYTES: usize = 256 << 20;
/// Locust's history has a running total, and with `--csv-full-history` a row for each endpoint.
const LOCUST_TOTAL: &str = "total_request_count";

/// Each interval's start and its count, in time order. Dates and epoch numbers count from the
/// first row, and plain seconds keep their own zero. Of `config`, only the settings for times and
/// numbers are used.
pub fn read_counts(path: &Path, config: &TraceConfig) -> anyhow::Result<Vec<(Nanos, f64)>> {
    counts(path, config).with_context(|| printable(&path.to_string_lossy()).into_owned())
}

fn counts(path: &Path, config: &TraceConfig) -> anyhow::Result<Vec<(Nanos, f64)>> {
    let mut input = Input::open(path)?;
    input.look_ahead(MAX_BYTES)?;
    ensure!(
        input.has_ended(),
        "it is over the limit of 256 MB for a table of counts"
    );
    let found = recognise(input.head(), true, config)?;
    let (title, schema) = (found.candidate.title(), &found.candidate.schema);
    ensure!(
        found.candidate.format.is_generic() && !matches!(schema.syntax, Syntax::Text(_)),
        "it is a {title}, not a table of counts: replay it with `shape = \"trace\"`"
    );
    let sample = Sample {
        title,
        schema,
        filter: &RequestFilter::All,
        head: &found.head,
    };
    let columns = &schema.columns;
    let total = columns.first_of(LOCUST_TOTAL);
    let named = total.or(columns.first_of(&format!("{COUNTS} offered total value n")));
    let numbers = named.map_or(Vec::from_iter(0..columns.len().min(3)), |count| vec![count]);
    let config = TraceConfig {
        spread: Spread::None,
        ..config.clone()
    };
    let timing = Timing::find(sample, &generic::FORMAT, &numbers, &config, &mut Vec::new())?;
    let spare = (0..columns.len()).filter(|column| !timing.columns().contains(column));
    let column = named.or(spare.exactly_one().ok());
    let column = column.ok_or_else(|| sample.lacks("for the count", " Call it `count`."))?;
    sample.ensure_unique(column)?;

    let name = total.and(columns.first_of("name"));
    let needed = timing.columns().chain([column]).chain(name).collect_vec();
    let (mut splitter, mut starts) = (schema.splitter(&needed), timing.reader(columns));
    let mut read_row = |line: &[u8]| -> Result<(Nanos, f64), Box<LineError>> {
        let row = splitter.split(line).map_err(|cause| cause.in_line(line))?;
        let (time, text) = (starts.read(row)?.time, row.cell(column));
        let count = match text {
            _ if name.is_some_and(|name| row.cell(name) != b"Aggregated") => {
                Err(Cause::NotARequest)
            }
            b"" => Err(Cause::MISSING),
            _ => Number::read(text, timing.notation.mark),
        };
        let count = count.map_err(|cause| cause.in_column(&columns[column], text))?;
        Ok((time, count.as_f64()))
    };
    let (body, leading_lines) = schema.body(&found.head);
    let mut rows = Vec::new();
    for record in schema.records(body) {
        let line = leading_lines + record.line + 1;
        match read_row(record.text) {
            Ok((time, count)) => rows.push((time, line, count)),
            Err(error) if error.cause == Cause::NotARequest => {}
            Err(error) => bail!("line {line}: {error}"),
        }
    }
    rows.sort_by_key(|&(time, ..)| time);
    if total.is_some() {
        rows.dedup_by_key(|row| row.0);
        let growth = |[a, b]: &[(Nanos, u64, f64); 2]| (a.0, a.1, (b.2 - a.2).max(0.0));
        rows = rows.array_windows().map(growth).collect();
    }
    if let Some([(_, a, _), (_, b, _)]) = rows.array_windows().find(|[a, b]| a.0 == b.0) {
        bail!("lines {a} and {b} have the same time: give each interval one row");
    }
    let first = rows.first().ok_or_else(|| anyhow!("it has no rows"))?.0;
    let zero = match timing.clock {
        Clock::Relative => Nanos::ZERO,
        Clock::Calendar => first,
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
