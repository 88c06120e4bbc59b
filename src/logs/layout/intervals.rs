//! Recognising a table of counts per interval, which must not be read as one request a row.

use anyhow::bail;
use itertools::Itertools;
use num_integer::Integer;

use super::fields::FieldColumns;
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
    let gaps = gaps(sample, timing);
    // The longest interval that could have been counted by. Every gap is a multiple of it.
    let step = Nanos(gaps.iter().fold(0, |step, gap| step.gcd(gap)));
    let is_whole = step.0.is_multiple_of(Nanos::SECOND.0);
    let has_client = [fields.address, fields.key, fields.account] != [None; 3];
    let mut named = columns.all_of(COUNTS).into_iter();
    let named = named.find(holds_counts).filter(|_| is_whole || !has_client);
    // A dashboard names each column after its series. A busy log has a row in every second too,
    // so a short step is a sign only if each has exactly one row.
    let steps = gaps.iter().filter(|&&gap| gap > 0).count();
    let is_series = match timing.clock {
        Clock::Relative => step >= Nanos::MINUTE,
        Clock::Calendar if step >= Nanos::from_secs(10) => true,
        Clock::Calendar => fields.target.is_none() && steps >= 5 && gaps.iter().all_equal(),
    };
    let unnamed = || {
        let is_other =
            |column: &usize| Some(*column) != fields.status && !timing.columns().contains(column);
        let mut others = (0..columns.len().min(MAX_COLUMNS_LISTED)).filter(is_other);
        (is_series && is_whole && steps >= 3 && !has_client).then(|| others.find(holds_counts))?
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

/// The nanoseconds between each row and the next.
fn gaps(sample: Sample, timing: &Timing) -> Vec<u64> {
    let mut reader = StampReader::new(timing.notation);
    let columns = timing.date_column.into_iter().chain([timing.column]);
    let rows = sample.rows(columns.collect());
    let times = rows.filter_map(|parts| Some(reader.read(&parts.join(&b' ')).ok()?.time.0));
    times.tuple_windows().map(|(a, b)| a.abs_diff(b)).collect()
}
