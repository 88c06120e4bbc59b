//! What a user should know about how a trace was read.

use super::config::setting;
use super::files::TraceFile;
use super::layout::{CLIENT, Source};
use super::names::NO_NAME;
use super::tally::Tally;
use super::{Clock, Trace};
use crate::config::printable;
use crate::units::{Nanos, counted};

const MAX_FILE_NOTES: usize = 6;
/// Fewer stamps than this can all be on the minute by chance or by design.
const ROWS_TO_SUSPECT_LOST_SECONDS: usize = 20;

pub(super) const UNRESOLVED_FORWARDING: &str = "Most lines carry a forwarded address, so the \
    logged address is probably your proxy's. Choose the client: --key x-forwarded-for (with \
    --trusted-proxy for your own proxies), or --key client to use the logged address. In a \
    scenario, the keys are `client` and `trusted_proxy`.";

/// For where a limiter already counts by the forwarded address.
const LISTED_BY_PROXY: &str = "The results list clients by the logged address. To list the \
    forwarded ones, set the trace's `client` (--key) to x-forwarded-for.";

pub(super) fn about(trace: &Trace, files: &[TraceFile], recorders: &[Tally]) -> Vec<String> {
    let sum = |count: fn(&Tally) -> u64| recorders.iter().map(count).sum::<u64>();
    let of_files = files.iter().zip(recorders);
    let mut notes: Vec<_> = of_files
        .flat_map(|(file, tally)| tally.notes(&file.name))
        .collect();
    if notes.len() > MAX_FILE_NOTES {
        notes.truncate(MAX_FILE_NOTES);
        let all = counted(trace.unreadable, "unreadable line");
        notes.push(format!("More files have such lines: {all} in all."));
    }
    let layout = &files[0].layout;
    let field = |index: usize| printable(&layout.format.fields[index]);
    let is_table = layout.format.delimiter().is_some();
    let skipped = sum(|tally| tally.skipped);
    if skipped > 0 && !is_table {
        notes.push(format!(
            "Skipped {} without a request, such as start-up messages.",
            counted(skipped, "line")
        ));
    }
    if let Some(rival) = layout.rival_time {
        let (time, rival) = (field(layout.timing.field), field(rival));
        notes.push(format!(
            "The time is read from `{time}`, not `{rival}`; {} chooses another column.",
            setting("time_column")
        ));
    }
    if let Some((duration, _)) = layout.duration.filter(|_| is_table) {
        let (time, duration) = (field(layout.timing.field), field(duration));
        notes.push(format!(
            "`{time}` is read as a request's end, and its start as `{duration}` earlier."
        ));
    }
    if let Some(duration) = layout.doubtful_duration {
        let (time, duration) = (field(layout.timing.field), field(duration));
        notes.push(format!(
            "`{duration}` does not look like seconds, so `{time}` is taken as each request's start. \
             If it is in milliseconds, call it `{duration}_ms`."
        ));
    }
    if trace.unresolved_forwarding {
        notes.push(match layout.labels.contains(&Source::Forwarded) {
            true => LISTED_BY_PROXY.into(),
            false => UNRESOLVED_FORWARDING.into(),
        });
    }
    if layout.labels[CLIENT] == Source::Forwarded && sum(|tally| tally.forwarded) == 0 {
        notes.push("No line has a forwarded address, so the logged address is the client.".into());
    }
    if let Some(id) = trace
        .clients
        .names
        .id_of("-")
        .filter(|_| trace.client_field.is_some())
    {
        let mut nameless = 0;
        trace
            .clients
            .ids
            .count_values(trace.times.len(), |client, rows| {
                nameless += u64::from(client == id) * rows
            });
        let name = NO_NAME.escape_ascii();
        notes.push(format!(
            "The client `{name}` stands for {} without one.",
            counted(nameless, "request")
        ));
    }
    let origin = trace.origin.unwrap_or_default();
    let on_the_minute = |&time: &Nanos| (origin + time).0.is_multiple_of(Nanos::MINUTE.0);
    if layout.timing.clock == Clock::Calendar
        && trace.times.len() >= ROWS_TO_SUSPECT_LOST_SECONDS
        && trace.times.last() > Some(&Nanos::ZERO)
        && trace.times.iter().all(on_the_minute)
    {
        notes.push(
            "Every stamp is a whole minute. If a spreadsheet dropped the seconds, the bursts in \
             these results are not real."
                .into(),
        );
    }
    notes
}
