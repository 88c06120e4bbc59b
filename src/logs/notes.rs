//! What a user should know about how a trace was read.

use itertools::Itertools;

use super::config::setting;
use super::layout::Source;
use super::read::files::TraceFile;
use crate::request::Values;
use crate::units::counted;

const MAX_FILE_NOTES: usize = 6;

pub const UNRESOLVED_FORWARDING: &str = "Most lines carry a forwarded address, so the \
    logged address is probably your proxy's. Choose the client: --key x-forwarded-for (with \
    --trusted-proxy for your own proxies), or --key client to use the logged address. In a \
    scenario, the keys are `client` and `trusted_proxy`.";

/// Replaces [`UNRESOLVED_FORWARDING`] if a limiter already counts by the forwarded address.
const LISTED_BY_PROXY: &str = "The results list clients by the logged address. To list the \
    forwarded ones, set the trace's `client` (--key) to x-forwarded-for.";

/// Which lines were left out, and which columns were chosen.
pub fn about_lines(files: &[TraceFile]) -> Vec<String> {
    let of_file = |file: &TraceFile| file.counts.notes(&file.name, file.layout.line_noun());
    let mut notes = files.iter().flat_map(of_file).collect_vec();
    if notes.len() > MAX_FILE_NOTES {
        notes.truncate(MAX_FILE_NOTES);
        let all = files.iter().map(|file| file.counts.unreadable).sum();
        let all = counted(all, "unreadable line");
        notes.push(format!("More files have such lines: {all} in all."));
    }
    // An empty row or a repeated header in a plain table is not worth a note.
    let is_log = |file: &&TraceFile| !file.layout.reader.is_table;
    let skipped = files
        .iter()
        .filter(is_log)
        .map(|file| file.counts.skipped)
        .sum();
    if skipped > 0 {
        let skipped = counted(skipped, "line");
        notes.push(format!(
            "Skipped {skipped} without a request, such as messages, totals or other metrics."
        ));
    }
    notes.extend(
        files
            .iter()
            .flat_map(|file| &file.layout.notes)
            .unique()
            .cloned(),
    );
    notes
}

/// What was taken for the clients of the trace's `rows`, where that may surprise.
pub fn about_clients(
    files: &[TraceFile],
    clients: &Values,
    rows: usize,
    is_behind_proxy: bool,
) -> Vec<String> {
    let mut notes = Vec::new();
    let TraceFile {
        layout, sources, ..
    } = &files[0];
    let reads_forwarded = sources.contains(&Some(Source::Forwarded));
    if is_behind_proxy {
        notes.push(
            if reads_forwarded {
                LISTED_BY_PROXY
            } else {
                UNRESOLVED_FORWARDING
            }
            .into(),
        );
    }
    if files.iter().all(|file| file.counts.forwarded == 0) {
        let note = "No line has a forwarded address, so the logged address is the client.";
        notes.extend((layout.client == Some(Source::Forwarded)).then(|| note.into()));
    } else if !layout.reader.trusted.is_empty()
        && !files.iter().any(|file| file.counts.has_trusted_peer)
    {
        notes.push(format!(
            "No forwarded address came from a {}, so the logged address is the client.",
            setting("trusted_proxy")
        ));
    }
    let dictionary = &clients.dictionary;
    let nameless = (0..dictionary.len()).find(|&id| dictionary.raw(id).is_empty());
    if let (Some(id), Some(_)) = (nameless, &layout.client) {
        let count = (0..rows).filter(|&row| clients.ids.get(row) == id).count();
        let count = counted(count as u64, "request");
        notes.push(format!("The client `-` stands for {count} without one."));
    }
    notes
}
