//! Numbers every request that the traffic can send: a log's lines, and for a synthetic source each
//! pair of a client and a path.

use std::ops::Range;
use std::sync::Arc;

use super::values::RequestId;
use crate::collections::Column;
use crate::traffic::Traffic;

/// The most pairs of a client and a path in synthetic traffic.
const MAX_SYNTHETIC: usize = 20_000_000;

#[derive(Debug)]
pub struct Rows {
    sources: Vec<SourceRows>,
    /// Whether all sources are logs, so that each entry is a row.
    are_entries: bool,
}

#[derive(Debug)]
struct SourceRows {
    rows: Range<usize>,
    clients: Range<u32>,
    entries: Range<u32>,
    /// The client of each line of a log.
    logged_clients: Option<Arc<Column<u32>>>,
    /// How many rows each client has to itself. A log's line has only one client, so that is 0.
    rows_per_client: usize,
}

impl Rows {
    pub fn of(traffic: &Traffic) -> anyhow::Result<Self> {
        let (mut sources, mut start, mut synthetic) = (Vec::new(), 0, 0);
        for source in &traffic.sources {
            let rows_per_client = if source.trace().is_some() {
                0
            } else {
                source.entries.len()
            };
            let pairs = rows_per_client * source.clients.len();
            let rows = start..start + pairs.max(source.entries.len());
            (start, synthetic) = (rows.end, synthetic + pairs);
            sources.push(SourceRows {
                rows,
                clients: source.clients.clone(),
                entries: source.entries.clone(),
                logged_clients: source.trace().map(|trace| trace.clients().ids),
                rows_per_client,
            });
        }
        anyhow::ensure!(
            synthetic <= MAX_SYNTHETIC,
            "for an nginx config, made-up clients times their paths are limited to 20,000,000"
        );
        Ok(Self {
            are_entries: traffic.traces().count() == sources.len(),
            sources,
        })
    }

    pub fn len(&self) -> usize {
        self.sources.last().map_or(0, |source| source.rows.end)
    }

    #[inline]
    pub fn row(&self, request: RequestId) -> usize {
        if self.are_entries {
            return request.entry as usize;
        }
        let source = &self.sources[self
            .sources
            .partition_point(|source| source.entries.end <= request.entry)];
        let client = (request.client - source.clients.start) as usize;
        source.rows.start
            + client * source.rows_per_client
            + (request.entry - source.entries.start) as usize
    }

    #[inline]
    pub fn request(&self, row: usize) -> RequestId {
        let place = self
            .sources
            .partition_point(|source| source.rows.end <= row);
        let (source, own) = (&self.sources[place], row - self.sources[place].rows.start);
        let (client, entry) = match &source.logged_clients {
            Some(clients) => (clients.get(own) as usize, own),
            None => (own / source.rows_per_client, own % source.rows_per_client),
        };
        RequestId {
            client: source.clients.start + client as u32,
            entry: source.entries.start + entry as u32,
        }
    }
}
