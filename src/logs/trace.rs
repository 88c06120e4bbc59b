//! The requests of a trace's files, in time order and in columns.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use super::config::{Spread, TraceConfig};
use super::field_plan::{FieldPlan, LoggedField};
use super::notes;
use super::read::collect::Collector;
use super::read::files::{self, TraceFile};
use super::spread::Arrivals;
use super::values::bots::declares_a_bot;
use super::values::stamp::Clock;
use crate::collections::Column;
use crate::privacy::{hide_addresses, hide_credentials, remove_queries};
use crate::request::{Dictionary, Field, Values};
use crate::units::{Cost, Nanos};

/// Recorded requests in time order, with a column for each field.
#[derive(Debug)]
pub struct Trace {
    /// When each request began, counted from `origin` and before any spread.
    pub times: Vec<Nanos>,
    /// The first request's whole second, since the Unix epoch. Relative times have none.
    pub origin: Option<Nanos>,
    /// Whether the stamps hide where in its second a request fell.
    pub whole_seconds: bool,
    pub costs: Arc<Column<Cost>>,
    /// Whether each row's user agent declares a bot, if there are user agents.
    pub bots: Option<Arc<Column<bool>>>,
    /// Whether the real server refused each row, if the log shows that.
    pub refused: Option<Arc<Column<bool>>>,
    /// The names of the log's own columns.
    pub field_names: Vec<String>,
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
    /// The first is the client.
    fields: Vec<LoggedField>,
    /// The ids of the clients in the order of their names, once [`Self::describe`] needs them.
    clients_by_name: OnceLock<Vec<u32>>,
}

impl Trace {
    /// Reads the files of `config`, whose paths are relative to `base`, with the `wanted` fields.
    /// The client, the path and the user agent are always read. If they are not wanted, a trace
    /// with very many different paths or user agents keeps only a summary of the later ones.
    pub fn read(config: &TraceConfig, base: &Path, wanted: &[Field]) -> anyhow::Result<Self> {
        let (mut files, inputs) = files::open(config, base)?;
        let plan = FieldPlan::new(&mut files, wanted);
        let mut rows = Collector::new(&plan.keep);
        files::read(&mut files, inputs, &mut rows)?;
        for file in &files {
            let names = (file.layout.title, file.layout.line_noun());
            let checked = file.counts.check(names, config.max_unreadable);
            checked.with_context(|| file.name.clone())?;
        }
        let mut notes = notes::about_lines(&files);
        files.retain(|file| file.counts.requests > 0);
        if files.is_empty() {
            let names = config.file.iter().map(|file| file.display()).join(", ");
            notes.insert(0, format!("there are no requests in {names}"));
            bail!(notes.join("\n"));
        }
        rows.sort();
        let origin = start_at_origin(&mut rows.times, &files)?;

        let fields = plan.finish(rows.fields, &files, config.anonymize);
        let behind_proxy: u64 = files.iter().map(|file| file.counts.behind_proxy).sum();
        let has_verdicts =
            files.iter().any(|file| file.counts.has_status) || rows.refused != Column::Same(false);
        let agents = fields.iter().find(|own| own.field == Field::UserAgent);
        let agents = agents.filter(|own| !own.values.is_blank());
        let mut trace = Self {
            unresolved_forwarding: behind_proxy * 2 > rows.times.len() as u64,
            times: rows.times,
            origin,
            whole_seconds: origin.is_some() && files.iter().any(|file| !file.counts.precise),
            costs: Arc::new(rows.costs),
            bots: agents.map(|agents| Arc::new(bots(agents))),
            refused: has_verdicts.then(|| Arc::new(rows.refused)),
            field_names: (files.iter().flat_map(|file| file.layout.schema.names()))
                .unique()
                .cloned()
                .collect(),
            format: (files.iter().map(|file| file.layout.title))
                .sorted()
                .dedup()
                .join(" and "),
            client_field: files
                .iter()
                .find_map(|file| file.layout.client_description()),
            is_anonymous: config.anonymize,
            unreadable: files.iter().map(|file| file.counts.unreadable).sum(),
            notes,
            fields,
            clients_by_name: OnceLock::new(),
        };
        let about_clients = notes::about_clients(
            &files,
            &trace.clients(),
            trace.times.len(),
            trace.unresolved_forwarding,
        );
        trace.notes.extend(about_clients);
        Ok(trace)
    }

    /// The client of each row. If the log names none, all rows have the same.
    pub fn clients(&self) -> Values {
        self.fields[0].to_values()
    }

    /// The values of a field that was read, unless the log lacks it.
    pub fn field(&self, field: &Field) -> Option<Values> {
        self.find(field).map(LoggedField::to_values)
    }

    /// What a field that was read is in the log: the address, the forwarded address, the path and
    /// so on, or a column under the log's own name for it.
    pub fn source_of(&self, field: &Field) -> Option<&Field> {
        self.find(field)?.logged_as.as_ref()
    }

    fn find(&self, field: &Field) -> Option<&LoggedField> {
        self.fields.iter().find(|own| own.field == *field)
    }

    /// A path or a user agent as results show it when they describe a client. It has no query
    /// string and no credential, and does not give away a client that is shown as a hash.
    pub fn describe(&self, text: &str) -> String {
        let clients = &self.fields[0].values;
        let mut text = remove_queries(if text.is_empty() { "-" } else { text }).into_owned();
        if clients.is_hashed() {
            let name = |&id: &u32| clients.texts.get(id as usize);
            let ids = (self.clients_by_name)
                .get_or_init(|| (0..clients.len()).sorted_by_key(name).collect());
            let ends_word = |c: char| c.is_whitespace() || "/;,()=\"'".contains(c);
            let hide = |piece: &str| {
                let word = piece.trim_end_matches(ends_word);
                match ids.binary_search_by(|id| name(id).cmp(word.as_bytes())) {
                    Ok(index) if !word.is_empty() => {
                        format!("{}{}", clients.shown(ids[index]), &piece[word.len()..])
                    }
                    _ => piece.into(),
                }
            };
            text = text.split_inclusive(ends_word).map(hide).collect();
        }
        let text = hide_credentials(&text);
        if self.is_anonymous {
            hide_addresses(&text).into()
        } else {
            text.into()
        }
    }

    /// What results show for `text` if the trace is anonymous: a hash with the salt of its clients.
    pub fn anonymized(&self, text: &[u8]) -> Option<String> {
        (self.is_anonymous).then(|| self.fields[0].values.hash(text))?
    }

    /// Refuses to go on where keying by client would count a proxy as the client.
    pub fn ensure_clients_are_known(&self) -> anyhow::Result<()> {
        ensure!(!self.unresolved_forwarding, notes::UNRESOLVED_FORWARDING);
        Ok(())
    }

    /// The rows in order of arrival, each with its time since `origin`.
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
        let LoggedField { ids, values, .. } = &self.fields[0];
        Arrivals::new(&self.times, ids, values.texts.len(), spread, seed)
    }
}

/// Makes sorted calendar `times` count from the first one's whole second, and returns that.
fn start_at_origin(times: &mut [Nanos], files: &[TraceFile]) -> anyhow::Result<Option<Nanos>> {
    let on = |clock| {
        files
            .iter()
            .find(|file| file.layout.reader.timing.clock == clock)
    };
    if let (Some(relative), Some(dated)) = (on(Clock::Relative), on(Clock::Calendar)) {
        let (relative, dated) = (&relative.name, &dated.name);
        bail!("{relative} has plain seconds and {dated} has dates, so they share no clock");
    }
    let origin = on(Clock::Calendar).map(|_| Nanos::from_secs(times[0].0 / Nanos::SECOND.0));
    let zero = origin.unwrap_or_default();
    times.iter_mut().for_each(|time| *time = *time - zero);
    ensure!(
        times.last() < Some(&Nanos::HORIZON),
        "the trace spans more than the limit of 100 years"
    );
    Ok(origin)
}

/// Whether each row's user agent declares a bot.
fn bots(agents: &LoggedField) -> Column<bool> {
    let texts = &agents.values.texts;
    let ids = (0..texts.len()).into_par_iter();
    let by_id: Vec<bool> = ids.map(|id| declares_a_bot(texts.get(id))).collect();
    let mut bots = Column::default();
    bots.look_up(&by_id.into(), &agents.ids);
    bots
}
