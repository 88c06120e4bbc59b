//! Recorded requests, from CSV files and access logs.
//!
//! `input` cuts a file into blocks, `format` a line into named fields, and `layout` says what each
//! field means. `batch` reads a block into columns, which `collect` joins and puts in time order.

mod address;
mod batch;
mod bots;
mod calendar;
mod clip;
mod collect;
mod config;
mod counts;
mod files;
mod flaw;
mod format;
mod input;
mod interner;
mod layout;
mod messages;
mod names;
mod notes;
mod number;
mod order;
mod pipeline;
mod privacy;
mod sample;
mod scan;
mod spread;
mod stamp;
mod tally;
mod timing;
mod vocabulary;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use crate::collections::Column;
use crate::request::KeyBy;
use crate::units::{Cost, Nanos};
use collect::Collector;
pub use config::{DateOrder, DecimalMark, Network, Spread, TimeUnit, TraceConfig};
pub use counts::read_counts;
use files::TraceFile;
use layout::{AGENT, CLIENT, PATH, Source};
pub use names::{Labels, Names};
use privacy::Disguise;
use stamp::Clock;
use tally::Tally;

/// What the limiters of a scenario need from each row, besides its time, client and cost.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    /// Keys other than the global one and the client.
    pub keys: Vec<KeyBy>,
    /// Whether some limiter applies to certain paths only, so that paths must be kept whole.
    pub exact_paths: bool,
}

/// Recorded requests in time order, one column per field.
#[derive(Debug, Default)]
pub struct Trace {
    /// Since `origin`, before any spread.
    pub times: Vec<Nanos>,
    /// The first request's whole second, since the Unix epoch. Plain seconds have none.
    pub origin: Option<Nanos>,
    /// Whether the stamps hide where in its second a request fell.
    pub whole_seconds: bool,
    /// One name, if the trace names no clients.
    pub clients: Labels,
    pub costs: Arc<Column<Cost>>,
    /// Without query strings. Unless [`Wanted::exact_paths`], a trace with very many different
    /// paths keeps the later ones in outline, as `/product/*`.
    pub paths: Option<Labels>,
    /// The later of very many are `(others)` or `(other bot)`, but never a client's first.
    pub agents: Option<Labels>,
    /// Whether each row's user agent declares a bot, where there are user agents.
    pub bots: Option<Arc<Column<bool>>>,
    /// Whether the real server refused each row (429 or 503), where there are statuses.
    pub refused: Option<Arc<Column<bool>>>,
    /// One for each of [`Wanted::keys`], in that order.
    pub keys: Vec<Labels>,
    /// What the files were recognised as, such as "HAProxy HTTP log".
    pub format: String,
    /// What tells clients apart, such as "`remote_addr`" or "the forwarded address", if anything.
    pub client_field: Option<String>,
    /// Whether most lines were logged under a proxy's address, and the user has not said what
    /// counts as the client.
    pub unresolved_forwarding: bool,
    /// Whether results must show no client's name, and no address.
    pub is_anonymous: bool,
    /// How many lines were left out as unreadable.
    pub unreadable: u64,
    /// What a user should know about how the files were read, as sentences.
    pub notes: Vec<String>,
}

impl Trace {
    /// Reads the files of `config`, whose paths are relative to `base`.
    pub fn read(config: &TraceConfig, base: &Path, wanted: &Wanted) -> anyhow::Result<Self> {
        let (files, inputs) = files::open(config, base, wanted)?;
        let mut collector = Collector::new(wanted.exact_paths);
        let recorders = files::read(&files, inputs, &mut collector)?;
        for (file, tally) in files.iter().zip(&recorders) {
            let checked = tally.check(file.layout.format.title, config.max_unreadable);
            checked.with_context(|| file.name.clone())?;
        }
        if collector.times.is_empty() {
            let names: Vec<_> = config
                .file
                .iter()
                .map(|file| file.to_string_lossy())
                .collect();
            let of_files = files.iter().zip(&recorders);
            let notes = of_files.flat_map(|(file, tally)| tally.notes(&file.name));
            let notes: String = notes.map(|note| format!("\n{note}")).collect();
            bail!("there are no requests in {}{notes}", names.join(", "));
        }
        let mut trace = Self::assemble(collector, config, &files, &recorders)?;
        let unresolved: u64 = recorders.iter().map(|tally| tally.unresolved).sum();
        trace.unresolved_forwarding = unresolved * 2 > trace.times.len() as u64;
        trace.notes = notes::about(&trace, &files, &recorders);
        Ok(trace)
    }

    fn assemble(
        mut rows: Collector,
        config: &TraceConfig,
        files: &[TraceFile],
        recorders: &[Tally],
    ) -> anyhow::Result<Self> {
        let used = || {
            files
                .iter()
                .zip(recorders)
                .filter(|(_, tally)| tally.requests > 0)
        };
        let on = |clock| used().find(|(file, _)| file.layout.timing.clock == clock);
        if let (Some((plain, _)), Some((dated, _))) = (on(Clock::Plain), on(Clock::Calendar)) {
            bail!(
                "{} has plain seconds and {} has dates, so they share no clock",
                plain.name,
                dated.name
            );
        }
        rows.sort();
        let first_second = Nanos::from_secs(rows.times[0].0 / Nanos::SECOND.0);
        let origin = on(Clock::Calendar).map(|_| first_second);
        let zero = origin.unwrap_or_default();
        rows.times.iter_mut().for_each(|time| *time = *time - zero);
        ensure!(
            rows.times.last() < Some(&Nanos::HORIZON),
            "the trace spans more than the limit of 100 years"
        );

        let is_secret = |label: usize| {
            used().any(|(file, _)| matches!(file.layout.labels[label], Source::Secret(_)))
        };
        let labels = rows.labels.into_iter().enumerate().map(|(label, column)| {
            let names_clients = label != PATH && label != AGENT;
            column.into_labels(match names_clients {
                false => Disguise::None,
                true if config.anonymize => Disguise::Anonymous,
                true if is_secret(label) => Disguise::Secret,
                true => Disguise::SecretParts,
            })
        });
        let mut labels: Vec<Labels> = labels.collect();
        let keys = labels.split_off(AGENT + 1);
        let unless_blank = |label: usize| Some(labels[label].clone()).filter(|l| !l.is_blank());
        let agents = unless_blank(AGENT);
        let mut titles: Vec<&str> = used().map(|(file, _)| file.layout.format.title).collect();
        titles.sort_unstable();
        titles.dedup();
        Ok(Self {
            times: rows.times,
            origin,
            whole_seconds: origin.is_some() && used().any(|(_, tally)| !tally.precise),
            costs: Arc::new(rows.costs),
            bots: agents.as_ref().map(|agents| Arc::new(bots::among(agents))),
            refused: used()
                .any(|(_, tally)| tally.has_status)
                .then(|| Arc::new(rows.refused)),
            paths: unless_blank(PATH),
            clients: labels.swap_remove(CLIENT),
            agents,
            keys,
            is_anonymous: config.anonymize,
            format: titles.join(" and "),
            client_field: used().find_map(|(file, _)| file.layout.client_description()),
            unreadable: recorders.iter().map(|tally| tally.unreadable).sum(),
            ..Self::default()
        })
    }

    /// Refuses to go on where keying by client would count a proxy as the client.
    pub fn ensure_clients_are_known(&self) -> anyhow::Result<()> {
        ensure!(!self.unresolved_forwarding, notes::UNRESOLVED_FORWARDING);
        Ok(())
    }

    /// The rows in order of arrival, each with its time since `origin`, produced lazily.
    pub fn arrivals(
        &self,
        spread: Spread,
        seed: u64,
    ) -> impl Iterator<Item = (Nanos, u32)> + Send + '_ {
        let spread = if self.whole_seconds {
            spread
        } else {
            Spread::None
        };
        let Labels { ids, names } = &self.clients;
        spread::Arrivals::new(&self.times, ids, names.len(), spread, seed)
    }

    /// The id of the client written `name` in the files, also where names are shown as hashes.
    pub fn client_id(&self, name: &str) -> Option<u32> {
        self.clients.names.id_of(name)
    }
}
