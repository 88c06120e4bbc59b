//! The requests of a trace's files, in time order and in columns.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use super::config::{Spread, TraceConfig};
use super::dictionary::{LoggedValues, Visibility};
use super::layout::Source;
use super::notes;
use super::read::collect::{Collector, Keep};
use super::read::files::{self, TraceFile};
use super::spread::Arrivals;
use super::values::bots::declares_a_bot;
use super::values::stamp::Clock;
use crate::collections::Column;
use crate::privacy::{hide_addresses, hide_credentials, remove_queries};
use crate::request::{Dictionary, Field, Values};
use crate::units::{Cost, Nanos};

/// One field of a trace.
#[derive(Debug, Clone)]
struct LoggedField {
    field: Field,
    ids: Arc<Column<u32>>,
    values: Arc<LoggedValues>,
    /// What the field is in the log: the address, the path, a column with its own name, and so on.
    logged_as: Option<Field>,
}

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
        let (columns, keep) = plan_columns(&mut files, wanted);
        let mut rows = Collector::new(&keep);
        files::read(&mut files, inputs, &mut rows)?;
        for TraceFile {
            name,
            layout,
            counts,
            ..
        } in &files
        {
            let checked = counts.check((layout.title, layout.line_noun()), config.max_unreadable);
            checked.with_context(|| name.clone())?;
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

        let visibility = |index: usize| {
            let mut fields = columns
                .iter()
                .filter(|own| own.1 == index)
                .map(|own| &own.0);
            let is_secret = |file: &TraceFile| {
                (file.sources[index].as_ref()).is_some_and(|source| file.layout.is_secret(source))
            };
            if config.anonymize && !fields.all(is_impersonal) {
                Visibility::Anonymous
            } else if files.iter().any(is_secret) {
                Visibility::Secret
            } else {
                Visibility::Plain
            }
        };
        let interned = rows.fields.into_iter().enumerate().map(|(index, column)| {
            let (ids, texts) = column.finish();
            (
                Arc::new(ids),
                Arc::new(LoggedValues::new(texts, visibility(index))),
            )
        });
        let interned = interned.collect_vec();
        let logged = |(field, index): &(Field, usize)| {
            let (ids, values) = interned[*index].clone();
            let mut sources = files
                .iter()
                .filter_map(|file| Some((file, file.sources[*index].as_ref()?)));
            let logged_as = sources
                .clone()
                .next()
                .map(|(file, source)| file.layout.logged_as(source));
            let is_known = wanted.contains(field)
                && sources.any(|(file, source)| file.layout.is_known(source));
            let is_there = is_known || *index == 0 || !values.texts.all().is_empty();
            is_there.then(|| LoggedField {
                field: field.clone(),
                ids,
                values,
                logged_as,
            })
        };
        let fields = columns.iter().filter_map(logged).collect_vec();

        let behind_proxy: u64 = files.iter().map(|file| file.counts.behind_proxy).sum();
        let has_verdicts =
            files.iter().any(|file| file.counts.has_status) || rows.refused != Column::Same(false);
        let is_agent = |own: &&LoggedField| {
            own.field == Field::UserAgent && !own.values.texts.all().is_empty()
        };
        let mut trace = Self {
            unresolved_forwarding: behind_proxy * 2 > rows.times.len() as u64,
            times: rows.times,
            origin,
            whole_seconds: origin.is_some() && files.iter().any(|file| !file.counts.precise),
            costs: Arc::new(rows.costs),
            bots: fields
                .iter()
                .find(is_agent)
                .map(|agents| Arc::new(bots(agents))),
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

impl LoggedField {
    fn to_values(&self) -> Values {
        Values {
            ids: self.ids.clone(),
            dictionary: self.values.clone(),
        }
    }
}

/// Sets the sources of the `files`, and returns the column of each field and what each column
/// keeps. Fields that have the same source in every file share a column.
fn plan_columns(files: &mut [TraceFile], wanted: &[Field]) -> (Vec<(Field, usize)>, Vec<Keep>) {
    let always = [Field::Client, Field::Path, Field::UserAgent];
    let (mut columns, mut keep) = (Vec::new(), Vec::new());
    for field in always.iter().chain(wanted).unique() {
        let sources: Vec<Option<Source>> = files
            .iter_mut()
            .map(|file| file.layout.expect(field))
            .collect();
        if *field != Field::Client && sources.iter().all(Option::is_none) {
            continue;
        }
        let is_same = |&index: &usize| files.iter().map(|file| &file.sources[index]).eq(&sources);
        let needed = match field {
            _ if wanted.contains(field) => Keep::All,
            Field::Path => Keep::SomePaths,
            Field::UserAgent => Keep::SomeUserAgents,
            _ => Keep::All,
        };
        let index = (0..keep.len()).find(is_same).unwrap_or(keep.len());
        if index == keep.len() {
            keep.push(needed);
            (files.iter_mut().zip(sources)).for_each(|(file, source)| file.sources.push(source));
        } else if needed == Keep::All {
            keep[index] = needed;
        }
        columns.push((field.clone(), index));
    }
    (columns, keep)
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

/// Whether a field says nothing about who sent a request, so that `anonymize` can leave it.
fn is_impersonal(field: &Field) -> bool {
    matches!(
        field,
        Field::Method | Field::Host | Field::Status | Field::Duration | Field::Class
    )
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
