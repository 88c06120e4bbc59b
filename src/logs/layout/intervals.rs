//! Recognising a table of counts per interval, which must not be read as one request a row.

use anyhow::bail;
use itertools::Itertools;

use super::fields::FieldColumns;
use super::notation::MIN_RECORDED_ROWS;
use super::sample::{MAX_COLUMNS_LISTED, Sample};
use super::timing::Timing;
use crate::config::printable;
use crate::logs::config::setting;
use crate::logs::values::stamp::{Clock, StampReader};
use crate::units::Nanos;

/// What a column of request counts or rates is called.
pub const COUNTS: &str = "count requests hits request_count requests_count num_requests \
    total_requests total_request_count doc_count count_of_records page_views rps qps requests/s \
    req/s requests_per_second requests_per_minute request_rate";

/// Refuses a file whose rows are intervals, unless the user has said what the numbers in it mean.
pub fn ensure_rows_are_requests(
    sample: Sample,
    fields: &FieldColumns,
    timing: &Timing,
) -> anyhow::Result<()> {
    let columns = &sample.schema.columns;
    let is_number = |value: &Vec<u8>| value[0].is_ascii_digit();
    let rows = sample.rows(Vec::new()).count();
    let holds_counts = |&column: &usize| {
        let numbers = sample.values(column).filter(is_number).collect_vec();
        numbers.len() * 2 > rows && numbers.iter().any(|number| number != b"1")
    };
    let named = columns.all_of(COUNTS).into_iter().find(holds_counts);
    // A dashboard names each column after its series, and has a row at each step of its clock.
    let unnamed = || {
        let describes_requests = [fields.address, fields.key, fields.account, fields.target];
        let is_series = describes_requests == [None; 4] && is_regular(sample, timing);
        let others = (0..columns.len().min(MAX_COLUMNS_LISTED)).filter(|&column| {
            is_series && Some(column) != fields.status && !timing.columns().contains(&column)
        });
        others.into_iter().find(holds_counts)
    };
    if let Some(column) = named.or_else(unnamed) {
        let name = printable(&columns[column]);
        bail!(
            "it has counts per interval in `{name}`, not a row for each request. Make traffic of \
             them in a scenario, with `shape = \"curve\"` and this `file`. If each row is one \
             request after all, and `{name}` is its cost, say so with {}",
            setting("cost_column")
        );
    }
    Ok(())
}

/// Whether the rows have dates that are nearly all the same number of whole seconds apart.
fn is_regular(sample: Sample, timing: &Timing) -> bool {
    let mut reader = StampReader::new(timing.notation);
    let rows = sample.rows(
        timing
            .date_column
            .into_iter()
            .chain([timing.column])
            .collect(),
    );
    let times = rows.filter_map(|parts| Some(reader.read(&parts.join(&b' ')).ok()?.time.0));
    let gaps = times.tuple_windows().map(|(a, b)| a.abs_diff(b)).counts();
    let total: usize = gaps.values().sum();
    let is_step = |(gap, count): (&u64, &usize)| {
        *gap > 0 && gap.is_multiple_of(Nanos::SECOND.0) && count * 10 >= total * 9
    };
    timing.clock == Clock::Calendar && total >= MIN_RECORDED_ROWS / 2 && gaps.iter().any(is_step)
}
